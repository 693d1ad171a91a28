"""JPEG, PNG, WebP and BMP. A file's content decides which it is, not its name."""

import logging
import re
import warnings
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from imaging import colour
from imaging.errors import InputError
from imaging.muting import muted
from imaging.readers.common import Header, Stored, checked_size, damaged, fitting, unreadable

Image.MAX_IMAGE_PIXELS = None  # `header` applies our own limit
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")  # odd EXIF
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

# libjpeg's warnings that mean lost pixels. Cameras cause others in sound files.
_LOST = re.compile("premature end|bad (huffman|arithmetic) code|instead of RST", re.IGNORECASE)


def header(path: Path) -> Header:
    with path.open("rb") as file:
        try:
            image = Image.open(file)
            # A PNG would be decoded whole in search of EXIF after its pixels.
            exif = image.getexif() if image.format != "PNG" or "exif" in image.info else None
        except (OSError, SyntaxError, ValueError):
            raise unreadable(path) from None
        if image.mode == "CMYK":
            raise InputError(f"{path} is a CMYK picture: save it as RGB")
        info = image.info
        grey = Image.getmodebase(image.mode) == "L"
        profile = fitting(info.get("icc_profile"), grey) or _implied_profile(image, exif)
        tagged = bool(profile) or "srgb" in info or info.get("gamma", 1) < 0.9
        orientation = exif.get(ExifTags.Base.Orientation, 1) if exif else 1
        size = checked_size(path, *image.size)
        return Header(size, "codes", orientation, profile, bool(exif), tagged)


def _implied_profile(image: Image.Image, exif: Image.Exif | None) -> bytes | None:
    """A camera marks Adobe RGB in its EXIF alone, and a PNG may state a gamma and primaries."""
    if image.format == "PNG":
        if "srgb" in image.info:
            return None
        return colour.png_profile(image.info.get("gamma"), image.info.get("chromaticity"))
    tags = exif.get_ifd(ExifTags.IFD.Exif) if exif else {}
    if exif and ExifTags.IFD.Interop in tags and tags.get(ExifTags.Base.ColorSpace) != 1:
        index = exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex)
        return imagecodecs.cms_profile("adobergb") if index == "R03" else None
    return None


def decode(path: Path) -> Stored:
    content = path.read_bytes()
    try:
        if content.startswith(b"\xff\xd8"):
            return Stored(_jpeg(content))
        if imagecodecs.png_check(content):
            return Stored.of(imagecodecs.png_decode(content))
        return _other(content)
    except (ValueError, RuntimeError, cv2.error):
        raise damaged(path) from None


def _jpeg(content: bytes) -> np.ndarray:
    """Left to itself, libjpeg fills in what is damaged with stripes and goes on."""
    try:
        return simplejpeg.decode_jpeg(content, strict=True)
    except ValueError as error:
        if _LOST.search(str(error)):
            raise
    return _other(content).rgb


def _other(content: bytes) -> Stored:
    with muted():
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError
    stored = Stored.of(pixels)
    return Stored(cv2.cvtColor(stored.rgb, cv2.COLOR_BGR2RGB), stored.alpha)
