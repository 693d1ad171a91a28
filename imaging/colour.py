"""From other primaries and ICC profiles to linear Rec. 709. Never loaded inside Blender."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

import cv2
import imagecodecs
import numpy as np

from imaging.errors import InputError
from imaging.tone import srgb_decode, srgb_encode

Primaries = tuple[float, ...]  # x and y of red, green, blue and white
REC709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 0.3127, 0.329)
P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329)
REC2020 = (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, 0.3127, 0.329)
XYZ = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3)
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
_RAMP = np.linspace(0, 1, 2**16, dtype=np.float32)


def _columns(primaries: Primaries) -> np.ndarray:
    x, y = np.reshape(primaries, (4, 2)).T
    return np.stack([x, y, 1 - x - y])


def checked_primaries(primaries: Sequence[float], path: Path) -> Primaries:
    columns = _columns(found := tuple(primaries))
    if not (abs(columns).max() < 10 and abs(np.linalg.det(columns[:, :3])) > 1e-3 < found[7]):
        raise InputError(f"{path} has chromaticities that describe no colour space")
    return found


def to_xyz(primaries: Primaries) -> np.ndarray:
    columns = _columns(primaries)
    return columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3] / columns[1, 3])


def primaries_of(to_rec709: np.ndarray) -> Primaries:
    """Those that this matrix converts from, with Rec. 709's white."""
    columns = to_xyz(REC709) @ to_rec709
    return (*(columns[:2] / columns.sum(0)).T.ravel().tolist(), *REC709[6:])


def near(primaries: Primaries, other: Primaries) -> bool:
    return np.allclose(primaries, other, atol=1e-3)


def to_rec709(light: np.ndarray, primaries: Primaries) -> np.ndarray:
    """White stays white, by Bradford's adaptation. XYZ has no white of its own to adapt."""
    if near(primaries, REC709):
        return light
    source, target = to_xyz(primaries), to_xyz(REC709)
    if not near(primaries, XYZ):
        gains = (_BRADFORD @ target.sum(1)) / (_BRADFORD @ source.sum(1))
        source = np.linalg.solve(_BRADFORD, gains[:, None] * _BRADFORD @ source)
    return cv2.transform(mended(light), np.linalg.solve(target, source))


def mended(light: np.ndarray) -> np.ndarray:
    """Finite values, in place. NaN and -∞ take their neighbours' mean and ∞ their largest; with no
    sound neighbour, they take 0 and the picture's largest value."""
    if np.isfinite(cv2.sumElems(light)).all():
        return light
    for plane in np.moveaxis(light, -1, 0):
        sound = np.isfinite(plane).astype(np.float32)
        known = np.nan_to_num(plane, posinf=0, neginf=0)
        total, count = (cv2.sepFilter2D(x, -1, *[np.ones(3) / 3] * 2) for x in (known, sound))
        largest = np.where(count > 0, cv2.dilate(known, np.ones((3, 3))), max(known.max(), 1))
        filled = np.where(plane == np.inf, largest, total / count.clip(min=0.1))
        np.copyto(plane, filled, where=sound == 0)
    return light


@lru_cache(maxsize=8)
def rgb_profile(primaries: Primaries, gamma: float | None) -> bytes:
    """With sRGB's curve where there is no gamma."""
    red_x, red_y, green_x, green_y, blue_x, blue_y, *white = primaries
    return imagecodecs.cms_profile(
        "rgb",
        whitepoint=(*white, 1.0),
        primaries=(red_x, red_y, 1.0, green_x, green_y, 1.0, blue_x, blue_y, 1.0),
        gamma=gamma,
        transferfunction=None if gamma else srgb_decode(_RAMP[::51]).astype(np.float32),
    )


def png_profile(gamma: float | None, white_first: Sequence[float] | None) -> bytes | None:
    """What a PNG's gAMA and cHRM chunks describe. A gamma of 1/2.2 is how they spell sRGB."""
    exponent = 1 / gamma if gamma and 0.1 < gamma < 10 and abs(gamma - 1 / 2.2) > 0.01 else None
    stated = white_first and len(white_first) == 8 and all(white_first)
    primaries = (*white_first[2:], *white_first[:2]) if white_first and stated else REC709
    if exponent is None and near(primaries, REC709):
        return None
    try:
        return rgb_profile(primaries, exponent)
    except imagecodecs.CmsError:
        return None


