"""Pairs of patches that received the same light in two frames, as histograms of their codes.

Frame a blurred by frame b's disk equals frame b blurred by frame a's. So each patch has a Gaussian
window widened by the other frame's disk. Patches come from the frames' own pixels, because
interpolating codes would change their linear mean.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from imaging.tone import CODES, srgb_decode
from learning.taf.calibrate.reduced import Reduced
from learning.taf.calibrate.registration import Registration
from learning.taf.physics.disk import disk_taps, reach_px

_RADIUS_STEPS, _DIAMETER_STEPS = 8, 4  # table entries a pixel
_WIDEST_PX = 16.0


@dataclass(frozen=True)
class Patches:
    frames: np.ndarray  # (pairs, 2)
    histograms: np.ndarray  # (pairs, 2, 3, 256): each window's weight on each code
    bends: np.ndarray  # (pairs, 3, 2): in codes, how an error of scale or offset in blur would show
    smoothing: float  # the share of a pixel's noise that is left in a window's mean
    independent: float  # about how many of the pairs do not overlap


def sample_patches(
    frames: Reduced,
    registration: Registration,
    ev: np.ndarray,
    interest: np.ndarray,
    blur_px: np.ndarray | None,
    sigma_px: float,
    count: int,
) -> Patches:
    """Draw pairs where the canvas map `interest` is high. `blur_px` is (frames, height, width)."""
    rng = np.random.default_rng(0)
    chance = interest.ravel().astype(float) + 1e-20
    y, x = np.divmod(rng.choice(chance.size, count, p=chance / chance.sum()), interest.shape[1])
    blur = np.zeros((len(ev), count)) if blur_px is None else blur_px[:, y, x]
    # One frame of a pair tends to be the sharp one, and the other is near it in exposure.
    first = (rng.gumbel(size=blur.shape) - blur / 2).argmax(0)
    odds = (
        rng.gumbel(size=blur.shape) - ((ev[:, None] - ev[first]) / 3) ** 2 - 9 * (blur > _WIDEST_PX)
    )
    odds[first, np.arange(count)] = -np.inf
    pairs = np.stack([first, odds.argmax(0)], 1)
    others_blur = np.take_along_axis(blur.T, pairs[:, ::-1], 1)
    narrow = others_blur.max(1, keepdims=True) <= _WIDEST_PX

    profiles, reach = _window_profiles(sigma_px, min(others_blur.max(), _WIDEST_PX))
    histograms = np.zeros((count, 2, 3, 256), np.float32)
    laplacians = np.zeros((count, 2, 3), np.float32)
    for frame, (codes, valid) in enumerate(zip(frames.codes, frames.valid, strict=True)):
        pair, side = np.nonzero((pairs == frame) & narrow)
        centres = torch.from_numpy(registration.locate(pairs[pair, side], x[pair], y[pair])).float()
        tables = profiles[(others_blur[pair, side] * _DIAMETER_STEPS + 0.5).astype(int)]
        # Where there is no data the code is white, so that the patch is dropped as clipped.
        levels = cv2.convertScaleAbs(codes.clip(min=0), alpha=255)
        levels[~valid] = 255
        histograms[pair, side], laplacians[pair, side] = _measure(
            levels, centres, tables, reach, registration.scales[frame]
        )
    slope = histograms.mean(1) @ np.gradient(srgb_decode(CODES), CODES).astype(np.float32) + 1e-9
    errors = np.c_[np.diff(others_blur**2, axis=1) / 16, np.diff(others_blur, axis=1) / 4]
    bends = (laplacians.mean(1) / slope)[..., None] * errors[:, None]
    window_area, area = 4 * np.pi * sigma_px**2, chance.sum() ** 2 / (chance**2).sum()
    independent = min(count, area / window_area * (len(ev) - 1))
    return Patches(pairs, histograms, bends, window_area**-0.5, independent)


def _measure(
    levels: np.ndarray, centres: Tensor, profiles: Tensor, reach: int, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Under each window: the histogram (3, 256), and the Laplacian (3,) of the light."""
    offsets = torch.arange(-reach, reach + 1)
    columns, rows = (centres.round().long()[:, axis, None] + offsets for axis in (0, 1))
    square = ((columns - centres[:, :1]) ** 2)[:, None] + ((rows - centres[:, 1:]) ** 2)[..., None]
    square = square.flatten(1) / scale**2
    entry = (square.sqrt() * _RADIUS_STEPS + 0.5).long().clamp(max=profiles.shape[1] - 1)
    window = profiles.gather(1, entry)
    window /= window.sum(1, keepdim=True)
    extent = (window * square).sum(1, keepdim=True)
    laplacian = window * (square - extent) * 4 / extent**2

    planes = torch.from_numpy(
        np.pad(levels.transpose(2, 0, 1), ((0, 0), (1, 1), (1, 1)), constant_values=255)
    )
    height, width = planes.shape[1:]
    index = (rows + 1).clamp(0, height - 1)[..., None] * width + (columns + 1).clamp(0, width - 1)[
        :, None
    ]
    sums = torch.zeros(2, 3, len(centres), 256)
    for channel, plane in enumerate(planes):
        found = plane.long().take(index.flatten(1))
        sums[0, channel].scatter_add_(1, found, window)
        sums[1, channel].scatter_add_(1, found, laplacian)
    histograms, bent = sums.transpose(1, 2)
    return histograms.numpy(), (bent @ torch.from_numpy(srgb_decode(CODES)).float()).numpy()


def _window_profiles(sigma_px: float, widest_px: float) -> tuple[Tensor, int]:
    """A Gaussian blurred by each disk, (diameters, radii), and how far they reach."""
    diameters = torch.arange(int(widest_px * _DIAMETER_STEPS) + 2) / _DIAMETER_STEPS
    disk_reach = reach_px(diameters)
    reach = disk_reach + int(np.ceil(2.2 * sigma_px))
    offsets = torch.arange(-disk_reach, disk_reach + 1.0)
    radii = torch.arange((reach + 1) * _RADIUS_STEPS) / _RADIUS_STEPS
    along, across = (
        torch.exp(-0.5 * (d / sigma_px) ** 2) for d in (radii[:, None] - offsets, offsets)
    )
    profiles = disk_taps(diameters, disk_reach) @ across @ along.T
    return profiles * (radii <= reach), reach
