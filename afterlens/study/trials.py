"""A study's stacks, and its fits, each of which is made once and kept."""

import dataclasses
import hashlib
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from afterlens.study.config import StudyConfig
from imaging.errors import InputError
from imaging.folders import new_folder, read_manifest, write_manifest
from imaging.frame_paths import locate
from imaging.open_stack import open_stack
from imaging.progress import Progress, part
from imaging.refocus import Result
from imaging.refocus_files import save_result
from imaging.stack import TRUE_RADIANCE, Stack
from learning.taf.config import FitConfig, SolverConfig
from learning.taf.evaluate import evaluate, predicted
from learning.taf.fit import fit
from synthgen.recipe import make_recipe
from synthgen.runs import render_dataset

FORMAT, VERSION = "afterlens.study", 1
_FIGURES = "figures.json"


@dataclass(frozen=True)
class Trial:
    scene: str
    condition: str
    stack: Stack
    variant: str = ""  # trials that differ only in this are averaged
    changes: dict[str, Any] = field(default_factory=dict)  # to the FitConfig


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    result: Path  # absent where the stack was refused
    figures: dict[str, Any]


@dataclass(frozen=True)
class Bench:
    out: Path
    config: StudyConfig
    solver: SolverConfig
    progress: Progress

    def stacks(self, name: str, **settings: Any) -> dict[str, Stack]:
        """The dataset `name`, by scene. Scenes are procedural, unless `rgbd` gives others."""
        config = self.config
        if "rgbd" not in settings:
            settings |= {"count": config.scenes, "size": config.size, "samples": config.samples}
        folders = render_dataset(
            (config.data or self.out / "data") / name,
            make_recipe("taf", seed=config.seed, **settings),
            progress=lambda step, _: self.progress(f"rendering {name}: {step}", 0),
        )
        return {f"Scene {index}": open_stack(path) for index, path in enumerate(folders, 1)}

    def run(self, trials: Sequence[Trial]) -> list[Outcome]:
        outcomes = []
        for index, trial in enumerate(trials):
            share = part(self.progress, index / len(trials), (index + 0.99) / len(trials))
            folder = self.out / "fits" / _name(trial)
            if not folder.exists():
                self._fit(trial, folder, share)
            figures = read_manifest(folder / _FIGURES, FORMAT, VERSION)
            outcomes.append(Outcome(trial, folder / "result", figures))
        return outcomes

    def _fit(self, trial: Trial, out: Path, progress: Progress) -> None:
        saved = out.with_suffix(".checkpoint") if self.solver.method == "siren" else None
        config = FitConfig(**vars(self.solver), **trial.changes, checkpoint=saved)
        stack, start = trial.stack, time.perf_counter()
        try:
            result = fit(stack, config, lambda _, done: progress(trial.condition, done))
        except InputError as error:
            result, figures = None, dict[str, Any](refused=str(error))
        seconds = time.perf_counter() - start
        with new_folder(out) as folder:
            if result:
                save_result(result, folder / "result")
                figures = self._score(stack, result, folder)
            write_manifest(folder / _FIGURES, FORMAT, VERSION, figures | {"seconds": seconds})
        if saved and saved.exists():
            shutil.rmtree(saved)

    def _score(self, stack: Stack, result: Result, folder: Path) -> dict[str, Any]:
        figures: dict[str, Any] = {"depth": result.depth_kind}
        if (stack.folder / TRUE_RADIANCE).exists():
            alone, export = dataclasses.replace(stack, novel=()), folder / "hdr-vdp"
            figures = evaluate(alone, result, self.solver.device, self.config.cvvdp, export)
        try:
            return figures | predicted(stack, result, self.solver.device)
        except InputError as error:  # such as a depth so wrong that its blur is past the limit
            return figures | {"refused": str(error)}


def _name(trial: Trial) -> str:
    """The same for the same pictures and settings, wherever they lie and whichever study asks."""
    digest = hashlib.sha256(repr(sorted(trial.changes.items())).encode())
    for frames in (trial.stack.frames, trial.stack.novel):
        digest.update(repr([dataclasses.astuple(frame)[1:] for frame in frames]).encode())
        for frame in frames:
            file, index = locate(frame.path)
            digest.update(file.read_bytes() + b"#" * index)
    return digest.hexdigest()[:12]
