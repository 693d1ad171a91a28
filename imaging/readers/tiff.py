"""TIFF's first page: grey, palette or RGB, with up to 16 bits or with floats."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from imaging.errors import InputError
from imaging.readers.common import Header, Stored, checked_size, damaged, fitting

logging.getLogger("tifffile").addHandler(logging.NullHandler())

MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE)
_ALPHAS = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
_MOST_CHANNELS = 8


@contextmanager
def _first_page(path: Path) -> Iterator[tifffile.TiffPage]:
    with path.open("rb") as file:
        try:
            with tifffile.TiffFile(file) as tiff:
                yield tiff.pages.first
        except (InputError, MemoryError):
            raise
        except Exception:  # tifffile and its codecs have no one exception for a bad file
            raise damaged(path) from None


def header(path: Path) -> Header:
    with _first_page(path) as page:
        size = checked_size(path, page.imagewidth, page.imagelength)
        if page.is_tiled:
            checked_size(path, page.tilewidth, page.tilelength)
        if max(np.add(page.dataoffsets, page.databytecounts)) > path.stat().st_size:
            raise damaged(path)
        as_jpeg = page.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG)
        if not (as_jpeg and page.photometric == PHOTOMETRIC.YCBCR) and (
            page.photometric not in (*_GREYS, PHOTOMETRIC.RGB)
        ):
            raise InputError(f"{path} is in CMYK, Lab or another such form: save it as RGB")
        if page.samplesperpixel > _MOST_CHANNELS or page.imagedepth != 1:
            raise InputError(f"{path} has more than {_MOST_CHANNELS} channels, or is a volume")
        floats = page.sampleformat == tifffile.SAMPLEFORMAT.IEEEFP
        if not floats and page.dtype not in (bool, np.uint8, np.uint16):
            raise InputError(f"{path} holds {page.dtype}: save it with 8 or 16 bits, or as floats")
        orientation = int(page.tags.valueof("Orientation", 1))
        profile = fitting(page.iccprofile, page.photometric == PHOTOMETRIC.MINISBLACK)
        return Header(
            size, "float" if floats else "codes", orientation, profile, True, bool(profile)
        )


def decode(path: Path) -> Stored:
    with _first_page(path) as page:
        planes, _, height, width, samples = page.shaped
        pixels = page.asarray(maxworkers=1).reshape(planes, height, width, samples)
        pixels = np.moveaxis(pixels, 0, 2).reshape(height, width, -1)
        has_alpha = any(kind in _ALPHAS for kind in page.extrasamples[:1])
        pixels = pixels[..., : (1 if page.photometric in _GREYS else 3) + has_alpha]
        if page.photometric == PHOTOMETRIC.PALETTE:
            pixels = np.asarray(page.colormap).T[pixels[..., 0]]
        elif pixels.dtype.kind == "f":
            pixels = pixels.astype(np.float32, copy=False)
        elif page.bitspersample not in (8, 16):
            pixels = np.rint(pixels * np.float32(65535 / (2**page.bitspersample - 1))).astype("u2")
        stored = Stored.of(np.ascontiguousarray(pixels))
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            return Stored(~stored.rgb, stored.alpha)
        return stored
