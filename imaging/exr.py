"""Reading and writing OpenEXR files. Never loaded inside Blender."""

import os
from pathlib import Path

import numpy as np
import OpenEXR

from imaging.errors import InputError
from imaging.stack import MAX_PIXELS

OpenEXR.set_global_thread_count(os.cpu_count() or 1)
_HALF_MAX = float(np.finfo(np.float16).max)


def read_exr_parts(path: Path) -> dict[str, dict[str, np.ndarray]]:
    """Each part's "RGB" (height, width, 3) and "Z" (height, width), by the part's name."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        parts = {
            part.name(): {name: c.pixels.astype(np.float32) for name, c in part.channels.items()}
            for part in OpenEXR.File(str(path)).parts
        }
    except RuntimeError:
        parts = {}
    if not parts:
        raise InputError(f"{path} is damaged, or is not an EXR file")
    return parts


def exr_size(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        low, high = OpenEXR.File(str(path), header_only=True).header()["dataWindow"]
    except RuntimeError:
        raise InputError(f"{path} is damaged, or is not an EXR file") from None
    width, height = (high.astype(int) - low + 1).tolist()
    if width * height > MAX_PIXELS:
        raise InputError(f"{path} has more than {MAX_PIXELS // 10**6} megapixels")
    return width, height


def read_exr(path: Path, channel: str) -> np.ndarray:
    channels = next(iter(read_exr_parts(path).values()))
    if channel == "RGB" and "RGBA" in channels:
        return channels["RGBA"][..., :3]
    if channel == "RGB" and "RGB" not in channels and "Y" in channels:
        return np.repeat(channels["Y"][..., None], 3, -1)
    if channel not in channels:
        raise InputError(f"{path} has no {channel} channel")
    return channels[channel]


def write_exr_parts(path: Path, parts: dict[str, dict[str, np.ndarray]]) -> None:
    """Write "RGB" as half floats where it fits in them, and any other channel as floats."""

    def stored(name: str, pixels: np.ndarray) -> np.ndarray:
        half = name == "RGB" and pixels.max() < _HALF_MAX
        return np.ascontiguousarray(pixels, np.float16 if half else np.float32)

    shapes = [pixels.shape[:2] for channels in parts.values() for pixels in channels.values()]
    corner = np.max(shapes, 0)[::-1].astype(np.int32) - 1
    header = {
        "compression": OpenEXR.ZIP_COMPRESSION,
        "type": OpenEXR.scanlineimage,
        "displayWindow": (np.zeros(2, np.int32), corner),  # parts must agree on it
    }
    contents = [
        OpenEXR.Part(dict(header), {k: stored(k, v) for k, v in channels.items()}, name)
        for name, channels in parts.items()
    ]
    try:
        OpenEXR.File(contents).write(str(path))
    except RuntimeError as error:
        raise OSError(f"could not write {path}: {error}") from None


def write_exr(path: Path, channel: str, pixels: np.ndarray) -> None:
    write_exr_parts(path, {"picture": {channel: pixels}})
