"""The tone curve and each frame's exposure, from pairs of patches that received the same light.

A change of exposure shows the curve, and so does a change of blur, since blur mixes light and not
codes. The curve is sRGB with its slope multiplied by exp(θ(code)), so a patch's linear mean is a
sum over exp(θ) at a few knots. The unknowns are each channel's θ and black level (fog on film,
flare in a lens), then each frame's stops. For linear files, only the stops are unknown.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imaging.tone import CODES, LUMINANCE, ToneCurve, srgb_decode
from learning.taf.calibrate.patches import Patches
from learning.taf.calibrate.views import CLIPPED

_KNOTS = np.linspace(0, 1, 25) ** 1.3
_TERMS = len(_KNOTS) + 1
_CURVE = 3 * _TERMS
_HATS = np.stack([np.interp(CODES, _KNOTS, one) for one in np.eye(len(_KNOTS))], 1)
_INDEPENDENT = 600  # patches overlap and share errors: a frame's count as this many
_EXPLAINED = 0.12  # blur alone overrules sRGB where another curve explains this much of the misfit


@dataclass(frozen=True)
class Response:
    tone: ToneCurve
    stops: np.ndarray  # (frames, 3): each channel's exposure

    @classmethod
    def assumed(cls, ev: np.ndarray, tone: ToneCurve | None = None) -> "Response":
        return cls(tone or ToneCurve.named("srgb"), np.repeat(ev[:, None], 3, 1))

    @property
    def ev(self) -> np.ndarray:
        return self.stops.mean(1)


@dataclass(frozen=True)
class _Samples:
    """One row for each channel of each pair of patches that is not clipped."""

    values: np.ndarray  # (rows, 2, terms): each term's part in the patches' linear means
    slopes: np.ndarray  # (rows, 2, terms): and in the curve's mean slope over them
    columns: np.ndarray  # (rows, terms + 2): the unknowns that a row depends on
    bends: np.ndarray  # (rows, 2)
    sigma: np.ndarray  # (rows,) codes


def _terms(curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each term's part in a curve's values and in its slopes, both (codes, terms)."""
    slopes = _HATS * np.gradient(curve, CODES)[:, None]
    rises = np.diff(curve, prepend=0)[:, None]
    values = np.cumsum((_HATS + np.roll(_HATS, 1, 0)) / 2 * rises, 0)
    return np.c_[values, np.full(256, -0.005)], np.c_[slopes, np.zeros(256)]  # the last is black


def guess_exposures(
    codes: Sequence[np.ndarray], valid: Sequence[np.ndarray], tone: ToneCurve
) -> np.ndarray:
    """Stops from the middle frame, by matching histograms as if the curve were `tone`."""
    greys = ((c[::3, ::3] @ LUMINANCE)[v[::3, ::3]] for c, v in zip(codes, valid, strict=True))
    levels = np.stack([np.percentile(grey, np.linspace(1, 99.9, 200)) for grey in greys]).clip(1e-3)
    ev = np.zeros(len(codes))
    for darker, brighter in itertools.pairwise(np.argsort(levels.mean(1))):
        a, b = levels[darker], levels[brighter]
        weight = (a * (1 - b).clip(0)) ** 2 + 1e-12
        dark, bright = np.interp([a, b], CODES, tone.linear[:, 1])
        ev[brighter] = ev[darker] + np.average(np.log2(bright / dark), weights=weight)
    return ev - np.median(ev)


def fit_response(
    patches: Patches, ev: np.ndarray, ev_stated: bool, noise: float, known: ToneCurve | None = None
) -> Response:
    """Refine exposures that are stated, or only guessed, and find a curve not `known`."""
    samples = _samples(patches, noise, known.linear[:, 1] if known else srgb_decode(CODES))
    if len(samples.sigma) < 50:
        return Response.assumed(ev, known)
    if np.ptp(ev) > 1 and not known:
        return _solve(samples, ev, ev_stated, _curve_precision(detailed=True))[0]
    plain, plain_errors = _solve(samples, ev, ev_stated, None)
    if known:
        drift = 0 if ev_stated else np.median(plain.ev) - np.median(ev)  # keep the files' units
        return Response(known, plain.stops - drift)
    if not patches.bends.any() and np.ptp(ev) < 0.3:
        return plain
    # Without a bracket the curve is known to a few codes at best, and many cameras are nearer
    # to sRGB than that.
    curved, errors = _solve(samples, ev, ev_stated, _curve_precision(detailed=False))
    cap = (4.5 * np.median(abs(errors)) + 0.01) ** 2
    explained = 1 - np.minimum(errors**2, cap).mean() / (
        np.minimum(plain_errors**2, cap).mean() + 1e-9
    )
    curved = Response(_with_convex_toe(curved.tone), curved.stops)
    return curved if explained > _EXPLAINED + 30 / patches.independent else plain


