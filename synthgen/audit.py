"""What a run will cost, and whether a dataset is whole. Loads without bpy."""

import dataclasses
import shutil
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from imaging.dataset import SPLITS, open_dataset, read_seal, write_dataset
from imaging.errors import InputError
from imaging.progress import Progress, silent
from synthgen.config import RunConfig
from synthgen.recipe import Recipe
from synthgen.runs import agreeing, failures, render_samples

_TRIED = 3


@dataclasses.dataclass(frozen=True)
class Estimate:
    samples: int  # still to render
    tried: int
    seconds: float
    bytes: float
    free_bytes: int


def estimate(
    out: Path, recipe: Recipe, run: RunConfig | None = None, progress: Progress = silent
) -> Estimate:
    """Render a few of the missing samples into a scratch folder on this machine, and scale up."""
    run, dataset = dataclasses.replace(run or RunConfig(), scheduler=None), recipe.dataset(out)
    finished = dataset.present() if agreeing(dataset) else []
    missing = sorted(set(run.indices(dataset.count)).difference(finished))
    free = shutil.disk_usage(next(filter(Path.exists, out.resolve().parents))).free
    if not missing:
        return Estimate(0, 0, 0, 0, free)
    tried = missing[: max(_TRIED, run.workers)]
    with tempfile.TemporaryDirectory() as scratch:
        trial = dataclasses.replace(dataset, folder=Path(scratch))
        write_dataset(trial)
        outcomes = render_samples(trial, recipe, tried, run, progress, len(tried))
        for index, outcome in outcomes.items():
            if outcome.state != "done":
                raise InputError(f"sample {index} failed: {outcome.cause}")
        size = sum(path.stat().st_size for path in trial.folder.glob("*/**/*.*")) / len(tried)
    progress("done", 1)
    rounds = -(-len(missing) // max(run.workers, 1))
    seconds = rounds * statistics.mean(outcome.seconds for outcome in outcomes.values())
    return Estimate(len(missing), len(tried), seconds, size * len(missing), free)


@dataclasses.dataclass(frozen=True)
class Findings:
    count: int
    splits: dict[str, int]  # whole samples
    renderers: dict[str, int]
    damaged: dict[int, str]
    failed: dict[int, str]
    missing: list[int]  # those that failed among them


def check(folder: Path, progress: Progress = silent) -> Findings:
    """Read every file of every sample against its hash. Nothing is changed."""
    dataset = open_dataset(folder)
    present, damaged, seals = dataset.present(), {}, []
    for done, index in enumerate(present):
        progress(f"reading {index:05d}", done / len(present))
        if fault := dataset.fault(index, thorough=True):
            damaged[index] = fault
        else:
            seal = read_seal(dataset.sample(index))
            seals.append((seal.get("split"), str(seal.get("renderer"))))
    progress("done", 1)
    failed = {
        index: path.read_text("utf-8", "replace").partition("\n")[0]
        for index, path in sorted(failures(dataset).items())
        if not dataset.sample(index).exists()
    }
    return Findings(
        dataset.count,
        {name: sum(split == name for split, _ in seals) for name in SPLITS},
        dict(Counter(renderer for _, renderer in seals)),
        damaged,
        failed,
        sorted(set(range(dataset.count)).difference(present)),
    )
