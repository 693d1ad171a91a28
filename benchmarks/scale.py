"""Fitting and refocusing large stacks: time, memory and quality.

python -m benchmarks.scale FOLDER [MEGAPIXELSxFRAMES...]      makes the stacks that FOLDER lacks
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import afterlens, evaluated, measure, row, table
from benchmarks.photos import focus_stack

_SIZES = ("3x5", "12x5", "45x5", "24x64")


def strips(folder: Path, size: str) -> Path:
    if not (folder / size).exists():
        measure(sys.executable, "-m", "benchmarks.strips", folder / size, *size.split("x"))
    return (folder / size).resolve()


def main() -> None:
    table("Frames", "Fit", "focus-stack", "PSNR", "AbsRel", "Refocus", "Three stops wider")
    for size in sys.argv[2:] or _SIZES:
        stack = strips(Path(sys.argv[1]), size)
        with tempfile.TemporaryDirectory() as scratch:
            result, picture = Path(scratch, "result"), Path(scratch, "picture.jpg")
            fitting = afterlens("taf", "fit", stack, "--out", result)
            peer = focus_stack(sorted(stack.glob("*.jpg")), Path(scratch)) or "not run"
            render = ("taf", "render", result, "--overwrite", "--out", picture, "--focus", 1.05)
            renders = afterlens(*render), afterlens(*render, "--f-number", 0.7)
            found = evaluated(stack, result, psnr=2, abs_rel=3)
        row("{1} × {0} MP".format(*size.split("x")), fitting, peer, *found, *renders)


if __name__ == "__main__":
    main()
