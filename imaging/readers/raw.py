"""Camera RAW, developed by LibRaw as linear light in sRGB's primaries, without any look."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from imaging.errors import InputError
from imaging.muting import muted
from imaging.readers.common import Header, Stored, checked_size

SUFFIXES = (
    *(".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".raf", ".orf", ".rw2", ".rwl"),
    *(".pef", ".dng", ".srw", ".3fr", ".iiq", ".mrw", ".erf", ".dcr", ".kdc"),
)
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's number for each of LibRaw's flips
_LOWEST_WHITE = 0.7  # of the stated range: a lower ceiling is the scene's, not the sensor's


@dataclass(frozen=True)
class Levels:
    """How a set of files is developed alike."""

    balance: tuple[float, ...]  # the gains of the sensor's four channels
    white: float  # where the sensor clips, as a share of the range that the file states


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import rawpy

    with path.open("rb") as file, muted(), rawpy.RawPy() as raw:
        try:
            raw.open_buffer(file)
            _size(path, raw)
            yield raw
        except rawpy.LibRawError:
            raise InputError(
                f"{path} is damaged or cut short, or LibRaw does not know its camera"
            ) from None


def _size(path: Path, raw: Any) -> tuple[int, int]:
    """LibRaw stretches pixels that are not square."""
    sizes = raw.sizes
    checked_size(path, sizes.raw_width, sizes.raw_height)
    aspect = sizes.pixel_aspect or 1
    width, height = sizes.width * max(aspect, 1), sizes.height / min(aspect, 1)
    return checked_size(path, int(width + 0.5), int(height + 0.5))


def header(path: Path) -> Header:
    with _opened(path) as raw:
        return Header(_size(path, raw), "raw", _ORIENTATIONS[raw.sizes.flip & 7], has_exif=True)


def _stated_levels(raw: Any) -> Levels:
    """The balance as shot, or else daylight's, and the white level that the maker's note gives."""
    gains = raw.camera_whitebalance
    red, green, blue, other = gains if min(gains[:3]) > 0 else raw.daylight_whitebalance
    green = green or 1
    white = _share(raw, min(raw.camera_white_level_per_channel or [raw.white_level]))
    return Levels(
        (red / green, 1.0, blue / green, other / green or 1.0),
        white if _LOWEST_WHITE < white < 1 else 1.0,
    )


def _share(raw: Any, value: float) -> float:
    black = min(raw.black_level_per_channel)
    return (value - black) / max(raw.white_level - black, 1)


def _ceiling(raw: Any) -> float:
    """Where values pile up at the top, as a share of the stated range; 1 if they do not.

    A sensor that clips below its stated white would otherwise have magenta highlights.
    """
    values = raw.raw_image_visible[::3, ::3]  # an odd step meets every colour
    above = np.bincount(values.ravel())[::-1].cumsum()[::-1]
    top = int((above >= 8 + values.size * 1e-5).sum()) - 1  # hot pixels reach higher
    margin = raw.white_level // 256 + 1
    if not _LOWEST_WHITE < _share(raw, top) < 0.99 or top < 3 * margin:
        return 1.0
    pile, below = above[top - margin], above[top - 3 * margin] - above[top - margin]
    # Sensors clip at one value. Shot noise spreads an even grey far more widely.
    return _share(raw, top - margin) if pile > 4 * below else 1.0


@lru_cache(maxsize=4096)
def _measured_levels(path: Path, modified_ns: int) -> Levels:
    with _opened(path) as raw:
        stated = _stated_levels(raw)
        return Levels(stated.balance, min(stated.white, _ceiling(raw)))


def common_levels(paths: Sequence[Path]) -> Levels:
    """The files' median balance, and the lowest white level among them."""
    found = [_measured_levels(path, path.stat().st_mtime_ns) for path in paths]
    balance = np.median([levels.balance for levels in found], 0)
    return Levels(tuple(balance.tolist()), min(levels.white for levels in found))


def decode(path: Path, levels: Levels | None = None) -> Stored:
    """Linear uint16. Without `levels` the file's own hold, whatever its picture shows."""
    with _opened(path) as raw:
        size, levels = _size(path, raw), levels or _stated_levels(raw)
        span = raw.white_level - min(raw.black_level_per_channel)
        pixels = raw.postprocess(
            gamma=(1, 1),
            output_bps=16,
            no_auto_bright=True,
            adjust_maximum_thr=0,
            user_wb=list(levels.balance),
            user_sat=round(levels.white * span) if levels.white < 1 else None,  # above black
            user_flip=0,
        )
    if pixels.shape[1::-1] != size:
        raise InputError(f"{path} is from a sensor with a slanted grid: develop it to TIFF first")
    return Stored.of(pixels)
