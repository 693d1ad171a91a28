"""Splitting the pixels on a depth edge, which mix two surfaces, into a front and a back.

Given wholly to the back, a bright object's rim would be blurred with the background, as a halo.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from learning.taf.hidden import hidden_sheet

_REACH_PX = 2


@dataclass(frozen=True)
class Sheets:
    """opacity · radiance + (1 - opacity) · hidden_radiance is the all-in-focus picture."""

    radiance: np.ndarray
    dioptres: np.ndarray
    opacity: np.ndarray
    hidden_radiance: np.ndarray
    hidden_dioptres: np.ndarray  # infinite where nothing is hidden


def split_sheets(radiance: np.ndarray, dioptres: np.ndarray, jump: float, reach_px: int) -> Sheets:
    """A depth edge is a step of more than `jump`; the back continues `reach_px` behind it."""
    hidden, hidden_dioptres = hidden_sheet(radiance, dioptres, jump, reach_px)
    box = np.ones((3, 3), np.uint8)
    rim = cv2.morphologyEx(dioptres, cv2.MORPH_GRADIENT, box) > jump
    y, x = np.nonzero(rim)
    offsets = np.mgrid[-_REACH_PX : _REACH_PX + 1, -_REACH_PX : _REACH_PX + 1].reshape(2, -1)
    closeness = np.exp(-(offsets**2).sum(0) / 3).astype(np.float32)
    sheets = Sheets(
        radiance.copy(), dioptres.copy(), np.ones_like(dioptres), hidden, hidden_dioptres
    )

    for start in range(0, len(y), 20000):
        here = y[start : start + 20000], x[start : start + 20000]
        around = tuple(
            (h[:, None] + o).clip(0, n - 1)
            for h, o, n in zip(here, offsets, rim.shape, strict=True)
        )
        depths, colours = dioptres[around], radiance[around]  # (pixels, neighbours[, 3])
        adjacent = depths[:, (abs(offsets) <= 1).all(0)]
        near, far = adjacent.max(1), adjacent.min(1)
        in_front = depths > (near + far)[:, None] / 2
        weights = np.where(rim[around], np.float32(1e-4), np.float32(1)) * closeness
        (front, front_doubt), (back, back_doubt) = (
            _colour(colours, weights * side) for side in (in_front, ~in_front)
        )

        # The front's share is what explains the pixel's colour; depth decides where that cannot.
        mixed, contrast, doubt = radiance[here], front - back, front_doubt + back_doubt
        label = np.where(dioptres[here] > (near + far) / 2, 0.95, 0.05)
        opacity = (((mixed - back) * contrast).sum(1) + doubt * label) / (
            (contrast**2).sum(1) + doubt
        )
        opacity = opacity.clip(0, 1)[:, None]
        rest = mixed - back - opacity * contrast
        shares = opacity * front_doubt[:, None], (1 - opacity) * back_doubt[:, None]
        rest /= opacity * shares[0] + (1 - opacity) * shares[1]
        sheets.radiance[here], hidden[here] = front + rest * shares[0], back + rest * shares[1]
        sheets.dioptres[here], hidden_dioptres[here], sheets.opacity[here] = (
            near,
            far,
            opacity[:, 0],
        )
    return sheets


def _colour(colours: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One side's mean colour, and the variance of a pixel about it."""
    weights = (weights / weights.sum(1, keepdims=True))[:, None]
    mean = (weights @ colours)[:, 0]
    variance = (weights @ (colours - mean[:, None]) ** 2)[:, 0] + (0.05 * mean) ** 2
    return mean, variance.sum(1) + 1e-12
