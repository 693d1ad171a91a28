"""What every reader gives: a header that is within the limits, and the pixels as stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from imaging.errors import InputError
from imaging.stack import MAX_PIXELS

MAX_SIDE_PX = 25000  # OpenCV resamples up to 32767, and the field is wider than a frame
_TRANSPOSED = (5, 6, 7, 8)  # of EXIF's orientations
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # and OpenCV's flip after that

Kind = Literal["codes", "float", "raw"]


@dataclass(frozen=True)
class Header:
    stored_size: tuple[int, int]  # width and height
    kind: Kind = "codes"
    orientation: int = 1
    profile: bytes | None = None
    has_exif: bool = False
    tagged: bool = False  # with a colour profile, or as sRGB
    primaries: tuple[float, ...] | None = None  # of floats, which `decode` converts from
    software: str = ""  # what wrote an EXR file

    @property
    def size(self) -> tuple[int, int]:
        """The right way up."""
        return self.stored_size[::-1] if self.orientation in _TRANSPOSED else self.stored_size


@dataclass(frozen=True)
class Stored:
    rgb: np.ndarray  # (height, width, 3): uint8, uint16, or float32 light
    alpha: np.ndarray | None = None  # (height, width), of any type; 0 where there is no data

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Stored":
        """From grey or RGB, with alpha or without."""
        channels = 1 if pixels.ndim == 2 else pixels.shape[2]
        alpha = np.ascontiguousarray(pixels[..., -1]) if channels in (2, 4) else None
        if channels < 3:
            grey = np.ascontiguousarray(pixels[..., 0] if pixels.ndim == 3 else pixels)
            return cls(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), alpha)
        return cls(pixels if channels == 3 else cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), alpha)

    def upright(self, orientation: int) -> "Stored":
        def turned(pixels: np.ndarray) -> np.ndarray:
            pixels = cv2.transpose(pixels) if orientation in _TRANSPOSED else pixels
            return cv2.flip(pixels, _FLIPS[orientation]) if orientation in _FLIPS else pixels

        return Stored(turned(self.rgb), None if self.alpha is None else turned(self.alpha))


def checked_size(path: Path, width: int, height: int) -> tuple[int, int]:
    if min(width, height) < 1:
        raise damaged(path)
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
        raise InputError(
            f"{path} is {width} × {height} pixels: more than {MAX_PIXELS // 10**6} megapixels, "
            f"or {MAX_SIDE_PX} pixels a side"
        )
    return width, height


def fitting(profile: bytes | None, grey: bool) -> bytes | None:
    """None for an ICC profile that is left over from when the picture was grey or CMYK."""
    stale = (b"CMYK",) if grey else (b"CMYK", b"GRAY")
    return None if not profile or profile[16:20] in stale else profile


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged or cut short")


def no_such_frame(path: Path, count: int) -> InputError:
    return InputError(f"{path} does not exist: the file's last frame is number {count}")


def unreadable(path: Path) -> InputError:
    return InputError(f"{path} is not a readable picture: damaged, or another format")
