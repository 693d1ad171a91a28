"""Which end of a sweep is the near one. Blur alone cannot tell, so several cues are weighed.

Each gives log odds that focus grows towards the camera, and changes its sign with the focus.
"""

from collections.abc import Callable

import cv2
import numpy as np
import torch

from learning.taf.calibrate.occlusion import OcclusionNetwork
from learning.taf.calibrate.survey import Survey
from learning.taf.ops.warps import shrink

_GAP_PX, _PAIRS, _PIXELS = 10, 3, 2.5e5  # blur between a pair's frames; pairs and pixels a scale
_FAINT_PX = 4.5  # with less blur, compression and parallax mislead the network
_CLUSTER = 6  # cells of the network's map that see much the same


@torch.no_grad()
def _occlusion(blur_px: np.ndarray, frame: Callable[[int], np.ndarray]) -> float:
    """A sum of the network's odds over its root sum of squares, as in a sign test."""
    network, votes = OcclusionNetwork.load(), []
    span = float(np.ptp(blur_px))
    first = min(1, (_PIXELS / frame(0)[..., 0].size) ** 0.5, (4 * _GAP_PX / span) ** 0.5)
    for scale in [first] + [first / 2] * (span * first > _FAINT_PX):
        gap = min(span, _GAP_PX / scale)
        ends = blur_px.min() + np.linspace(0, span - gap, _PAIRS)[:, None] + (gap, 0)
        pairs = np.unique(abs(ends[..., None] - blur_px).argmin(-1), axis=0)
        for pair in pairs[pairs[:, 0] != pairs[:, 1]]:
            codes = [
                cv2.resize(frame(i), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                for i in pair
            ]
            odds = network.odds(torch.from_numpy(np.stack(codes)).permute(0, 3, 1, 2))
            counted = odds.numpy().clip(-4, 4) * _two_depths(codes, odds.shape)
            votes.append(shrink(counted, _CLUSTER).ravel())
    every = np.concatenate([np.zeros(1), *votes])
    score = float(every.sum() / np.sqrt(every @ every + 4))
    # On photographs, a score of 2 or 3 is wrong about as often as right.
    return score**3 / (score**2 + 6) / (1 + (_FAINT_PX / span) ** 4)


def _two_depths(pair: list[np.ndarray], cells: tuple[int, ...]) -> np.ndarray:
    """1 near where each frame has something sharper than the other. With one depth in view, all
    that the network can say is that things with outlines tend to be near."""
    bends = (cv2.Laplacian(cv2.GaussianBlur(codes.mean(-1), (0, 0), 0.8), -1) for codes in pair)
    a, b = (cv2.resize(bend**2, cells[::-1], interpolation=cv2.INTER_AREA) for bend in bends)
    sharper = cv2.GaussianBlur((a - b) / (a + b + 2e-5), (0, 0), 1)
    reach = np.ones((7, 7))
    return (np.minimum(cv2.dilate(sharper, reach), cv2.dilate(-sharper, reach)) / 0.3).clip(0, 1)


def cues(
    focus: np.ndarray,
    slopes: np.ndarray,
    survey: Survey,
    scales: np.ndarray,
    frame: Callable[[int], np.ndarray],
) -> dict[str, float]:
    """`frame` gives a frame's aligned codes at one exposure, and `scales` its magnification."""
    depths = survey.place(focus, slopes, survey.trials(focus))[1]

    def leaning(values: np.ndarray) -> float:
        return float(np.cov(depths, values)[0, 1] / (depths.std() * values.std() + 1e-9))

    margin = np.ptp(focus) / 10
    beyond = depths < focus.min() - margin, depths > focus.max() + margin
    growth = np.polyfit(focus, np.log(scales), 1)[0] * np.ptp(focus)
    return {
        "occluding edges": _occlusion(focus * slopes.mean(), frame),
        "the bottom of a picture is usually the nearer": 3 * leaning(survey.rows),
        "most lenses magnify as they focus nearer": float(np.tanh(growth / 0.01)) / 2,
        "what is never sharp is usually behind": 4 * float(beyond[0].mean() - beyond[1].mean()),
    }
