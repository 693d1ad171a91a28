"""Dodging and burning, which brings HDR light into a picture's range. Never loaded in Blender.

This is exposure fusion (Mertens, Kautz and Van Reeth, 2007) of brightness alone: the scene is
exposed anew every stop or two, and each region is taken from the exposures that show it best,
blended in a Laplacian pyramid so that no seam shows. The outcome is a gain for each pixel, so hues
stay the scene's, and the camera's own curve is applied afterwards as to any other light.
"""

import math

import cv2
import numpy as np

from imaging.tone import CODES, LUMINANCE, ToneCurve

_KEY = 0.5  # the code that the scene's geometric mean is exposed to
_LIFT_STOPS = 2.25  # shadows are raised by no more, since their noise rises with them
_STEP_STOPS = 1.5
_BEST, _TOLERANCE = 0.62, 0.3  # the code that shows a region best, and the weights' deviation
_COARSEST_PX = 12
_SUNLIT = 0.85  # no more than a tenth of the picture is brighter, or it would look washed out
_KNEE = 0.8  # of the codes, above which highlights are rolled off
_ROOTS = 2**16


class _Grey:
    """The camera's curve for grey, with codes from 0 at its black level."""

    def __init__(self, tone: ToneCurve) -> None:
        self._linear = np.maximum.accumulate(tone.linear @ LUMINANCE)
        black = np.interp(0, self._linear, CODES)
        self._codes = (CODES - black) / (1 - black)
        roots = np.linspace(0, 1, _ROOTS)
        self._by_root = np.interp(roots**2, self._linear, self._codes).astype(np.float32)

    def encode(self, level: np.ndarray) -> np.ndarray:
        return self._by_root[(np.sqrt(level.clip(max=1)) * (_ROOTS - 1) + 0.5).astype(np.uint16)]

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return np.interp(codes, self._codes, self._linear).astype(np.float32)


def compressed(light: np.ndarray, tone: ToneCurve, ev: float = 0) -> np.ndarray:
    """Light (height, width, 3) of any scale and range, on 0..1 for `tone` to encode.

    `ev` brightens the midtones.
    """
    grey = _Grey(tone)
    peak = light.max(-1).clip(min=0)
    level = (light @ LUMINANCE).clip(min=0) / 2 + peak / 2  # so that strong colours do not clip
    sample = level[:: 1 + len(level) // 512, :: 1 + len(level) // 512]
    if not (sample := sample[sample > 0]).size:
        return np.zeros_like(light)
    dark, bright = np.percentile(sample, [2, 99.97])
    gain = np.float32(
        grey.decode(np.array(_KEY)) / np.exp(np.log(sample.clip(dark, bright)).mean())
    )
    level *= gain
    lowest = min(-math.log2(bright * gain), 0)
    steps = math.ceil((_LIFT_STOPS - lowest) / _STEP_STOPS)
    fused = _fused(level, grey, np.linspace(lowest, _LIFT_STOPS, steps + 1))
    fused *= min(1, _SUNLIT / max(np.percentile(fused[::4, ::4], 90), 1e-3))
    wanted = grey.decode(_rolled_off(fused * 2 ** (ev / 2.2)))
    ratio = gain * wanted / level.clip(min=1e-9)
    # A colour too bright for the picture gives up saturation, and keeps its hue.
    peak *= ratio
    vivid = np.where(peak > 1, (1 - wanted) / (peak - wanted).clip(min=1e-6), 1)
    return light * (ratio * vivid)[..., None] + (wanted * (1 - vivid))[..., None]


def _fused(level: np.ndarray, grey: _Grey, stops: np.ndarray) -> np.ndarray:
    """Codes, which may leave 0..1. One exposure is in memory at a time."""

    def exposed(stop: float) -> tuple[np.ndarray, np.ndarray]:
        codes = grey.encode(level * np.float32(2**stop))
        inside = 4 * codes * (1 - codes) + 0.08  # what is clipped dilutes the detail
        return codes, inside * np.exp(-0.5 * ((codes - _BEST) / _TOLERANCE) ** 2)

    total = sum(exposed(stop)[1] for stop in stops)
    depth = max(0, int(math.log2(min(level.shape) / _COARSEST_PX)))
    bands: list[np.ndarray] = [np.zeros((), np.float32)] * (depth + 1)
    for stop in stops:
        codes, weight = exposed(stop)
        weight /= total
        for index in range(depth):
            smaller = cv2.pyrDown(codes)
            detail = codes - cv2.pyrUp(smaller, dstsize=codes.shape[::-1])
            bands[index] = bands[index] + weight * detail
            codes, weight = smaller, cv2.pyrDown(weight)
        bands[depth] = bands[depth] + weight * codes
    fused = bands.pop()
    for band in bands[::-1]:
        fused = band + cv2.pyrUp(fused, dstsize=band.shape[::-1])
    return fused


def _rolled_off(codes: np.ndarray) -> np.ndarray:
    """Into 0..1, with a toe and a shoulder in place of clipping."""
    toe = 0.04
    codes = np.where(codes < toe, toe * np.exp(np.minimum(codes / toe - 1, 0)), codes)
    room = 1 - _KNEE
    return np.where(codes > _KNEE, _KNEE + room * np.tanh((codes - _KNEE) / room), codes)