@cache
def srgb_profile() -> bytes:
    return imagecodecs.cms_profile("srgb")


def _through(pixels: np.ndarray, profile: bytes, target: bytes) -> np.ndarray:
    grey = profile[16:20] == b"GRAY"
    return imagecodecs.cms_transform(
        pixels[..., 1] if grey else pixels,
        profile,
        target,
        colorspace="gray" if grey else "rgb",
        outcolorspace="rgb",
        intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
    )


@dataclass(frozen=True)
class Space:
    """What an ICC profile does. Nearly all are a curve for each channel and then a matrix, which
    take a fraction of the time that Little CMS needs to be exact to 16 bits."""

    profile: bytes
    curves: np.ndarray | None  # (3, 65536); None for a profile that is a table
    matrix: np.ndarray

    def light(self, codes: np.ndarray) -> np.ndarray:
        """Linear Rec. 709 for uint8 or uint16 codes; negative outside its gamut."""
        white = np.iinfo(codes.dtype).max
        if self.curves is None:
            return _through(codes / np.float32(white), self.profile, rgb_profile(REC709, 1.0))
        tables = self.curves[:, :: 65535 // white]
        planes = [table[plane] for table, plane in zip(tables, cv2.split(codes), strict=True)]
        return cv2.transform(cv2.merge(planes), self.matrix)

    def in_srgb_curve(self, codes: np.ndarray) -> np.ndarray:
        """The codes in the same primaries on sRGB's curve: as they are if that is theirs, and
        otherwise as uint16."""
        if self._to_srgb_curve is None:
            return codes
        tables = self._to_srgb_curve[:, :: 65535 // np.iinfo(codes.dtype).max]
        return cv2.merge([t[plane] for t, plane in zip(tables, cv2.split(codes), strict=True)])

    def from_srgb_curve(self, codes: np.ndarray) -> np.ndarray:
        """The inverse, for codes on 0..1."""
        if self._to_srgb_curve is None:
            return codes
        pairs = zip(cv2.split(codes), self._to_srgb_curve / 65535, strict=True)
        return cv2.merge([np.interp(plane, t, _RAMP).astype(np.float32) for plane, t in pairs])

    @property
    def is_linear(self) -> bool:
        return self.curves is not None and bool(self.curves[:, 2**15].min() > 0.4)

    @cached_property
    def _to_srgb_curve(self) -> np.ndarray | None:
        assert self.curves is not None
        codes = srgb_encode(np.maximum.accumulate(self.curves, 1))
        return None if abs(codes - _RAMP).max() < 0.5 / 255 else np.rint(codes * 65535).astype("u2")

    def srgb_bytes(self, codes: np.ndarray) -> np.ndarray:
        """uint8 to uint8."""
        return _through(codes, self.profile, srgb_profile())


@lru_cache(maxsize=8)
def space_of(profile: bytes) -> Space | None:
    """None where the profile is sRGB in effect. A profile that cannot be used is a ValueError."""
    probe = np.random.default_rng(0).random((16, 16, 3), np.float32)
    grey, linear = profile[16:20] == b"GRAY", rgb_profile(REC709, 1.0)
    probe = probe[..., [1, 1, 1]] if grey else probe
    ramps = _RAMP[:, None] * (np.ones((3, 1, 3)) if grey else np.eye(3)[:, None]).astype("f4")
    try:
        seen, alone = (_through(pixels, profile, linear) for pixels in (probe, ramps))
    except imagecodecs.CmsError as error:
        raise ValueError(error) from None
    if not (np.isfinite(alone).all() and abs(alone[:, -1]).max(1).min() > 1e-3):
        raise ValueError("a primary is black")
    if abs(srgb_encode(seen) - probe).mean() < 0.5 / 255:
        return None
    ends = alone[:, -1]
    curves = np.einsum("cvk,ck->cv", alone, ends / (ends**2).sum(1, keepdims=True))
    space = Space(profile, curves, np.eye(3) if grey else ends.T)
    exact = abs(space.light(np.rint(probe * 65535).astype(np.uint16)) - seen).max() < 1e-3
    return space if exact else Space(profile, None, space.matrix)