def _with_convex_toe(tone: ToneCurve) -> ToneCurve:
    """Blur cannot show an offset of the curve, so one must not come from a steep toe."""
    steps = np.diff(tone.linear, axis=0, prepend=0)
    steps[64:0:-1] = np.minimum.accumulate(steps[64:0:-1])
    linear = steps.cumsum(0)
    return ToneCurve(linear / linear[-1])


def _samples(patches: Patches, noise: float, curve: np.ndarray) -> _Samples:
    histograms, terms = patches.histograms, _TERMS
    clipped = histograms[..., CODES > CLIPPED].sum(-1) + histograms[..., 0] / 50
    pair, channel = np.nonzero((clipped < 0.004).all(1) & (histograms.sum((1, 3)) > 1.9))
    basis = np.c_[*_terms(curve), CODES, CODES**2].astype(np.float32)
    moments = histograms[pair, :, channel].reshape(-1, 256) @ basis
    moments = moments.reshape(len(pair), 2, basis.shape[1]).astype(float)
    contrast = (moments[..., -1] - moments[..., -2] ** 2).clip(0).mean(1)
    sigma = np.sqrt((noise * patches.smoothing) ** 2 + (0.1 / 255) ** 2 + 0.015**2 * contrast)
    exposures = _CURVE + 3 * patches.frames[pair] + channel[:, None]
    columns = np.c_[terms * channel[:, None] + np.arange(terms), exposures]
    return _Samples(
        moments[..., :terms], moments[..., terms:-2], columns, patches.bends[pair, channel], sigma
    )


def _factors(state: np.ndarray) -> np.ndarray:
    """Each channel's factors on the terms, (3, terms)."""
    curve = state[:_CURVE].reshape(3, _TERMS)
    return np.c_[np.exp(curve[:, :-1].clip(-7, 7)), curve[:, -1]]


