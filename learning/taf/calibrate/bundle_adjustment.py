"""Refining each frame's breathing, shake and focus, and the lens's blur, once depth is known.

The residual is K(c_b) * frame_a - K(c_a) * frame_b, which is zero whatever the radiance. It is
taken in textured tiles away from depth edges, and each tile's depth is a free unknown.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from imaging.tone import LUMINANCE
from learning.taf.calibrate.views import Views
from learning.taf.ops.filters import smooth, spread
from learning.taf.ops.fourier import frequencies, to_picture, to_spectrum
from learning.taf.ops.warps import similarity, translation
from learning.taf.physics.disk import Margin, disk_spectra, reach_px

_TILE_PX, _TILES, _STEP_PX = 8, 500, 1.25
_BAND_PX = 1.6, 2.8  # a band-pass that keeps out noise, aliasing and errors of exposure
_CLEAR_PX = 0.45  # a stated distance stands unless its error changes the blur by this much
# A frame's unknowns: scale, rotation and two shifts, focus, and softness that is not defocus.
# One more, for all frames, is the log of a gain on the blur.
_MOTION, _FOCUS, _SOFTNESS, _UNKNOWNS = slice(0, 4), 4, 5, 6


@dataclass(frozen=True)
class Correction:
    matrices: np.ndarray  # (frames, 3, 3): sample each view at matrix · x to align it
    focus: np.ndarray  # (frames,) dioptres to add
    gain: float  # on every slope


@dataclass(frozen=True)
class _Comparisons:
    """One row for each point and each frame that is compared there with the sharpest."""

    frames: np.ndarray  # (2, rows)
    tile: np.ndarray
    place: np.ndarray  # (2, rows): x and y from the centre, in half the longer side
    depth: np.ndarray
    blurs: np.ndarray  # (2, rows, disks, 3): each frame's value and gradient under each disk
    variance: np.ndarray
    trust: np.ndarray


def flatness(dioptres: Tensor, slope: float) -> Tensor:
    """1 where no depth edge is near enough to spoil a comparison of frames, falling to 0."""
    bend = (dioptres - smooth(dioptres, 2)).abs() * slope
    return 1 / (1 + (smooth(spread(bend, 7), 2) / 0.15) ** 4)


def refine(views: Views, dioptres: Tensor, stated: bool) -> Correction:
    """The first view stays where it is. Focus distances that are `stated` move reluctantly."""
    focus, slope = (x.cpu().double().numpy() for x in (views.optics.focus, views.optics.slope))
    rows = _compare(views, dioptres)
    state = np.zeros(len(focus) * _UNKNOWNS + 1)
    moves = state[:-1].reshape(-1, _UNKNOWNS)  # a view of the state
    deeper = np.zeros(rows.tile.max(initial=0) + 1)
    for iteration in range(7 if len(rows.tile) > 200 else 0):
        residual, jacobian, by_depth = _linearise(rows, state, deeper, focus, slope)
        errors = residual**2 / rows.variance
        local = np.bincount(rows.tile, errors)[rows.tile] / np.bincount(rows.tile)[rows.tile]
        typical = max(2.2 * np.median(errors), 0.05)
        # A tile's 16 points overlap, and count as one.
        weights = rows.trust / 16 / rows.variance / (typical + (errors + local) / 6)

        # Eliminate each tile's depth (a Schur complement), then solve for the frames.
        weighted = jacobian * weights[:, None]
        coupling = np.stack([np.bincount(rows.tile, column * by_depth) for column in weighted.T], 1)
        curvature = np.bincount(rows.tile, weights * by_depth**2) + slope.mean() ** 2
        pull = np.bincount(rows.tile, weights * by_depth * residual)
        precision = _precision(state, focus, slope, stated, iteration)
        normal = weighted.T @ jacobian - coupling.T @ (coupling / curvature[:, None])
        gradient = residual @ weighted - coupling.T @ (pull / curvature) + precision * state
        step = -np.linalg.solve(normal + np.diag(precision), gradient)
        deeper -= ((pull + coupling @ step) / curvature).clip(-1 / slope.mean(), 1 / slope.mean())
        state += step

    centre, radius = (np.array(dioptres.shape[::-1]) - 1) / 2, max(dioptres.shape) / 2
    turns = [similarity(1 + s / radius, r / radius, x, y) for s, r, x, y in moves[:, _MOTION]]
    matrices = translation(*centre) @ np.stack(turns) @ translation(*-centre)
    clear = (abs(moves[:, _FOCUS]) * slope > _CLEAR_PX * stated) & (np.ptp(focus) > 0)
    return Correction(matrices, moves[:, _FOCUS] * clear, float(np.exp(state[-1])))


def _precision(
    state: np.ndarray, focus: np.ndarray, slope: np.ndarray, stated: bool, iteration: int
) -> np.ndarray:
    """The prior that holds each unknown near zero."""
    prior = np.ones((len(focus), _UNKNOWNS))
    prior[0, _MOTION], prior[:, _SOFTNESS] = 1e9, 4
    span, moved = max(np.ptp(focus), 1e-9), abs(state[_FOCUS:-1:_UNKNOWNS])
    prior[:, _FOCUS] = 1 / (0.05 * span) ** 2
    if stated:  # most stated distances are right, but any may be far off
        moved = moved.clip(min=span * max(0.001, 0.05 / 3**iteration))
        prior[:, _FOCUS] = 1 / (0.003 * span * moved * (1 + (2 * moved * slope / _CLEAR_PX) ** 2))
    return np.r_[prior.ravel(), 50 / max(abs(state[-1]), 0.02) if stated else 1]


def _linearise(
    rows: _Comparisons, state: np.ndarray, deeper: np.ndarray, focus: np.ndarray, slope: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The residuals, and their derivatives by the state and by their tile's depth."""
    moves, each = state[:-1].reshape(-1, _UNKNOWNS), np.arange(len(rows.tile))
    rates = slope[rows.frames] * np.exp(state[-1])
    blurs = rates * (rows.depth + deeper[rows.tile] - (focus + moves[:, _FOCUS])[rows.frames])
    jacobian = np.zeros((len(each), len(state)))
    residual, by_depth = np.zeros(len(each)), np.zeros(len(each))
    for side, sign in enumerate((1, -1)):
        frame, other, blur, rate = (
            rows.frames[side],
            rows.frames[1 - side],
            blurs[1 - side],
            rates[1 - side],
        )
        level = (abs(blur) / _STEP_PX).astype(int).clip(max=rows.blurs.shape[2] - 2)
        below, above = rows.blurs[side, each, level], rows.blurs[side, each, level + 1]
        # Blur acts through its variance, so interpolate in the diameter's square.
        per_square = (above - below) / (_STEP_PX**2 * (2 * level + 1))[:, None]
        square = blur**2 + moves[other, _SOFTNESS] - (level * _STEP_PX) ** 2
        value, dx, dy = (below + per_square * square[:, None]).T
        u, v = rows.place
        motion = np.stack([dx * u + dy * v, dy * u - dx * v, dx, dy], 1)
        residual += sign * (value + (motion * moves[frame, _MOTION]).sum(1))
        by_blur = sign * 2 * blur * per_square[:, 0]
        jacobian[each[:, None], frame[:, None] * _UNKNOWNS + np.arange(4)] = sign * motion
        jacobian[each, other * _UNKNOWNS + _FOCUS] = -by_blur * rate
        jacobian[each, other * _UNKNOWNS + _SOFTNESS] = sign * per_square[:, 0]
        jacobian[:, -1] += by_blur * blur
        by_depth += by_blur * rate
    return residual, jacobian, by_depth


