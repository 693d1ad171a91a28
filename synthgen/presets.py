"""Recipes for both papers' data, and for what Afterlens's own models learn from."""

PRESETS = {
    "taf-paper": """\
# Five-frame stacks as in the TAF paper's rendered set: half in HDR light, breathing by equation 1.
kind = "taf"
count = 10
varied = true
lighting = "mixed"
size = [384, 256]
breathing = "paper"
alpha = 0.0001
novel = 2
""",
    "taf-grid": """\
# The TAF paper's exploration: 5 × 5 × 5 pictures of each HDR scene, with every section's manifest.
kind = "taf"
count = 5
varied = true
lighting = "hdr"
size = [384, 256]
sampling = "grid"
""",
    "relight-paper": """\
# The relighting paper's training capture: 18 basis lights and 30 points, by a monochrome camera.
kind = "display"
count = 9
mono = true
points = 30
splits = [1, 0, 0]
""",
    "relight-paper-test": """\
# The relighting paper's test capture, with 153 points.
kind = "display"
count = 3
seed = 1
mono = true
points = 153
splits = [0, 0, 1]
""",
    "relight-training": """\
# Light sets for `afterlens relight train`.
kind = "display"
count = 30
varied = true
size = [192, 128]
samples = 8
basis = false
splits = [9, 1, 0]
""",
    "refocus-training": """\
# Sharp pictures with depth for `afterlens taf train`.
kind = "rgbd"
count = 240
seed = 1
varied = true
splits = [1, 0, 0]
""",
}
