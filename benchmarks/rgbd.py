"""Fit stacks made from real photographs with measured depth.

python -m benchmarks.rgbd DATA/rgbd STACKS      makes the stacks in STACKS where they are missing
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import afterlens, row, table
from synthgen.inputs import rgbd_folders

_NYU = ("--depth-unit", "0.1mm", "--focal-length", 29)  # 519 pixels in 640


def main() -> None:
    table("Scene", "PSNR", "SSIM", "AbsRel", "Novel PSNR")
    for folder in rgbd_folders(Path(sys.argv[1])):
        stack, lens = Path(sys.argv[2], folder.name), _NYU * folder.name.startswith("nyu")
        if not stack.exists():
            words = ("--rgbd", folder, "--breathing", "none", "--novel", 2, *lens)
            afterlens("synth", "taf", "--out", stack, *words)
        with tempfile.TemporaryDirectory() as result:
            afterlens("taf", "fit", stack, "--out", result)
            command = [sys.executable, "-m", "afterlens", "taf", "evaluate", "--json"]
            found = json.loads(subprocess.check_output([*command, stack, result]))
        digits = {"psnr": 2, "ssim": 3, "abs_rel": 3, "novel_psnr": 2}
        row(folder.name, *(f"{found[name]:.{n}f}" for name, n in digits.items()))


if __name__ == "__main__":
    main()
