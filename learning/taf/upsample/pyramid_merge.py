"""Merging the sharpest detail of several frames, within one band of rows.

The detail is that of a Laplacian pyramid of the square root of radiance, where noise is even.
"""

from collections.abc import Callable

import cv2
import numpy as np


class PyramidMerge:
    def __init__(self, levels: int, noise: float) -> None:
        """`noise` is the variance of the brightest frame's finest level."""
        self._levels, self._noise = levels, noise
        self._totals: list[list[np.ndarray]] = []  # by level, then by channel
        self._weights: list[np.ndarray] = []
        self._floors: list[np.ndarray] = []  # each channel's least over the frames

    def add(
        self,
        planes: list[np.ndarray],
        dimness: float,
        prior: Callable[[int, tuple[int, ...]], np.ndarray],
    ) -> list[np.ndarray]:
        """`prior` gives the frame's weight for a level and its shape. The planes are used up.

        Returns the energy of each level's detail, in units of the noise and at half its size.
        """
        first, signals = not self._floors, []
        if first:
            self._floors = [plane.copy() for plane in planes]
        for floor, plane in zip(self._floors, planes, strict=True):
            np.minimum(floor, plane, out=floor)
        for level in range(self._levels + 1):
            details = planes
            if level < self._levels:
                planes = [cv2.pyrDown(plane) for plane in details]
                for detail, plane in zip(details, planes, strict=True):
                    detail -= cv2.pyrUp(plane, dstsize=detail.shape[::-1])
                signals.append(_signal(details, self._noise / 4**level, dimness))
                weight = preference(signals[-1])
                weight *= prior(level + 1, weight.shape) / np.float32(dimness)
                weight = cv2.pyrUp(weight, dstsize=details[0].shape[::-1])
            else:
                weight = prior(level, details[0].shape) / np.float32(dimness)
            if first:
                self._totals.append([detail * weight for detail in details])
                self._weights.append(weight)
                continue
            self._weights[level] += weight
            for detail, total in zip(details, self._totals[level], strict=True):
                cv2.accumulateProduct(detail, weight, total)
        return signals

    def finish(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each channel's merged plane, and its floor. The sums are used up."""
        planes: list[np.ndarray] = []
        while self._totals:
            details, weight = self._totals.pop(), self._weights.pop()
            for channel, detail in enumerate(details):
                detail /= weight
                if planes:
                    detail += cv2.pyrUp(planes[channel], dstsize=detail.shape[::-1])
            planes = details
        floors, self._floors = self._floors, []
        return planes, floors


def _signal(details: list[np.ndarray], noise: float, dimness: float) -> np.ndarray:
    grey = cv2.addWeighted(cv2.add(details[0], details[2]), 0.25, details[1], 0.5, 0)
    energy = cv2.GaussianBlur(cv2.pyrDown(cv2.multiply(grey, grey)), (0, 0), 1.5)
    return (energy / np.float32(noise) - np.float32(0.1 * (dimness - 1))).clip(0, 1e5)


def preference(signal: np.ndarray) -> np.ndarray:
    """A weight that picks the strongest detail, and averages where all is noise."""
    return np.square(np.square(signal + np.float32(0.02)))
