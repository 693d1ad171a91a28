"""How models trained in simulation do on real light sets and stacks, as a report."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from afterlens.report import page
from hardware.config import JOURNAL
from imaging.errors import InputError
from imaging.folders import check_free, new_folder, write_manifest
from imaging.light_set import LightSet
from imaging.open_lights import is_light_set, open_lights
from imaging.open_stack import open_stack
from imaging.pictures import find_pictures
from imaging.progress import Progress, part, silent
from imaging.stack import Stack, StackOptions, natural_order
from learning.validation import FIGURES, PAGE, ValidateConfig

FORMAT, VERSION = "afterlens.validation", 1


def _opened(path: Path, options: StackOptions, depth: int = 0) -> list[LightSet | Stack]:
    """A light set, a stack, or those in a folder and in its folders."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_light_set(path):
        return [open_lights(path)]
    inner = natural_order(filter(Path.is_dir, path.glob("[!.]*")))
    marks = ("stack.json", "stack.csv", JOURNAL, "para")
    if (
        not inner
        or depth == 2
        or find_pictures(path)
        or any((path / mark).exists() for mark in marks)
    ):
        return [open_stack(path, options)]
    return [one for folder in inner for one in _opened(folder, options, depth + 1)]


def _identity(one: LightSet | Stack) -> Path:
    """Two clips may share a folder."""
    return (one.frames[0].path if isinstance(one, Stack) else one.folder).resolve()


def validate(
    paths: Sequence[Path],
    out: Path,
    config: ValidateConfig | None = None,
    options: StackOptions | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write report.html and report.json into a new folder, and return the latter's content."""
    config, options = config or ValidateConfig(), options or StackOptions()
    check_free(out)
    # A set that is named twice must not be fine-tuned on itself.
    data = list({_identity(d): d for p in paths for d in _opened(p, options)}.values())
    if options != StackOptions() and sum(isinstance(d, Stack) for d in data) != 1:
        raise InputError("a stack's options need exactly one stack: give others a stack.csv")
    from learning.relight.sim_to_real import check_lights, validate_lights
    from learning.taf.validation.sim_to_real import check_stack, validate_stack

    for one in data:  # before any of the long work
        if isinstance(one, Stack):
            check_stack(one)
        else:
            check_lights(one, config)

    record: dict[str, Any] = {"tune_steps": config.tune_steps, "light_sets": [], "stacks": []}
    pictures: dict[str, list[Any]] = {"light_sets": [], "stacks": []}
    above = os.path.commonpath([one.folder.resolve().parent for one in data])
    for index, one in enumerate(data):
        name = one.folder.resolve().relative_to(above).as_posix()
        share = part(progress, index / len(data), (index + 0.999) / len(data))

        def named(step: str, fraction: float, name: str = name, share: Progress = share) -> None:
            share(f"{name}: {step}", fraction)

        if isinstance(one, Stack):
            kind, found = "stacks", validate_stack(one, config, named)
        else:
            others = [d for d in data if isinstance(d, LightSet) and d is not one]
            kind, found = "light_sets", validate_lights(one, others, config, named)
        compared = {
            c.name: dataclasses.asdict(c) | {"verdict": c.verdict} for c in found.comparisons
        }
        record[kind].append(
            {"name": name, **found.figures, "compared": compared, "notes": found.notes}
        )
        pictures[kind].append(found.pictures)
    with new_folder(out) as folder:
        write_manifest(folder / FIGURES, FORMAT, VERSION, record)
        (folder / PAGE).write_text(page(record, pictures), encoding="utf-8")
    progress("done", 1)
    return record
