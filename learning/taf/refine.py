"""Refining each frame's breathing, shake and focus, and the lens's blur, once depth is known.

The residual is K(c_b) * frame_a - K(c_a) * frame_b, which is zero whatever the radiance. It is
taken in textured tiles away from depth edges, and each tile's depth is a free unknown.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from imaging.tone import LUMINANCE
from learning.taf.disk import Margin, disk_spectra, frequencies, reach_px, to_picture, to_spectrum
from learning.taf.registration import similarity, translation
from learning.taf.views import Views, smooth, spread

_TILE_PX, _TILES, _STEP_PX = 8, 500, 1.25
_CLEAR_PX = 0.25
_UNKNOWNS = 6  # a frame: scale, rotation, two shifts, focus, and softness that is not defocus
Q=dict(n=1.0,fp=0.004,sp=0.02,lo=0.9,hi=3.0)

@dataclass(frozen=True)
class Correction:
    matrices: np.ndarray  # (frames, 3, 3): sample each view at matrix · x to align it
    focus: np.ndarray  # (frames,) dioptres to add
    gain: float  # on every slope


def flatness(dioptres: Tensor, slope: float) -> Tensor:
    """1 where no depth edge is near enough to spoil a comparison of frames, falling to 0."""
    bend = (dioptres - smooth(dioptres, 2)).abs() * slope
    return 1 / (1 + (smooth(spread(bend, 4), 2) / 0.15) ** 4)


def refine(views: Views, dioptres: Tensor, stated: bool) -> Correction:
    """The first view stays where it is. Focus distances that are `stated` move reluctantly."""
    focus, slope = (x.double().cpu().numpy() for x in (views.optics.focus, views.optics.slope))
    count, (height, width) = len(focus), dioptres.shape
    luminance = torch.from_numpy(LUMINANCE).to(dioptres)
    grey = torch.einsum("fchw,c->fhw", views.radiance, luminance)
    variance = torch.einsum("fchw,c->fhw", views.noise**2, luminance**2) / 12
    usable = 1 - spread(1 - views.usable.amin(1), 5)
    usable[:, :6] = usable[:, -6:] = usable[..., :6] = usable[..., -6:] = 0
    contrast = smooth((smooth(grey, 1) - smooth(grey, 6)) ** 2, 3)
    flat = flatness(dioptres, float(slope.mean()))
    worth = flat * ((contrast / variance).add(1).log() * usable).topk(2, dim=0).values[1]
    tiles = torch.nn.functional.avg_pool2d(worth[None], _TILE_PX)[0]
    best = tiles.flatten().topk(min(2 * _TILES, max(1, tiles.numel() // 2))).indices.cpu().numpy()
    top, left = np.divmod(best[:: -(-len(best) // _TILES)], tiles.shape[1])
    inside = np.mgrid[1:_TILE_PX:2, 1:_TILE_PX:2].reshape(2, 1, -1)
    y, x = (np.stack([top, left])[..., None] * _TILE_PX + inside).clip(1, [[[height - 2]], [[width - 2]]])

    def at(planes: Tensor) -> np.ndarray:
        return planes[..., y, x].cpu().numpy()

    depth = at(dioptres).astype(float)  # (tiles, points)
    blurs = _blur_samples(grey, 1.3 * abs(slope[:, None, None] * (depth - focus[:, None, None])).max(), y, x)
    trust, noise = at(usable * flat), at(variance + 0.03**2 * contrast.amax(0))
    # Each point compares its sharpest usable frame with each of the others.
    sharp = (abs(slope[:, None, None] * (depth - focus[:, None, None])) + 1e3 * (at(usable) < 1)).argmin(0)
    b = np.broadcast_to(np.arange(count)[:, None, None], trust.shape)
    a, tile, point = np.broadcast_arrays(sharp, *np.indices(depth.shape)[:, None], b)[:3]
    kept = (a != b) & (trust * trust[a, tile, point] > 0.01)
    a, b, tile, point = a[kept], b[kept], tile[kept], point[kept]
    if len(a) < 200:
        return Correction(np.tile(np.eye(3), (count, 1, 1)), np.zeros(count), 1.0)
    trust, noise = trust[b, tile, point], noise[a, tile, point] + noise[b, tile, point]
    centre, radius = np.array([width - 1, height - 1]) / 2, max(width, height) / 2
    u, v = (x[tile, point] - centre[0]) / radius, (y[tile, point] - centre[1]) / radius

    state = np.zeros(count * _UNKNOWNS + 1)
    moves = state[:-1].reshape(count, _UNKNOWNS)  # a view of the state
    span, rows = max(np.ptp(focus), 1e-9), np.arange(len(a))
    for iteration in range(7):
        jacobian = np.zeros((len(a), len(state)), np.float32)
        residual, by_depth = np.zeros(len(a)), np.zeros(len(a))
        for sign, frame, other in ((1, a, b), (-1, b, a)):
            rate = slope[other] * np.exp(state[-1])
            blur = rate * (depth[tile, point] - focus[other] - moves[other, 4])
            square = blur**2 + moves[other, 5]
            level = (abs(blur) / _STEP_PX).astype(int).clip(max=len(blurs) - 2)
            below, above = blurs[level, frame, tile, point], blurs[level + 1, frame, tile, point]
            # Blur acts through its variance, so interpolate in the diameter's square.
            per_square = (above - below) / (_STEP_PX**2 * (2 * level + 1))[:, None]
            value, dx, dy = (below + per_square * (square - (level * _STEP_PX) ** 2)[:, None]).T
            motion = np.stack([dx * u + dy * v, dy * u - dx * v, dx, dy], 1)
            residual += sign * (value + (motion * moves[frame, :4]).sum(1))
            by_blur = sign * 2 * blur * per_square[:, 0]
            jacobian[rows[:, None], frame[:, None] * _UNKNOWNS + np.arange(4)] = sign * motion
            jacobian[rows, other * _UNKNOWNS + 4] = -by_blur * rate
            jacobian[rows, other * _UNKNOWNS + 5] = sign * per_square[:, 0]
            jacobian[:, -1] += by_blur * blur
            by_depth += by_blur * rate
        errors = residual**2 / noise
        typical = max(2.2 * np.median(errors), 0.2)
        local = np.bincount(tile, errors)[tile] / np.bincount(tile)[tile]
        weights = Q['n'] / 16 * trust / noise / (typical + (errors + local) / 6)

        # Eliminate each tile's depth (a Schur complement), then solve for the frames.
        weighted = jacobian * weights[:, None].astype(np.float32)
        coupling = torch.zeros(len(depth), len(state)).index_add_(0, torch.from_numpy(tile), torch.from_numpy(weighted * by_depth[:, None].astype(np.float32))).double().numpy()
        curvature = np.bincount(tile, weights * by_depth**2, len(depth)) + slope.mean() ** 2
        pull = np.bincount(tile, weights * by_depth * residual, len(depth))
        prior = np.zeros_like(moves)
        prior[:, :4], prior[:, 5] = 1, 1 / 0.5**2
        prior[0, :4] = 1e9
        if np.ptp(focus) == 0:
            prior[:, 4] = 1e18
        elif not stated:
            prior[:, 4] = 1 / (0.05 * span) ** 2
        else:  # most stated distances are right, but any may be far off
            least = span * max(0.001, 0.05 / 3**iteration)
            prior[:, 4] = 1 / (Q['fp'] * span * np.maximum(abs(moves[:, 4]), least))
        precision = np.r_[prior.ravel(), 1 / (Q['sp'] * max(abs(state[-1]), 0.02))]
        normal = weighted.T @ jacobian - coupling.T @ (coupling / curvature[:, None]) + np.diag(precision)
        gradient = residual @ weighted - coupling.T @ (pull / curvature) + precision * state
        step = -np.linalg.solve(normal, gradient)
        depth -= ((pull + coupling @ step) / curvature * slope.mean()).clip(-1, 1)[:, None] / slope.mean()
        state += step
    turns = [similarity(1 + s / radius, r / radius, dx, dy) for s, r, dx, dy in moves[:, :4]]
    matrices = translation(*centre) @ np.stack(turns) @ translation(*-centre)
    # A stated distance stands unless its error shows clearly in the blur.
    clear = abs(moves[:, 4]) * slope > _CLEAR_PX * stated
    return Correction(matrices, moves[:, 4] * clear * (np.ptp(focus) > 0), float(np.exp(state[-1])))


def _blur_samples(grey: Tensor, widest_px: float, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Value and gradient at some points, under ever wider disks: (disks, frames, *points, 3).

    A band-pass keeps out noise, aliasing, and errors of exposure.
    """
    diameters = torch.arange(0, widest_px + 2 * _STEP_PX, _STEP_PX).to(grey)
    margin = Margin(grey.shape, reach_px(diameters) + 8)
    rows, columns = frequencies(margin.shape, grey)
    square = rows[:, None] ** 2 + columns**2
    band = (-0.5 * Q['lo']**2 * square).exp() - (-0.5 * Q['hi']**2 * square).exp()
    spectra = to_spectrum(margin.pad_smoothly(grey)) * band
    samples = []
    for diameter in diameters:
        blurred = margin.crop(to_picture(spectra * disk_spectra(diameter, margin.shape)))
        across = blurred[:, y, x + 1] - blurred[:, y, x - 1]
        down = blurred[:, y + 1, x] - blurred[:, y - 1, x]
        samples.append(torch.stack([blurred[:, y, x], across / 2, down / 2], -1))
    return torch.stack(samples).cpu().numpy()
