"""What each study fits, and which figures it reports."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from afterlens.study.trials import Bench, Trial
from imaging.errors import InputError
from imaging.open_stack import open_stack
from imaging.sampling import BEST_PATTERN
from imaging.stack import SECTIONS, Frame, Stack, StackOptions
from learning.taf.validation import leave_out
from synthgen.inputs import rgbd_folders
from synthgen.sections import SIDE, Point, sections

_PREDICTED = 10
_BLUR_STEPS_PX = (1.0, 1.5, 2.0, 3.0, 4.5)


def _grids(bench: Bench) -> dict[str, Stack]:
    return bench.stacks("grid", lighting="hdr", sampling="grid")


def _even(bench: Bench) -> dict[str, Stack]:
    return bench.stacks("breathing-none", breathing="none")


def _dataset(stacks: dict[str, Stack]) -> Path:
    return stacks["Scene 1"].folder.parent


def _taking(whole: Stack, frames: Sequence[Frame], predict: bool = False) -> Stack:
    """With `predict`, some of the other frames are there to test the fit on."""
    others = [frame for frame in whole.frames if frame not in frames] if predict else []
    drawn = np.random.default_rng(0).permutation(len(others))[:_PREDICTED]
    return dataclasses.replace(whole, frames=tuple(frames), novel=tuple(others[i] for i in drawn))


def _at(grid: Stack, points: Sequence[Point]) -> Stack:
    return _taking(grid, [grid.frames[np.ravel_multi_index(p, (SIDE,) * 3)] for p in points])


def sampling(bench: Bench) -> Iterator[Trial]:
    real = {folder.resolve().name: open_stack(folder) for folder in bench.config.photos}
    for name, whole in real.items():
        if not whole.known("focus_m") or "all" in leave_out.sections(whole.frames):
            raise InputError(f"{name} needs focus sweeps at two or more apertures, with distances")
    names = list(sections(SIDE, np.random.default_rng(0)))[: 5 * bench.config.patterns]
    for scene, grid in _grids(bench).items():
        for name in names:
            manifest = StackOptions(grid.folder / SECTIONS / f"{name}.json")
            section, _, pattern = name.rpartition("-")
            frames = open_stack(grid.folder, manifest).frames
            yield Trial(scene, section, _taking(grid, frames, predict=True), pattern)
    for name, whole in real.items():
        for section, members in leave_out.sections(whole.frames).items():
            for fold, frames in enumerate(leave_out.folds(members, 1, bench.config.patterns)):
                yield Trial(name, f"{section}, real", _taking(whole, frames, True), str(fold))


def tone(bench: Bench) -> Iterator[Trial]:
    for curve, name in (("srgb", "sRGB camera"), ("contrast", "S-curve camera")):
        for scene, stack in bench.stacks(f"tone-{curve}", lighting="hdr", tone=curve).items():
            for mapper in ("implicit", "explicit"):
                yield Trial(scene, f"{name}, {mapper}", stack, changes={"tone_mapper": mapper})


def kernel(bench: Bench) -> Iterator[Trial]:
    yield Trial("Scene 1", "Focus sweep", _even(bench)["Scene 1"])


def fusion(bench: Bench) -> Iterator[Trial]:
    """All include the nearest focus, in whose view the truth is."""
    steps = range(SIDE)
    for scene, grid in _grids(bench).items():
        yield Trial(scene, "HDR fusion", _at(grid, [(0, SIDE - 1, e) for e in steps]))
        yield Trial(scene, "Varying aperture", _at(grid, [(0, SIDE - 1 - e, e) for e in steps]))
        yield Trial(
            scene, "F_M", _at(grid, sections(SIDE, np.random.default_rng(0))[f"F_M-{BEST_PATTERN}"])
        )


def frames(bench: Bench) -> Iterator[Trial]:
    stacks = {
        "2 frames": [(0, 2, 3), (3, 2, 1)],
        "3 frames": [(0, 2, 4), (2, 2, 0), (4, 2, 2)],
        "5 frames": sections(SIDE, np.random.default_rng(0))[f"F_M-{BEST_PATTERN}"],
    }
    for scene, grid in _grids(bench).items():
        for name, points in stacks.items():
            yield Trial(scene, name, _at(grid, points))


def breathing(bench: Bench) -> Iterator[Trial]:
    for model, name in (
        ("none", "No breathing"),
        ("paper", "Equation 1"),
        ("thin-lens", "Thin lens"),
    ):
        for scene, stack in bench.stacks(f"breathing-{model}", breathing=model).items():
            yield Trial(scene, f"{name}, flow", stack)
            yield Trial(scene, f"{name}, no flow", stack, changes={"flow": False})


def rgbd(bench: Bench) -> Iterator[Trial]:
    source = bench.config.rgbd or _dataset(_even(bench))
    names = [folder.name for folder in rgbd_folders(source)]
    for model, name in (("none", "No breathing"), ("thin-lens", "Thin lens")):
        settings = {"rgbd": source, "depth_unit": bench.config.depth_unit_m, "breathing": model}
        stacks = bench.stacks(f"rgbd-{model}", **settings).values()
        for scene, stack in zip(names, stacks, strict=True):
            lens = f"{stack.focal_length_mm:.0f} mm f/{stack.frames[0].f_number:g}"
            yield Trial(f"{scene}, {lens}", name, stack)


def aperture(bench: Bench) -> Iterator[Trial]:
    """From the other studies' truths, which costs no further rendering."""
    sources = {"even": _even(bench), "hdr": bench.stacks("tone-srgb", lighting="hdr")}
    for (lighting, sharp), step in itertools.product(sources.items(), _BLUR_STEPS_PX):
        settings = {"rgbd": _dataset(sharp), "blur_step": step, "lighting": lighting, "novel": 2}
        for scene, stack in bench.stacks(f"blur-{lighting}-{step:g}", **settings).items():
            yield Trial(scene, f"{step:g} px, {lighting}", stack)


TRIALS: dict[str, Callable[[Bench], Iterator[Trial]]] = {
    study.__name__: study
    for study in (sampling, tone, kernel, fusion, frames, breathing, rgbd, aperture)
}
