"""The demo: render a stack, fit it, and show what came out on one page."""

import html
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from imaging.exr import read_exr
from imaging.folders import new_folder
from imaging.open_stack import open_stack
from imaging.pictures import write_picture
from imaging.previews import depth_colours, tone_mapped
from imaging.progress import Progress, part, silent
from imaging.refocus_files import save_result
from imaging.stack import TRUE_DEPTH, TRUE_RADIANCE, Stack
from learning.taf.config import Shot, Sweep
from learning.taf.evaluate import evaluate
from learning.taf.fit import fit
from learning.taf.render import render_file, render_frames, sweep_shots
from synthgen.config import SceneConfig, StackConfig
from synthgen.taf import generate

_SCENE = SceneConfig(seed=11, lighting="hdr")
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; background: #16181d; color: #e6e6e6;
       max-width: 1200px; margin: 2em auto; padding: 0 1em }
div { display: grid; grid-template-columns: repeat(auto-fit, minmax(210px, 1fr)); gap: 10px }
figure { margin: 0 } img { width: 100% } figcaption { color: #aab; font-size: 14px }
"""


def run_demo(out: Path, config: StackConfig | None = None, progress: Progress = silent) -> Path:
    """Write a new folder and return its page."""
    with new_folder(out) as folder:
        config = config or StackConfig(novel=1, breathing="thin-lens", samples=48)
        generate(folder / "stack", _SCENE, config, part(progress, 0, 0.8))
        stack, start = open_stack(folder / "stack"), time.perf_counter()
        result = fit(stack, progress=part(progress, 0.8, 0.92))
        seconds = time.perf_counter() - start
        save_result(result, folder / "result")

        wide = result.camera.typical("f_number") / 2
        pull = sweep_shots(result, Shot(f_number=wide, ev=-1.0), Sweep(frames=24))
        render_frames(result, pull, folder / "pull", progress=part(progress, 0.92, 0.99))
        first, *rest = (
            Image.open(path).convert("RGB") for path in sorted((folder / "pull").iterdir())
        )
        first.save(
            folder / "pull.webp", append_images=rest + rest[-2::-1], duration=80, loop=0, quality=92
        )
        render_file(
            result, Shot(pull[0].focus_m, f_number=wide / 1.5, ev=-2.0), folder / "bokeh.png"
        )
        radiance = read_exr(stack.folder / TRUE_RADIANCE, "RGB")
        write_picture(folder / "true_radiance.png", tone_mapped(radiance, result.camera))
        write_picture(
            folder / "true_depth.png", depth_colours(read_exr(stack.folder / TRUE_DEPTH, "Z"))
        )
        (folder / "index.html").write_text(
            _page(stack, evaluate(stack, result), seconds), encoding="utf-8"
        )
    progress("done", 1)
    return out / "index.html"


def _row(title: str, pictures: Sequence[tuple[str, str]]) -> str:
    escaped = [(html.escape(source), html.escape(caption)) for source, caption in pictures]
    figures = "".join(
        f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'
        for source, caption in escaped
    )
    return f"<h2>{html.escape(title)}</h2><div>{figures}</div>\n"


def _page(stack: Stack, figures: dict[str, Any], seconds: float) -> str:
    inputs = [
        (f"stack/frames/{f.path.name}", f"{f.focus_m:.2f} m, f/{f.f_number:g}, {f.ev:+g} EV")
        for f in stack.frames
    ]
    rows = {
        "Inputs, rendered by Cycles": inputs,
        f"Recovered in {seconds:.1f} s": [
            ("result/preview.png", f"All in focus, tone-mapped: {figures['psnr']:.1f} dB"),
            ("result/depth.png", f"Depth: {figures['abs_rel']:.1%} mean error"),
            ("result/confidence.png", "Confidence in the depth"),
        ],
        "The truth": [
            ("true_radiance.png", "All in focus, tone-mapped"),
            ("true_depth.png", "Depth"),
        ],
        "After the shot": [
            ("pull.webp", "A focus pull, two stops wider than any input"),
            ("bokeh.png", "Wider still, and focused near"),
        ],
    }
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Afterlens</title>'
        f"<style>{_STYLE}</style><h1>Afterlens</h1>\n"
        + "".join(_row(title, pictures) for title, pictures in rows.items())
        + f"<p>A frame that the fit never saw re-renders at {figures['novel_psnr']:.1f} dB.</p>\n"
    )
