"""The generator beside a plain script at equal error, and its share of time outside Cycles.

python -m benchmarks.datasets [BLEND]

The plain script gets the samples at which its error, on three pictures, is ours: read off a line in
log-log between half and twice our number. Its time is that of those three, scaled to all the
pictures and one more for the truth.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bpy
import numpy as np

from benchmarks.measure import row, table
from benchmarks.plain_stack import render_plainly
from imaging.optics import Lens
from imaging.stack import MANIFEST, read_stack_manifest
from synthgen import scenes
from synthgen.blend_files import open_blend
from synthgen.config import RunConfig
from synthgen.image_files import read_codes
from synthgen.recipe import make_recipe
from synthgen.runs import render_dataset
from synthgen.stock import Stock

_SEED, _SIZE, _SAMPLES, _CONVERGED = 300, (192, 128), 24, 256
_in_cycles: list[float] = []


def _timed(work: Callable[[], object]) -> tuple[float, str]:
    """Seconds, and the share of them outside Blender's render calls."""
    _in_cycles.clear()
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    return seconds, f"{1 - sum(_in_cycles) / seconds:.1%}"


def _ours(out: Path, kind: str, **settings: object) -> tuple[float, str]:
    recipe = make_recipe(kind, count=1, seed=_SEED, varied=True, **settings)
    return _timed(lambda: render_dataset(out, recipe, RunConfig(workers=0)))


def _side_by_side(scratch: Path, blend: Path | None) -> None:
    settings = {"lighting": "hdr", "breathing": "none", "full_well": 0, "blend": blend}
    settings |= {"size": _SIZE, "samples": _SAMPLES}
    costs = {
        count: _ours(scratch / sampling, "taf", sampling=sampling, **settings)
        for count, sampling in ((125, "grid"), (5, "F_M"))
    }
    folder = scratch / "grid" / "00000"
    stack = read_stack_manifest(folder / MANIFEST, folder)
    if blend:
        scene = open_blend(blend)
        scene.render.use_compositing = scene.render.use_motion_blur = False
    else:
        scene = scenes.still_life(np.random.default_rng([_SEED, 0]), "hdr", Stock(varied=True))
    render = scene.render
    render.resolution_x, render.resolution_y, render.resolution_percentage = *_SIZE, 100
    lens = Lens(scene.camera.data.lens, scene.camera.data.sensor_width / _SIZE[0])
    some = [stack.frames[index] for index in (3, 62, 121)]

    def plain(samples: int) -> np.ndarray:
        for number, frame in enumerate(some):
            render_plainly(scene, lens, frame, samples, scratch / f"{number}.png")
        return np.array([read_codes(scratch / f"{number}.png") for number in range(len(some))])

    scene.cycles.use_adaptive_sampling, scene.cycles.seed = False, 99
    converged = plain(_CONVERGED)
    scene.cycles.use_adaptive_sampling, scene.cycles.seed = True, 0

    def decibels(pictures: np.ndarray) -> float:
        return float(-10 * np.log10(np.mean((pictures - converged) ** 2)))

    ours, tried = (
        decibels(np.array([read_codes(f.path) for f in some])),
        (_SAMPLES // 2, _SAMPLES * 2),
    )
    errors = [decibels(plain(samples)) for samples in tried]
    samples, start = (
        round(float(np.exp(np.interp(ours, errors, np.log(tried))))),
        time.perf_counter(),
    )
    equal, each = decibels(plain(samples)), (time.perf_counter() - start) / len(some)
    for count, (seconds, outside) in costs.items():
        theirs = each * (count + 1)
        row(
            f"{blend.stem if blend else 'Procedural'}, {count} pictures",
            f"{seconds:.1f} s, {ours:.1f} dB",
            outside,
            f"{theirs:.1f} s, {equal:.1f} dB, {samples} samples",
            f"{theirs / seconds:.1f}×",
        )


def main() -> None:
    for handlers, sign in (
        (bpy.app.handlers.render_init, -1),
        (bpy.app.handlers.render_complete, 1),
    ):
        handlers.append(
            bpy.app.handlers.persistent(
                lambda *_, s=sign: _in_cycles.append(s * time.perf_counter())
            )
        )
    table("Job", "Afterlens", "Outside Cycles", "Plain script", "Gain")
    for blend in (None, *map(Path, sys.argv[1:])):
        with tempfile.TemporaryDirectory() as scratch:
            _side_by_side(Path(scratch), blend)
    with tempfile.TemporaryDirectory() as scratch:
        seconds, outside = _ours(Path(scratch), "display", size=_SIZE, basis=False, points=8)
        row("A light set, 42 pictures", f"{seconds:.1f} s", outside, "", "")
    for handlers in (bpy.app.handlers.render_init, bpy.app.handlers.render_complete):
        handlers.clear()  # the wheel cannot exit while they hold this module


if __name__ == "__main__":
    main()
