"""The TAF paper's grid of focus, aperture and exposure, and the stacks that it takes from it.

A point is (focus, aperture, exposure), each counted from near, wide and dark. One aperture step is
as many stops as one exposure step, so the points with aperture + exposure = n - 1 share one time.
"""

import itertools
from typing import get_args

import numpy as np

from imaging.errors import InputError
from imaging.sampling import Pattern, exposure_levels
from imaging.tone import LUMINANCE, srgb_decode
from synthgen.config import Sampling, StackConfig

SIDE = StackConfig.frames
Point = tuple[int, int, int]
_SHOWN_AT = float(srgb_decode(np.array(0.85)))
_LEAST_STOPS, _MOST_STOPS = 2.0, 16.0


def exposure_bounds(radiance: np.ndarray) -> tuple[float, float]:
    """As Andersson et al. 2021: the exposures that show the brightest and the median light at 0.85.

    The brightest is the 99.9th percentile, since a renderer's maximum is a firefly.
    """
    luminance = radiance @ LUMINANCE
    if not (luminance > 0).any():
        raise InputError("the scene is black: it needs a light")
    dark, bright = np.log2(_SHOWN_AT / np.percentile(luminance[luminance > 0], [99.9, 50]))
    return float(np.clip(dark, bright - _MOST_STOPS, bright - _LEAST_STOPS)), float(bright)


def points(
    sampling: Sampling, pattern: Pattern, side: int, rng: np.random.Generator
) -> list[Point]:
    if sampling == "grid":
        return list(itertools.product(range(side), range(side), range(side)))
    if sampling == "n-rooks":
        return list(zip(range(side), *(rng.permutation(side).tolist() for _ in "ae"), strict=True))
    fixed = {"F_S": 0, "F_M": side // 2, "F_L": side - 1}
    return [
        (focus, fixed.get(sampling, side - 1 - level), level)
        for focus, level in enumerate(exposure_levels(side, pattern))
    ]


def sections(side: int, rng: np.random.Generator) -> dict[str, list[Point]]:
    """Each section in each pattern, and as many draws of n-rooks."""
    found = {}
    for number, pattern in enumerate(get_args(Pattern), 1):
        for name in ("F_S", "F_M", "F_L", "F_V"):
            found[f"{name}-{pattern}"] = points(name, pattern, side, rng)
        found[f"n-rooks-{number}"] = points("n-rooks", pattern, side, rng)
    return found
