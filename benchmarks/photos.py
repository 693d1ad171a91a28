"""Real photographs beside the peers: time, memory, and the pictures side by side in OUT.

The peers are focus-stack and align_image_stack + enfuse, where they are on the PATH.
"""

import argparse
import shutil
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import Cost, afterlens, measure, row, table
from imaging.pictures import find_pictures, write_picture
from imaging.refocus_files import load_result

SETS = {
    "phone_focus": ("--focus", 0.35, 0.5, 0.9, 1.33, 2.21),
    "pcb_macro": (),
    "handheld_balls": (),
    "canon_macro": (),
    "manual_lens": (),
}


def focus_stack(pictures: list[Path], out: Path) -> Cost | None:
    if not shutil.which("focus-stack"):
        return None
    outputs = "--output=focus-stack.jpg", "--depthmap=focus-stack-depth.png"
    return measure("focus-stack", "--no-opencl", *outputs, *pictures, cwd=out)


def enfuse(pictures: list[Path], out: Path) -> Cost | None:
    if not (shutil.which("align_image_stack") and shutil.which("enfuse")):
        return None
    aligning = measure(
        "align_image_stack", "-m", "--use-given-order", "-a", "aligned", *pictures, cwd=out
    )
    aligned = sorted(out.glob("aligned*.tif"))
    by_contrast = (
        "--exposure-weight=0",
        "--saturation-weight=0",
        "--contrast-weight=1",
        "--hard-mask",
    )
    fusing = measure(
        "enfuse", "--verbose=0", *by_contrast, "--output=enfuse.jpg", *aligned, cwd=out
    )
    for path in aligned:
        path.unlink()
    return aligning.then(fusing)


def side_by_side(out: Path) -> None:
    """Ours, then each peer's: the whole picture above, and its middle at full size below."""
    result = load_result(out / "result")
    light = result.framed(result.radiance) * 2 ** result.camera.typical("ev")
    write_picture(out / "afterlens.jpg", result.camera.tone.encode(light))
    columns = []
    for path in sorted(out.glob("*.jpg")):
        picture = cv2.imread(str(path))
        height, width = picture.shape[:2]
        whole = cv2.resize(picture, (600, 400), interpolation=cv2.INTER_AREA)
        cv2.putText(whole, path.stem, (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 255, 255), 2)
        columns.append(
            np.vstack(
                [
                    whole,
                    cv2.getRectSubPix(picture, (600, 400), (width // 2 - 0.5, height // 2 - 0.5)),
                ]
            )
        )
    cv2.imwrite(str(out / "side_by_side.png"), np.hstack(columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="the folder that holds the sets")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--sets", nargs="+", default=list(SETS), choices=list(SETS))
    arguments = parser.parse_args()
    table("Set", "Afterlens fit", "focus-stack", "align + enfuse", "Afterlens render")
    for name in arguments.sets:
        folder, out = (arguments.photos / name).resolve(), (arguments.out / name).resolve()
        out.mkdir(parents=True)
        fitting = afterlens("taf", "fit", folder, "--out", out / "result", *SETS[name])
        peers = [peer(find_pictures(folder), out) or "not run" for peer in (focus_stack, enfuse)]
        rendering = afterlens("taf", "render", out / "result", "--out", out / "refocused.jpeg")
        row(name, fitting, *peers, rendering)
    for name in arguments.sets:  # last, because a child inherits this process's peak memory
        side_by_side(arguments.out / name)


if __name__ == "__main__":
    main()
