"""A fitted scene at another resolution."""

import dataclasses

import cv2
import numpy as np

from imaging.errors import InputError
from imaging.gamut import Gamut
from imaging.readers.common import MAX_SIDE_PX
from imaging.refocus import Result
from imaging.stack import MAX_PIXELS
from learning.taf.ops.warps import pixel_grid, similarity, warp

_LEAST_PX = 8


def resized(result: Result, width: int) -> Result:
    """The result with pictures `width` pixels wide.

    Networks that were fitted at the photographs' size are sampled to enlarge it.
    """
    scale = width / result.window[2]
    height = round(result.window[3] * scale)
    if scale == 1:
        return result
    if not _LEAST_PX <= min(width, height) <= max(width, height) <= MAX_SIDE_PX or (
        width * height > MAX_PIXELS
    ):
        raise InputError(
            f"--width {width} gives {width} × {height} pixels: each side must be from {_LEAST_PX} "
            f"to {MAX_SIDE_PX}, and the whole at most {MAX_PIXELS // 10**6} megapixels"
        )
    corner = np.array(result.window[:2])
    beyond = np.array(result.depth.shape[::-1]) - corner - result.window[2:]
    left, top = (corner * scale).astype(int).tolist()
    size = tuple(((beyond * scale).astype(int) + np.array([left + width, top + height])).tolist())
    matrix = similarity(1 / scale, 0, *(corner + (0.5 - np.array([left, top])) / scale - 0.5))
    radiance, depth = _sampled(result, matrix, size) or _resampled(result, matrix, size)

    camera = result.camera
    views = tuple(
        dataclasses.replace(view, shift_px=(view.shift_px[0] * scale, view.shift_px[1] * scale))
        for view in camera.breathing
    )
    frames = tuple(
        dataclasses.replace(frame, shift_px=(frame.shift_px[0] * scale, frame.shift_px[1] * scale))
        for frame in camera.frames
    )

    def framed(shares: np.ndarray) -> np.ndarray:
        return cv2.resize(shares.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)

    lens = dataclasses.replace(camera.lens, pixel_mm=camera.lens.pixel_mm / scale)
    return dataclasses.replace(
        result,
        radiance=Gamut(result.source.profile).to_rec709(radiance),
        depth=depth,
        confidence=framed(result.confidence),
        unexplained=None if result.unexplained is None else framed(result.unexplained),
        window=(left, top, width, height),
        camera=dataclasses.replace(camera, lens=lens, frames=frames, breathing=views),
        fields=None,
    )


def _sampled(
    result: Result, matrix: np.ndarray, size: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray] | None:
    if not result.fields or matrix[0, 0] > 1:
        return None
    from learning.taf.siren.files import from_bytes

    fields = from_bytes(result.fields)
    if tuple(fields.size.tolist()) != result.window[2:]:
        return None
    pixels = pixel_grid(*size) * matrix[0, 0] + matrix[:2, 2] - result.window[:2]
    radiance, dioptres = fields.pictures(pixels)
    return radiance, 1 / dioptres


def _resampled(
    result: Result, matrix: np.ndarray, size: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    depth = warp(result.depth, matrix, (size[0], size[1]), cv2.INTER_NEAREST)
    radiance, scale = Gamut(result.source.profile).from_rec709(result.radiance), 1 / matrix[0, 0]
    if scale < 1:
        radiance = cv2.resize(radiance, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        matrix = similarity(scale, 0, (scale - 1) / 2, (scale - 1) / 2) @ matrix
    roots = warp(cv2.sqrt(radiance), matrix, (size[0], size[1]), cv2.INTER_LANCZOS4)
    return roots.clip(min=0) ** 2, depth
