"""Smoothing that stops at a picture's edges: the domain transform of Gastal and Oliveira, 2011."""

import numpy as np

_PASSES = 2


def edge_aware(planes: np.ndarray, guide: np.ndarray, sigma_px: float, step: float) -> np.ndarray:
    """Both are (height, width, channels). A change of `step` in the guide counts as `sigma_px`."""
    planes = planes.astype(np.float32)
    gaps = [1 + sigma_px / step * abs(np.diff(guide, axis=axis)).mean(-1) for axis in (0, 1)]
    for index in range(_PASSES):
        reach = sigma_px * 3**0.5 * 2 ** (_PASSES - index - 1) / (4**_PASSES - 1) ** 0.5
        for gap in (gaps[0], gaps[1].T):
            kept = np.exp(-(2**0.5) / reach * np.ascontiguousarray(gap))[..., None]
            for lines, shares in ((planes, kept), (planes[::-1], kept[::-1])):
                for before, line, share in zip(lines, lines[1:], shares, strict=False):
                    line += share * (before - line)
            planes = np.ascontiguousarray(planes.swapaxes(0, 1))
    return planes
