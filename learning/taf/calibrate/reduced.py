"""A stack's frames at the size at which the solver works, and on one canvas."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from imaging.development import Development
from imaging.errors import InputError
from imaging.pictures import Photo, common_development, read_photo
from imaging.tone import ToneCurve
from learning.taf.calibrate.registration import Registration
from learning.taf.calibrate.views import CLIPPED
from learning.taf.ops.warps import shrink


@dataclass(frozen=True)
class Reduced:
    codes: list[np.ndarray]  # each (height, width, 3), 0 to 1
    valid: list[np.ndarray]  # each (height, width)
    factor: int  # photographs' pixels to one of these, along each side
    development: Development  # what `read_photo` needs to give these codes at full size
    spoilt: list[np.ndarray] | None = None  # for RAW: where clipping has leaked into other values

    @property
    def known_tone(self) -> ToneCurve | None:
        return self.development.tone if self.development.linear else None

    def without_spoilt(self, ev: np.ndarray) -> "Reduced":
        """Demosaicing and the colour matrix mix a clipped value into its neighbours and into other
        channels. Where there is a darker frame, those pixels are left to it."""
        if self.spoilt is None:
            return self
        frames = zip(self.valid, self.spoilt, ev > ev.min() + 0.5, strict=True)
        return replace(self, valid=[v & ~spoilt if bright else v for v, spoilt, bright in frames])

    def aligned(
        self, registration: Registration, frames: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """These frames' codes on the canvas, and where each has data."""
        codes = [registration.resample(i, self.codes[i], cv2.INTER_LANCZOS4) for i in frames]
        return np.stack(codes), np.stack([registration.field(i, self.valid[i]) for i in frames])


def _shrunk_codes(photo: Photo, factor: int, development: Development) -> np.ndarray:
    """The codes of each block's mean light. Where the curve is unknown, sRGB is near enough."""
    if factor == 1:
        return photo.codes / np.float32(photo.white)
    look_up = photo.table(development.tone.linear[:, 0])
    bands = np.split(photo.codes, range(32 * factor, len(photo.codes), 32 * factor))
    light = np.concatenate([shrink(look_up(band), factor) for band in bands])
    return development.codes(light * np.float32(2.0**-development.stops)) / np.float32(65535)


def _near_clipping(photo: Photo, factor: int) -> np.ndarray:
    clipped = ~cv2.inRange(photo.codes, (0, 0, 0), (CLIPPED * photo.white,) * 3)
    return shrink(cv2.dilate(clipped, np.ones((5, 5), np.uint8)), factor) > 0


def read_reduced(paths: Sequence[Path], factor: int) -> Reduced:
    development = common_development(paths)

    def read(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        photo = read_photo(path, development)
        codes = _shrunk_codes(photo, factor, development)
        spoilt = _near_clipping(photo, factor) if development.levels else None
        if photo.blank is None:
            return codes, np.ones(codes.shape[:2], bool), spoilt
        if photo.blank.mean() > 0.8:
            raise InputError(f"{path} is almost all transparent or blank")
        return codes, shrink(photo.blank * np.uint8(255), factor) == 0, spoilt

    with ThreadPoolExecutor(2) as pool:
        codes, valid, spoilt = map(list, zip(*pool.map(read, paths), strict=True))
    return Reduced(codes, valid, factor, development, spoilt if development.levels else None)
