"""The tone curve and each frame's exposure, from pairs of patches that received the same light.

Frame a blurred by frame b's disk equals frame b blurred by frame a's, in linear light only. So a
change of exposure shows the curve, and so does a change of blur. The curve is sRGB with its slope
multiplied by exp(θ(code)), so a patch's linear mean is a sum over exp(θ) at a few knots.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from imaging.tone import CODES, LUMINANCE, ToneCurve, srgb_decode
from learning.taf.disk import disk_taps, reach_px
from learning.taf.registration import Registration
from learning.taf.views import CLIPPED

_KNOTS = np.linspace(0, 1, 25) ** 1.3
_HATS = np.stack([np.interp(CODES, _KNOTS, one) for one in np.eye(len(_KNOTS))], 1)
_SLOPES = _HATS * np.gradient(srgb_decode(CODES), CODES)[:, None]  # (codes, knots)
_VALUES = np.cumsum((_HATS + np.roll(_HATS, 1, 0)) / 2 * np.diff(srgb_decode(CODES), prepend=0)[:, None], 0)
_RADIUS_STEPS, _DIAMETER_STEPS = 8, 4  # table entries a pixel
_WIDEST_PX = 16.0
_INDEPENDENT = 600  # patches overlap and share errors: all of them count as this many


@dataclass(frozen=True)
class Response:
    tone: ToneCurve
    stops: np.ndarray  # (frames, 3): each channel's exposure

    @property
    def ev(self) -> np.ndarray:
        return self.stops.mean(1)


@dataclass(frozen=True)
class Patches:
    frames: np.ndarray  # (pairs, 2)
    histograms: np.ndarray  # (pairs, 2, 3, 256): each window's weight on each code
    smoothing: float  # the share of a pixel's noise that is left in a window's mean


def guess_exposures(codes: Sequence[np.ndarray], valid: Sequence[np.ndarray]) -> np.ndarray:
    """Stops from the middle frame, by matching histograms as if the curve were sRGB."""
    shares = np.linspace(1, 99.9, 200)
    levels = np.stack([np.percentile((c[::3, ::3] @ LUMINANCE)[v[::3, ::3]], shares) for c, v in zip(codes, valid, strict=True)])
    order = np.argsort(levels.mean(1))
    ev = np.zeros(len(codes))
    for darker, brighter in zip(order, order[1:], strict=False):
        a, b = levels[darker].clip(1e-3), levels[brighter].clip(1e-3)
        weight = (a * (1 - b).clip(0)) ** 2 + 1e-12
        ratio = np.average(np.log2(srgb_decode(b) / srgb_decode(a)), weights=weight)
        ev[brighter] = ev[darker] + ratio
    return ev - np.median(ev)


def sample_patches(
    codes: Sequence[np.ndarray],
    valid: Sequence[np.ndarray],
    registration: Registration,
    ev: np.ndarray,
    interest: np.ndarray,
    blur_px: np.ndarray | None,
    sigma_px: float,
    count: int,
) -> Patches:
    """Draw patches where the canvas map `interest` is high, from the frames' own pixels.

    Each has a Gaussian window, widened by the other frame's disk where `blur_px` (frames, height,
    width) is known. Resampled frames would not do: interpolating codes changes a linear mean.
    """
    rng = np.random.default_rng(0)
    chance = interest.ravel().astype(float) + 1e-20
    y, x = np.divmod(rng.choice(chance.size, count, p=chance / chance.sum()), interest.shape[1])
    blur = np.zeros((len(codes), count)) if blur_px is None else blur_px[:, y, x]
    # One frame of a pair tends to be the sharp one, and the other is near it in exposure.
    first = (rng.gumbel(size=blur.shape) - blur / 2).argmax(0)
    odds = rng.gumbel(size=blur.shape) - ((ev[:, None] - ev[first]) / 3) ** 2 - 9.0 * (blur > _WIDEST_PX)
    odds[first, np.arange(count)] = -np.inf
    frames = np.stack([first, odds.argmax(0)], 1)
    others_blur = np.take_along_axis(blur.T, frames[:, ::-1], 1)

    profiles, reach = _window_profiles(sigma_px, min(others_blur.max(), _WIDEST_PX))
    offsets = torch.arange(-reach, reach + 1)
    histograms = np.zeros((count, 2, 3, 256), np.float32)
    for frame in range(len(codes)):
        pair, side = np.nonzero((frames == frame) & (others_blur.max(1) <= _WIDEST_PX)[:, None])
        centres = torch.from_numpy(registration.locate(frames[pair, side], x[pair], y[pair])).float()
        columns, rows = (centres.round().long()[:, axis, None] + offsets for axis in (0, 1))
        radius = torch.hypot((columns - centres[:, :1])[:, None], (rows - centres[:, 1:])[..., None])
        radius = (radius * (_RADIUS_STEPS / registration.scales[frame]) + 0.5).long().flatten(1)
        tables = profiles[(others_blur[pair, side] * _DIAMETER_STEPS + 0.5).astype(int)]
        window = tables.gather(1, radius.clamp(max=tables.shape[1] - 1))
        # Where there is no data the code is white, so that the patch is dropped as clipped.
        levels = np.where(valid[frame][..., None], cv2.convertScaleAbs(codes[frame], alpha=255), 255)
        padded = torch.from_numpy(np.pad(levels, ((1, 1), (1, 1), (0, 0)), constant_values=255))
        height, width = padded.shape[:2]
        index = (rows + 1).clamp(0, height - 1)[..., None] * width + (columns + 1).clamp(0, width - 1)[:, None]
        window /= window.sum(1, keepdim=True)
        for channel in range(3):
            found = padded[..., channel].long().take(index.flatten(1))
            histograms[pair, side, channel] = torch.zeros(len(pair), 256).scatter_add_(1, found, window)
    return Patches(frames, histograms, 1 / (2 * np.sqrt(np.pi) * sigma_px))


def _window_profiles(sigma_px: float, widest_px: float) -> tuple[torch.Tensor, int]:
    """A Gaussian blurred by each disk, (diameters, radii), and how far they reach."""
    diameters = torch.arange(int(widest_px * _DIAMETER_STEPS) + 2) / _DIAMETER_STEPS
    disk_reach = reach_px(diameters)
    reach = disk_reach + int(np.ceil(2.2 * sigma_px))
    offsets = torch.arange(-disk_reach, disk_reach + 1.0)
    radii = torch.arange((reach + 1) * _RADIUS_STEPS) / _RADIUS_STEPS
    along, across = (torch.exp(-0.5 * (d / sigma_px) ** 2) for d in (radii[:, None] - offsets, offsets))
    profiles = disk_taps(diameters, disk_reach) @ across @ along.T
    return profiles * (radii <= reach), reach


def _curve_precision() -> np.ndarray:
    """The prior on θ (3 · knots): smooth, nearly the same in all channels, freest in the toe."""

    def smooth(scale: float, length: float) -> np.ndarray:
        return scale**2 * np.exp(-0.5 * ((_KNOTS[:, None] - _KNOTS) / length) ** 2)

    toe = np.outer(np.exp(-_KNOTS / 0.06), np.exp(-_KNOTS / 0.06))
    shared = smooth(0.3, 0.3) + smooth(0.03, 0.08) + toe * smooth(1.0, 0.05)
    own = 0.03**2 * shared + 0.002**2 * np.eye(len(_KNOTS))
    return np.linalg.inv(np.kron(np.ones((3, 3)), shared) + np.kron(np.eye(3), own))


def fit_response(patches: Patches, ev: np.ndarray, ev_stated: bool, noise: float, shape: bool) -> Response:
    """Robust Gauss-Newton on the patches' differences, measured in codes.

    Without `shape`, the curve stays sRGB and only the exposures move.
    """
    count, knots = len(ev), len(_KNOTS)
    histograms = patches.histograms
    clipped = histograms[..., CODES > CLIPPED].sum(-1) + histograms[..., 0] / 50
    pair, channel = np.nonzero((clipped < 0.004).all(1) & (histograms.sum((1, 3)) > 1.9))
    if len(pair) < 50:
        return Response(ToneCurve.named("srgb"), np.repeat(ev[:, None], 3, 1))
    windows = histograms[pair, :, channel]  # (samples, 2, codes)
    basis = np.c_[_VALUES, _SLOPES, CODES, CODES**2].astype(np.float32)
    moments = (windows.reshape(-1, 256) @ basis).reshape(len(pair), 2, -1).astype(float)
    values, slopes = moments[..., :knots], moments[..., knots:-2]
    contrast = (moments[..., -1] - moments[..., -2] ** 2).clip(0).mean(1)
    sigma = np.sqrt((noise * patches.smoothing) ** 2 + (0.1 / 255) ** 2 + 0.015**2 * contrast)
    exposure_index = 3 * knots + 3 * patches.frames[pair] + channel[:, None]
    columns = np.c_[knots * channel[:, None] + np.arange(knots), exposure_index]
    start = np.r_[np.zeros(3 * knots), np.repeat(ev, 3)]
    state, sign = start.copy(), np.array([1, -1])
    prior = np.zeros((len(state), len(state)))
    prior[: 3 * knots, : 3 * knots] = _curve_precision() * (1 if shape else 1e8)

    for iteration in range(14):
        factors = np.exp(state[columns[:, :knots]])
        gain = 2 ** -state[exposure_index]
        value, slope = (np.einsum("nsk,nk->ns", basis, factors) * gain for basis in (values, slopes))
        scale = np.linalg.norm(slope, axis=1, keepdims=True)
        residual = (value @ sign)[:, None] / scale
        by_value, by_slope = sign / scale, -residual * slope / scale**2
        by_knot = np.einsum("nsk,ns->nk", values, by_value * gain) + np.einsum("nsk,ns->nk", slopes, by_slope * gain)
        jacobian = np.c_[by_knot * factors, -np.log(2) * (by_value * value + by_slope * slope)]
        errors = residual[:, 0] / sigma
        spread = max(1.48 * np.median(abs(errors)), 0.3)
        weights = min(1, _INDEPENDENT * count / len(pair)) / sigma**2 / (spread**2 + errors**2 / 4)

        prior[3 * knots :, 3 * knots :] = _exposure_precision((state - start)[3 * knots :], ev_stated, iteration)
        normal, gradient = prior.copy(), prior @ (state - start)
        key = exposure_index @ [len(state), 1]
        for rows in np.split(np.argsort(key), np.flatnonzero(np.diff(np.sort(key))) + 1):
            weighted, where = jacobian[rows].T * weights[rows], columns[rows[0]]
            normal[np.ix_(where, where)] += weighted @ jacobian[rows]
            gradient[where] += weighted @ residual[rows, 0]
        step = -np.linalg.solve(normal, gradient)
        state += step / max(1, abs(step).max())
        if iteration > 4 and abs(step).max() < 2e-3:
            break
    linear = _VALUES @ np.exp(state[: 3 * knots].reshape(3, knots).T.clip(-7, 7))
    if DEBUG: print('  resp', len(pair), iteration, round(spread,2), 'dev', np.round(255*(np.interp(srgb_decode(np.array([.1,.2,.3,.5,.7,.9])),linear[:,1]/linear[-1,1],CODES)-np.array([.1,.2,.3,.5,.7,.9])),1), np.round((state-start)[3*knots:].reshape(-1,3).mean(1),3), 'chi', state[:3*knots]@prior[:3*knots,:3*knots]@state[:3*knots], state[:3*knots]@np.linalg.inv(np.linalg.inv(normal)[:3*knots,:3*knots])@state[:3*knots])
    return Response(ToneCurve(linear / linear[-1]), state[3 * knots :].reshape(count, 3))
DEBUG=False

def _exposure_precision(change: np.ndarray, stated: bool, iteration: int) -> np.ndarray:
    """Most frames have the exposure that they state and one white balance, but any may not."""
    change = change.reshape(-1, 3)
    mean = change.mean(1)
    tint = np.linalg.norm(change - mean[:, None], axis=1)
    least = max(0.003, 0.3 / 3**iteration)
    level = 1 / (0.005 * np.maximum(abs(mean), least)) if stated else np.full(len(mean), 4.0)
    balance = 1 / (0.005 * np.maximum(tint, least))
    average = np.full((3, 3), 1 / 3)
    return np.kron(np.diag(level), average / 3) + np.kron(np.diag(balance), np.eye(3) - average)
