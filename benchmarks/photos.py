"""`taf merge` on real sets, beside focus-stack where it is on the PATH: detail, time and memory.

OUT receives each set's pictures, and a sheet of their crops at 100% beside the sharpest frame's.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import Cost, afterlens, measure, row, table
from imaging.pictures import find_pictures, read_header

_CROP_PX, _FEWEST_TILES = (500, 320), 50


def focus_stack(pictures: list[Path], out: Path) -> Cost | None:
    if not shutil.which("focus-stack"):
        return None
    outputs = "--output=focus-stack.png", "--depthmap=focus-stack-depth.png"
    return measure("focus-stack", "--no-opencl", *outputs, *pictures, cwd=out)


def lost(scorer: Path, folder: Path, picture: Path) -> tuple[float, int]:
    found = json.loads(subprocess.check_output([sys.executable, scorer, folder, picture]))
    return found["lost_percent"], found["tiles"]


def crops(folder: Path, out: Path) -> None:
    """Three places, each in its sharpest frame and then in each merged picture."""

    def of(path: Path) -> list[np.ndarray]:
        picture = cv2.imread(str(path))
        centres = np.outer((0.3, 0.5, 0.7), picture.shape[1::-1]) // 1 - 0.5
        return [cv2.getRectSubPix(picture, _CROP_PX, centre) for centre in centres]

    places = zip(*map(of, find_pictures(folder)), strict=True)
    columns = [
        [max(same, key=lambda crop: cv2.Laplacian(crop, cv2.CV_32F).var()) for same in places]
    ]
    columns += [
        of(path) for name in ("afterlens", "focus-stack") for path in out.glob(f"{name}.png")
    ]
    cv2.imwrite(str(out / "crops.png"), np.hstack([np.vstack(column) for column in columns]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer", type=Path, help="score_merge.py")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("sets", type=Path, nargs="+", help="folders; a *_bracket is not scored")
    arguments = parser.parse_args()
    table("Set", "Frames", "Tiles", "Lost", "focus-stack", "Afterlens", "focus-stack")
    counted = []
    for folder in map(Path.resolve, arguments.sets):
        out, pictures = (arguments.out / folder.name).resolve(), find_pictures(folder)
        out.mkdir(parents=True)
        outputs = "--out", out / "afterlens.png", "--depth-out", out / "afterlens-depth.png"
        cost = afterlens("taf", "merge", folder, *outputs, "--progress", "none")
        size = f"{len(pictures)} × {np.prod(read_header(pictures[0]).size) / 1e6:.1f} MP"
        if folder.name.endswith("_bracket"):
            row(folder.name, size, "", "", "", cost, "")
            continue
        peer = focus_stack(pictures, out)
        ours, tiles = lost(arguments.scorer, folder, out / "afterlens.png")
        theirs = lost(arguments.scorer, folder, out / "focus-stack.png")[0] if peer else np.nan
        counted += [(ours, theirs)] * (tiles > _FEWEST_TILES)
        row(folder.name, size, tiles, f"{ours}%", f"{theirs}%", cost, peer or "not run")
    means = [f"{mean:.1f}%" for mean in np.reshape(counted, (-1, 2)).mean(0)]
    row(f"Mean, with over {_FEWEST_TILES} tiles", "", "", *means, "", "")
    for folder in arguments.sets:  # last, because a child inherits this process's peak memory
        crops(folder, arguments.out / folder.resolve().name)


if __name__ == "__main__":
    main()