def _compare(views: Views, dioptres: Tensor) -> _Comparisons:
    luminance = torch.from_numpy(LUMINANCE).to(dioptres)[:, None, None]
    grey = (views.radiance * luminance).sum(1)
    variance = ((views.noise * luminance) ** 2).sum(1) / 60  # after the band-pass
    usable = 1 - spread(1 - views.usable.amin(1), 8)
    usable[:, :6] = usable[:, -6:] = usable[..., :6] = usable[..., -6:] = 0
    contrast = smooth((smooth(grey, 1) - smooth(grey, 6)) ** 2, 3)
    flat = flatness(dioptres, float(views.optics.slope.mean()))
    worth = flat * ((contrast / variance).add(1).log() * usable).topk(2, dim=0).values[1]
    tiles = functional.avg_pool2d(worth[None], _TILE_PX)[0]
    best = tiles.flatten().topk(min(2 * _TILES, tiles.numel() // 2)).indices.cpu().numpy()
    corners = np.stack(np.divmod(best[:: -(-len(best) // _TILES)], tiles.shape[1])) * _TILE_PX
    inside = np.mgrid[1:_TILE_PX:2, 1:_TILE_PX:2].reshape(2, 1, -1)
    y, x = (
        (corners[..., None] + inside).reshape(2, -1).clip(1, np.array(dioptres.shape)[:, None] - 2)
    )

    def at(planes: Tensor) -> np.ndarray:
        return planes[..., y, x].cpu().numpy()

    blur_px, trust = at(views.optics.blur_px(dioptres).abs()), at(usable * flat)
    sharpest = (blur_px + 1e3 * (trust == 0)).argmin(0)
    other, point = np.nonzero(trust * trust[sharpest, np.arange(len(x))] > 0.01)
    frames = np.stack([sharpest[point], other])
    frames, point = frames[:, frames[0] != other], point[frames[0] != other]
    blurs = _blur_samples(grey, 1.3 * float(blur_px.max()), y, x)
    place = (np.stack([x, y]) - (np.array(dioptres.shape[::-1])[:, None] - 1) / 2) / (
        max(dioptres.shape) / 2
    )
    # Where noise is all there is, more blur always looks better, so such points count little.
    signal = at(contrast)[frames[0], point] / at(variance)[frames, point].sum(0)
    return _Comparisons(
        frames,
        point // inside.shape[-1],
        place[:, point],
        at(dioptres)[point],
        blurs[frames, point],
        at(variance + 0.02**2 * contrast.amax(0))[frames, point].sum(0),
        trust[frames[1], point] * signal**2 / (signal**2 + 60**2),
    )


def _blur_samples(grey: Tensor, widest_px: float, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Value and gradient at some points, under ever wider disks: (frames, points, disks, 3)."""
    diameters = torch.arange(0, widest_px + 2 * _STEP_PX, _STEP_PX).to(grey)
    margin = Margin(grey.shape, reach_px(diameters) + 8)
    rows, columns = frequencies(margin.shape, grey)
    fine, coarse = (
        (-0.5 * sigma**2 * (rows[:, None] ** 2 + columns**2)).exp() for sigma in _BAND_PX
    )
    spectra = to_spectrum(margin.pad_smoothly(grey)) * (fine - coarse)
    samples = []
    for diameter in diameters:
        blurred = margin.crop(to_picture(spectra * disk_spectra(diameter, margin.shape)))
        across = blurred[:, y, x + 1] - blurred[:, y, x - 1]
        down = blurred[:, y + 1, x] - blurred[:, y - 1, x]
        samples.append(torch.stack([blurred[:, y, x], across / 2, down / 2], -1))
    return torch.stack(samples, 2).cpu().numpy()
