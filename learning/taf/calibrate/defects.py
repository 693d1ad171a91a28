"""Hot pixels and dust: spots that stay put on the sensor while the scene moves over it.

Once the frames are aligned, each would leave a trail.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from imaging.tone import LUMINANCE
from learning.taf.calibrate.registration import Registration
from learning.taf.ops.warps import enlargement, shrink

FEWEST_FRAMES = 6  # with fewer, the scene's own spots line up by chance
_HOT, _DUST, _MOST = 12, 3, 2000  # codes of 255 above or below all around; and how many spots
_DUST_RADII_PX = (4, 6, 9, 13)  # at the working size


@dataclass
class Extremes:
    """Each pixel's least and greatest codes over the photographs, as bytes."""

    darkest: np.ndarray
    brightest: np.ndarray

    def take(self, levels: np.ndarray) -> None:
        cv2.min(self.darkest, levels, self.darkest)
        cv2.max(self.brightest, levels, self.brightest)


def _ring(radius_px: int) -> np.ndarray:
    return cv2.circle(np.zeros((2 * radius_px + 1,) * 2, np.uint8), (radius_px,) * 2, radius_px, 1)


def _peaks(picture: np.ndarray, radius_px: int, least: int) -> np.ndarray:
    """(spots, 2): places that stand above a whole ring, by more than the ring varies."""
    high, low = (limit(picture, _ring(radius_px)) for limit in (cv2.dilate, cv2.erode))
    height = cv2.subtract(cv2.subtract(picture, high), cv2.subtract(high, low))
    return cv2.connectedComponentsWithStats(~cv2.inRange(height, (0, 0, 0), (least,) * 3))[3][1:]


def _dust(extremes: Extremes, codes: Sequence[np.ndarray], factor: int) -> np.ndarray:
    """Dark spots of the brightest picture that dim most frames by one share."""
    shade, spots = (
        cv2.GaussianBlur(~shrink(extremes.brightest, factor), (0, 0), 1),
        np.zeros((0, 3)),
    )
    for radius_px in _DUST_RADII_PX:
        found = _peaks(shade, radius_px, _DUST)[:_MOST]
        new = (np.linalg.norm(found[:, None] - spots[:, :2], axis=-1) > spots[:, 2]).all(1)
        spots = np.r_[spots, np.c_[found[new], np.full(new.sum(), radius_px)]]
    if not len(spots):
        return spots
    turns = np.exp(2j * np.pi * np.arange(12) / 12)
    points = (spots[:, 0] + 1j * spots[:, 1])[:, None] + np.r_[0, turns] * spots[:, 2:]
    dimming = []
    for index in range(0, len(codes), -(-len(codes) // 24)):
        grey = cv2.GaussianBlur(codes[index] @ LUMINANCE, (0, 0), 1)
        values = cv2.remap(grey, np.float32(points.real), np.float32(points.imag), cv2.INTER_LINEAR)
        dimming.append(1 - values[:, 0] / (np.median(values[:, 1:], 1) + 1e-3))
    low, usual, high = np.percentile(dimming, [15, 50, 85], axis=0)
    return (spots[high - low < usual / 3] + (0.5, 0.5, 0)) * (factor, factor, 1.4 * factor) - 0.5


def find_defects(
    extremes: Extremes, codes: Sequence[np.ndarray], registration: Registration, factor: int
) -> np.ndarray:
    """(spots, 3): x, y and radius in the photographs' pixels. `codes` are the reduced frames."""
    hot = _peaks(extremes.darkest, 3, _HOT)
    hot = hot[: _MOST * (len(hot) <= _MOST)]  # so many are the scene's own pattern
    spots = np.r_[np.c_[hot, np.full(len(hot), 2.5)], _dust(extremes, codes, factor)]
    # Where the scene hardly moves, a spot may be part of it, and leaves no trail anyway.
    to_canvas = np.linalg.inv(enlargement(factor) @ registration.matrices)[:, :2] * factor
    travel = np.ptp(to_canvas @ np.c_[spots[:, :2], np.ones(len(spots))].T, axis=0)
    return spots[np.hypot(*travel) > 1.2 * spots[:, 2]]


def mended(codes: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """With each spot filled smoothly from around it."""
    codes = codes.copy() if len(spots) else codes
    for x, y, radius in spots:
        window = tuple(slice(max(0, int(c - radius - 2)), int(c + radius + 3)) for c in (y, x))
        patch = codes[window]
        rows, columns = np.indices(patch.shape[:2])
        outside = np.hypot(columns + window[1].start - x, rows + window[0].start - y) > radius
        mask, sigma = outside.astype(np.float32), radius / 2
        total = cv2.GaussianBlur(patch * mask[..., None], (0, 0), sigma)
        patch[~outside] = (
            total[~outside] / cv2.GaussianBlur(mask, (0, 0), sigma)[~outside, None]
        ).round()
    return codes
