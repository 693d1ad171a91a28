"""Opening an OpenEXR file whole, once its header is within the limits. Never loaded in Blender."""

import os
from pathlib import Path
from typing import Any

import OpenEXR

from imaging.errors import InputError
from imaging.muting import muted
from imaging.readers.common import checked_size
from imaging.stack import MAX_PIXELS

OpenEXR.set_global_thread_count(os.cpu_count() or 1)
MAX_VALUES = 5 * MAX_PIXELS  # over all layers, which the library reads together


def window_size(window: Any) -> tuple[int, int]:
    (left, top), (right, bottom) = window
    return int(right) - int(left) + 1, int(bottom) - int(top) + 1


def open_exr(path: Path, header_only: bool = False) -> Any:
    """An `OpenEXR.File` with each channel apart."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    file, values = _read(path, True), 0
    for part in file.parts:
        if part.type() not in (OpenEXR.scanlineimage, OpenEXR.tiledimage):
            raise InputError(f"{path} holds deep data: save it as a flat picture")
        checked_size(path, *window_size(part.header["displayWindow"]))
        width, height = checked_size(path, *window_size(part.header["dataWindow"]))
        values += width * height * len(part.header["channels"])
    if values > MAX_VALUES:
        raise InputError(
            f"{path} has more than {MAX_VALUES // 10**6} million values in its layers: save the "
            "picture by itself"
        )
    return file if header_only else _read(path, False, len(file.parts))


def _read(path: Path, header_only: bool, parts: int = 1) -> Any:
    with path.open("rb") as stream, muted():
        try:
            file = OpenEXR.File(stream, separate_channels=True, header_only=header_only)
        except (RuntimeError, ValueError, IndexError):
            file = None
    if file is None or len(file.parts) < parts:  # the library leaves out a part that is damaged
        raise InputError(f"{path} is damaged or cut short, or is not an EXR file")
    return file
