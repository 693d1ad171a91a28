"""Training pairs for the occlusion network: drawn layers, photographed at two focus settings."""

from functools import cache

import cv2
import numpy as np

from learning.taf.ops.warps import pixel_grid, translation, warp
from learning.taf.physics.disk import disk_array

SIDE_PX = 80
_BORDER_PX, _SHEET_PX, _SHEETS = 12, 256, 400
_FIELD_PX = SIDE_PX + 2 * _BORDER_PX


def _noise(rng: np.random.Generator, side: int, power: float) -> np.ndarray:
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) + 2 / side
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(side, side))) / frequency**power)
    return ((field - field.mean()) / field.std()).astype(np.float32)


@cache
def _sheet(seed: int) -> np.ndarray:
    """A surface's log reflectance: noise, paint, lettering or stripes, with edges of its own."""
    rng, side = np.random.default_rng([1, seed]), 2 * _SHEET_PX
    paint, kind = np.full((side, side, 3), 128, np.uint8), rng.integers(5)
    for _ in range(int(10 ** rng.uniform(1, 3.3)) if kind else 0):
        colour = (128 + 40 * (rng.normal() + rng.normal(0, 0.4, 3))).tolist()
        corner, size = rng.integers(side, size=2), int(3 / rng.uniform(0.025, 1))
        other = corner + rng.integers(-3 * size, 3 * size, 2)
        if kind == 1:
            cv2.ellipse(
                paint, corner, (size, rng.integers(1, 2 * size)), size * 37, 0, 360, colour, -1
            )
        elif kind == 2:
            cv2.rectangle(paint, corner, other, colour, -1)
        elif kind == 3:
            cv2.line(paint, corner, 3 * other - 2 * corner, colour, int(rng.integers(1, 9)))
        else:
            word = "".join(map(chr, rng.integers(48, 123, 4)))
            cv2.putText(paint, word, corner, 0, size**0.6 / 3, colour, 2)
    paint = (cv2.resize(paint, (_SHEET_PX,) * 2, interpolation=cv2.INTER_AREA) - 128.0) / 40
    grain = _noise(rng, _SHEET_PX, rng.uniform(0.5, 1.8))[..., None] * rng.uniform(0.7, 1.3, 3)
    return (paint + grain * (10 ** rng.uniform(-1.5, 0) if kind else 1)).astype(np.float32)


def _surface(rng: np.random.Generator) -> np.ndarray:
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), rng.uniform(0.6, 1.4))
    turn[:, 2] = rng.uniform(0, _SHEET_PX, 2)
    sheet = _sheet(int(rng.integers(_SHEETS)))
    pattern = cv2.warpAffine(sheet, turn, (_FIELD_PX,) * 2, borderMode=cv2.BORDER_REFLECT)
    contrast = 10 ** rng.uniform(-2.2, -1) if rng.random() < 0.2 else 10 ** rng.uniform(-1, 0.05)
    level = rng.normal(-1.7, 0.9) + rng.normal(0, rng.uniform(0, 0.7), 3)
    return np.exp(np.float32(contrast) * pattern + level.astype(np.float32))


