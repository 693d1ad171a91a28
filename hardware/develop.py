"""A camera's files as codes, with RAW developed alike for every frame."""

from pathlib import Path
from types import ModuleType

import numpy as np

from imaging.errors import InputError
from imaging.pictures import read_photo

RAW_SUFFIXES = (".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".pef", ".dng")
CLIPPED_CODE = 0.98  # JPEG's rounding and 12-bit sensors stop a little short of 1


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def raw_library() -> ModuleType:
    try:
        import rawpy
    except ImportError:
        raise InputError('RAW files need rawpy: `pip install ".[raw]"`') from None
    return rawpy


def _developed(path: Path) -> np.ndarray:
    """Linear, in sRGB's primaries, with nothing that depends on the picture's content."""
    rawpy = raw_library()
    try:
        with path.open("rb") as file, rawpy.imread(file) as raw:
            return raw.postprocess(
                gamma=(1, 1),
                output_bps=16,
                no_auto_bright=True,
                adjust_maximum_thr=0,
                use_camera_wb=True,
            )
    except rawpy.LibRawError:
        raise InputError(f"{path} is damaged, or LibRaw does not know its camera") from None


def read_codes(path: Path, side_px: int | None = None) -> np.ndarray:
    """(height, width, 3) on 0..1. `side_px` skips pixels, which leaves their noise as it is."""
    codes = _developed(path) if is_raw(path) else read_photo(path).codes
    step = -(-max(codes.shape) // side_px) if side_px else 1
    return codes[::step, ::step] / np.float32(np.iinfo(codes.dtype).max)
