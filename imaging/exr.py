"""Our own OpenEXR files: radiance, depth and normals. Never loaded inside Blender."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import OpenEXR

from imaging.colour import REC709
from imaging.errors import InputError
from imaging.exr_file import open_exr
from imaging.pictures import read_stored

_HALF_MAX = float(np.finfo(np.float16).max)
_HALF_LEAST = 2.0**-18  # below it, a half float has under 6 bits


def read_exr_parts(path: Path) -> dict[str, dict[str, np.ndarray]]:
    """Each part's "RGB" (height, width, 3) and "Z" (height, width), by the part's name."""
    parts = {}
    for part in open_exr(path).parts:
        planes = {name: c.pixels.astype(np.float32) for name, c in part.channels.items()}
        if {"R", "G", "B"} <= set(planes):
            planes["RGB"] = cv2.merge([planes.pop(name) for name in "RGB"])
        parts[part.name()] = planes
    return parts


def read_exr(path: Path, channel: str) -> np.ndarray:
    """ "RGB" is the file's picture, in whatever form an editor has saved it."""
    if channel == "RGB":
        return read_stored(path)[1].rgb
    channels = next(iter(read_exr_parts(path).values()))
    if channel not in channels:
        raise InputError(f"{path} has no {channel} channel")
    return channels[channel]


def _fits_halves(light: np.ndarray) -> bool:
    """Whether half floats hold both its highlights and, but for noise about zero, its shadows."""
    step = 1 + min(light.shape[:2]) // 256
    sizes = abs(light[::step, ::step]).max(-1)
    darkest = np.percentile(sizes[sizes > 0], 0.1) if sizes.any() else 1
    return bool(darkest >= _HALF_LEAST and max(light.max(), -light.min()) < _HALF_MAX)


def write_exr_parts(
    path: Path,
    parts: dict[str, dict[str, np.ndarray]],
    data: bool = False,
    attributes: dict[str, str] | None = None,
) -> None:
    """Write "RGB" as half floats where it fits in them, and any other channel as floats.

    "RGB" is tagged as linear Rec. 709, unless it is `data` such as normals.
    """

    def stored(name: str, pixels: np.ndarray) -> np.ndarray:
        half = name == "RGB" and _fits_halves(pixels)
        return np.ascontiguousarray(pixels, np.float16 if half else np.float32)

    shapes = [pixels.shape[:2] for channels in parts.values() for pixels in channels.values()]
    corner = np.max(shapes, 0)[::-1].astype(np.int32) - 1
    coloured = any("RGB" in channels for channels in parts.values())
    header: dict[str, Any] = {
        # Noisy floats hardly shrink, whatever the time spent on them.
        "compression": OpenEXR.PIZ_COMPRESSION if coloured else OpenEXR.RLE_COMPRESSION,
        "type": OpenEXR.scanlineimage,
        "displayWindow": (np.zeros(2, np.int32), corner),  # parts must agree on it
        "colorInteropID": "data",
        **(attributes or {}),
    }
    if coloured and not data:
        header |= {"chromaticities": REC709, "colorInteropID": "lin_rec709_scene"}
    contents = [
        OpenEXR.Part(dict(header), {k: stored(k, v) for k, v in channels.items()}, name)
        for name, channels in parts.items()
    ]
    try:
        OpenEXR.File(contents).write(str(path))
    except RuntimeError as error:
        raise OSError(f"could not write {path}: {error}") from None


def write_exr(
    path: Path,
    channel: str,
    pixels: np.ndarray,
    data: bool = False,
    attributes: dict[str, str] | None = None,
) -> None:
    write_exr_parts(path, {"picture": {channel: pixels}}, data, attributes)
