"""What training sees: a scene's pictures under a rig's elements and under lights to predict."""

import dataclasses
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from imaging.display import TILES, Display
from imaging.rig import Lamps, Rig
from learning.relight.network import level
from learning.relight.relief import SIDE, log_uniform, relief
from learning.relight.transport import Sources, Stage, pictures

_POINTS, _OUTSIDE = 24, 4
_CELLS_PER_TILE = 3


@dataclass(frozen=True)
class Example:
    """Pictures are (count, 3, height, width), each for one unit of the rig's light, and scaled so
    that the 99.9th percentile under point lights is 1."""

    elements: Tensor  # under each tile or lamp
    points: Tensor
    directions: np.ndarray  # (points, 3)
    places: np.ndarray  # (points, 2), in the rig's plane
    gains: np.ndarray  # (points,): a display's corners give less light than its centre
    view: Tensor  # (2, height, width): each pixel's x / z and y / z
    basis: Tensor | None = None  # under the paper's 18 lights
    outside: tuple[Tensor, np.ndarray] | None = None  # under lights that the rig does not reach
    surface: Tensor | None = None  # (7, height, width): normal, grey albedo, highlight's light
    mask: Tensor | None = None  # (height, width)

    @cached_property
    def level(self) -> float:
        return float(level(self.elements))

    @cached_property
    def difficulty(self) -> Tensor:
        """How far each pixel is from a plain matte surface, (height, width)."""
        grey = self.points[:, 1].float().clamp(max=1).flatten(1)
        plain = torch.linalg.qr(torch.tensor(self.directions * self.gains[:, None]).float())[0]
        rest = (grey - plain @ (plain.T @ grey)).square().mean(0).sqrt().view(self.view.shape[1:])
        return (rest + rest.mean() / 3 + 1e-4) * (1 if self.mask is None else self.mask) + 1e-9


def white_point(pictures: Tensor, mask: Tensor | None = None) -> float:
    grey = pictures.mean(1)
    return float(np.percentile((grey if mask is None else grey[:, mask]).numpy(), 99.9))


def view_rays(height: int, width: int, view_deg: float) -> Tensor:
    """Each pixel's x / z and y / z, (2, height, width), for a view along the longer side."""
    step = 2 * math.tan(math.radians(view_deg / 2)) / max(height, width)
    x, y = torch.arange(width) - (width - 1) / 2, (height - 1) / 2 - torch.arange(height)
    return torch.stack(torch.meshgrid(x * step, y * step, indexing="xy"))


def _joined(*groups: Sources) -> Sources:
    return Sources(
        *(np.concatenate(a) for a in zip(*map(dataclasses.astuple, groups), strict=True))
    )


def _block_diagonal(*blocks: np.ndarray) -> np.ndarray:
    return torch.block_diag(*map(torch.from_numpy, blocks)).numpy()


def _lamps(directions: np.ndarray, distance: float, size: float) -> Sources:
    sizes = np.full(len(directions), size)
    return Sources(directions * distance, -directions, sizes, sizes)


def _on_display(
    display: Display, at_px: np.ndarray, sigma_px: np.ndarray | float, least_px: float = 0
) -> Sources:
    positions, normals = display.surface(at_px)
    radians_per_px = display.pitch_m / np.linalg.norm(positions, axis=1)
    return Sources(
        positions / display.distance_m,
        normals,
        sigma_px * radians_per_px,
        least_px * radians_per_px,
    )


def _display_lights(
    display: Display, places: np.ndarray, with_basis: bool
) -> tuple[Sources, np.ndarray]:
    """Sources, and their mix into the tiles, the points and the basis."""
    grid = np.subtract(TILES, 1) * _CELLS_PER_TILE
    cells = display.cells(*grid).reshape(-1, 2)
    tiles = display.tiles(cells).T
    blobs = [(place, display.sigmas_px()[0]) for place in places]
    blobs += display.basis() if with_basis else []
    centres, sigmas = (np.array(column) for column in zip(*blobs, strict=True))
    sources = _joined(
        _on_display(display, cells, 0, 0.55 * max(display.pixels / grid)),
        _on_display(display, centres, sigmas),
    )
    return sources, _block_diagonal(
        tiles / tiles.sum(1, keepdims=True) * display.seen(cells)[1],
        np.diag(display.seen(centres)[1]),
    )


