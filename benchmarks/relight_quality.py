"""`afterlens relight evaluate` on light sets, as a table.

python -m benchmarks.relight_quality SET... [--model MODEL]
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.measure import row, table

_COLUMNS = {
    "method_a": "A",
    "linear": "Linear",
    "linear_best": "Best linear",
    "psnr": "Afterlens",
    "psnr_colour": "In colour",
    "ssim": "SSIM",
}


def _row(name: str, figures: list[float]) -> None:
    row(name, *(f"{figure:.2f}" for figure in figures[:-1]), f"{figures[-1]:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    command = [sys.executable, "-m", "afterlens", "relight", "evaluate", "--json"]
    command += ["--model", arguments.model] if arguments.model else []
    table("Set", *_COLUMNS.values())
    rows = []
    for folder in arguments.sets:
        figures = json.loads(subprocess.check_output([*command, folder]))
        rows.append([figures[key] for key in _COLUMNS])
        _row(folder.name, rows[-1])
    _row("**Mean**", np.mean(rows, 0).tolist())


if __name__ == "__main__":
    main()
