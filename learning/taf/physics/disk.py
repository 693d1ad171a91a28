"""Disk kernels, and their spectra."""

import math
from functools import cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from learning.taf.ops.fourier import frequencies

_CORRECTED_PX, _STEPS_A_PX = 24, 16


def _soft_disk(radius: Tensor, reach: int) -> Tensor:
    offsets = torch.arange(-reach, reach + 1, dtype=radius.dtype, device=radius.device)
    taps = (radius[..., None, None] + 0.5 - torch.hypot(offsets[:, None], offsets)).clamp(0, 1)
    return taps / taps.sum((-2, -1), keepdim=True)


@cache
def _radius_corrections() -> Tensor:
    """R - c / 2, at even steps of the diameter c."""
    reach = _CORRECTED_PX // 2 + 1
    radii = 0.5 + torch.linspace(0, 1, 600, dtype=torch.float64) ** 2 * (reach - 1)
    variances = (_soft_disk(radii, reach) * torch.arange(-reach, reach + 1) ** 2).sum((1, 2))
    diameters = np.arange(_CORRECTED_PX * _STEPS_A_PX + 1) / _STEPS_A_PX
    return torch.from_numpy(np.interp(diameters, 4 * variances.sqrt(), radii) - diameters / 2)


def disk_taps(diameter_px: Tensor, reach: int) -> Tensor:
    """Normalised kernels (..., 2 reach + 1, 2 reach + 1), differentiable in the diameter c.

    A tap at distance r weighs clamp(R + 0.5 - r, 0, 1), as in the TAF paper. The paper's R is
    c / 2, whose soft rim blurs too much; this R gives the taps a true disk's variance, c² / 16.
    """
    table, diameter = _radius_corrections().to(diameter_px), diameter_px.abs()
    place = diameter.clamp(max=_CORRECTED_PX - 1e-3) * _STEPS_A_PX
    below = place.detach().long()
    correction = torch.lerp(table[below], table[below + 1], place - below)
    return _soft_disk(diameter / 2 + correction, reach)


@cache
def disk_array(diameter_px: float) -> np.ndarray:
    return disk_taps(torch.tensor(diameter_px), reach_px(diameter_px)).numpy()


def reach_px(diameter_px: Tensor | float) -> int:
    """How far the widest of these kernels reaches from its centre."""
    return max(1, math.ceil(float(torch.as_tensor(diameter_px).detach().abs().max()) / 2))


def disk_spectra(diameter_px: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The transfer function of each disk, for pictures of this shape."""
    reach = reach_px(diameter_px)
    offsets = torch.arange(-reach, reach + 1).to(diameter_px)
    rows, columns = frequencies(shape, diameter_px)
    taps = disk_taps(diameter_px, reach)
    return (rows[:, None] * offsets).cos() @ (taps @ (offsets[:, None] * columns).cos())


class Margin:
    """Pads pictures by at least `reach` a side, to a size that transforms quickly, and back."""

    def __init__(self, shape: tuple[int, ...], reach: int) -> None:
        self._height, self._width = shape[-2:]
        self.shape = tuple(8 * cv2.getOptimalDFTSize((n + 2 * reach + 7) // 8) for n in shape[-2:])
        self._top = (self.shape[0] - self._height) // 2
        self._left = (self.shape[1] - self._width) // 2

    def pad(self, picture: Tensor, mode: str = "replicate") -> Tensor:
        bottom = self.shape[0] - self._height - self._top
        right = self.shape[1] - self._width - self._left
        planes = picture.reshape(1, -1, self._height, self._width).contiguous()
        padded = functional.pad(planes, (self._left, right, self._top, bottom), mode)
        return padded.reshape(*picture.shape[:-2], *self.shape)

    def pad_smoothly(self, picture: Tensor) -> Tensor:
        """Fade each edge into the opposite one: a seam would look in focus in every frame."""
        for axis, size, before in ((-1, self.shape[1], self._left), (-2, self.shape[0], self._top)):
            gap = size - picture.shape[axis]
            fade = torch.linspace(-1, 1, gap).to(picture).mul(2.2).erf().add(1) / 2
            first, last = picture.narrow(axis, 0, 1), picture.narrow(axis, -1, 1)
            bridge = torch.lerp(last, first, fade if axis == -1 else fade[:, None])
            after_end, before_start = bridge.split([gap - before, before], axis)
            picture = torch.cat([before_start, picture, after_end], axis)
        return picture

    def crop(self, picture: Tensor) -> Tensor:
        rows = slice(self._top, self._top + self._height)
        return picture[..., rows, self._left : self._left + self._width]
