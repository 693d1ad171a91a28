"""A relightable picture, and the lights that can be put on it. Needs numpy alone."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from imaging.reflectance import GLOSS, LOBES, MATTE, Span, shade
from imaging.rig import Rig

Vector = tuple[float, float, float]
_WIDEST = 0.25  # of the rig's spread: the closed form of a sized light holds up to here
_CHUNK = 2**15  # pixels whose temporary arrays stay in the processor's cache


@dataclass(frozen=True)
class Light:
    """A colour of 1 gives as much light as one pattern gave in the photographs."""

    direction: Vector  # from the objects, in the camera's space
    colour: Vector = (1.0, 1.0, 1.0)
    size: float = 0.0  # the standard deviation of its light, in radians


@dataclass(frozen=True)
class Relit:
    rig: Rig
    span: Span
    planes: np.ndarray  # (PLANES, height, width): see imaging.reflectance
    pattern_share: float = 1.0  # one pattern's light over a white display's
    notes: tuple[str, ...] = ()


def highlight_direction(relit: Relit, row: int, column: int, normal: np.ndarray) -> np.ndarray:
    """Where a light makes this pixel shine: its lobe's centre or, far from the rig, its mirror."""
    normal = normal / np.linalg.norm(normal)
    mirrored = 2 * normal[2] * normal - (0, 0, 1)
    if np.linalg.norm(relit.span.slopes(mirrored[None])) > 2.5:
        return mirrored
    return relit.span.direction(relit.planes[LOBES[0] : LOBES[0] + 2, row, column])


def split(light: Light, widest: float) -> list[Light]:
    """A large light as a spiral of smaller ones with the same total and the same spread."""
    if light.size <= widest:
        return [light]
    count = min(3 + math.ceil(3 * (light.size / widest) ** 2), 48)
    size = light.size / math.sqrt(count / 3)
    radius = np.sqrt(-np.log1p(-(np.arange(count) + 0.5) / count))
    offsets = radius * np.exp(1j * np.pi * (3 - 5**0.5) * np.arange(count))
    offsets -= offsets.mean()
    offsets *= math.sqrt(2 * (light.size**2 - size**2) / np.mean(abs(offsets) ** 2))
    axis = np.array(light.direction)
    across = np.linalg.svd(axis[None])[2][1:]
    sideways = np.column_stack([offsets.real, offsets.imag]) @ across
    angles = abs(offsets)[:, None]
    directions = np.cos(angles) * axis + np.sinc(angles / np.pi) * sideways
    red, green, blue = (channel / count for channel in light.colour)
    return [Light(tuple(d), (red, green, blue), size) for d in directions.tolist()]


def render(
    relit: Relit,
    lights: Sequence[Light],
    draft: bool = False,
    spread_work: Callable[[Callable[[Any], None], Iterable[Any]], Iterable[None]] = map,
) -> np.ndarray:
    """Linear light (height, width, 3). A thread pool's `map` can spread the work.

    A `draft` takes even a large light in one piece.
    """
    _, height, width = relit.planes.shape
    widest = math.inf if draft else _WIDEST * relit.span.spread
    parts = [part for light in lights for part in split(light, widest)]
    parts = [part for part in parts if any(part.colour) and part.direction[2] > -0.3]
    picture = np.zeros((3, height * width), np.float32)
    if parts:
        directions, sizes = (
            np.array([p.direction for p in parts]),
            np.array([p.size for p in parts]),
        )
        # Nothing is known of light from behind, so it fades as it passes the picture's plane.
        fade = (1 + directions[:, 2] / 0.3).clip(0, 1)
        colours = (np.array([part.colour for part in parts]).T * fade).astype(np.float32)
        described, planes = (
            relit.span.describe(directions, sizes),
            relit.planes.reshape(-1, height * width),
        )
        together = min(len(parts), 8)

        def paint(start: int) -> None:
            window = np.s_[:, start : start + _CHUNK // together]
            here, out = planes[window], picture[window]
            for first in range(0, len(parts), together):
                some = slice(first, first + together)
                matte, gloss = shade(here, described[some], bool(sizes[some].any()))
                for channel, strengths in enumerate(colours[:, some]):
                    value = matte * here[MATTE][channel]
                    value += gloss * here[GLOSS][channel]
                    np.maximum(value, 0, out=value)  # so that no light darkens another's
                    out[channel] += strengths @ value if together > 1 else strengths * value[0]

        list(spread_work(paint, range(0, height * width, _CHUNK // together)))
    return picture.reshape(3, height, width).transpose(1, 2, 0)
