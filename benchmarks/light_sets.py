"""Time to render a light set's pictures, beside a textured emissive plane at equal error.

python -m benchmarks.light_sets [--scenes N]

Each method's error is measured at two sample counts, and the time at which the plane would reach
our error is read off its line in log-log. "Cropped" is a plane that covers only the blob.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np

from benchmarks.measure import row, table
from benchmarks.textured_plane import under_texture
from imaging.display import Display, gaussian
from synthgen import screen, shelves
from synthgen.darkroom import Darkroom, darkroom

_SAMPLES, _PLANE_SAMPLES, _CONVERGED = 16, (16, 64), 512
_IN_A_SET = {20.0: 36, 40.0: 6, 90.0: 6}  # the paper's 18 lights and 30 points


def _timed(
    room: Darkroom, samples: int, render: Callable[[], np.ndarray], truth: np.ndarray
) -> tuple[float, float]:
    room.studio.scene.cycles.samples = samples
    start, white = time.perf_counter(), np.percentile(truth, 99.9)
    picture = render()
    seconds = time.perf_counter() - start
    return seconds, float(np.mean(((picture / white).clip(0, 1) - (truth / white).clip(0, 1)) ** 2))


def _light(room: Darkroom, centre: np.ndarray, sigma: float) -> list[float]:
    """Our seconds and PSNR, and the seconds that the whole and the cropped plane need to match."""
    display, cycles = room.display, room.studio.scene.cycles
    dots = screen.blob(display, centre, sigma)
    cycles.samples, cycles.seed = _CONVERGED, 1
    truth, cycles.seed = room.under(dots), 2
    seconds, error = _timed(room, _SAMPLES, lambda: room.under(dots), truth)

    def plane(reach: float) -> float:
        low, high = np.maximum(centre - reach, 0), np.minimum(centre + reach, display.pixels)
        light = gaussian(
            low + display.cells(450, 238) / display.pixels * (high - low), centre, sigma
        )
        (t0, e0), (t1, e1) = (
            np.log(_timed(room, n, lambda: under_texture(room, light, low, high), truth))
            for n in _PLANE_SAMPLES
        )
        # Clipping makes a very noisy picture's error fall slowly, so assume at least 1 / time.
        return float(np.exp(t1 + (np.log(error) - e1) / min((e1 - e0) / (t1 - t0), -1)))

    return [seconds, -10 * np.log10(error), plane(1e4), plane(3.5 * sigma)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=3)
    display, found = Display(), {sigma: [] for sigma in _IN_A_SET}  # type: ignore[var-annotated]
    for seed in range(parser.parse_args().scenes):
        rng = np.random.default_rng([200, seed])
        scene = shelves.shelf(rng, display.distance_m)
        with darkroom(scene, display, (96, 64), 1, display.distance_m) as room:
            for sigma, rows in found.items():
                rows.append(_light(room, display.anchors()[rng.integers(6)], sigma))
    table("σ, pixels", "Afterlens, s", "PSNR", "Textured plane, s", "Cropped plane, s")
    medians = np.array([np.median(rows, 0) for rows in found.values()])
    for sigma, figures in zip(found, medians, strict=True):
        row(f"{sigma:g}", *(f"{figure:.2f}" for figure in figures))
    ours, _, whole, cropped = np.array(list(_IN_A_SET.values())) @ medians
    row("A set of 48", f"{ours:.1f}", "", *(f"{t:.0f} ({t / ours:.1f}×)" for t in (whole, cropped)))


if __name__ == "__main__":
    main()
