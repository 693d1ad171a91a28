"""Rendering the samples that a dataset lacks. Loads without bpy."""

import dataclasses
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import suppress
from pathlib import Path

from imaging.dataset import FAILED, MANIFEST, Dataset, open_dataset, write_dataset
from imaging.errors import InputError
from imaging.folders import check_free, new_file, new_folder, remove_partials
from imaging.progress import Progress, duration, silent
from synthgen.blender import require_blender
from synthgen.config import RunConfig
from synthgen.pools import open_pool, threads_each
from synthgen.recipe import Recipe
from synthgen.tasks import Outcome, Task

_HOPELESS = 8  # failures before any sample has worked
_LISTED = 10


def render_single(
    out: Path, recipe: Recipe, run: RunConfig | None = None, progress: Progress = silent
) -> Path:
    """Render a recipe's first sample into `out` itself. Replaces the file open in Blender."""
    run = run or RunConfig()
    check_free(out)
    require_blender()
    from synthgen import devices, samples

    with devices.chosen(run.device), new_folder(out) as folder:
        samples.write_sample(recipe, 0, folder, run.threads or 0, progress)
    progress("done", 1)
    return out


def render_here(out: Path, recipe: Recipe, progress: Progress) -> list[Path]:
    """One sample or a dataset, in this process."""
    if recipe.count == 1:
        return [render_single(out, recipe, progress=progress)]
    return render_dataset(out, recipe, RunConfig(workers=0), progress)


def render_dataset(
    out: Path, recipe: Recipe, run: RunConfig | None = None, progress: Progress = silent
) -> list[Path]:
    """Start or resume a dataset, and return the folders of this run's shard.

    Samples that fail are listed in `out`/failed, and in the error that ends the run.
    """
    run, dataset = run or RunConfig(), recipe.dataset(out)
    held = agreeing(dataset)
    if not held or held.count < dataset.count:
        write_dataset(dataset)
    wanted = run.indices(dataset.count)
    for index in sorted(set(wanted).intersection(dataset.present())):
        if dataset.fault(index, run.verify):
            aside = out / "damaged" / f"{index:05d}-{uuid.uuid4().hex[:8]}"
            aside.parent.mkdir(exist_ok=True)
            dataset.sample(index).rename(aside)
    missing = set(wanted).difference(dataset.present())
    failed_before = set(failures(dataset))
    order = sorted(missing, key=lambda index: (index in failed_before, index))
    try:
        outcomes = render_samples(dataset, recipe, order, run, progress, len(wanted))
    finally:
        _tidy(dataset)
    failed = [f"{i:05d}: {o.cause}" for i, o in sorted(outcomes.items()) if o.state != "done"]
    if failed:
        left = len(order) - len(outcomes)
        summary = f"{len(failed)} of {len(wanted)} samples failed"
        summary += f" before any worked, so {left} were not tried" if left else ""
        raise InputError("\n  ".join([f"{summary}. See {out / FAILED}", *failed[:_LISTED]]))
    progress("done", 1)
    return [dataset.sample(index) for index in wanted]


def agreeing(dataset: Dataset) -> Dataset | None:
    """What the folder already holds of this recipe. Anything else in it is an error."""
    folder = dataset.folder
    # Hidden files do not count: another shard may be writing the manifest at this moment.
    occupied = folder.is_file() or any(folder.glob("[!.]*"))
    if not (folder / MANIFEST).exists():
        if occupied:
            check_free(folder)
        return None
    held = open_dataset(folder)
    if held.key == dataset.key:
        return held
    if not held.present():
        return None
    was, now = ({"kind": d.kind} | d.recipe for d in (held, dataset))
    changes = ", ".join(
        f"{key} was {was.get(key, 'the default')} and is {now.get(key, 'the default')}"
        for key in sorted(was | now)
        if was.get(key) != now.get(key)
    )
    raise InputError(f"{folder} holds another recipe's samples ({changes}): choose another folder")


def failures(dataset: Dataset) -> dict[int, Path]:
    return {int(p.stem): p for p in dataset.folder.glob(f"{FAILED}/*.txt") if p.stem.isdecimal()}


def _tidy(dataset: Dataset) -> None:
    """Remove the remains of tries at finished samples. Other runs may be at the rest."""
    names = {path.name.split("-", 2)[-1] for path in dataset.folder.glob(".partial-*")}
    whole = len(dataset.present()) >= dataset.count
    for name in names:
        if whole or (name.isdecimal() and (dataset.folder / name).exists()):
            remove_partials(dataset.folder / name)
    for index, path in failures(dataset).items():
        if dataset.sample(index).exists():
            path.unlink(missing_ok=True)
    with suppress(OSError):
        (dataset.folder / FAILED).rmdir()


def _outcome(future: "Future[Outcome]") -> Outcome:
    try:
        return future.result()
    except CancelledError:
        return Outcome("fatal", "the scheduler dropped the work")
    except OSError as error:
        return Outcome("fatal", str(error))
    except Exception as error:  # Dask's, for a task whose workers kept dying
        return Outcome("crashed", f"{type(error).__name__}: {error}")


def render_samples(
    dataset: Dataset,
    recipe: Recipe,
    indices: Sequence[int],
    run: RunConfig,
    progress: Progress,
    total: int,
) -> dict[int, Outcome]:
    """How each sample ended. `total` includes those that were finished before."""
    if not indices:
        return {}
    folder = str(dataset.folder.resolve())
    first = Task(
        recipe.kind, recipe.record(), folder, dataset.key, 0, run.device, threads_each(run)
    )
    waiting, tries = deque(indices), Counter[int]()
    running: dict[Future[Outcome], int] = {}
    outcomes: dict[int, Outcome] = {}
    shares: dict[int, float] = {}
    proven, start, thread = bool(dataset.present()), time.monotonic(), threading.get_ident()

    def report() -> None:
        done, before = len(outcomes) + sum(list(shares.values())), total - len(indices)
        step = f"{before + len(outcomes)} of {total} samples"
        if done > 0.3:
            step += f", {duration((time.monotonic() - start) * (len(indices) / done - 1))} left"
        progress(step, min((before + done) / total, 0.9999))

    def watcher(index: int) -> Progress:
        def watch(step: str, fraction: float) -> None:
            shares[index] = fraction
            if threading.get_ident() == thread:
                report()

        return watch

    with open_pool(run) as pool:
        while (waiting or running) and (proven or len(outcomes) < _HOPELESS):
            while waiting and len(running) < pool.at_once:
                index = waiting.popleft()
                running[pool.submit(dataclasses.replace(first, index=index), watcher(index))] = (
                    index
                )
            for future in wait(running, 0.5, FIRST_COMPLETED).done:
                index, outcome = running.pop(future), _outcome(future)
                shares.pop(index, None)
                tries[index] += 1
                if outcome.state == "fatal":
                    raise InputError(f"{outcome.cause}. The same command resumes the run")
                if outcome.state == "crashed" and tries[index] <= run.retries:
                    waiting.appendleft(index)
                    continue
                outcomes[index], proven = outcome, proven or outcome.state == "done"
                if outcome.state != "done":
                    with new_file(dataset.folder / FAILED / f"{index:05d}.txt", True) as path:
                        path.write_text(f"{outcome.cause}\n{outcome.log}", encoding="utf-8")
            report()
    return outcomes