def _stage(rig: Rig, rng: np.random.Generator) -> Stage:
    if isinstance(rig, Display):
        flat_share, half_view = 0.1, rng.uniform(0.15, 0.42)
    else:
        flat_share, widest = (0.1, 0.08) if rig.planar else (0.6, 0.2)  # domes hold flat things
        half_view = log_uniform(rng, 0.01, widest)
    pixel = 2 * half_view / log_uniform(rng, 150, 1000)
    origin = rng.uniform(-1, 1, 3) * (half_view - pixel * SIDE / 2) * (1, 0.75, 0)
    origin[2] = rng.normal(-0.2, 0.35) * half_view
    return Stage(
        relief(rng, flat_share),
        origin,
        pixel,
        retro=float(rng.choice([0, rng.uniform(0, 0.35)])),
        wrap=float(rng.choice([0, log_uniform(rng, 0.02, 0.25)])),
        short_tails=rng.random() < 0.3,
    )


def simulate(
    rig: Rig, rng: np.random.Generator, with_basis: bool = False, places: np.ndarray | None = None
) -> Example:
    """A random scene under this rig, with the small faults of a real one.

    A display's point lights are at `places`, or at random.
    """
    stage = _stage(rig, rng)
    height, turn = rng.uniform(0.1, 1, _OUTSIDE), rng.uniform(0, 2 * np.pi, _OUTSIDE)
    radius = np.sqrt(1 - height**2)
    outside = np.column_stack([radius * np.cos(turn), radius * np.sin(turn), height])
    if isinstance(rig, Lamps):
        directions, places, gains = (
            np.array(rig.directions),
            rig.places(),
            np.ones(len(rig.directions)),
        )
        actual = directions + rng.normal(0, log_uniform(rng, 0.002, 0.015), directions.shape)
        actual /= np.linalg.norm(actual, axis=1, keepdims=True)
        sources = _lamps(actual, 1, log_uniform(rng, 0.004, 0.03))
        mix, elements = np.diag(rng.normal(1, log_uniform(rng, 0.003, 0.03), len(actual))), 0
    else:
        places = rng.uniform(0, rig.pixels, (_POINTS, 2)) if places is None else places
        directions, gains = rig.seen(places)
        sources, mix = _display_lights(rig, places, with_basis)
        elements = math.prod(TILES)
    sources, mix = (
        _joined(sources, _lamps(outside, 1.2, 0.01)),
        _block_diagonal(mix, np.eye(_OUTSIDE)),
    )
    stack = pictures(stage, sources, mix, rng.uniform(0.7, 1.5))

    truths = stage.relief.normal, stage.relief.albedo.mean(0)[None], stage.mirrored()
    surface = torch.from_numpy(np.concatenate(truths))
    softness = rng.uniform(0.05, 0.3)  # the lens and the pixel
    stack, surface = _softened(stack, softness), _softened(surface, softness)
    points = slice(elements, elements + len(places))
    white = max(white_point(stack[points, :, ::2, ::2]), 1e-3)
    stack, surface[3] = stack.div_(white).clamp_(max=1e4).half(), surface[3] / white
    position = torch.from_numpy(stage.position)
    return Example(
        stack[: elements or len(places)],
        stack[points],
        directions,
        places,
        gains,
        position[:2] / (1 - position[2]) * bool(elements),  # lamps' sets do not record the view
        stack[points.stop : -_OUTSIDE] if with_basis and elements else None,
        (stack[-_OUTSIDE:], outside),
        surface,
    )


def _softened(stack: Tensor, side_weight: float) -> Tensor:
    taps = torch.tensor([side_weight, 1 - 2 * side_weight, side_weight])
    planes = functional.pad(stack.reshape(1, -1, SIDE, SIDE), (1, 1, 1, 1), "replicate")
    kernel = torch.outer(taps, taps).expand(planes.shape[1], 1, 3, 3)
    return functional.conv2d(planes, kernel, groups=planes.shape[1]).view(stack.shape)
