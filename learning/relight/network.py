"""The default method: learned patterns, and an encoder from their photographs to a field."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from imaging import reflectance
from imaging.reflectance import EDGES, FILL, KNEE, LIT, LOBES, MATTE
from learning.unet import UNet

REACH_PX = 64  # beyond this, a pixel has next to no say in another's field
PER_PHOTOGRAPH = 4  # the first features, each a block of N
_FLOOR = 0.02  # of the picture's level: darker pixels are mostly noise
_PATTERN_GAIN = 4.0  # patterns must move further than Adam moves a bias
_MOST_LAYERS = 64
_SURFACE = 4  # a normal and an albedo


class Patterns(nn.Module):
    """Shares of light among a rig's elements: smooth, never negative, and adding up to 1."""

    start: Tensor
    smoothing: Tensor

    def __init__(self, weights: np.ndarray, places: np.ndarray) -> None:
        """`places` (elements, 2) are in units of the rig's spread."""
        super().__init__()
        kernel = np.exp(-((places[:, None] - places) ** 2).sum(-1) / (2 * 0.2**2))
        self.register_buffer("start", torch.tensor(np.log(weights + 1e-9)).float())
        self.register_buffer("smoothing", torch.tensor(kernel / kernel.sum(0)).float())
        self.change = nn.Parameter(torch.zeros(weights.size))

    def forward(self) -> Tensor:
        change = self.change.view(self.start.shape) @ self.smoothing
        return (self.start + _PATTERN_GAIN * change).softmax(1)


def level(photos: Tensor) -> Tensor:
    """The brightness that features are measured against, for photos (..., N, 3, height, width)."""
    step = 1 + max(photos.shape[-2:]) // 512
    grey = photos[..., ::step, ::step].float().mean((-4, -3)).flatten(-2)
    return torch.maximum(grey.quantile(0.99, -1), grey.amax(-1) / 100)


class _Dense(nn.Linear):
    """On a CPU, torch's convolutions run this product twice as fast as its BLAS, on AMD's at least.
    One thread takes that path only for a batch of 16."""

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled() or input.device.type != "cpu":
            return super().forward(input)
        rows = input.reshape(math.gcd(input[..., 0].numel(), 16), -1, 1, self.in_features)
        out = functional.conv2d(rows.permute(0, 3, 1, 2), self.weight[..., None, None], self.bias)
        return out.permute(0, 2, 3, 1).reshape(*input.shape[:-1], -1)