def _linearise(samples: _Samples, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's difference in radiance, measured in codes, and its derivatives by its unknowns."""
    factors, gain = (
        _factors(state)[samples.columns[:, 0] // _TERMS],
        2 ** -state[samples.columns[:, -2:]],
    )
    value, slope = (
        np.einsum("nsk,nk->ns", x, factors) * gain for x in (samples.values, samples.slopes)
    )
    scale = np.linalg.norm(slope, axis=1, keepdims=True)
    residual = (value[:, :1] - value[:, 1:]) / scale
    by_value, by_slope = np.array([1, -1]) / scale, -residual * slope / scale**2
    by_knot = np.einsum("nsk,ns->nk", samples.values, by_value * gain)
    by_knot += np.einsum("nsk,ns->nk", samples.slopes, by_slope * gain)
    by_knot[:, :-1] *= factors[:, :-1]
    return residual[:, 0], np.c_[by_knot, -np.log(2) * (by_value * value + by_slope * slope)]


def _solve(
    samples: _Samples, ev: np.ndarray, ev_stated: bool, curve_precision: np.ndarray | None
) -> tuple[Response, np.ndarray]:
    """Robust Gauss-Newton. Also returns each row's error, in its own sigmas.

    Without a prior for the curve, it stays as it is.
    """
    start = np.r_[np.zeros(_CURVE), np.repeat(ev, 3)]
    state, blur_errors, bends = start.copy(), np.zeros(2), samples.bends
    prior = np.zeros((len(state), len(state)))
    prior[:_CURVE, :_CURVE] = np.eye(_CURVE) * 1e12 if curve_precision is None else curve_precision
    key = samples.columns[:, -2:] @ [len(state), 1]
    groups = np.split(np.argsort(key), np.flatnonzero(np.diff(np.sort(key))) + 1)
    share = min(1, _INDEPENDENT * len(ev) / len(key))
    for iteration in range(14):
        residual, jacobian = _linearise(samples, state)
        errors = (residual - bends @ blur_errors) / samples.sigma
        # Plain least squares at first, or one frame's other colour would pass for outliers.
        spread = max(1.48 * np.median(abs(errors)), 0.3, 2 * errors.std() * (iteration < 2))
        weights = share / samples.sigma**2 / (spread**2 + errors**2 / 4)

        prior[_CURVE:, _CURVE:] = _exposure_precision(
            (state - start)[_CURVE:], ev_stated, iteration
        )
        if not ev_stated and curve_precision is not None:
            # A power of the curve trades exactly against the exposures' spread
            spacing = np.repeat(ev - ev.mean(), 3)
            prior[_CURVE:, _CURVE:] += np.outer(spacing, spacing) * 1e4 * (np.ptp(ev) > 1)
        normal, gradient, coupling = (
            prior.copy(),
            prior @ (state - start),
            np.zeros((len(state), 2)),
        )
        for rows in groups:
            weighted, where = jacobian[rows].T * weights[rows], samples.columns[rows[0]]
            normal[np.ix_(where, where)] += weighted @ jacobian[rows]
            gradient[where] += weighted @ residual[rows]
            coupling[where] += weighted @ bends[rows]
        # An error in the blur mimics one in the curve, so it is fitted too, and eliminated.
        covariance = np.linalg.inv(bends.T * weights @ bends + np.eye(2) / 0.2**2)
        pull = bends.T * weights @ residual
        normal -= coupling @ covariance @ coupling.T
        step = -np.linalg.solve(normal, gradient - coupling @ covariance @ pull)
        blur_errors = covariance @ (pull + coupling.T @ step)
        # The means are linear in exp(θ), so that is where a step holds.
        theta = step[:_CURVE].reshape(3, _TERMS)[:, :-1]
        step /= max(1, -theta.min() / 0.7, abs(step[_CURVE:]).max())
        theta[:] = np.log1p(theta)
        state += step
        if iteration > 5 and abs(step).max() < 2e-3:
            break
    linear = _terms(srgb_decode(CODES))[0] @ _factors(state).T
    return Response(ToneCurve(linear / linear[-1]), state[_CURVE:].reshape(-1, 3)), errors


def _curve_precision(detailed: bool) -> np.ndarray:
    """The prior on θ: smooth, nearly the same in all channels, and freest in the toe."""

    def smooth(scale: float, length: float) -> np.ndarray:
        return scale**2 * np.exp(-0.5 * ((_KNOTS[:, None] - _KNOTS) / length) ** 2)

    toe = np.outer(np.exp(-_KNOTS / 0.06), np.exp(-_KNOTS / 0.06))
    shared = smooth(0.3, 0.3) + (smooth(0.03, 0.08) + toe * smooth(1.0, 0.05)) * detailed
    shared = np.pad(shared, (0, 1))
    shared[-1, -1] = float(detailed)
    own = 0.05**2 * shared + 0.002**2 * np.eye(_TERMS)
    return np.linalg.inv(np.kron(np.ones((3, 3)), shared) + np.kron(np.eye(3), own))


def _exposure_precision(change: np.ndarray, stated: bool, iteration: int) -> np.ndarray:
    """Most frames have the exposure that they state and one white balance, but any may not."""
    change = change.reshape(-1, 3)
    mean = change.mean(1)
    tint = np.linalg.norm(change - mean[:, None], axis=1)
    least = max(0.003, 1 / 2.5**iteration)
    level = 1 / (0.002 * np.maximum(abs(mean), least)) if stated else np.full(len(mean), 4.0)
    balance = 1 / (0.002 * np.maximum(tint, least))
    average = np.full((3, 3), 1 / 3)
    return np.kron(np.diag(level), average / 3) + np.kron(np.diag(balance), np.eye(3) - average)
