"""A camera's tone curve g, from one scene under known amounts of light.

A group of pixels under the light x has mean g(code) = a x + b, where a is its reflectance and b the
room's light. With g a spline, that is linear in all the unknowns. Only the light's amounts are
used, and no exposure times, which webcams misreport. The curve's zero is left at code 0: a black
frame removes any true offset.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from hardware.develop import CLIPPED_CODE
from imaging.errors import InputError
from imaging.tone import CODES, ToneCurve

_GROUPS, _BINS, _SPANS = 16, 255 * 16, 20
_SMOOTHNESS = 0.02


@dataclass(frozen=True)
class Series:
    """Pictures (levels, height, width, 3) at one exposure, and their shares of white's light."""

    codes: np.ndarray
    light: np.ndarray


def pixel_groups(white: np.ndarray) -> np.ndarray:
    """A number for each pixel, by its brightness in a picture that the fit does not use."""
    edges = np.quantile(white, 1 - np.linspace(1, 0, _GROUPS + 1)[1:-1] ** 1.5)
    return np.digitize(white, edges)


def _splines(codes: np.ndarray) -> np.ndarray:
    knots = np.arange(-3, _SPANS + 4) / _SPANS
    return BSpline.design_matrix(codes, knots, 3).toarray()


def _observations(series: Sequence[Series], groups: np.ndarray, channel: int) -> list[np.ndarray]:
    """For each group in each series: a row of [light, mean code, mean splines…] for each level."""
    levels, found = np.linspace(0, 1, _BINS + 1), []
    table = np.column_stack([levels, _splines(levels)])
    for one in series:
        for group in np.unique(groups):
            rows = []
            for codes, light in zip(one.codes[:, groups == group, channel], one.light, strict=True):
                counts = np.bincount(np.rint(codes * _BINS).astype(int), minlength=len(levels))
                if counts[levels >= CLIPPED_CODE].sum() <= 0.01 * len(codes):
                    rows.append([light, *(counts @ table / len(codes))])
            if len(rows) >= 4:
                found.append(np.array(rows))
    return found


def _fit_curve(observations: list[np.ndarray]) -> tuple[np.ndarray, float]:
    """The curve at 256 codes, and the fit's error in codes on 0..1."""
    at_codes, slope = _splines(CODES), np.ones(len(CODES))
    bends = _SMOOTHNESS * np.diff(np.eye(at_codes.shape[1]), 4, axis=0)
    for _ in range(3):  # errors are alike in codes, so weigh by the curve's slope
        residuals, gain = [], np.zeros(at_codes.shape[1])
        for rows in observations:
            weights = 1 / np.interp(rows[:, 1:2], CODES, slope)
            line = np.column_stack([rows[:, 0], np.ones(len(rows))]) * weights
            fitted = np.linalg.lstsq(line, rows[:, 2:] * weights, rcond=None)[0]
            residuals.append(rows[:, 2:] * weights - line @ fitted)
            gain += fitted[0] * np.ptp(rows[:, 0])
        misfit = np.vstack(residuals)
        system = np.vstack([misfit, bends, at_codes[:1], gain / len(observations)])
        spline = np.linalg.lstsq(system, np.eye(1, len(system), len(system) - 1)[0], rcond=None)[0]
        spline /= (at_codes[-1] - at_codes[0]) @ spline
        slope = np.gradient(at_codes @ spline, CODES).clip(min=0.08)
    steps = np.diff(at_codes @ spline).clip(min=1e-5)
    return np.r_[0, steps.cumsum()] / steps.sum(), float(np.sqrt(np.mean((misfit @ spline) ** 2)))


def fit_tone(series: Sequence[Series], groups: np.ndarray) -> tuple[ToneCurve, float]:
    """The curve, and how far the pictures are from it, in codes on 0..1."""
    # One for all channels, as cameras have: three would each guess their top, and tint the greys.
    observed = [rows for channel in range(3) for rows in _observations(series, groups, channel)]
    if not observed:
        raise InputError(
            "the photographs are clipped all over: lower the exposure, and use a new folder"
        )
    curve, error = _fit_curve(observed)
    return ToneCurve(np.column_stack([curve] * 3)), error


def fit_noise(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    """Electrons at white and of read noise, as in `imaging.sensor`, from pairs of like pictures."""
    mean = np.concatenate([(a + b)[..., 1].ravel() / 2 for a, b in pairs])
    variance = np.concatenate([(a - b)[..., 1].ravel() ** 2 / 2 for a, b in pairs])
    order = np.argsort(mean)[: max(np.count_nonzero(mean < 0.85), 2 * _GROUPS)]
    parts = np.array_split(order, 2 * _GROUPS)
    levels, variances = (np.array([x[part].mean() for part in parts]) for x in (mean, variance))
    weights = 1 / (variances + 0.1 * variances.mean() + 1e-12)
    shot, read = np.polyfit(levels, variances, 1, w=weights)
    full_well_e = 1 / max(shot, 1e-7)
    return float(full_well_e), float(np.sqrt(max(read, 0)) * full_well_e)
