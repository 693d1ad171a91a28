import json

import bpy
import numpy as np
import pytest

from imaging.errors import InputError
from imaging.exr import read_exr
from imaging.open_stack import open_stack
from imaging.pictures import read_photo
from imaging.stack import TRUE_DEPTH, TRUE_RADIANCE
from imaging.tone import srgb_decode
from synthgen import cycles, materials, scenes, shapes
from synthgen.config import SceneConfig, StackConfig
from synthgen.taf import generate, render_stack

RNG = np.random.default_rng(0)
QUICK = ("--size", 48, 32, "--samples", 2, "--frames", 2)


@pytest.fixture
def undenoised(monkeypatch):
    """Measure what Cycles traces. Some builds of Blender have no denoiser either."""
    monkeypatch.setattr(cycles, "has_denoiser", lambda: False)


def glowing_card(location, size, radiance, metres_per_unit=1.0):
    scene = scenes.empty_scene()
    scene.unit_settings.scale_length = metres_per_unit
    scene.camera.data.clip_end = 1e4
    glow = materials.glowing(np.ones(3), radiance)
    location, size = np.array(location) / metres_per_unit, size / metres_per_unit
    shapes.add(scene, shapes.shape("plane", RNG), location, (np.pi / 2, 0, 0), size, glow)
    return scene


def moments(picture):
    """A spot's centre from the picture's middle, and its variance along one axis."""
    weight = picture[..., 1] / picture[..., 1].sum()
    y, x = np.indices(weight.shape) - (np.array(weight.shape)[:, None, None] - 1) / 2
    cx, cy = (weight * x).sum(), (weight * y).sum()
    return cx, (weight * ((x - cx) ** 2 + (y - cy) ** 2)).sum() / 2


@pytest.mark.parametrize(
    ("breathing", "views_mm", "metres_per_unit"),
    [
        ("paper", [50 + 0.002 * 1700, 50 + 0.002 * 1500, 50], 1.0),
        ("thin-lens", [50 * 300 / 250, 50 * 500 / 450, 50 * 2000 / 1950], 1.0),
        ("none", [50, 50, 50], 0.01),
    ],
)
def test_a_points_blur_circle_and_breathing(
    tmp_path, undenoised, breathing, views_mm, metres_per_unit
):
    focus_m, depth_m, pixel_mm = (0.3, 0.5, 2.0), 0.5, 36 / 192
    scene = glowing_card((0.1, depth_m, 0), 0.002, 0.9, metres_per_unit)
    config = StackConfig(
        focus_m,
        (1.4,),
        ev=(5, 0, 5),
        breathing=breathing,
        alpha=0.002,
        size=(192, 32),
        samples=768,
        tone="linear",
        full_well_e=0,
    )
    render_stack(scene, tmp_path / "s", config, RNG)
    spots = [
        moments(read_photo(f.path).codes.astype(float)) for f in open_stack(tmp_path / "s").frames
    ]
    for (centre, variance), focus, view_mm in zip(spots, focus_m, views_mm, strict=True):
        assert centre == pytest.approx(view_mm * 0.1 / depth_m / pixel_mm, abs=0.15)
        blur_mm = 50**2 / (1.4 * (1000 * focus - 50)) * abs(depth_m - focus) / depth_m
        assert 4 * np.sqrt(variance - spots[1][1]) == pytest.approx(blur_mm / pixel_mm, rel=0.025)
    truth = read_exr(tmp_path / "s" / TRUE_RADIANCE, "RGB")
    assert moments(truth)[0] == pytest.approx(spots[0][0], abs=0.15)  # the nearest focus's view


def test_exposure_follows_the_paper_and_costs_no_render(tmp_path, undenoised, monkeypatch):
    renders, defocused = [], cycles.Studio.defocused
    monkeypatch.setattr(cycles.Studio, "defocused", lambda *a: renders.append(a) or defocused(*a))
    config = StackConfig(
        (2.0,),
        (4, 4, 4, 8, 8),
        (1 / 200, 1 / 100, 1 / 50, 1 / 25, 1 / 25),
        size=(48, 32),
        samples=1,
    )
    render_stack(glowing_card((0, 2, 0), 5, 0.2), tmp_path / "s", config, RNG)
    stack = open_stack(tmp_path / "s")
    assert len(renders) == 2
    assert stack.known("ev") == pytest.approx([-1, 0, 1, 0, 0])
    for frame in stack.frames:
        light = srgb_decode(read_photo(frame.path).codes / 255)
        assert light.mean() == pytest.approx(0.2 * 2**frame.ev, rel=0.01)
        assert light.std() == pytest.approx(np.sqrt(light.mean() / 20000), rel=0.15)


