"""The default method's loss: photograph patches under the patterns, encode them, relight them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from imaging.display import Display
from imaging.reflectance import GLOSS, LOBES, MATTE, Span, shade
from imaging.rig import Rig
from learning.relight.batches import Patch
from learning.relight.network import Encoder, Patterns
from learning.relight.protocol import NOISE
from learning.relight.relief import log_uniform

_LIGHTS, _PLACE_WEIGHT = 24, 0.01
_OUTSIDE_WEIGHT, _TILE_WEIGHT, _DARK_WEIGHT = 0.03, 1.0, 0.05


def _targets(
    patch: Patch, at: Tensor, rig: Rig, span: Span, rng: np.random.Generator
) -> list[Tensor]:
    """Pixels to predict, their lights, the lights' strengths, and their weights in the loss."""
    example, groups = patch.example, []

    def add(
        pictures: Tensor, count: int, directions: np.ndarray, weight: float, *size_and_gain: Any
    ) -> None:
        chosen = np.resize(rng.permutation(len(pictures)), count)
        sizes, gains = (np.broadcast_to(a, len(pictures))[chosen] for a in size_and_gain)
        pixels = patch.pixels(pictures, at)[chosen.tolist()]
        groups.append((pixels, directions[chosen], sizes, gains, np.full(count, weight)))

    if example.outside:
        add(example.outside[0], 2, example.outside[1], _OUTSIDE_WEIGHT, 0, 1)
    if isinstance(rig, Display):  # wide lights hold the energy of highlights that points clip
        directions, sizes, gains = _tile_lights(rig)
        add(example.elements, 4, directions, _TILE_WEIGHT, sizes, gains)
    taken = sum(len(group[0]) for group in groups)
    add(example.points, _LIGHTS - taken, example.directions, 1, 0, example.gains)
    pixels, *columns = zip(*groups, strict=True)
    directions, sizes, gains, weights = map(np.concatenate, columns)
    rest = span.describe(directions, sizes), gains, weights
    return [patch.colours @ torch.cat(pixels).float(), *(torch.tensor(a).float() for a in rest)]


@cache
def _tile_lights(display: Display) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each tile as one round light: its direction, size and strength."""
    cells = display.cells(56, 24).reshape(-1, 2)
    directions, gains = display.seen(cells)
    tiles = display.tiles(cells).T
    light = tiles * gains / tiles.sum(1, keepdims=True)
    mean = light @ directions / light.sum(1, keepdims=True)
    length = np.linalg.norm(mean, axis=1)
    return mean / length[:, None], np.sqrt(1 - length), light.sum(1)


def _compressed(x: Tensor) -> Tensor:
    """Itself up to 1, and slow beyond: highlights keep their range without ruling the loss."""
    return x.clamp(max=1) + 0.25 * x.clamp(min=1).log()


def _photograph(
    patches: Sequence[Patch], weights: Tensor, rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Noisy photographs, where they clipped, and their levels."""
    device, generator = weights.device, torch.Generator().manual_seed(int(rng.integers(2**31)))
    photos, limits, levels = [], [], []
    for patch in patches:
        elements, colours = patch.of(patch.example.elements).to(device), patch.colours.to(device)
        clean = colours @ (weights @ elements.flatten(1)).unflatten(1, (3, -1))
        grey = bool((colours[0] == colours[1]).all())
        read = NOISE * log_uniform(rng, 0.3, 1.8)
        shot = rng.choice([0, log_uniform(rng, 0.003, 0.025)])
        noise = torch.randn(len(weights), 1 if grey else 3, clean.shape[-1], generator=generator)
        sigma = (read**2 + shot**2 * clean.detach().clamp(min=0)).sqrt()
        photos.append((clean + sigma * noise.to(device)).unflatten(2, elements.shape[2:]))
        whole = patch.example.level * colours.mean() * 3
        levels.append(whole.clamp(min=0.02) * log_uniform(rng, 0.7, 2))
        limits.append(levels[-1] * (log_uniform(rng, 0.8, 3) if rng.random() < 0.2 else 1e9))
    stack, limit = torch.stack(photos), torch.stack(limits).view(-1, 1, 1, 1, 1)
    return torch.minimum(stack, limit), (stack > limit).any(2).float(), torch.stack(levels)


def loss(
    patterns: Patterns,
    encoder: Encoder,
    rig: Rig,
    span: Span,
    patches: Sequence[Patch],
    rng: np.random.Generator,
) -> Tensor:
    weights = patterns()
    photos, clipped, levels = _photograph(patches, weights, rng)
    views = torch.stack([patch.of(patch.example.view) for patch in patches]).to(weights)
    difficulty = torch.stack([patch.of(patch.example.difficulty).flatten() for patch in patches])
    # The network's costly half sees a quarter of the pixels, and mostly hard ones.
    generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
    at = torch.multinomial(difficulty, max(1, difficulty.shape[1] // 4), True, generator=generator)
    fairness = difficulty.mean(1, keepdim=True) / difficulty.gather(1, at)
    surveyed = encoder.survey(photos, clipped, views, levels).flatten(1, 2)
    batch = torch.arange(len(at))[:, None]
    planes, surface = encoder.describe(surveyed[batch, at])

    drawn = [_targets(*pair, rig, span, rng) for pair in zip(patches, at, strict=True)]
    truth, lights, gains, importance = (
        torch.stack(c).to(weights) for c in zip(*drawn, strict=True)
    )
    matte, gloss = (
        part * gains[..., None] for part in shade(planes, lights, isinstance(rig, Display))
    )
    found = matte[:, :, None] * planes[:, None, MATTE] + gloss[:, :, None] * planes[:, None, GLOSS]
    # Errors in the dark show more on a screen than their size says.
    emphasis = (1 + _DARK_WEIGHT / (truth.mean((1, 2)).abs() + 0.02)) * fairness.to(weights)
    errors = (_compressed(found) - _compressed(truth)).square().mean(2) * importance[..., None]
    total = ((errors.mean(1) * emphasis).mean(1) + 1e-4).sqrt().sum()

    truths = {i: p.example.surface for i, p in enumerate(patches) if p.example.surface is not None}
    known = list(truths)
    if known:
        true = torch.stack([patches[i].pixels(truths[i], at[i]) for i in known])
        true[:, 3] *= torch.stack([patches[i].colours.mean() * 3 for i in known])[:, None]
        total += _surface_loss(planes[known], surface[known], true, levels[known], span)
    return 10 * total / len(patches)


def _surface_loss(
    planes: Tensor, found: Tensor, true: Tensor, levels: Tensor, span: Span
) -> Tensor:
    """Normals and albedo; and the highlight's place, which a narrow lobe cannot find by itself."""
    mirrored = true[:, 4:].mT.flatten(0, 1).numpy()
    centre = torch.from_numpy(span.slopes(mirrored)).unflatten(0, (len(true), -1)).mT.to(found)
    true, near = true.to(found), (3 - centre.norm(dim=1)).clamp(0, 1)
    normal = (found[:, :3] - true[:, :3]).abs().mean(1)
    albedo = (found[:, 3] - true[:, 3]).abs() / (true[:, 3] + levels[:, None] / 4)
    place = ((planes[:, LOBES[0] : LOBES[0] + 2] - centre).square().sum(1) + 1e-3).sqrt() * near
    return (0.01 * normal + 0.003 * albedo + _PLACE_WEIGHT * place).mean(1).sum()
