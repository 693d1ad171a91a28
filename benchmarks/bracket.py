"""An exposure bracket, fitted on every other frame, beside OpenCV's Debevec calibration and merge.

Each method predicts the frames left out from its radiance and its own tone curve.
"""

import argparse
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import row, table
from imaging.open_stack import open_stack
from imaging.pictures import read_photo, write_picture
from imaging.stack import Stack, StackOptions
from imaging.tone import ToneCurve
from learning.metrics import psnr
from learning.taf.fit import fit


def afterlens(stack: Stack) -> tuple[np.ndarray, ToneCurve]:
    result = fit(stack)
    return result.framed(result.radiance), result.camera.tone


def debevec(stack: Stack) -> tuple[np.ndarray, ToneCurve]:
    pictures = [read_photo(frame.path).codes for frame in stack.frames]
    times = np.exp2(stack.known("ev") or ()).astype(np.float32)
    response = cv2.createCalibrateDebevec().process(pictures, times)
    radiance = cv2.createMergeDebevec().process(pictures, times, response)
    curve = np.maximum.accumulate(response[:, 0].astype(float))
    return radiance / curve[-1], ToneCurve(curve / curve[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bracket", type=Path)
    parser.add_argument("--out", type=Path, help="a new folder for the truth, ours and the peer's")
    arguments = parser.parse_args()
    names = [frame.path.name for frame in open_stack(arguments.bracket).frames]
    # One mask for both: only pixels where every frame has data.
    blanks = [read_photo(arguments.bracket / name).blank for name in names]
    data = ~np.any([blank for blank in blanks if blank is not None], 0)
    if arguments.out:
        arguments.out.mkdir(parents=True)
    table("Left out", "Method", "Mean PSNR", "Each frame", "Seconds")
    for label, left_out in (("2nd, 4th, …", names[1::2]), ("1st, 3rd, …", names[::2])):
        stack = open_stack(arguments.bracket, StackOptions(leave_out=tuple(left_out)))
        truths = [read_photo(frame.path).codes / 255 for frame in stack.novel]
        shown = [truths]
        for method in (afterlens, debevec):
            start = time.perf_counter()
            radiance, tone = method(stack)
            seconds = time.perf_counter() - start
            shown.append(
                [np.rint(255 * tone.encode(radiance * 2 ** (f.ev or 0))) / 255 for f in stack.novel]
            )
            scores = [psnr(a[data], b[data]) for a, b in zip(truths, shown[-1], strict=True)]
            row(
                label,
                method.__name__,
                f"{np.mean(scores):.2f}",
                " ".join(f"{s:.1f}" for s in scores),
                f"{seconds:.1f}",
            )
        if arguments.out:
            write_picture(
                arguments.out / left_out[0], np.vstack([np.hstack(r[:6:2]) for r in shown])
            )


if __name__ == "__main__":
    main()