@pytest.mark.parametrize("metres_per_unit", [1.0, 0.01])
def test_depth_is_metres_along_the_axis_and_the_sky_is_infinite(tmp_path, metres_per_unit):
    scene = glowing_card((0.7, 2, 0), 0.7, 1, metres_per_unit)
    render_stack(scene, tmp_path / "s", StackConfig(frames=2, size=(48, 32), samples=1), RNG)
    depth = read_exr(tmp_path / "s" / TRUE_DEPTH, "Z")
    assert depth[:, 24:] == pytest.approx(2, rel=1e-4)
    assert np.isinf(depth[:, :24]).all()


def test_the_scene_is_left_as_it_was(tmp_path):
    scene = glowing_card((0, 2, 0), 5, 1)

    def state():
        owners = (
            scene.render,
            scene.cycles,
            scene.camera.data,
            scene.camera.data.dof,
            scene.view_layers[0],
        )
        settings = [repr(getattr(o, p.identifier)) for o in owners for p in o.bl_rna.properties]
        return settings, [
            list(d.keys()) for d in (bpy.data.scenes, bpy.data.objects, bpy.data.cameras)
        ]

    before = state()
    render_stack(scene, tmp_path / "a", StackConfig(frames=2, size=(16, 16), samples=1), RNG)
    with pytest.raises(InputError, match="cannot focus"):
        render_stack(scene, tmp_path / "b", StackConfig((0.01, 1), size=(16, 16)), RNG)
    assert state() == before
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_a_seed_decides_the_stack(tmp_path):
    def pictures(name, seed):
        config = StackConfig(frames=2, size=(48, 32), samples=2)
        folders = generate(tmp_path / name, SceneConfig(count=2, seed=seed, lighting="hdr"), config)
        return np.array(
            [read_photo(open_stack(folder).frames[1].path).codes for folder in folders], int
        )

    first = pictures("a", 3)
    assert abs(first - pictures("b", 3)).mean() < 0.05  # Cycles rounds differently from run to run
    assert abs(first[0] - first[1]).mean() > 10
    assert abs(first - pictures("c", 4)).mean() > 10


def test_a_blend_file_is_photographed_by_its_camera_and_its_scripts_do_not_run(tmp_path, afterlens):
    scene = glowing_card((0, 3, 0), 5, 1)
    scene.camera.data.lens, scene.camera.data.sensor_fit = 85, "VERTICAL"
    scene.timeline_markers.new("cut", frame=1).camera = scene.camera
    script = bpy.data.texts.new("auto.py")
    script.write(f"open({str(tmp_path / 'ran')!r}, 'w')")
    script.use_module = True
    blend = tmp_path / "my scene é.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(blend))
    saved = blend.read_bytes()
    assert afterlens("synth", "taf", "--blend", blend, "--out", tmp_path / "s", *QUICK)[0] == 0
    manifest = json.loads((tmp_path / "s/stack.json").read_text())
    assert (manifest["focal_length_mm"], manifest["sensor_width_mm"]) == (85, 24 * 48 / 32)
    assert read_exr(tmp_path / "s" / TRUE_DEPTH, "Z") == pytest.approx(3, rel=1e-4)
    assert blend.read_bytes() == saved
    assert not (tmp_path / "ran").exists()


def test_an_old_scene_with_a_compositor(tmp_path, afterlens, shared):
    blend = shared / "data/scenes/BMW27.blend"
    assert afterlens("synth", "taf", "--blend", blend, "--out", tmp_path / "s", *QUICK)[:2] == (
        0,
        "",
    )
    assert read_exr(tmp_path / "s" / TRUE_RADIANCE, "RGB").std() > 0.02


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--focus", 1, 2, 3, "--f-number", 2, 4], "--f-number has 2 values for 3 frames"),
        (["--shutter", "1/60", "--ev", 0], "give one of them"),
        (["--focus", 1, "inf"], "equation 1 needs finite distances"),
        (["--blend", __file__], "not a file that this Blender opens"),
        (["--blend", "absent.blend"], "absent.blend does not exist"),
    ],
)
def test_bad_requests(tmp_path, afterlens, arguments, message):
    status, _, error = afterlens("synth", "taf", "--out", tmp_path / "s", *QUICK, *arguments)
    assert status == 1
    assert message in error
    assert not list(tmp_path.iterdir())


def test_a_scene_without_a_perspective_camera(tmp_path):
    scene = scenes.empty_scene()
    scene.camera.data.type = "ORTHO"
    with pytest.raises(InputError, match="not a perspective camera"):
        render_stack(scene, tmp_path / "s", StackConfig(), RNG)
    scene.camera = None
    with pytest.raises(InputError, match="has no camera"):
        render_stack(scene, tmp_path / "s", StackConfig(), RNG)
