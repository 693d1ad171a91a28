"""A camera's files as codes: linear for RAW, and as the camera gave them otherwise."""

from pathlib import Path

import numpy as np

from imaging.pictures import read_photo, read_stored
from imaging.readers.raw import is_raw

CLIPPED_CODE = 0.98  # JPEG's rounding and 12-bit sensors stop a little short of 1


def read_codes(path: Path, side_px: int | None = None) -> np.ndarray:
    """(height, width, 3) on 0..1. `side_px` skips pixels, which leaves their noise as it is."""
    codes = read_stored(path)[1].rgb if is_raw(path) else read_photo(path).codes
    step = -(-max(codes.shape) // side_px) if side_px else 1
    return codes[::step, ::step] / np.float32(np.iinfo(codes.dtype).max)
