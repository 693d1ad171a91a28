"""The sharpest detail of all frames at the working size, and where in focus it was found.

Deconvolution is better where the camera model holds. This needs no model, and takes any number of
frames, one at a time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from learning.taf.calibrate.calibration import Calibration
from learning.taf.calibrate.views import CLIPPED
from learning.taf.fast.solver import Scene
from learning.taf.upsample.pyramid_merge import PyramidMerge, preference

_NOISE = 1 / 255  # the unit of detail, in the square root of the brightest frame's light
_TOE = 0.004  # added to light, or a root would make detail of the noise in black
_FLOOR = 0.97  # of the darkest that any frame shows


@dataclass(frozen=True)
class Stacked:
    radiance: np.ndarray  # (height, width, 3); the rest are (height, width)
    veiling: np.ndarray  # 1 where it is taken by depth alone, since detail there lies behind
    dioptres: np.ndarray  # the mean focus of the frames that gave the finest detail
    spread: np.ndarray  # and its standard deviation
    strongest: np.ndarray  # that detail's energy in the sharpest frame, in units of _NOISE
    usual: np.ndarray  # and its geometric mean over the frames
    trend: (
        np.ndarray
    )  # how much more broad detail the nearest focus has than the farthest, as a log


def frame_prior(
    index: int,
    seen: np.ndarray,
    clipped: Callable[[], np.ndarray],
    calibration: Calibration,
    dioptres: np.ndarray,
) -> np.ndarray:
    """Where on the canvas a frame is present, near its focus, and not clipped.

    Detail in front of the known depth may be a thin thing that was missed. Detail behind it shows
    through a blurred foreground, and does not belong.
    """
    box, ev, plan = np.ones((3, 3), np.uint8), calibration.response.ev, calibration.plan
    behind_px = np.float32(plan.slopes[index]) * (dioptres - np.float32(plan.focus[index]))
    error_px = np.maximum(
        behind_px / 2,
        -behind_px / np.float32(max(3, plan.span_px * 0.35)),
    )
    prior = (cv2.erode(seen.view(np.uint8), box) + np.float32(1e-12)) / (1 + error_px**2) ** 2
    if ev[index] > ev.min() + 0.5:  # then a darker frame has what this one clips
        prior[cv2.dilate(clipped(), box) > 0] *= 1e-7
    return prior


def _veiling(calibration: Calibration, scene: Scene) -> np.ndarray:
    """1 on what is surely in front, and so thin that it turns transparent when out of focus."""
    reach = 2 * round(1 + calibration.plan.span_px / 6) + 1
    disk = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (reach, reach))
    height = cv2.morphologyEx(scene.dioptres, cv2.MORPH_TOPHAT, disk)
    share = height / np.ptp(calibration.plan.focus).clip(1e-9) * calibration.plan.span_px / 12
    sure = cv2.GaussianBlur(scene.confidence, (0, 0), reach)
    return ((share - 1).clip(0, 1) * (sure * 5 - 3).clip(0, 1)).astype(np.float32)


def _clipped(codes: np.ndarray) -> np.ndarray:
    return ~cv2.inRange(codes, (-1, -1, -1), (CLIPPED,) * 3)


def _level(pyramid: list[np.ndarray], level: int, shape: tuple[int, ...]) -> np.ndarray:
    return pyramid[level]


def stack_frames(calibration: Calibration, scene: Scene) -> Stacked:
    dioptres = scene.dioptres
    frames, response, focus = calibration.frames, calibration.response, calibration.plan.focus
    widest = max(3, math.ceil(math.log2(calibration.plan.span_px + 1)))
    levels = min(widest, int(math.log2(min(dioptres.shape))) - 2)
    merge = PyramidMerge(levels, _NOISE**2 / 2 ** response.ev.max())
    halved = cv2.pyrDown(dioptres).shape
    moments, (strongest, logs, count) = np.zeros((3, *halved)), np.zeros((3, *halved), np.float32)
    toe, trend = np.float32(_TOE / 2 ** response.ev.max()), np.zeros(halved)
    leverage = (focus - focus.mean()) / focus.var() / len(focus) * np.ptp(focus)
    picked, weights = np.zeros_like(scene.radiance), np.zeros_like(scene.radiance[..., :1])
    for index in range(len(focus)):
        codes, seen = (x[0] for x in frames.aligned(calibration.registration, [index]))
        clipped = partial(_clipped, codes)
        priors = [frame_prior(index, seen, clipped, calibration, dioptres)]
        for _ in range(levels):
            priors.append(cv2.pyrDown(priors[-1]))
        light = response.tone.decode(codes).clip(min=0) * np.float32(2 ** -response.stops[index])
        np.copyto(light, scene.radiance, where=~seen[..., None])  # or its edges would show
        blur_px = np.float32(calibration.plan.slopes[index]) * (dioptres - np.float32(focus[index]))
        weight = (priors[0] / (1 + blur_px**2))[..., None]
        picked += weight * light
        weights += weight
        dimness = 2 ** (response.ev.max() - response.ev[index])
        signals = merge.add(list(cv2.split(np.sqrt(light + toe))), dimness, partial(_level, priors))
        signal = signals[0]
        broad = sum(cv2.resize(np.log(s + 2), halved[::-1]) for s in signals[1:3]) / len(
            signals[1:3]
        )
        trend += broad * leverage[index]
        moments += focus[index] ** np.arange(3)[:, None, None] * (preference(signal) * priors[1])
        inside = cv2.erode(seen[::2, ::2].astype(np.float32), np.ones((5, 5)), borderValue=0)
        np.maximum(strongest, signal * inside, out=strongest)
        logs += np.log(signal + 1e-3) * inside
        count += inside
    roots, floors = map(cv2.merge, merge.finish())
    mean, square = moments[1:] / (moments[0] + 1e-300)
    planes = (
        mean,
        np.sqrt((square - mean**2).clip(0)),
        strongest,
        np.exp(logs / count.clip(1)),
        trend,
    )
    radiance, veiling = (
        (np.maximum(roots, _FLOOR * floors) ** 2 - toe).clip(0),
        _veiling(calibration, scene),
    )
    return Stacked(
        radiance + veiling[..., None] * (picked / weights - radiance),
        veiling,
        *(cv2.pyrUp(np.float32(plane), dstsize=dioptres.shape[::-1]) for plane in planes),
    )
