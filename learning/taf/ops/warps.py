"""Matrices between pixel grids, and resampling by them."""

import cv2
import numpy as np


def pixel_grid(width: int, height: int) -> np.ndarray:
    """(height, width, 2): each pixel's x and y."""
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def similarity(a: float, b: float, x: float, y: float) -> np.ndarray:
    """Scale |a + ib|, rotation arg(a + ib), then a shift."""
    return np.array([[a, -b, x], [b, a, y], [0, 0, 1]], float)


def enlargement(factor: float) -> np.ndarray:
    """From pixels to those of a picture `factor` times as large."""
    return similarity(factor, 0, (factor - 1) / 2, (factor - 1) / 2)


def warp(picture: np.ndarray, matrix: np.ndarray, size: tuple[int, ...], kernel: int) -> np.ndarray:
    """The picture's value at matrix · x, for each x of a grid of this width and height."""
    flags = kernel | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, matrix[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def displaced(picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """The picture's value at x + flow(x), for a flow on any grid that covers it."""
    size = picture.shape[1::-1]
    points = cv2.resize(flow, size) + pixel_grid(*size)
    return cv2.remap(picture, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def shrink(picture: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each block, with the last row and column repeated to fill the last blocks."""
    if factor == 1:
        return picture
    below, right = (-n % factor for n in picture.shape[:2])
    if below or right:
        picture = cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_REPLICATE)
    return cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
