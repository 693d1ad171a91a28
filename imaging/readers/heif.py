"""HEIC and AVIF: the file's primary picture, with 8, 10 or 12 bits."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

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
        size = picture.size
    except (ValueError, EOFError, SyntaxError, RuntimeError):
        raise damaged(path) from None
    checked_size(path, *size)
    try:
        yield picture
    except (ValueError, EOFError, SyntaxError, RuntimeError):
        raise damaged(path) from None


def _code_points(picture: Any) -> CodePoints:
    stated = picture.info.get("nclx_profile")
    if not stated or picture.info.get("icc_profile"):
        return CodePoints()
    return CodePoints(stated["color_primaries"], stated["transfer_characteristics"])


def header(path: Path) -> Header:
    """The container turns the picture, and by the standard its EXIF orientation does not."""
    with _opened(path) as picture:
        profile = fitting(picture.info.get("icc_profile"), picture.mode[0] in "LI")
        plain = Header(picture.size, "codes", 1, profile, bool(picture.info.get("exif")), True)
        return _code_points(picture).described(plain)


def decode(path: Path) -> Stored:
    with _opened(path) as picture:
        if "avif" in picture.mimetype:  # which this libheif parses, but has no decoder for
            pixels = imagecodecs.avif_decode(path.read_bytes(), index=0)
        else:
            pixels = np.array(picture)
        if pixels.shape[1::-1] != picture.size:
            raise ValueError
        if pixels.dtype == np.uint16:
            top = 2 ** picture.info["bit_depth"] - 1
            pixels = np.rint(np.linspace(0, 65535, top + 1)).astype("u2").take(pixels, mode="clip")
        return _code_points(picture).decoded(Stored.of(pixels))
