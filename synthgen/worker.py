"""Rendering tasks. As a program, it takes them on standard input until that closes."""

import dataclasses
import json
import os
import sys
import time
import traceback
from pathlib import Path

from imaging import dataset as dataset_format
from imaging.dataset import Dataset, open_dataset, write_seal
from imaging.errors import InputError
from imaging.folders import NO_ROOM, new_folder
from imaging.progress import Progress
from synthgen.blender import require_blender
from synthgen.recipe import make_recipe
from synthgen.tasks import MARK, Outcome, Task, pipes_may_break


def _claimed(task: Task) -> Dataset:
    folder = Path(task.folder)
    if not (folder / dataset_format.MANIFEST).is_file():
        raise InputError(f"a worker cannot see {folder}: all need it at this path")
    dataset = open_dataset(folder)
    if dataset.key != task.key:
        raise InputError(f"another recipe has taken {folder}")
    return dataset


def perform(task: Task, progress: Progress) -> Outcome:
    try:
        require_blender()
        from synthgen import devices

        with devices.chosen(task.device):
            return _attempt(task, _claimed(task), progress)
    except (InputError, OSError) as error:
        return Outcome("fatal", str(error))


def _attempt(task: Task, dataset: Dataset, progress: Progress) -> Outcome:
    from synthgen.samples import write_sample

    start = time.monotonic()
    try:
        recipe = make_recipe(task.kind, **task.settings)
        with new_folder(dataset.sample(task.index)) as folder:
            made = write_sample(recipe, task.index, folder, task.threads, progress)
            write_seal(folder, _claimed(task), task.index, split=recipe.split(task.index), **made)
    except Exception as error:
        if not dataset.fault(task.index):  # another process got there first
            return Outcome("done")
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise OSError(f"sample {task.index} cannot be written: {error.strerror}") from None
        if isinstance(error, InputError):
            return Outcome("refused", str(error))
        return Outcome("crashed", f"{type(error).__name__}: {error}", traceback.format_exc())
    return Outcome("done", seconds=time.monotonic() - start)


def main() -> None:
    replies = os.dup(1)
    os.dup2(2, 1)

    def reply(**content: object) -> None:
        # This fails once the run is gone, which ends the sample and then the process.
        os.write(replies, f"{MARK}{json.dumps(content)}\n".encode())

    with pipes_may_break():
        for line in sys.stdin.buffer:
            task = Task(**json.loads(line))
            outcome = perform(task, lambda step, fraction: reply(step=step, fraction=fraction))
            reply(**dataclasses.asdict(outcome))


if __name__ == "__main__":
    main()
