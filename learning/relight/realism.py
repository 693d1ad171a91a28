"""How a real light set's noise and response compare with those of simulated scenes."""

from collections.abc import Sequence

import numpy as np

from imaging.rig import Lamps, Rig
from learning.relight import protocol
from learning.relight.examples import Example
from learning.validation import Comparison

_PIXELS, _SHARED_PICTURES, _LEAST_LIGHTS = 4000, 9, 16
_EXPONENTS = np.geomspace(0.4, 2.5, 41)
# The least and the most noise that `objective` adds to a picture at a quarter of white.
_TRAINED_NOISE = (0.3 * protocol.NOISE, float(np.hypot(1.8 * protocol.NOISE, 0.025 / 2)))


def _some(pixels: np.ndarray) -> np.ndarray:
    return pixels[:, :: -(-pixels.shape[1] // _PIXELS)]


def noise(example: Example) -> float | None:
    """Of one picture, over white: the finest detail, less what the pictures have in common."""
    pictures = protocol.grey(example, "points")
    count, inside = len(pictures), protocol.inside(example)[1:-1, 1:-1]
    if count < _LEAST_LIGHTS or inside.sum() < count:
        return None
    detail = _some(np.diff(np.diff(pictures, 2, 1), 2, 2)[:, inside] / 6)
    common = np.linalg.svd(detail / (detail.std(0) + 1e-9), full_matrices=False)[0]
    rest = detail - common[:, :_SHARED_PICTURES] @ (common[:, :_SHARED_PICTURES].T @ detail)
    return float(1.48 * np.median(abs(rest)) * np.sqrt(count / (count - _SHARED_PICTURES)))


def exponent(example: Example) -> float | None:
    """The power p for which the most matte tenth of the pixels best follow (n · l)^p."""
    pixels = _some(protocol.grey(example, "points")[:, protocol.inside(example)])
    lit = (pixels > 0.1 * pixels.mean(0)) & (pixels > 0) & (pixels < 1)
    usable = (lit.mean(0) > 0.8) & (pixels.mean(0) > 0.02)
    if len(pixels) < _LEAST_LIGHTS or usable.sum() < 50:
        return None
    pixels, lit = pixels[:, usable].clip(min=0), lit[:, usable]
    lights = example.directions * example.gains[:, None]
    inverse = np.linalg.pinv(np.einsum("lp,li,lj->pij", lit, lights, lights))
    misfits = []
    for power in _EXPONENTS:
        normals = np.einsum("pij,jp->ip", inverse, lights.T @ (lit * pixels ** (1 / power)))
        errors = lit * ((lights @ normals).clip(min=0) ** power - pixels)
        misfits.append(
            np.percentile(np.linalg.norm(errors, axis=0) / np.linalg.norm(pixels, axis=0), 10)
        )
    return float(_EXPONENTS[np.argmin(misfits)])


def compare(rig: Rig, real: Example, simulated: Sequence[Example]) -> list[Comparison]:
    found, powers = noise(real), [power for power in map(exponent, simulated) if power] or [1]
    low, high = np.percentile(powers, [10, 90]).tolist()
    return [
        Comparison(
            "noise",
            "% of white",
            found and 100 * found,
            (100 * _TRAINED_NOISE[0], 100 * _TRAINED_NOISE[1]),
            "The finest detail that the pictures do not share, beside the noise that training "
            "adds. Glitter counts as noise",
        ),
        Comparison(
            "response",
            "exponent",
            exponent(real) if isinstance(rig, Lamps) else None,
            (min(low, 0.95), max(high, 1.05)),
            "The power of n · l that fits the matte pixels, beside the 10th to 90th percentile of "
            "simulated scenes. A tone curve changes it, and so do gloss and translucency. "
            "Under a display, nearness would too: there, calibration measures the curve",
        ),
    ]
