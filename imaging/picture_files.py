"""Linear light from and to any kind of picture file. Never loaded inside Blender."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from imaging.development import Development
from imaging.errors import InputError
from imaging.exr import write_exr
from imaging.light_set import Tone
from imaging.pictures import (
    WRITTEN,
    Photo,
    colour_space,
    common_development,
    read_header,
    read_photo,
    read_stored,
    write_picture,
)
from imaging.readers.raw import is_raw
from imaging.tone import ToneCurve, srgb_decode

_MAX_WEBP_PX = 16383


def check_picture_name(out: Path) -> None:
    if out.suffix.lower() not in (*WRITTEN, ".exr"):
        raise InputError(f"{out} must end in one of {', '.join(WRITTEN)} or .exr")


def check_picture_size(out: Path, sides: Sequence[int]) -> None:
    if out.suffix.lower() == ".webp" and max(sides) > _MAX_WEBP_PX:
        raise InputError(f"WebP holds at most {_MAX_WEBP_PX} pixels a side: choose another type")


def write_light(path: Path, light: np.ndarray, tone: ToneCurve) -> None:
    """Linear as .exr, and through the tone curve otherwise."""
    if path.suffix.lower() == ".exr":
        write_exr(path, "RGB", light)
    else:
        check_picture_size(path, light.shape)
        write_picture(path, tone.encode_bytes(light))


def picture_size(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    return read_header(path).size


def common_size(paths: Sequence[Path]) -> tuple[int, int]:
    sizes = list(map(picture_size, paths))
    for path, size in zip(paths, sizes, strict=True):
        if size != sizes[0]:
            raise InputError(
                f"{path} is {size[0]} × {size[1]} pixels, but {paths[0].name} is "
                f"{sizes[0][0]} × {sizes[0][1]}: all the pictures must be one size"
            )
    return sizes[0]


def linear_development(paths: Sequence[Path]) -> Development:
    """What `read_linear` needs to read these files alike. Only RAW needs anything."""
    return common_development(paths) if any(map(is_raw, paths)) else Development()


def read_linear(
    path: Path, tone: Tone = "auto", development: Development | None = None
) -> np.ndarray:
    """(height, width, 3), and black where transparent. Floats and RAW are linear whatever `tone`
    is. For others, "auto" goes by the colour profile, or else takes 16 bits as linear and 8 as
    sRGB."""
    header, stored = read_stored(path, development or Development())
    light = stored.rgb
    if header.kind != "float":
        photo = Photo(light, None)
        if tone == "auto" and (space := colour_space(path, header)):
            light = space.light(photo.codes).clip(0, 1)
        else:
            if tone == "auto":
                tone = "srgb" if photo.white == 255 or header.tagged else "linear"
            levels = np.linspace(0, 1, photo.white + 1)
            curved = tone == "srgb" and header.kind == "codes"
            light = photo.through(srgb_decode(levels) if curved else levels)
    if stored.alpha is not None:
        light[stored.alpha == 0] = 0
    return light


def read_shown(path: Path) -> np.ndarray:
    """The codes on 0..1 that a display gets for this picture, over black."""
    photo, (header, stored) = read_photo(path), read_stored(path)
    codes = photo.codes / np.float32(photo.white)
    if stored.alpha is not None:
        opaque = np.iinfo(stored.alpha.dtype).max if header.kind == "codes" else 1
        codes *= (stored.alpha / np.float32(opaque)).clip(0, 1)[..., None]
    return codes
