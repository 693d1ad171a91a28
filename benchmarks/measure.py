"""Wall time and peak memory of whole processes. Linux and macOS."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def then(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, max(self.megabytes, other.megabytes))

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes / 1000:.2f} GB"


def measure(*command: object, cwd: Path | None = None) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, cwd=cwd)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"failed: {command}")
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def afterlens(*arguments: object) -> Cost:
    return measure(sys.executable, "-m", "afterlens", *arguments)


def evaluated(stack: object, result: object, **decimals: int) -> list[str]:
    command = [sys.executable, "-m", "afterlens", "taf", "evaluate", "--json", stack, result]
    found = json.loads(subprocess.check_output(list(map(str, command))))
    return [f"{found[name]:.{digits}f}" for name, digits in decimals.items()]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|---" * len(headings) + "|")
