"""How long work reports: a function of the current step's name and the fraction done."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from imaging.options import option

Progress = Callable[[str, float], None]
ProgressStyle = Literal["bar", "json", "none"]


@dataclass(frozen=True)
class ProgressConfig:
    progress: ProgressStyle = option("bar", "how to report progress on standard error")


def silent(step: str, fraction: float) -> None:
    """Report nothing."""


def bar(step: str, fraction: float) -> None:
    """A bar on standard error where that is a terminal."""
    if sys.stderr.isatty():
        line = f"[{'#' * round(24 * fraction):<24}] {fraction:4.0%} {step}"
        print(f"\r{line:<78.78}", end="\n" if fraction >= 1 else "", file=sys.stderr, flush=True)


def json_lines(step: str, fraction: float) -> None:
    """One JSON object a line on standard error, for a program that watches."""
    print(json.dumps({"step": step, "fraction": round(fraction, 4)}), file=sys.stderr, flush=True)


def reporter(style: ProgressStyle) -> Progress:
    return {"bar": bar, "json": json_lines, "none": silent}[style]


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s"


def part(progress: Progress, start: float, end: float) -> Progress:
    """The reporter for a job that fills start..end of a larger one."""
    return lambda step, fraction: progress(step, start + (end - start) * fraction)
