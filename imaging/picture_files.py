"""Linear light from and to any kind of picture file. Never loaded inside Blender."""

import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from imaging.errors import InputError
from imaging.exr import exr_size, read_exr, write_exr
from imaging.light_set import Tone
from imaging.pictures import SUFFIXES, read_header, read_photo, write_picture
from imaging.stack import MAX_PIXELS
from imaging.tone import ToneCurve, srgb_decode


def check_picture_name(out: Path) -> None:
    if out.suffix.lower() not in (*SUFFIXES, ".exr"):
        raise InputError(f"{out} must end in one of {', '.join(SUFFIXES)} or .exr")


def write_light(path: Path, light: np.ndarray, tone: ToneCurve) -> None:
    """Linear as .exr, and through the tone curve otherwise."""
    if path.suffix.lower() == ".exr":
        write_exr(path, "RGB", light)
    else:
        write_picture(path, tone.encode(light))


def picture_size(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    if path.suffix.lower() != ".hdr":
        return exr_size(path) if path.suffix.lower() == ".exr" else read_header(path).size
    with path.open("rb") as file:
        found = re.search(rb"\n-Y (\d+) \+X (\d+)\n", file.read(2**16))
    if not found or int(found[1]) * int(found[2]) > MAX_PIXELS:
        raise InputError(f"{path} is not a Radiance picture of at most {MAX_PIXELS // 10**6} MP")
    return int(found[2]), int(found[1])


def common_size(paths: Sequence[Path]) -> tuple[int, int]:
    sizes = list(map(picture_size, paths))
    for path, size in zip(paths, sizes, strict=True):
        if size != sizes[0]:
            raise InputError(
                f"{path} is {size[0]} × {size[1]} pixels, but {paths[0].name} is "
                f"{sizes[0][0]} × {sizes[0][1]}: all the pictures must be one size"
            )
    return sizes[0]


def read_linear(path: Path, tone: Tone = "auto") -> np.ndarray:
    """(height, width, 3). "auto" takes EXR and untagged 16-bit files as linear, others as sRGB."""
    if path.suffix.lower() == ".exr":
        picture_size(path)
        return np.nan_to_num(read_exr(path, "RGB"), copy=False, posinf=0, neginf=0)
    if path.suffix.lower() == ".hdr":
        picture_size(path)
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise InputError(f"{path} is damaged or cut short")
        return pixels[..., ::-1]
    photo = read_photo(path)
    if tone == "auto":
        tone = "srgb" if photo.white == 255 or read_header(path).tagged else "linear"
    levels = np.linspace(0, 1, photo.white + 1)
    return photo.through(srgb_decode(levels) if tone == "srgb" else levels)
