"""An LCD used as a light: where its pixels are, and how much light each code gives.

Space is the camera's: x to the right of the picture, y up, z towards the camera, in metres. The
objects stand at (0, 0, -distance_m). The display faces them, so its columns run towards -x.
"""

import math
from dataclasses import dataclass

import numpy as np

from imaging import values
from imaging.errors import InputError
from imaging.options import option

MAX_SIDE_PX = 16384
TILES = (8, 4)  # across and down: learned patterns are bilinear between this many nodes
BASIS_SIGMAS_PX = (20.0, 40.0, 90.0)  # on the paper's 950 rows; the smallest is its point light
_PAPER_ROWS = 950


@dataclass(frozen=True)
class Display:
    """The defaults are the paper's lit area of a Philips 439P9H, above the camera."""

    pixels: tuple[int, int] = option(
        (1800, 950), "the display's width and height", flag="display-pixels"
    )
    width_m: float = option(
        0.493, "its width along the glass", parse=values.distance_m, flag="display-width"
    )
    centre_m: tuple[float, float, float] = option(
        (0.0, 0.16, 0.0), "its centre: right of, above and behind the camera", flag="display-centre"
    )
    turn_deg: tuple[float, float, float] = option(
        (0.0, 0.0, 0.0), "its turn about the camera's x, y and z axes", flag="display-turn"
    )
    curvature_per_m: float = option(
        1 / 1.8, "1 / its radius in metres; 0 is flat", flag="display-curvature"
    )
    response: tuple[float, ...] = option(
        (2.2,), "its gamma, or its light at evenly spaced codes", flag="display-response"
    )
    black_level: float = option(0.0004, "its black, as a share of white", flag="display-black")
    distance_m: float = option(
        0.4, "from the camera to the objects", parse=values.distance_m, flag="distance"
    )

    def __post_init__(self) -> None:
        if not all(16 <= side <= MAX_SIDE_PX for side in self.pixels):
            raise InputError(f"a display has 16 to {MAX_SIDE_PX} pixels a side")
        if not (0 < self.width_m < math.inf and 0 < self.distance_m < math.inf):
            raise InputError("the display's width and distance must be finite and above zero")
        if not 0 <= self.black_level < 0.5:
            raise InputError("the display's black level must be from 0 to 0.5")
        rising = (np.diff(self.response) > 0).all() and min(self.response, default=-1) >= 0
        if not rising or (len(self.response) == 1 and not 0.2 <= self.response[0] <= 5):
            raise InputError("the display's response is a gamma from 0.2 to 5, or rising values")
        if abs(self.curvature_per_m) * self.width_m > math.pi:
            raise InputError("the display curves by more than half a turn")
        positions, normals = self.surface(self.nodes())
        if (normals * positions).sum(1).max() >= 0 or positions[:, 2].min() <= 0:
            raise InputError("the display must face the objects, from the camera's side of them")

    @property
    def pitch_m(self) -> float:
        return self.width_m / self.pixels[0]

    @property
    def rotation(self) -> np.ndarray:
        """The display's axes as columns; Blender's XYZ Euler order."""
        (a, b, c), (d, e, f) = np.cos(np.radians(self.turn_deg)), np.sin(np.radians(self.turn_deg))
        about_x = np.array([[1, 0, 0], [0, a, -d], [0, d, a]])
        about_y = np.array([[b, 0, e], [0, 1, 0], [-e, 0, b]])
        return np.array([[c, -f, 0], [f, c, 0], [0, 0, 1]]) @ about_y @ about_x

    def surface(self, at_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions relative to the objects, and normals, at (..., 2) columns and rows."""
        along, up = np.moveaxis((np.divide(self.pixels, 2) - at_px) * self.pitch_m, -1, 0)
        angle = along * self.curvature_per_m
        sag = along * angle / 2 * np.sinc(angle / (2 * np.pi)) ** 2  # (1 - cos) / curvature
        local = np.stack([along * np.sinc(angle / np.pi), up, -sag], -1)
        normals = np.stack([-np.sin(angle), 0 * angle, -np.cos(angle)], -1)
        centre = np.add(self.centre_m, (0, 0, self.distance_m))
        return local @ self.rotation.T + centre, normals @ self.rotation.T

    def seen(self, at_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Directions from the objects, and each place's solid angle over that of the centre."""

        def solid_angle(positions: np.ndarray, normals: np.ndarray) -> np.ndarray:
            return -(positions * normals).sum(-1) / np.linalg.norm(positions, axis=-1) ** 3

        positions, normals = self.surface(at_px)
        centre = solid_angle(*self.surface(np.divide(self.pixels, 2)))
        directions = positions / np.linalg.norm(positions, axis=-1, keepdims=True)
        return directions, solid_angle(positions, normals) / centre

    def light(self, code: np.ndarray) -> np.ndarray:
        """The light above black, on 0..1, for codes on 0..1."""
        if len(self.response) == 1:
            return code ** self.response[0]
        return np.interp(code, np.linspace(0, 1, len(self.response)), self._levels)

    def code(self, light: np.ndarray) -> np.ndarray:
        if len(self.response) == 1:
            return light ** (1 / self.response[0])
        return np.interp(light, self._levels, np.linspace(0, 1, len(self.response)))

    @property
    def _levels(self) -> np.ndarray:
        return np.subtract(self.response, self.response[0]) / np.ptp(self.response)

    def cells(self, columns: int, rows: int) -> np.ndarray:
        """The centres of a grid of equal cells, (rows, columns, 2)."""
        x, y = (np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows
        return np.stack(np.meshgrid(x, y), -1) * self.pixels

    def nodes(self) -> np.ndarray:
        """Where each tile is brightest, (tiles, 2)."""
        x, y = (np.linspace(0, side, n) for side, n in zip(self.pixels, TILES, strict=True))
        return np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)

    def tiles(self, at_px: np.ndarray) -> np.ndarray:
        """Each tile's light at (..., 2) places, (..., tiles). Together they are white."""
        spacing = np.divide(self.pixels, np.subtract(TILES, 1))
        return (1 - abs(at_px[..., None, :] - self.nodes()) / spacing).clip(min=0).prod(-1)

    def mixed(self, levels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """The light (..., height, width) of tiles at these levels (..., tiles)."""
        grid = self.cells(*size)
        across = self.tiles(grid[0] * (1, 0))[:, : TILES[0]]
        down = self.tiles(grid[:, 0] * (0, 1))[:, :: TILES[0]]
        return down @ levels.reshape(*levels.shape[:-1], *TILES[::-1]) @ across.T

    def tile_shares(self) -> np.ndarray:
        """Each tile's share of the light of a white display."""
        return self.tiles(self.cells(*np.subtract(TILES, 1))).mean((0, 1))

    def anchors(self) -> np.ndarray:
        """The paper's six positions, (6, 2): three across in each of two rows."""
        width, height = self.pixels
        margin = 1.5 * self.sigmas_px()[-1]
        xs, ys = (margin, width / 2, width - margin), (margin, height - margin)
        return np.array([(x, y) for y in ys for x in xs])

    def basis(self) -> list[tuple[np.ndarray, float]]:
        """The centres and standard deviations of the paper's 18 lights, position by position."""
        return [(centre, sigma) for centre in self.anchors() for sigma in self.sigmas_px()]

    def sigmas_px(self) -> tuple[float, ...]:
        return tuple(sigma * min(self.pixels) / _PAPER_ROWS for sigma in BASIS_SIGMAS_PX)


def gaussian(at_px: np.ndarray, centre_px: np.ndarray, sigma_px: float | np.ndarray) -> np.ndarray:
    """The light of the paper's extended source, 1 at its centre."""
    return np.exp(-0.5 * ((at_px - centre_px) ** 2).sum(-1) / sigma_px**2)
