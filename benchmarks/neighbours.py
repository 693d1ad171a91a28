"""Whether three neighbouring frames of a sweep get depth, and the same way round as the whole.

python -m benchmarks.neighbours SET...      tries each sweep's first, middle and last three
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.measure import row, table
from imaging.open_stack import open_stack
from learning.taf.fit import fit


def main() -> None:
    table("Set", "First three", "Middle three", "Last three")
    for folder in map(Path, sys.argv[1:]):
        stack, cells = open_stack(folder), []
        whole = [frame.focus_dioptres for frame in fit(stack).camera.frames]
        for start in (0, len(whole) // 2 - 1, len(whole) - 3):
            result = fit(stack.replacing({"frames": stack.frames[start : start + 3]}))
            focus = [frame.focus_dioptres for frame in result.camera.frames]
            way = "same way" if np.cov(focus, whole[start : start + 3])[0, 1] > 0 else "other way"
            guess = ", a guess" * any("are a guess" in note for note in result.notes)
            cells.append("no depth" if result.depth_kind == "none" else way + guess)
        row(folder.name, *cells)


if __name__ == "__main__":
    main()
