"""Tone curves between linear sensor values and picture codes, both on 0 to 1."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

ToneName = Literal["srgb", "gamma", "contrast", "linear"]
CODES = np.linspace(0, 1, 256)
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)  # Rec. 709
_ROOTS, _PART, _STEPS = 2**15, 3 * 2**14, 2**16


def srgb_encode(linear: np.ndarray) -> np.ndarray:
    """The paper's equation 3, after the exposure has been applied."""
    x = np.clip(linear, 0, 1)
    return np.where(x < 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)


def srgb_decode(code: np.ndarray) -> np.ndarray:
    return np.where(code < 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4)


def reinhard(radiance: np.ndarray, white: float) -> np.ndarray:
    """x (1 + x / w²) / (1 + x): takes 0..white to 0..1, and is the identity for white = 1."""
    x = np.clip(radiance, 0, white)
    return x * (1 + x / white**2) / (1 + x)


def _looked_up(by_root: np.ndarray, linear: np.ndarray) -> np.ndarray:
    """A part at a time, which stays in the cache."""
    values, codes = linear.reshape(-1), np.empty(linear.size, by_root.dtype)
    channels = np.tile(np.arange(3) * _ROOTS, min(linear.size, _PART) // 3)
    for start in range(0, linear.size, _PART):
        index = (np.sqrt(values[start : start + _PART].clip(0, 1)) * (_ROOTS - 1) + 0.5).astype(int)
        index += channels[: len(index)]
        by_root.take(index, mode="clip", out=codes[start : start + _PART])
    return codes.reshape(linear.shape)


@dataclass(frozen=True)
class ToneCurve:
    """A camera's response, as the linear value at each of 256 evenly spaced codes."""

    linear: np.ndarray  # (256, 3), rising to 1; negative at codes below black

    @classmethod
    def named(cls, name: ToneName) -> "ToneCurve":
        """sRGB, a plain gamma of 1.8, a camera-like S-curve on top of sRGB, or no curve."""
        curve = {
            "srgb": srgb_decode(CODES),
            "gamma": CODES**1.8,
            "contrast": srgb_decode(CODES + 0.07 * np.sin(2 * np.pi * CODES)),
            "linear": CODES,
        }[name]
        return cls(np.repeat(curve[:, None], 3, 1))

    def decode(self, code: np.ndarray) -> np.ndarray:
        """Codes (..., 3) to linear values."""
        index = (np.clip(code, 0, 1) * (_STEPS - 1) + 0.5).astype(np.int32)
        return self._linear_by_code.take(index + np.arange(3, dtype=np.int32) * _STEPS)

    def encode(self, linear: np.ndarray) -> np.ndarray:
        """Linear values (..., 3) to codes, clipping at 0 and 1."""
        return _looked_up(self._codes_by_root, linear)

    def encode_bytes(self, linear: np.ndarray) -> np.ndarray:
        """As `encode`, in 8 bits."""
        return _looked_up(np.rint(self._codes_by_root * 255).astype(np.uint8), linear)

    @cached_property
    def _linear_by_code(self) -> np.ndarray:
        codes = np.linspace(0, 1, _STEPS)
        return np.concatenate([np.interp(codes, CODES, c) for c in self.linear.T], dtype=np.float32)

    @cached_property
    def _codes_by_root(self) -> np.ndarray:
        """Each channel's codes at even steps of √linear, end to end: far quicker than a search."""
        linear = np.linspace(0, 1, _ROOTS) ** 2
        tables = [np.interp(linear, channel, CODES) for channel in self.linear.T]
        return np.concatenate(tables).astype(np.float32)
