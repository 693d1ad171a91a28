"""The demo: render a stack and six lit photographs, and show what becomes of them on one page."""

import dataclasses
import html
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from imaging import relight_render
from imaging.display import Display
from imaging.exr import read_exr
from imaging.folders import new_folder
from imaging.open_lights import open_lights, radiances
from imaging.open_stack import open_stack
from imaging.pictures import write_picture
from imaging.previews import depth_colours, tone_mapped
from imaging.progress import Progress, part, silent
from imaging.refocus_files import save_result
from imaging.relight_shots import Lamp, LightPath, Scenery
from imaging.relit_files import load_relit
from imaging.stack import TRUE_DEPTH, TRUE_RADIANCE, Stack
from imaging.tone import srgb_encode
from learning.relight.apply import apply
from learning.relight.model import Model
from learning.relight.patterns import write_patterns
from learning.taf.config import Shot, Sweep
from learning.taf.evaluate import evaluate
from learning.taf.fit import fit
from learning.taf.render import render_file, render_frames, sweep_shots
from synthgen import light_sets
from synthgen.config import LightSetConfig, SceneConfig, SourceConfig, StackConfig
from synthgen.taf import generate

_SCENE = SceneConfig(seed=11, lighting="hdr")
_SHELF = SourceConfig(seed=3)
Rows = dict[str, list[tuple[str, str]]]
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; background: #16181d; color: #e6e6e6;
       max-width: 1200px; margin: 2em auto; padding: 0 1em }
div { display: grid; grid-template-columns: repeat(auto-fit, minmax(180px, 1fr)); gap: 10px }
figure { margin: 0 } img { width: 100% } figcaption { color: #aab; font-size: 14px }
"""


def run_demo(
    out: Path,
    config: StackConfig | None = None,
    lit: LightSetConfig | None = None,
    progress: Progress = silent,
) -> Path:
    """Write a new folder and return its page."""
    with new_folder(out) as folder:
        relit = _relight(folder, lit or LightSetConfig(samples=32), part(progress, 0, 0.35))
        overall, progress = progress, part(progress, 0.35, 1)
        config = config or StackConfig(novel=1, breathing="thin-lens", samples=48)
        generate(folder / "stack", _SCENE, config, part(progress, 0, 0.8))
        stack, start = open_stack(folder / "stack"), time.perf_counter()
        result = fit(stack, progress=part(progress, 0.8, 0.92))
        seconds = time.perf_counter() - start
        save_result(result, folder / "result")

        wide = result.camera.typical("f_number") / 2
        pull = sweep_shots(result, Shot(f_number=wide, ev=-2.0), Sweep(frames=24))
        render_frames(result, pull, folder / "pull", progress=part(progress, 0.92, 0.99))
        _animate(folder / "pull", there_and_back=True)
        render_file(
            result, Shot(pull[0].focus_m, f_number=wide / 1.5, ev=-2.0), folder / "bokeh.png"
        )
        radiance = read_exr(stack.folder / TRUE_RADIANCE, "RGB")
        write_picture(folder / "true_radiance.png", tone_mapped(radiance, result.camera))
        write_picture(
            folder / "true_depth.png",
            depth_colours(read_exr(stack.folder / TRUE_DEPTH, "Z")),
            data=True,
        )
        (folder / "index.html").write_text(
            _page(stack, evaluate(stack, result), seconds, relit), encoding="utf-8"
        )
    overall("done", 1)
    return out / "index.html"


def _animate(frames: Path, there_and_back: bool) -> None:
    first, *rest = (Image.open(path).convert("RGB") for path in sorted(frames.iterdir()))
    rest += rest[-2::-1] if there_and_back else []
    first.save(frames.with_suffix(".webp"), append_images=rest, duration=80, loop=0, quality=92)


def _relight(folder: Path, config: LightSetConfig, progress: Progress) -> Rows:
    write_patterns(Model.load(), folder / "patterns")
    patterns = tuple(sorted((folder / "patterns").glob("[0-9]*.png")))
    config = dataclasses.replace(config, points=1, basis=False, tiles=False, patterns=patterns)
    light_sets.generate(folder / "lights", _SHELF, config, progress=part(progress, 0, 0.9))
    apply(folder / "lights" / "photos", folder / "relit")
    relit, light_set = load_relit(folder / "relit"), open_lights(folder / "lights")
    relight_render.render_frames(relit, [], Scenery(), LightPath(48), folder / "moving")
    _animate(folder / "moving", there_and_back=False)
    gels = [Lamp(-1, 0.6, 2, (1.0, 0.35, 0.1)), Lamp(1, 0.2, 2, (0.1, 0.45, 1.0))]
    relight_render.render_file(relit, gels, Scenery(), folder / "gels.png")

    (point,) = light_set.having("point")
    x, y = 1 - 2 * np.divide(np.array(point.centre_px), Display().pixels)
    relight_render.render_file(relit, [Lamp(x, y)], Scenery(), folder / "point.png")
    write_picture(folder / "true_point.png", srgb_encode(next(radiances(light_set, [point]))))
    photos = sorted((folder / "lights" / "photos").glob("[0-9]*.exr"))
    for photo in photos:
        write_picture(folder / f"photo_{photo.stem}.png", srgb_encode(read_exr(photo, "RGB")))
    return {
        "Six learned display patterns": [(f"patterns/{p.name}", p.stem) for p in patterns],
        "Their photographs, rendered by Cycles": [
            (f"photo_{photo.stem}.png", str(number)) for number, photo in enumerate(photos, 1)
        ],
        "Under any light": [
            ("moving.webp", "A moving light"),
            ("gels.png", "Two coloured lights"),
            ("relit/normals.png", "Normals"),
            ("point.png", "A point light"),
            ("true_point.png", "The same light in Cycles"),
        ],
    }


def _row(title: str, pictures: Sequence[tuple[str, str]]) -> str:
    escaped = [(html.escape(source), html.escape(caption)) for source, caption in pictures]
    figures = "".join(
        f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>'
        for source, caption in escaped
    )
    return f"<h2>{html.escape(title)}</h2><div>{figures}</div>\n"


def _page(stack: Stack, figures: dict[str, Any], seconds: float, relit: Rows) -> str:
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
        + "".join(_row(title, pictures) for title, pictures in relit.items())
    )
