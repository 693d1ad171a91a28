"""Hot pixels and dust: spots that stay put on the sensor while the scene moves over it.

Once the frames are aligned, each would leave a trail.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from learning.taf.calibrate.registration import Registration
from learning.taf.ops.warps import enlargement, shrink

FEWEST_FRAMES = 6  # with fewer, the scene's own spots line up by chance
_HOT, _DUST, _MOST = 14, 6, 2000  # codes of 255 above or below all around; and how many spots
_DUST_RADII_PX = (4, 6, 9, 13)  # at the working size


@dataclass
class Extremes:
    """Each pixel's least and greatest codes over the photographs, as bytes."""

    darkest: np.ndarray
    brightest: np.ndarray

    def take(self, levels: np.ndarray) -> None:
        cv2.min(self.darkest, levels, self.darkest)
        cv2.max(self.brightest, levels, self.brightest)


def _spots(picture: np.ndarray, radius_px: int, least: int) -> np.ndarray:
    """(spots, 2): the places that are brighter than a whole ring around them."""
    ring = cv2.circle(np.zeros((2 * radius_px + 1,) * 2, np.uint8), (radius_px,) * 2, radius_px, 1)
    height = cv2.subtract(picture, cv2.dilate(picture, ring))
    found = ~cv2.inRange(height, (0, 0, 0), (least,) * 3)
    return cv2.connectedComponentsWithStats(found)[3][1:]


def find_defects(extremes: Extremes, registration: Registration, factor: int) -> np.ndarray:
    """(spots, 3): x, y and radius in the photographs' pixels."""
    found = [np.c_[(hot := _spots(extremes.darkest, 2, _HOT)), np.full(len(hot), 2.5)]]
    shade = cv2.GaussianBlur(~shrink(extremes.brightest, factor), (0, 0), 1)
    for radius_px in _DUST_RADII_PX:
        dust = (_spots(shade, radius_px, _DUST) + 0.5) * factor - 0.5
        known = np.concatenate(found[1:] or [np.zeros((0, 3))])[:_MOST]
        new = (np.linalg.norm(dust[:, None] - known[:, :2], axis=-1) > known[:, 2]).all(1)
        found.append(np.c_[dust[new], np.full(new.sum(), 1.4 * radius_px * factor)])
    spots = np.concatenate(found)

    # Where the scene hardly moves, a spot may be part of it, and leaves no trail anyway.
    to_canvas = np.linalg.inv(enlargement(factor) @ registration.matrices)[:, :2] * factor
    travel = np.ptp(to_canvas @ np.c_[spots[:, :2], np.ones(len(spots))].T, axis=0)
    spots = spots[np.hypot(*travel) > 1.2 * spots[:, 2]]
    return spots[: _MOST * (len(spots) <= _MOST)]  # so many are the scene's own pattern


def mended(codes: np.ndarray, spots: np.ndarray) -> np.ndarray:
    """With each spot filled smoothly from around it."""
    codes = codes.copy() if len(spots) else codes
    for x, y, radius in spots:
        window = tuple(slice(max(0, int(c - radius - 2)), int(c + radius + 3)) for c in (y, x))
        patch = codes[window]
        rows, columns = np.indices(patch.shape[:2])
        outside = np.hypot(columns + window[1].start - x, rows + window[0].start - y) > radius
        mask, sigma = np.float32(outside), radius / 2
        total = cv2.GaussianBlur(patch * mask[..., None], (0, 0), sigma)
        patch[~outside] = (
            total[~outside] / cv2.GaussianBlur(mask, (0, 0), sigma)[~outside, None]
        ).round()
    return codes
