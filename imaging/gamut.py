"""The primaries that a stack is fitted in. Never loaded inside Blender.

The solver takes light to be positive, which a colour outside sRGB is only in wider primaries. So it
works in the photographs' own, and its radiance becomes Rec. 709, negative values and all, last.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from imaging import colour
from imaging.readers.common import Header


@dataclass(frozen=True)
class Gamut:
    """The primaries of an RGB profile that is curves and a matrix. None is sRGB."""

    profile: bytes | None = None

    @cached_property
    def space(self) -> colour.Space | None:
        return colour.space_of(self.profile) if self.profile else None

    @cached_property
    def matrix(self) -> np.ndarray | None:
        """To Rec. 709; None where these are its primaries."""
        if self.space is None or np.allclose(self.space.matrix, np.eye(3), atol=2e-3):
            return None
        return self.space.matrix

    def to_rec709(self, light: np.ndarray) -> np.ndarray:
        return light if self.matrix is None else cv2.transform(light, self.matrix)

    def from_rec709(self, light: np.ndarray) -> np.ndarray:
        """What is outside these primaries too is clipped."""
        if self.matrix is None:
            return light
        own = cv2.transform(light, np.linalg.inv(self.matrix))
        return own.clip(min=0, out=own)

    def with_srgb_curve(self) -> "Gamut":
        if self.matrix is None:
            return SRGB
        return Gamut(colour.rgb_profile(colour.primaries_of(self.matrix), None))


SRGB = Gamut()


def common_gamut(headers: Sequence[Header]) -> Gamut:
    """That of most of the files, which have been checked for damaged profiles."""
    return statistics.mode(_gamut(h.profile, h.primaries, h.kind == "float") for h in headers)


@lru_cache(maxsize=8)
def _gamut(profile: bytes | None, primaries: colour.Primaries | None, linear: bool) -> Gamut:
    if primaries and not colour.near(primaries, colour.XYZ):
        if colour.near(primaries, colour.REC709):
            return SRGB
        adapted = colour.to_rec709(np.eye(3, dtype=np.float32)[None], primaries)[0].T
        return Gamut(colour.rgb_profile(colour.primaries_of(adapted), None))
    if profile and profile[16:20] != b"RGB ":
        return SRGB
    own = Gamut(profile)
    if primaries or (own.space and own.space.curves is None):  # XYZ and tables have no primaries
        return Gamut(colour.rgb_profile(colour.REC2020, None))
    return own.with_srgb_curve() if linear else own
