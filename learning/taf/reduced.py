"""A stack's frames at the size at which the solver works, and on one canvas."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from imaging.errors import InputError
from imaging.pictures import read_photo
from imaging.tone import srgb_decode, srgb_encode
from learning.taf.registration import Registration

_DECODE = srgb_decode(np.linspace(0, 1, 4096))


@dataclass(frozen=True)
class Reduced:
    codes: list[np.ndarray]  # each (height, width, 3), 0 to 1
    valid: list[np.ndarray]  # each (height, width)
    factor: int  # photographs' pixels to one of these, along each side

    def aligned(
        self, registration: Registration, frames: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """These frames' codes on the canvas, and where each has data."""
        codes = [registration.resample(i, self.codes[i], cv2.INTER_LANCZOS4) for i in frames]
        return np.stack(codes), np.stack([registration.field(i, self.valid[i]) for i in frames])


def shrink(picture: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each block, with the last row and column repeated to fill the last blocks."""
    if factor == 1:
        return picture
    below, right = (-n % factor for n in picture.shape[:2])
    if below or right:
        picture = cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_REPLICATE)
    return cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def read_reduced(paths: Sequence[Path], factor: int) -> Reduced:
    def read(path: Path) -> tuple[np.ndarray, np.ndarray]:
        photo = read_photo(path)
        if factor == 1:
            codes = photo.codes / np.float32(photo.white)
        else:  # average light, not codes, for which sRGB is near enough; a band at a time
            bands = np.split(photo.codes, range(32 * factor, len(photo.codes), 32 * factor))
            codes = srgb_encode(
                np.concatenate([shrink(photo.through(_DECODE, b), factor) for b in bands])
            )
        if photo.blank is None:
            return codes, np.ones(codes.shape[:2], bool)
        if photo.blank.mean() > 0.8:
            raise InputError(f"{path} is almost all transparent or blank")
        return codes, shrink(photo.blank * np.uint8(255), factor) == 0

    with ThreadPoolExecutor(2) as pool:
        codes, valid = zip(*pool.map(read, paths), strict=True)
    return Reduced(list(codes), list(valid), factor)
