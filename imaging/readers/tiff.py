"""A TIFF's pages: grey, palette or RGB, with up to 16 bits or with floats."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from imaging.errors import InputError
from imaging.frame_paths import locate, stamp
from imaging.readers.common import Header, Stored, checked_size, damaged, fitting, no_such_frame
from imaging.stack import MAX_FRAMES

logging.getLogger("tifffile").addHandler(logging.NullHandler())

MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE)
_ALPHAS = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
_MOST_CHANNELS = 8


@contextmanager
def _opened(file: Path) -> Iterator[tifffile.TiffFile]:
    with file.open("rb") as stream:
        try:
            # As a plain TIFF: for some microscopes' kinds, each opening would read all the pages.
            with tifffile.TiffFile(stream, is_lsm=False, is_ndpi=False, is_scanimage=False) as tiff:
                yield tiff
        except (InputError, MemoryError):
            raise
        except Exception:  # tifffile and its codecs have no one exception for a bad file
            raise damaged(file) from None


@lru_cache(maxsize=8)
def _page_offsets(file: Path, version: tuple[int, int]) -> list[int]:
    """Of the pages that are neither thumbnails nor masks, up to one more than a stack may have."""
    with _opened(file) as tiff:
        whole = (p.aspage() for p in tiff.pages)
        offsets = (p.offset for p in whole if not (p.is_reduced or p.is_mask))
        found = list(itertools.islice(offsets, MAX_FRAMES + 1))
        # tifffile stops without a word at a link that is broken.
        if len(found) <= MAX_FRAMES and (last_link := tiff.pages.next_page_offset):
            tiff.filehandle.seek(last_link)
            if any(tiff.filehandle.read(tiff.tiff.offsetsize)):
                raise damaged(file)
        return found


def page_count(file: Path) -> int:
    with file.open("rb") as stream:
        is_tiff = stream.read(4) in MAGIC
    return len(_page_offsets(file.absolute(), stamp(file))) if is_tiff else 1


@contextmanager
def _page(path: Path) -> Iterator[tifffile.TiffPage]:
    file, index = locate(path)
    with _opened(file) as tiff:
        if file == path:
            yield tiff.pages.first
            return
        offsets = _page_offsets(file.absolute(), stamp(file))
        if index >= len(offsets):
            raise no_such_frame(path, len(offsets))
        tiff.filehandle.seek(offsets[index])  # following the links would take time in `index`
        yield tifffile.TiffPage(tiff, index=index)


def header(path: Path) -> Header:
    with _page(path) as page:
        size = checked_size(path, page.imagewidth, page.imagelength)
        if page.is_tiled:
            checked_size(path, page.tilewidth, page.tilelength)
        if max(np.add(page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size:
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
        profile = fitting(
            page.iccprofile or page.parent.pages.first.iccprofile,
            page.photometric == PHOTOMETRIC.MINISBLACK,
        )
        return Header(
            size, "float" if floats else "codes", orientation, profile, True, bool(profile)
        )


def decode(path: Path) -> Stored:
    with _page(path) as page:
        planes, _, height, width, samples = page.shaped
        planar = page.asarray(maxworkers=1).reshape(planes, height, width, samples)
        pixels = np.moveaxis(planar, 0, 2).reshape(height, width, -1)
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
