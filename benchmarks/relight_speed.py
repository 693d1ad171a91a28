"""Time and memory of relighting, through the command line and through Python.

python -m benchmarks.relight_speed SET      a light set with tiles, enlarged to 1 and 12 MP
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.measure import afterlens, row, table

_SIZES = {"1 MP": (1224, 816), "12 MP": (4242, 2828)}


def _seconds(call: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def write_photographs(light_set: Path, folder: Path, size: tuple[int, int]) -> None:
    import cv2

    from imaging.open_lights import open_lights
    from imaging.pattern_photos import mix_photographs
    from imaging.pictures import write_picture
    from imaging.tone import srgb_encode
    from learning.relight.model import Model

    for index, photo in enumerate(
        mix_photographs(open_lights(light_set), Model.load().patterns).light
    ):
        write_picture(folder / f"{index}.jpg", cv2.resize(srgb_encode(photo), size))


def _in_python(light_set: Path, folder: Path, size: tuple[int, int]) -> None:
    """Write JPEG photographs into the folder, and print three times."""
    from imaging.pattern_photos import read_photographs
    from imaging.relight_render import relight
    from imaging.relight_shots import Lamp
    from learning.relight.encode import encode
    from learning.relight.examples import view_rays
    from learning.relight.model import Model

    write_photographs(light_set, folder, size)
    model = Model.load()
    photos, rays = read_photographs(folder, 6), view_rays(*size[::-1], 32).numpy()
    start = time.perf_counter()
    relit = encode(model, photos.light, rays, photos.clipped).relit
    print(f"{time.perf_counter() - start:.2f} s")
    for lamp in (Lamp(0.3, 0.2), Lamp(0.3, 0.2, 3)):
        print(f"{1000 * _seconds(lambda: relight(relit, [lamp]), 21):.0f} ms")  # noqa: B023


def main() -> None:
    if len(sys.argv) > 2:  # a child, so that its memory does not count towards the commands'
        _in_python(Path(sys.argv[1]), Path(sys.argv[2]), _SIZES[sys.argv[3]])
        return
    table(
        "Size", "`encode`", "A point light", "A sized light", "`apply`", "`render`", "`--pattern`"
    )
    for name in _SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            child = [sys.executable, "-m", "benchmarks.relight_speed", sys.argv[1], scratch, name]
            times, folder = subprocess.check_output(child, text=True).splitlines(), Path(scratch)
            applied = afterlens("relight", "apply", folder, "--out", folder / "result")
            render = (
                "relight",
                "render",
                folder / "result",
                "--overwrite",
                "--out",
                folder / "a.jpg",
            )
            lit = afterlens(*render, "--light", 0.3, 0.2)
            row(name, *times, applied, lit, afterlens(*render, "--pattern", folder / "0.jpg"))


if __name__ == "__main__":
    main()
