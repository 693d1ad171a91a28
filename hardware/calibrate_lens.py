"""Calibrating a lens's focus steps: at which step is a target at a known distance sharpest?"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from hardware.camera import Camera, Exposure
from hardware.config import ExposureConfig, LensConfig, OpticsConfig
from hardware.develop import read_codes
from hardware.focus import FocusDrive
from hardware.lens_file import FILE, LensFile, write_lens_file
from hardware.plots import PLOTS, lens_figure
from hardware.session import length_mm, session
from imaging.errors import InputError
from imaging.folders import new_file
from imaging.progress import Progress, silent

TARGET = (
    "Stand a flat, finely patterned target {:g} m from the middle of the lens, filling the middle "
    "third of the picture."
)
_PAST_PEAK, _LEAST_PEAK = 0.6, 1.5


def sharpness(codes: np.ndarray) -> float:
    """Of the picture's middle third, whatever its brightness."""
    height, width, _ = codes.shape
    grey = codes[height // 3 : -height // 3, width // 3 : -width // 3].mean(-1)
    detail = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 2.4)
    return float(np.mean(detail**2) / max(grey.mean(), 1e-3) ** 2)


def _is_past_peak(sweep: list[float]) -> bool:
    best = int(np.argmax(sweep))
    risen = sweep[best] > _LEAST_PEAK * min(sweep[: best + 1])
    return risen and len(sweep) > best + 2 and max(sweep[-2:]) < _PAST_PEAK * sweep[best]


def _peak(sweep: list[float]) -> float:
    """The middle of the peak, weighing each step by its height above three quarters of it."""
    above = (np.array(sweep) - 0.75 * max(sweep)).clip(min=0)
    return round(float(above @ np.arange(len(sweep)) / above.sum()), 2)


def calibrate_lens(
    out: Path,
    camera: Camera,
    ask: Callable[[str], None],
    config: LensConfig,
    optics: OpticsConfig | None = None,
    exposure: ExposureConfig | None = None,
    progress: Progress = silent,
) -> tuple[LensFile, list[str]]:
    """Write lens.json and its plots into the folder `out`, or continue there. Returns notes too."""
    exposure, distances = exposure or ExposureConfig(), sorted(config.at_m)
    settings = {"kind of capture": "lens", "step size": config.step_size, "lens": camera.lens}
    notes: list[str] = []
    focal_length_mm = optics.focal_length_mm if optics else None
    drive, ask_once, sweeps = (
        FocusDrive(camera, config.step_size, config.home_steps),
        cache(ask),
        [],
    )

    def prepare(focus_m: float, steps: int) -> None:
        ask_once(TARGET.format(focus_m))
        drive.go(steps)

    with session(out, FILE, camera, settings, notes) as begun:
        widest = Exposure(
            None, exposure.f_number or min(camera.f_numbers(), default=None), exposure.iso
        )
        for number, focus_m in enumerate(distances):
            name, at_start = f"{focus_m:g}m", partial(prepare, focus_m, 0)
            test_shot = begun.meter(name, widest, at_start, percentile=50, target=0.18)
            focal_length_mm = length_mm("focal_length", focal_length_mm, test_shot)
            sweep: list[float] = []
            while not (sweep and _is_past_peak(sweep)):
                progress(f"{focus_m:g} m, step {len(sweep)}", number / len(distances))
                if len(sweep) > config.most_steps:
                    raise InputError(
                        f"the target at {focus_m:g} m never went into focus and out again. Set "
                        "the lens's switch to AF, keep the targets well inside its focus range, "
                        "and use a new folder; or raise --most-steps"
                    )
                shot, step = f"{name}-{len(sweep):04d}", partial(prepare, focus_m, len(sweep))
                taken = begun.shoot(shot, test_shot.exposure, step, preview=True)
                sweep.append(sharpness(read_codes(taken.path)))
            sweeps.append(sweep)
        assert focal_length_mm
        points = tuple(zip(map(_peak, sweeps), distances, strict=True))
        lens = LensFile(points, focal_length_mm, config.step_size, config.home_steps, camera.lens)
        with new_file(out / PLOTS, overwrite=True) as path:
            lens_figure(lens, sweeps).savefig(path, dpi=100)
        write_lens_file(out / FILE, lens)
    if points[-1][0] - points[0][0] < 10 and config.step_size > 1:
        notes.append("The targets are under ten steps apart: a smaller --step-size is more exact.")
    progress("done", 1)
    return lens, notes