class _Mixer(nn.Module):
    """A gated residual layer within each pixel: products come easily to it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate, self.value, self.out = (_Dense(width, width) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        unit = x * (x.square().mean(-1, keepdim=True) + 0.1).rsqrt()
        return x + self.out(functional.silu(self.gate(unit)) * self.value(unit))


class Encoder(nn.Module):
    """Scaling the photographs scales the field and changes nothing else."""

    prior: Tensor
    gain: Tensor

    def __init__(
        self, count: int, width: int = 80, depth: int = 4, context: tuple[int, ...] = (32, 48, 64)
    ) -> None:
        super().__init__()
        if max(depth, len(context)) > _MOST_LAYERS:
            raise ValueError(f"an encoder has at most {_MOST_LAYERS} layers of a kind")
        self.shape: dict[str, Any] = {
            "count": count,
            "width": width,
            "depth": depth,
            "context": context,
        }
        features, around = PER_PHOTOGRAPH * count + 7, context[0]
        self.own, self.shared = _Dense(features, width), _Dense(features, 16)
        self.near = nn.Conv2d(16, around, 3, padding=1)
        self.context = UNet(around, around, context)
        self.gather = _Dense(around, width)
        self.mixers = nn.Sequential(*(_Mixer(width) for _ in range(depth)))
        self.head = _Dense(width, MATTE.start + 6 + _SURFACE)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        prior, gain = torch.zeros(len(self.head.bias)), torch.ones(len(self.head.bias))
        gain[LIT], gain[LIT.start + 3 : LIT.stop], gain[FILL] = 0.05, 0.02, 0.1
        prior[LIT.start], prior[KNEE] = 0.13, -9
        for axis, edge in enumerate(EDGES, 1):
            gain[edge], gain[edge.start + 3] = 1, 0.3
            prior[edge.start], prior[edge.start + axis] = 1.5, 0.3
        for first, squared_width in zip(LOBES, (-2.5, -0.5), strict=True):
            prior[first + 2], prior[first + 3], gain[first + 2 : first + 4] = squared_width, -5, 1
        prior[MATTE.start], prior[-2] = 1, 1
        prior[MATTE.start + 4 : MATTE.start + 6] = 1
        self.register_buffer("prior", prior[:, None], persistent=False)
        self.register_buffer("gain", gain[:, None], persistent=False)

    def survey(self, photos: Tensor, clipped: Tensor, view: Tensor, levels: Tensor) -> Tensor:
        """What is known of each pixel and its surroundings, (batch, height, width, channels).

        The inputs are photos (batch, N, 3, height, width) with even sides, where they are clipped
        (batch, N, height, width), the view (batch, 2, height, width), and their `level` (batch).
        """
        levels, grey = levels.view(-1, 1, 1, 1), photos.mean(2)
        mean = grey.mean(1, keepdim=True)
        scale = mean.clamp(min=0) + _FLOOR * levels
        chroma, shading = (photos - grey[:, :, None]) / scale[:, None], (grey - mean) / scale
        tint = chroma.mean(1)
        saturation = tint.square().sum(1, keepdim=True)
        # Gloss is usually white, so the coloured part of each photograph is its matte shading.
        coloured = ((chroma - tint[:, None]) * tint[:, None]).sum(2) / (saturation + 0.1)
        changing = (chroma * shading[:, :, None]).sum(1) / (shading.square().sum(1, True) + 0.05)
        features = torch.cat(
            [
                3 * shading / (1 + shading.abs() / 2),
                3 * (shading - coloured).clamp(-2, 2) * (saturation / (saturation + 0.1)),
                (grey.clamp(min=0) / scale + 0.1).log(),
                clipped,
                tint,
                (saturation + 1e-6).sqrt(),
                (scale / levels).log() / 1.5 + 1,
                3 * view,
            ],
            1,
        )
        features = features.permute(0, 2, 3, 1).contiguous()
        near = self.near(self.shared(features).permute(0, 3, 1, 2))
        wide = self.context(functional.avg_pool2d(functional.relu(near), 2))
        around = near + functional.interpolate(wide, scale_factor=2, mode="bilinear")
        rest = (maps.permute(0, 2, 3, 1) for maps in (around, scale, tint, changing))
        return torch.cat([features, *rest], -1)

    def describe(self, surveyed: Tensor) -> tuple[Tensor, Tensor]:
        """Planes (batch, PLANES, pixels), and normal and albedo (batch, 4, pixels), for any pixels
        (batch, pixels, channels) of the survey."""
        sizes = [self.own.in_features, self.gather.in_features, 1, 3, 3]
        features, around, *colours = surveyed.split(sizes, -1)
        x = self.mixers(self.own(features) + self.gather(around))
        out = self.prior + self.gain * self.head(x).mT.contiguous()
        return _field(out, *(maps.mT.contiguous() for maps in colours))


def _field(out: Tensor, scale: Tensor, tint: Tensor, changing: Tensor) -> tuple[Tensor, Tensor]:
    lit, knee, edges, fill, sharp, sharp_size, broad, broad_size, matte, gloss, *rest = out.split(
        [6, 1, 8, 4, 2, 2, 2, 2, 2, 2, 2, 3, 1], 1
    )
    hardness, normal, albedo = rest
    edges = (edges.unflatten(1, (2, 4)) * hardness[:, :, None].clamp(-3, 4).exp()).flatten(1, 2)
    colours = [scale * (1 + c[:, :1] * tint + c[:, 1:] * changing) for c in (matte, gloss)]
    knee, sharp_size, broad_size = (t.clamp(-14, 8).exp() for t in (knee, sharp_size, broad_size))
    planes = torch.cat(
        [lit, knee, edges, fill, sharp, sharp_size, sharp + broad, broad_size, *colours], 1
    )
    assert planes.shape[1] == reflectance.PLANES
    unit_normal = normal * (normal.square().sum(1, keepdim=True) + 1e-24).rsqrt()
    return planes, torch.cat([unit_normal, scale * (1 + albedo)], 1)
