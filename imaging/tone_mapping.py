"""Dodging and burning, which brings HDR light into a picture's range. Never loaded in Blender.

This is exposure fusion (Mertens, Kautz and Van Reeth, 2007) of brightness alone: the scene is
exposed anew every stop or two, and each region is taken from the exposures that show it best,
blended in a Laplacian pyramid so that no seam shows. The outcome is a gain for each pixel, so hues
stay the scene's, and the camera's own curve is applied afterwards as to any other light.
"""

import functools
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
_BLACK, _MOST_HAZE = 0.04, 0.2  # lifted shadows look milky, so the darkest go back to near black
_KNEE = 0.8  # of the codes, above which highlights are rolled off
_SHADES, _SHADES_A_STOP = 2**14, 256  # levels are looked up by their logarithm


def _grey_curve(tone: ToneCurve) -> tuple[np.ndarray, np.ndarray]:
    """The camera's linear values for grey, and their codes from 0 at its black level."""
    linear = np.maximum.accumulate(tone.linear @ LUMINANCE)
    black = np.interp(0, linear, CODES)
    return linear, (CODES - black) / (1 - black)


def compressed(light: np.ndarray, tone: ToneCurve, ev: float = 0) -> np.ndarray:
    """Light (height, width, 3) of any scale and range, on 0..1 for `tone` to encode.

    `ev` brightens the outcome by about that many stops.
    """
    linear, codes = _grey_curve(tone)
    peak = functools.reduce(np.maximum, np.moveaxis(light, -1, 0))
    level = (light @ LUMINANCE + peak) / 2  # between the two, so that strong colours do not clip
    step = 1 + min(level.shape) // 512
    sample = level[::step, ::step]
    if not (sample := sample[sample > 0]).size:
        return np.zeros_like(light)
    dark, bright = np.percentile(sample, [2, 99.97])
    mean = np.exp(np.log(sample.clip(dark, bright)).mean())
    key = np.interp(_KEY, codes, linear)

    from_mean = np.exp2((np.arange(_SHADES) - _SHADES // 2) / _SHADES_A_STOP)
    shades = np.log2((level / mean).clip(*from_mean[[0, -1]].tolist())) * _SHADES_A_STOP
    shades = np.rint(shades + _SHADES // 2).astype(np.uint16)
    lowest = min(-math.log2(bright / mean * key), 0)
    stops = np.linspace(lowest, _LIFT_STOPS, math.ceil((_LIFT_STOPS - lowest) / _STEP_STOPS) + 1)
    fused = _fused(shades, np.interp(np.outer(2**stops, key * from_mean), linear, codes))
    black = np.clip(np.percentile(fused[::step, ::step], 0.3) - _BLACK, 0, _MOST_HAZE)
    fused = np.maximum((fused - black) / (1 - black), fused / 8)
    sunlit = max(np.percentile(fused[::step, ::step], 90), _SUNLIT)
    fused *= _SUNLIT / sunlit * 2 ** (ev / 2.2)
    wanted = np.interp(_rolled_off(fused), codes, linear).astype(np.float32)
    gain = wanted / (mean * from_mean).astype(np.float32)[shades]

    # A colour too bright for the picture gives up saturation, and keeps its hue.
    peak = peak * gain
    vivid = np.where(peak > 1, (1 - wanted) / (peak - wanted).clip(min=1e-6), 1)
    shown = light * (gain * vivid)[..., None]
    shown += (wanted * (1 - vivid))[..., None]
    return shown


def _fused(shades: np.ndarray, exposures: np.ndarray) -> np.ndarray:
    """Codes, which may leave 0..1. `exposures` (exposures, shades) has each shade's code."""
    inside = 4 * exposures * (1 - exposures) + 0.08  # what is clipped dilutes the detail
    weights = inside * np.exp(-0.5 * ((exposures - _BEST) / _TOLERANCE) ** 2)
    weights /= weights.sum(0)
    depth = max(0, int(math.log2(min(shades.shape) / _COARSEST_PX)))
    bands: list[np.ndarray] = [np.zeros((), np.float32)] * (depth + 1)
    for tables in zip(exposures, weights, strict=True):
        codes, weight = (table.astype(np.float32)[shades] for table in tables)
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
