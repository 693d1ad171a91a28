"""The pictures of a relief under many lights: GGX gloss, cast shadows and one bounce."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from learning.relight.relief import SIDE, Relief

_AZIMUTHS, _REACH = 24, 48
_STEPS = np.r_[1:14, 14:32:2, 32 : _REACH + 1 : 4]
_CHUNK = 16


@dataclass(frozen=True)
class Sources:
    """Lights, in a space with the objects at the origin and the camera at z = 1."""

    positions: np.ndarray  # (lights, 3)
    normals: np.ndarray  # (lights, 3)
    sizes: np.ndarray  # (lights,): standard deviations in radians
    least_sizes: np.ndarray  # (lights,): what a light that stands for a cell of a display covers


@dataclass(frozen=True)
class Stage:
    """A relief placed before the camera, and how it scatters."""

    relief: Relief
    origin: np.ndarray  # (3,)
    pixel: float  # the size of one
    retro: float = 0.0  # rough surfaces send light back towards its source
    wrap: float = 0.0  # translucent ones glow past the shadow's edge
    short_tails: bool = False  # highlights that end sooner than GGX's

    @property
    def position(self) -> np.ndarray:
        place = self.relief.position.copy()
        place[2] -= np.median(place[2])
        place[2] = (place[2] * self.pixel).clip(-0.5, 0.3) / self.pixel
        return (place * self.pixel + self.origin[:, None, None]).astype(np.float32)

    def mirrored(self) -> np.ndarray:
        """Where on the unit sphere a light puts a highlight on each pixel, (3, SIDE, SIDE)."""
        x, n = self.position, self.relief.normal
        v = np.array([0, 0, 1], np.float32)[:, None, None] - x
        ray = (2 * (n * v).sum(0) * n - v) / np.linalg.norm(v, axis=0)
        along = (x * ray).sum(0)
        return x + ray * (np.sqrt((along**2 + 1 - (x * x).sum(0)).clip(min=0)) - along)


def _horizons(height: Tensor) -> Tensor:
    """The elevation of the skyline in each azimuth, (_AZIMUTHS, pixels), in radians."""
    padded = functional.pad(height[None, None], (_REACH,) * 4, "replicate")[0, 0]
    shifted = padded.unfold(0, SIDE, 1).unfold(1, SIDE, 1)
    slopes = []
    for angle in np.arange(_AZIMUTHS) * 2 * np.pi / _AZIMUTHS:
        x, y = np.rint(_STEPS * np.cos(angle)), np.rint(_STEPS * np.sin(angle))
        rise = shifted[(_REACH - y).astype(int), (_REACH + x).astype(int)].sub_(height + 0.7)
        slopes.append(rise.div_(torch.tensor(np.hypot(x, y)).float()[:, None, None]).amax(0))
    return torch.stack(slopes).atan().flatten(1)


def _visibility(horizons: Tensor, towards: Tensor, sizes: Tensor) -> Tensor:
    turn = torch.atan2(towards[:, 1], towards[:, 0]) * (_AZIMUTHS / 2 / math.pi)
    between = (turn[:, None] - torch.arange(_AZIMUTHS) + _AZIMUTHS / 2) % _AZIMUTHS - _AZIMUTHS / 2
    elevation = torch.atan2(towards[:, 2:], towards[:, :2].norm(dim=1, keepdim=True))
    clearance = torch.addmm(elevation, (1 - between.abs()).clamp(min=0), horizons, alpha=-1)
    return clearance.mul_(0.35 / (sizes + 0.006)).add_(0.5).clamp_(0, 1)


def _bounce(stage: Stage, horizons: Tensor, radiance: Tensor) -> Tensor:
    """The light that reaches each pixel from pictures (pictures, 3, SIDE, SIDE) of the others."""
    geometry = torch.from_numpy(np.concatenate([stage.relief.position, stage.relief.normal]))
    x, n = geometry[:, 1::3, 1::3].flatten(1).split(3)
    y, m = geometry[:, 3::6, 3::6].flatten(1).split(3)
    squared = torch.cdist(y.T, x.T).square_()
    form = (y.T @ n - (x * n).sum(0)).clamp_(min=0) * (m.T @ x - (y * m).sum(0)[:, None]).clamp_(
        min=0
    )
    area = 36 / m[2, :, None].clamp(min=0.25)
    form *= area / (math.pi * squared + area) / (squared + 1)
    # Surfaces hide one another, so no pixel sees more of them than its skyline allows.
    hidden = horizons.clamp(min=0).sin().square().mean(0).view(SIDE, SIDE)[1::3, 1::3].flatten()
    form *= ((hidden + (1 - n[2]) / 2).clamp(max=0.9) / (form.sum(0) + 1e-6)).clamp(max=1.5)
    arriving = functional.avg_pool2d(radiance, 6).flatten(2) @ form
    arriving = arriving.unflatten(2, (SIDE // 3, SIDE // 3))
    return functional.interpolate(arriving, scale_factor=3, mode="bilinear")


def pictures(stage: Stage, sources: Sources, mix: np.ndarray, bounce: float = 1.0) -> Tensor:
    """Radiance (pictures, 3, SIDE, SIDE) under each row of `mix` (pictures, lights).

    A light of weight 1 makes a white surface that faces it from the origin 1.
    """
    relief = stage.relief
    x, n, alpha = (
        torch.from_numpy(a).flatten(1) for a in (stage.position, relief.normal, relief.alpha)
    )
    share = torch.from_numpy(relief.broad_share).flatten()
    v = functional.normalize(torch.tensor([[0.0], [0.0], [1.0]]) - x, dim=0)
    n_v = (n * v).sum(0).clamp(min=0.03)
    n_x, v_x, x_x = (n * x).sum(0), (v * x).sum(0), (x * x).sum(0)
    horizons = _horizons(torch.from_numpy(relief.position[2]))
    alpha2, weights = alpha.square(), (1 - share, share)
    masking = alpha[0] / 2  # Schlick's form of Smith's term
    viewed = 0.25 / (n_v * (1 - masking) + masking)

    matte, gloss = torch.zeros(2, len(mix), SIDE * SIDE)
    arrays = (sources.positions, sources.normals, sources.sizes, sources.least_sizes, mix.T)
    chunks = (torch.tensor(array, dtype=torch.float32).split(_CHUNK) for array in arrays)
    for p, e, size, least, weight in zip(*chunks, strict=True):
        p_p, e_p = (p * p).sum(1, keepdim=True), (e * p).sum(1, keepdim=True)
        inverse = torch.addmm(x_x + p_p, p, x, alpha=-2).rsqrt_()
        n_l = torch.addmm(-n_x, p, n).mul_(inverse)
        v_l = torch.addmm(-v_x, p, v).mul_(inverse)
        arriving = torch.addmm(-e_p, e, x).clamp_(min=0).mul_(inverse.pow_(3)).mul_(p_p**1.5 / -e_p)
        arriving *= _visibility(horizons, p - x.mean(1), torch.maximum(size, least)[:, None])
        facing = n_l.clamp(min=0)
        sine2 = (1 - (n_l + n_v).square_().div_(2 + 2 * v_l)).clamp_(min=0)
        lobes = torch.zeros_like(sine2)
        for a2, part in zip(alpha2, weights, strict=True):
            width = torch.maximum(a2 + size[:, None] ** 2 / 2, least[:, None] ** 2 / 2)
            if stage.short_tails:
                lobes.addcdiv_(part / width, (sine2 / (3 * width)).add_(1).square_().square_())
            else:
                lobes.addcdiv_(part * width, torch.lerp(width, sine2.new_ones(1), sine2).square_())
        lobes.mul_(facing).div_(torch.lerp(facing, facing.new_ones(1), masking)).mul_(arriving)
        rough = (v_l - n_l * n_v).mul_(stage.retro).div_(torch.maximum(n_l, n_v)).add_(1)
        soft = n_l.square().add_(stage.wrap**2).sqrt_().add_(n_l).div_(2)
        matte.addmm_(weight.T, soft.mul_(rough.clamp_(0.3, 3)).mul_(arriving))
        gloss.addmm_(weight.T, lobes)

    albedo, specular = torch.from_numpy(relief.albedo), torch.from_numpy(relief.specular)
    matte, gloss = (part.view(-1, 1, SIDE, SIDE) for part in (matte, gloss * viewed))
    direct = matte * albedo
    if bounce:
        direct.addcmul_(_bounce(stage, horizons, direct), albedo + specular, value=bounce)
    return direct.addcmul_(gloss, specular)
