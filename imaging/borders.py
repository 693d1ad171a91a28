"""The fill that a registration program leaves around a picture. Never loaded inside Blender."""

import cv2
import numpy as np

_DEEPEST = 0.2  # of the picture, from the nearest side
_FRINGE_PX = 2  # that resampling has mixed with the fill


def filled_border(codes: np.ndarray) -> np.ndarray | None:
    """Where a picture has been moved off its frame, which shows in one fully saturated colour.

    A backdrop or a clipped sky may have such a colour too. But what a move leaves is a shallow
    strip outside a convex outline, and unlike anything seen through a lens it ends abruptly.
    """
    white = np.iinfo(codes.dtype).max
    for side in (codes[0], codes[-1], codes[:, 0], codes[:, -1]):
        fill = np.median(side, 0)
        if set(fill) == {0, white} and (side == fill).all(1).mean() > 0.5:
            strip = _from_the_sides(cv2.inRange(codes, fill, fill))
            if _is_shallow(strip) and _leaves_convex(strip) and _is_abrupt(strip, codes, fill):
                return _grown(strip, _FRINGE_PX)
    return None


def _grown(strip: np.ndarray, by_px: int) -> np.ndarray:
    return cv2.dilate(strip.view(np.uint8), np.ones((2 * by_px + 1,) * 2, np.uint8)).view(bool)


def _from_the_sides(coloured: np.ndarray) -> np.ndarray:
    framed = np.pad(coloured, 1, constant_values=255)
    cv2.floodFill(framed, None, (0, 0), 1)
    return framed[1:-1, 1:-1] == 1


def _is_shallow(strip: np.ndarray) -> bool:
    rows, columns = (round(_DEEPEST * n) for n in strip.shape)
    return not strip[rows : len(strip) - rows, columns : strip.shape[1] - columns].any()


def _leaves_convex(strip: np.ndarray) -> bool:
    outlines = cv2.findContours((~strip).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = np.zeros(strip.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(np.concatenate(outlines[0])), 1)
    outside = _grown(np.pad(hull, 1) == 0, 2 * _FRINGE_PX)[1:-1, 1:-1]
    return not (strip & ~outside).any()


def _is_abrupt(strip: np.ndarray, codes: np.ndarray, fill: np.ndarray) -> bool:
    """Whether just past the fringe the picture is as unlike the fill as it is farther in."""

    def contrast(at_px: int) -> float:
        ring = _grown(strip, at_px) & ~_grown(strip, at_px - 1)
        return float(abs(codes[ring] - fill).mean()) if ring.any() else 0.0

    return contrast(_FRINGE_PX + 1) > 0.8 * contrast(4 * _FRINGE_PX)
