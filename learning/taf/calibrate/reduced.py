"""A stack's frames at the size at which the solver works, and on one canvas."""

import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from imaging.development import Development
from imaging.errors import InputError
from imaging.pictures import Photo, common_development, read_photo
from imaging.tone import ToneCurve
from learning.taf.calibrate.defects import FEWEST_FRAMES, Extremes, mended
from learning.taf.calibrate.registration import Registration
from learning.taf.calibrate.views import CLIPPED
from learning.taf.ops.tiles import each
from learning.taf.ops.warps import shrink

_IN_MEMORY_BYTES, _BATCH = 2**28, 16


class _Spool(Sequence[np.ndarray]):
    """Codes of one shape, in memory while they are few and in a temporary file after that."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._lock, self._count = threading.Lock(), 0
        self._shape: tuple[int, ...] = ()

    def append(self, codes: np.ndarray) -> None:
        self._file.write(cv2.multiply(codes, (65535,) * 3, dtype=cv2.CV_16U).data)
        self._count, self._shape = self._count + 1, codes.shape

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        codes = np.empty(self._shape, np.uint16)
        with self._lock:
            self._file.seek(range(self._count)[index] * codes.nbytes)
            self._file.readinto(codes.data)
        return codes / np.float32(65535)


@dataclass(frozen=True)
class Reduced:
    paths: Sequence[Path]
    codes: Sequence[np.ndarray]  # each (height, width, 3), 0 to 1
    valid: list[np.ndarray]  # each (height, width)
    factor: int  # photographs' pixels to one of these, along each side
    development: Development  # what `read_photo` needs to give these codes at full size
    spoilt: list[np.ndarray] | None = None  # for RAW: where clipping has leaked into other values
    extremes: Extremes | None = None  # of a stack that is long enough to show defects
    defects: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))  # as from `find_defects`

    @property
    def size(self) -> tuple[int, int]:
        return self.valid[0].shape[1], self.valid[0].shape[0]

    def photo(self, index: int) -> np.ndarray:
        """A frame's codes at full size."""
        return mended(read_photo(self.paths[index], self.development).codes, self.defects)

    def only(self, frames: np.ndarray) -> "Reduced":
        return replace(
            self,
            paths=[self.paths[i] for i in frames],
            codes=[self.codes[i] for i in frames],
            valid=[self.valid[i] for i in frames],
            spoilt=self.spoilt and [self.spoilt[i] for i in frames],
        )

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


def read_reduced(paths: Sequence[Path], factor: int, like: Reduced | None = None) -> Reduced:
    """`like` is an earlier reading, whose development and defects hold."""
    found = Reduced(
        paths,
        spool := _Spool(),
        [],
        factor,
        like.development if like else common_development(paths),
    )
    found = replace(found, defects=like.defects) if like else found
    development, spoilt, lock = found.development, [], threading.Lock()
    extremes: list[Extremes] = []

    def read(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        photo = read_photo(path, development)
        photo = replace(photo, codes=mended(photo.codes, found.defects))
        if not like and len(paths) >= FEWEST_FRAMES:
            levels = cv2.convertScaleAbs(photo.codes, alpha=255 / photo.white)
            with lock:
                extremes[:] = extremes or [Extremes(levels.copy(), levels.copy())]
                extremes[0].take(levels)
        codes = _shrunk_codes(photo, factor, development)
        near_clipping = _near_clipping(photo, factor) if development.levels else None
        if photo.blank is None:
            return codes, np.broadcast_to(True, codes.shape[:2]), near_clipping
        if photo.blank.mean() > 0.8:
            raise InputError(f"{path} is almost all transparent or blank")
        return codes, shrink(photo.blank * np.uint8(255), factor) == 0, near_clipping

    for start in range(0, len(paths), _BATCH):
        for codes, has_data, near_clipping in each(read, paths[start : start + _BATCH]):
            spool.append(codes)
            found.valid.append(has_data)
            spoilt += [] if near_clipping is None else [near_clipping]
    return replace(found, spoilt=spoilt or None, extremes=extremes[0] if extremes else None)
