"""How linear files become 16-bit codes on one known curve. Never loaded inside Blender.

Up to 1 the curve is sRGB's. Where a stack's light goes higher, the curve goes on as a logarithm,
and the whole is scaled to end at the last code.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imaging.gamut import SRGB, Gamut
from imaging.readers.raw import Levels
from imaging.tone import CODES, ToneCurve, srgb_decode

_SLOPE = 1.055 / 2.4  # sRGB's, at 1
_SHOULDER = 0.12  # how far the curve rises, far above 1, for each factor of e
_DROPPED_BITS = 11  # of a float's 23, in the table of codes
_WIDEST_STOPS = 40


@dataclass(frozen=True)
class Development:
    """What a stack's files share. The default reads one file as a display would show it."""

    linear: bool = False  # whether all the files hold linear light, so that `tone` is exact
    levels: Levels | None = None  # for RAW
    stops: int = 0  # the exposure that light in unusual units is given
    white: float = 1.0  # the light at the last code, after that exposure
    gamut: Gamut = SRGB  # the primaries of the codes

    @property
    def stretch(self) -> float:
        """How many of sRGB's steps one of these codes spans."""
        return 1 + _SHOULDER * math.log1p((self.white - 1) * _SLOPE / _SHOULDER)

    @cached_property
    def tone(self) -> ToneCurve:
        """Unlike a camera's curve, it rises to `white`."""
        height = CODES * self.stretch
        above = np.expm1((height - 1).clip(min=0) / _SHOULDER) * _SHOULDER / _SLOPE
        return ToneCurve(np.repeat((srgb_decode(height.clip(max=1)) + above)[:, None], 3, 1))

    def codes(self, light: np.ndarray) -> np.ndarray:
        """The inverse of `tone` as uint16, for finite float32 light."""
        return self._table.take(np.maximum(light, 0).view(np.int32) >> _DROPPED_BITS, mode="clip")

    @cached_property
    def _table(self) -> np.ndarray:
        """By a float's leading bits, which is exact to 1 in 8000 at any size."""
        bits = np.arange(0, 0x7F800000, 1 << _DROPPED_BITS, dtype=np.int32) + (
            1 << _DROPPED_BITS - 1
        )
        light = bits.view(np.float32).astype(float) * 2.0**self.stops
        return np.rint(np.interp(light, self.tone.linear[:, 0], CODES) * 65535).astype(np.uint16)


def _levels(light: np.ndarray) -> list[float]:
    """A picture's usual, bright and brightest values."""
    step = 1 + min(light.shape[:2]) // 256
    return [*np.percentile(light[::step, ::step].max(-1), [75, 99]), light.max()]


def for_light(pictures: Iterable[np.ndarray]) -> Development:
    """The development that holds all of these pictures' light."""
    found = list(map(_levels, pictures))
    usual, bright, peaks = np.array(found, float).clip(min=2.0**-_WIDEST_STOPS).T
    stops = 0
    if np.median(usual) > 1 and peaks.max() > 1.01:
        stops = round(math.log2(0.35 / np.median(usual)))
    elif 2.0**-_WIDEST_STOPS < bright.max() < 1 / 16:
        stops = math.floor(-math.log2(bright.max()))
    # Frames that differ in exposure and yet share their peak were clipped there. A camera's
    # frames were at 1. Otherwise the curve leaves room, so that nothing passes for clipped.
    sharing = usual[peaks > 0.999 * peaks.max()]
    clipped = sharing.max() > 1.2 * sharing.min() or 0.99 < peaks.max() < 1.01
    white = peaks.max() * 2.0**stops
    white = white if clipped or white < 0.9 else 2 * white
    return Development(True, None, stops, float(np.clip(white, 1, 2.0**_WIDEST_STOPS)))
