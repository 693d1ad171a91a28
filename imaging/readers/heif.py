"""HEIC and AVIF: the file's primary picture, with 8, 10 or 12 bits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from imaging.errors import InputError
from imaging.readers.cicp import CodePoints
from imaging.readers.common import Header, Stored, checked_size, damaged, fitting

SUFFIXES = (".heic", ".heif", ".hif", ".avif")
MARK = b"ftyp"  # after the first four bytes


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pillow_heif

    content = path.read_bytes()
    try:
        picture = pillow_heif.open_heif(content, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        checked_size(path, *picture.size)
        yield picture
    except InputError:
        raise
    except (ValueError, IndexError, EOFError, SyntaxError, RuntimeError, UnidentifiedImageError):
        raise damaged(path) from None


def _code_points(picture: Any) -> CodePoints:
    stated = picture.info.get("nclx_profile")
    if not stated or picture.info.get("icc_profile"):
        return CodePoints()
    return CodePoints(stated["color_primaries"], stated["transfer_characteristics"])


def _is_avif(picture: Any) -> bool:
    """Which this libheif parses, but has no decoder for."""
    return "avif" in picture.mimetype


def header(path: Path) -> Header:
    """The container turns the picture, and by the standard its EXIF orientation does not."""
    with _opened(path) as picture:
        size, orientation = picture.size, 1  # libheif turns what it decodes
        if _is_avif(picture):
            with Image.open(path) as image:  # which gives the container's turn as EXIF would
                size, orientation = image.size, image.getexif().get(ExifTags.Base.Orientation, 1)
        profile = fitting(picture.info.get("icc_profile"), picture.mode[0] in "LI")
        plain = Header(size, "codes", orientation, profile, bool(picture.info.get("exif")), True)
        return _code_points(picture).described(plain)


def decode(path: Path) -> Stored:
    with _opened(path) as picture:
        if _is_avif(picture):
            pixels = imagecodecs.avif_decode(path.read_bytes(), index=0)
        else:
            pixels = np.array(picture)
        if pixels.dtype == np.uint16:
            top = 2 ** picture.info["bit_depth"] - 1
            pixels = np.rint(np.linspace(0, 65535, top + 1)).astype("u2").take(pixels, mode="clip")
        return _code_points(picture).decoded(Stored.of(pixels))
