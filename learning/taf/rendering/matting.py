"""Splitting the pixels on a depth edge, which mix two surfaces, into a front and a back.

Given wholly to the back, a bright object's rim would be blurred with the background, as a halo.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from learning.taf.ops.tiles import Tile

_REACH_PX = 2
MATTING_PX = _REACH_PX + 1  # how far around a pixel decides its split


@dataclass(frozen=True)
class Sheets:
    """opacity · radiance + (1 - opacity) · hidden_radiance is the all-in-focus picture."""

    radiance: np.ndarray
    dioptres: np.ndarray
    opacity: np.ndarray
    hidden_radiance: np.ndarray
    hidden_dioptres: np.ndarray  # infinite where nothing is hidden

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> "Sheets":
        def zeros(*channels: int) -> np.ndarray:
            return np.zeros((*shape, *channels), np.float32)

        return cls(zeros(3), zeros(), zeros(), zeros(3), np.full(shape, np.inf, np.float32))

    def __getitem__(self, tile: Tile) -> "Sheets":
        return Sheets(*(plane[tile] for plane in vars(self).values()))

    def __setitem__(self, tile: Tile, other: "Sheets") -> None:
        for name, plane in vars(self).items():
            plane[tile] = getattr(other, name)

    def present(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The radiance, dioptres and opacity of each sheet that has anything in it."""
        hides = np.isfinite(self.hidden_dioptres)
        hidden = self.hidden_radiance, self.hidden_dioptres, hides.astype(np.float32)
        return [(self.radiance, self.dioptres, self.opacity), *[hidden] * bool(hides.any())]

    def span(self) -> tuple[float, float]:
        """The farthest and nearest dioptres; infinite, and the wrong way round, for nothing."""
        there = self.dioptres[self.opacity > 0], self.hidden_dioptres[self.hidden_dioptres < np.inf]
        far, near = (
            min(x.min(initial=np.inf) for x in there),
            max(x.max(initial=-np.inf) for x in there),
        )
        return float(far), float(near)


def split_sheets(
    radiance: np.ndarray,
    dioptres: np.ndarray,
    jump: float,
    hidden: np.ndarray,
    hidden_dioptres: np.ndarray,
) -> Sheets:
    """A depth edge is a step of more than `jump`. The backs are written into the hidden sheet."""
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