def _outline(rng: np.random.Generator) -> np.ndarray:
    """Where a layer is: blobs, polygons, rods or one side of an edge."""
    side, kind = 2 * _FIELD_PX, rng.integers(4)
    mask = np.zeros((side, side), np.uint8)
    if kind == 0:
        coarse = rng.normal(size=(rng.integers(3, 7),) * 2)
        field = cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)
        rough = cv2.resize(rng.normal(0, 10 ** rng.uniform(-2.3, -0.7), (40, 40)), (side, side))
        mask[field + rough > np.quantile(coarse, rng.uniform(0.4, 0.8))] = 1
    for _ in range(rng.integers(1, 3) if kind in (1, 2) else 0):
        corners = rng.normal(rng.uniform(0, side, 2), rng.uniform(25, 120), (5 * kind**2, 2))
        cv2.fillConvexPoly(mask, cv2.convexHull(corners.astype(np.int32)), 1)
    for _ in range(rng.integers(1, 6) if kind == 3 else 0):
        ends = rng.integers(-side // 3, side * 4 // 3, (2, 2))
        cv2.line(mask, *ends, 1, int(2 ** rng.uniform(1, 5.5)))
    return cv2.resize(mask.astype(np.float32), (_FIELD_PX,) * 2, interpolation=cv2.INTER_AREA)


def _blurred(layer: np.ndarray, diameter_px: float, roundness: float) -> np.ndarray:
    """By something between a disk and a Gaussian of the same variance."""
    disk = disk_array(round(abs(diameter_px) * roundness**0.5 * 4) / 4)
    sigma = abs(diameter_px) / 4 * (1 - roundness) ** 0.5
    return cv2.GaussianBlur(cv2.filter2D(layer, -1, disk), (0, 0), sigma + 0.05)


def _developed(light: np.ndarray, camera: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gamma, softness, sharpening, noise, quality = camera
    light = cv2.GaussianBlur(light, (0, 0), softness)[
        _BORDER_PX:-_BORDER_PX, _BORDER_PX:-_BORDER_PX
    ]
    codes = (light.clip(0) * np.float32(rng.normal(1, 0.025))).clip(0, 1) ** np.float32(1 / gamma)
    codes += np.float32(10**noise) * rng.standard_normal((SIDE_PX, SIDE_PX, 1), np.float32)
    codes += np.float32(max(sharpening, 0)) * (codes - cv2.GaussianBlur(codes, (0, 0), 1))
    picture = cv2.convertScaleAbs(codes.clip(0), alpha=255)
    if quality < 100:
        picture = cv2.imdecode(
            cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1], 1
        )
    return picture


def layered_pair(rng: np.random.Generator) -> np.ndarray:
    """Bytes (2, SIDE_PX, SIDE_PX, 3). The first frame is focused nearer."""
    count = rng.choice([2, 3, 4], p=[0.6, 0.3, 0.1])
    depths = np.r_[0, np.sort(rng.random(count - 2)), 1] * 2 ** rng.uniform(1.3, 4.2)  # in blur
    focus = np.sort(rng.choice(depths, 2, replace=False) + rng.normal(0, 0.17 * depths[-1], 2))
    if rng.random() < 0.25:  # two frames from anywhere in a sweep
        focus = np.sort(rng.uniform(-0.3, 1.3, 2)) * depths[-1]
    if rng.random() < 0.15:  # one surface, whose painted edges must not pass for outlines
        depths = rng.choice(depths, 1)
    elif rng.random() < 0.25:  # the background is never sharp
        depths[0] -= rng.uniform(0, 12)
    camera = rng.uniform([1.2, 0.25, -0.5, -3, 70], [2.6, 0.9, 1, -1.8, 130])
    roundness, parallax = min(1, rng.uniform(0, 1.5)), rng.normal(0, rng.choice([0, 0.3, 0.9]), 2)
    grid, frames = (
        pixel_grid(_FIELD_PX, _FIELD_PX),
        np.zeros((2, _FIELD_PX, _FIELD_PX, 3), np.float32),
    )
    shift, gaps = rng.normal(0, 0.3, 2), np.diff(depths, prepend=depths[0] - 6)
    for index, depth in enumerate(depths):
        mask = _outline(rng) if index else np.ones((_FIELD_PX,) * 2, np.float32)
        # Shading near an outline, as on a rounded body, or a shadow beside it.
        rim = 1 - cv2.GaussianBlur(mask, (0, 0), rng.uniform(1, 6))
        light = _surface(rng)
        if rng.random() < (0.25 if len(depths) > 1 else 0.7):
            light += _outline(rng)[..., None] * (_surface(rng) - light)
        light *= np.exp(np.float32(rng.normal(-0.3, 0.8)) * rim)[..., None]
        layer = np.dstack(
            [light.clip(max=4) ** np.float32(camera[0] / 2.2) * mask[..., None], mask]
        )
        tilt = rng.uniform(0, 0.5) * gaps[index] * (rng.random() < 0.4)
        ramp = ((grid - _FIELD_PX / 2) @ rng.normal(0, 1 / 60, 2) + 0.5).clip(0, 1)
        ramp = ramp.astype(np.float32)[..., None]
        for side, plane in enumerate(focus[::-1]):
            moved = (side - 0.5) * (shift + parallax * (index / (count - 1) - 0.5))
            seen = warp(layer, translation(*moved), (_FIELD_PX,) * 2, cv2.INTER_CUBIC)
            blurred = _blurred(seen, depth - plane - tilt, roundness)
            if tilt:
                blurred += ramp * (_blurred(seen, depth - plane + tilt, roundness) - blurred)
            frames[side] = frames[side] * (1 - blurred[..., 3:]) + blurred[..., :3]
    return np.stack([_developed(frame, camera, rng) for frame in frames])
