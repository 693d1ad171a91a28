"""Whether two frames show one scene, and roughly how the second is moved."""

import cv2
import numpy as np

from imaging.tone import LUMINANCE
from learning.taf.ops.warps import similarity, translation

_COARSEST_PX = 48
_MATCH = 0.6  # the least correlation of two frames of one scene
_BROAD_MATCH = 0.8  # and that of their broad shapes, where they have no detail
_FLAT, _LEAST_OVERLAP = 0.5 / 255, 0.05
_PERCENTILES = np.r_[np.linspace(0, 99, 100), 99.3, 99.6, 99.8, 99.9, 99.97, 100]
_ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)


def rough_match(first: np.ndarray, second: np.ndarray, both: np.ndarray) -> np.ndarray | None:
    """A similarity from the first's pixels to the second's, or None for different scenes."""
    if both.mean() <= _LEAST_OVERLAP:
        return None
    a, b = alike(first, second, both)
    matrix = _align(a, b, both)
    if matrix is None and _vague_but_alike(first, second, a, b, both):
        return np.eye(3)
    return matrix


def alike(a: np.ndarray, b: np.ndarray, valid: np.ndarray) -> list[np.ndarray]:
    """Two frames in grey with one histogram, whatever their exposures and the tone curve."""
    greys = [cv2.GaussianBlur(frame @ LUMINANCE, (0, 0), 1) for frame in (a, b)]
    levels = [np.percentile(grey[::3, ::3][valid[::3, ::3]], _PERCENTILES) for grey in greys]
    # Each step of the shared scale is the smaller of the two, so what one clips, both lose.
    shared = np.r_[0, np.minimum(*map(np.diff, levels)).cumsum()]
    codes = np.arange(256) / 255
    tables = [np.interp(codes, level, shared).astype(np.float32)[None] for level in levels]
    rows = np.zeros_like(greys[0])
    return [
        cv2.remap(t, g.clip(0, 1) * 255, rows, cv2.INTER_LINEAR)
        for t, g in zip(tables, greys, strict=True)
    ]


def _detail(grey: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Without the broad shading, which flare and vignetting change from frame to frame."""
    shading = cv2.GaussianBlur(grey * valid, (0, 0), 5) / (
        cv2.GaussianBlur(valid, (0, 0), 5) + 1e-6
    )
    return (grey - shading) * valid


def _align(a: np.ndarray, b: np.ndarray, valid: np.ndarray) -> np.ndarray | None:
    """The similarity from a's pixels to b's, or None where they do not match."""
    pyramid = [[a, b, valid.astype(np.float32)]]
    while min(pyramid[-1][0].shape) >= 2 * _COARSEST_PX:
        pyramid.append([cv2.pyrDown(picture) for picture in pyramid[-1]])
    for level in reversed(range(min(1, len(pyramid) - 1), len(pyramid))):
        *pair, mask = pyramid[level]
        pair = [_detail(grey, np.floor(mask + 1e-3)) for grey in pair]
        start = np.eye(2, 3, dtype=np.float32)
        if level == len(pyramid) - 1:
            shift, peak = cv2.phaseCorrelate(
                *(p.copy() for p in pair), cv2.createHanningWindow(mask.shape[::-1], cv2.CV_32F)
            )
            start[:, 2] = shift if peak > 0.3 and max(map(abs, shift)) > 2 else 0
        try:
            match, found = cv2.findTransformECC(*pair, start, cv2.MOTION_AFFINE, _ECC_STOP, None, 5)
        except cv2.error:
            continue
        if (
            match > _MATCH
            and abs(found[0, 0] - found[1, 1]) + abs(found[0, 1] + found[1, 0]) < 0.08
        ):
            matrix = found * [1, 1, 2**level]
            break
    else:
        return None
    centre = np.array([a.shape[1] - 1, a.shape[0] - 1, 2]) / 2
    turn = similarity((matrix[0, 0] + matrix[1, 1]) / 2, (matrix[1, 0] - matrix[0, 1]) / 2, 0, 0)
    return translation(*(matrix @ centre - turn[:2] @ centre)) @ turn


def _vague_but_alike(
    first: np.ndarray, second: np.ndarray, a: np.ndarray, b: np.ndarray, valid: np.ndarray
) -> bool:
    """Whether frames with too little to align by, as at the dark end of a bracket, agree in their
    broad shapes. `a` and `b` are their greys from `alike`."""
    mask = valid.astype(np.float32)
    if _detail(a, mask).std() > 1.5 / 255:
        return False

    def broad(grey: np.ndarray) -> np.ndarray:
        total, area = (
            cv2.resize(x, (12, 12), interpolation=cv2.INTER_AREA) for x in (grey * mask, mask)
        )
        return total[area > 0] / area[area > 0]

    if min(broad(a).std(), broad(b).std()) > _FLAT:
        return bool(np.corrcoef(broad(a), broad(b))[0, 1] > _BROAD_MATCH)
    # Only too little or too much light can leave one frame of a scene blank.
    flatter, other = sorted((broad(frame @ LUMINANCE) for frame in (first, second)), key=np.std)
    return bool(other.std() < 8 * _FLAT or not 0.15 < flatter.mean() < 0.9)
