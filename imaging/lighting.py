"""Places on a rig, display pictures and environments, as lights. Needs numpy alone."""

import heapq
import math

import numpy as np

from imaging.display import Display
from imaging.errors import InputError
from imaging.relit import Light, Relit
from imaging.rig import Rig, element_directions

_DISPLAY_CELLS, _SKY_ROWS = 96, 128


def light_at(rig: Rig, x: float, y: float) -> tuple[np.ndarray, float]:
    """The direction and strength of a light at x to the right and y up, as the camera sees it.

    A display spans -1 to 1 each way, and a light can go past its edges. For lamps, x and y are the
    direction's own, as in RTI viewers.
    """
    if not isinstance(rig, Display):
        if math.hypot(x, y) > 1 + 1e-9:
            raise InputError(f"for lamps, x and y lie within the unit circle; {x:g} {y:g} does not")
        return np.array([x, y, math.sqrt(max(0, 1 - x * x - y * y))]), 1.0
    wanted = (1 - np.array([x, y])) / 2 * rig.pixels
    nearest = wanted.clip(0, rig.pixels)
    edge, normal = rig.surface(nearest)
    up = rig.rotation[:, 1]
    beyond = (nearest - wanted) * rig.pitch_m  # past the edge, the glass goes straight on
    position = edge + beyond[0] * np.cross(normal, up) + beyond[1] * up
    return position / np.linalg.norm(position), float(rig.seen(nearest)[1])


def resampled(picture: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """A picture (height, width, channels) at another size, by the mean over each new pixel."""

    def overlaps(new: int, old: int) -> np.ndarray:
        edges = np.linspace(0, old, new + 1)[:, None] - np.arange(old)
        return (np.diff(edges.clip(0, 1), axis=0) * new / old).astype(np.float32)

    height, width, _ = picture.shape
    return overlaps(columns, width) @ np.tensordot(overlaps(rows, height), picture, 1)


def gathered(directions: np.ndarray, colours: np.ndarray, cell: float, count: int) -> list[Light]:
    """Many small lights of size `cell` as at most `count`, by halving the worst-fitting group."""
    power = colours.mean(1)

    def group(members: np.ndarray) -> tuple[float, int, np.ndarray, np.ndarray, np.ndarray]:
        mean = np.average(directions[members], 0, power[members])
        offsets = directions[members] - mean
        scatter = (offsets.T * power[members]) @ offsets
        return -float(np.trace(scatter)), int(members[0]), members, mean, scatter

    groups = [group(np.flatnonzero(power > 0))] if (power > 0).any() else []
    while 0 < len(groups) < count and groups[0][0] < -1e-9 * power.sum():
        _, _, members, mean, scatter = heapq.heappop(groups)
        side = (directions[members] - mean) @ np.linalg.eigh(scatter)[1][:, -1] > 0
        for half in (members[side], members[~side]):
            heapq.heappush(groups, group(half))
    return [
        Light(
            tuple((mean / np.linalg.norm(mean)).tolist()),
            tuple(colours[members].sum(0).tolist()),
            math.sqrt(cell**2 - spread / power[members].sum() / 2),
        )
        for spread, _, members, mean, _ in groups
    ]


def display_lights(relit: Relit, light: np.ndarray, count: int) -> list[Light]:
    """The display showing `light` (height, width, 3), which is linear and 1 for white."""
    display = relit.rig
    if not isinstance(display, Display):
        raise InputError("this result was photographed under lamps, so it has no display")
    light = resampled(light, _DISPLAY_CELLS, _DISPLAY_CELLS)
    directions, gains = display.seen(display.cells(_DISPLAY_CELLS, _DISPLAY_CELLS).reshape(-1, 2))
    colours = light.reshape(-1, 3) * gains[:, None] / len(gains) / relit.pattern_share
    return gathered(directions, colours, 0.0, count)


def covered(rig: Rig, directions: np.ndarray) -> np.ndarray:
    """Which directions lie within the outline of the rig's lights."""
    turns = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    sides = np.array([np.cos(turns), np.sin(turns)])

    def reach(vectors: np.ndarray) -> np.ndarray:
        return vectors[:, :2] / (1 + vectors[:, 2:]).clip(min=1e-9) @ sides

    return (reach(directions) <= reach(element_directions(rig)).max(0)).all(1)


def environment_lights(
    rig: Rig, radiance: np.ndarray, to_camera: np.ndarray, count: int
) -> tuple[list[Light], float]:
    """An equirectangular picture as lights, and the share of its light that the rig covers.

    The picture lies as in Blender's world, with its middle towards +X and its top towards +Z, and
    `to_camera` (3, 3) turns that world into the camera's space.
    """
    radiance = resampled(radiance.clip(min=0), _SKY_ROWS, 2 * _SKY_ROWS)
    rows, columns, _ = radiance.shape
    down, around = np.meshgrid(
        (np.arange(rows) + 0.5) * np.pi / rows,
        np.pi - (np.arange(columns) + 0.5) * 2 * np.pi / columns,
        indexing="ij",
    )
    world = np.stack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)])
    directions = world.reshape(3, -1).T @ to_camera.T
    # An even sky of radiance 1 gives a surface π, which is one unit of light.
    colours = (radiance * np.sin(down)[..., None]).reshape(-1, 3) * 2 * np.pi / rows / columns
    share = colours[covered(rig, directions)].sum() / max(colours.sum(), 1e-30)
    front = directions[:, 2] > -0.3
    return gathered(directions[front], colours[front], 0.9 / rows, count), float(share)


def level_camera(turn_deg: float) -> np.ndarray:
    """`to_camera` for a level camera that looks at the middle of an environment, then turned."""
    cos, sin = math.cos(math.radians(turn_deg)), math.sin(math.radians(turn_deg))
    return np.array([[sin, -cos, 0], [0, 0, 1], [-cos, -sin, 0]])
