"""The generator beside a plain script at equal error, and its share of time outside Cycles.

python -m benchmarks.datasets

The plain script gets the samples at which its error, on three pictures, is ours: read off a line in
log-log between half and twice our number. Only we render the truth.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bpy
import numpy as np

from benchmarks.measure import row, table
from benchmarks.plain_stack import render_plainly
from imaging.optics import Lens
from imaging.stack import MANIFEST, Frame, read_stack_manifest
from synthgen import scenes
from synthgen.config import RunConfig
from synthgen.image_files import read_codes
from synthgen.recipe import make_recipe
from synthgen.runs import render_dataset
from synthgen.stock import Stock

_SEED, _SIZE, _SAMPLES, _CONVERGED = 300, (192, 128), 16, 512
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


def _side_by_side(scratch: Path, sampling: str) -> None:
    settings = {"lighting": "hdr", "breathing": "none", "full_well": 0, "sampling": sampling}
    seconds, outside = _ours(scratch / sampling, "taf", size=_SIZE, samples=_SAMPLES, **settings)
    folder = scratch / sampling / "00000"
    stack = read_stack_manifest(folder / MANIFEST, folder)
    scene = scenes.still_life(np.random.default_rng([_SEED, 0]), "hdr", Stock(varied=True))
    scene.render.resolution_x, scene.render.resolution_y = _SIZE
    lens, count = Lens(scene.camera.data.lens, 36 / _SIZE[0]), len(stack.frames)
    some = [stack.frames[round(share * (count - 1))] for share in (0.025, 0.5, 0.975)]

    def plain(frame: Frame, samples: int) -> np.ndarray:
        render_plainly(scene, lens, frame, samples, scratch / "plain.png")
        return read_codes(scratch / "plain.png")

    scene.cycles.use_adaptive_sampling, scene.cycles.seed = False, 99
    converged = np.array([plain(frame, _CONVERGED) for frame in some])
    scene.cycles.use_adaptive_sampling, scene.cycles.seed = True, 0

    def decibels(pictures: list[np.ndarray]) -> float:
        return float(-10 * np.log10(np.mean((pictures - converged) ** 2)))

    ours, tried = decibels([read_codes(f.path) for f in some]), (_SAMPLES // 2, _SAMPLES * 2)
    errors = [decibels([plain(frame, samples) for frame in some]) for samples in tried]
    samples = round(float(np.exp(np.interp(ours, errors, np.log(tried)))))

    def whole() -> None:
        for frame in stack.frames:
            render_plainly(scene, lens, frame, samples, scratch / "plain.png")

    theirs = _timed(whole)[0]
    equal = decibels([plain(frame, samples) for frame in some])
    row(
        f"{count} pictures",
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
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        table("Job", "Afterlens", "Outside Cycles", "Plain script", "Gain")
        for sampling in ("sweep", "grid"):
            _side_by_side(scratch, sampling)
        table("Job", "Seconds", "Outside Cycles")
        for job, kind, settings in (
            ("A stack, by default", "taf", {}),
            ("A light set of 192 × 128", "display", {"size": _SIZE}),
        ):
            seconds, outside = _ours(scratch / kind, kind, **settings)
            row(job, f"{seconds:.1f}", outside)


if __name__ == "__main__":
    main()
