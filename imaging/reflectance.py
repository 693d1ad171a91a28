"""A reflectance field: each pixel's brightness as a closed form in the light's direction.

    value = matte colour · (lit · open + fill) + gloss colour · open · (sharp lobe + broad lobe)

`lit` is a polynomial in the direction, softly cut off at zero as n·l is. `open` is the product of
two shadow edges. A lobe is e w / (w + d²)², GGX's shape, at distance d from its centre among the
slopes of the half vector. `fill` is bounced light. A light of angular size s softens the cut-off,
the edges and the lobes by what a blur of that size would.

`shade` uses nothing but operators, so training runs it on torch tensors and rendering on arrays.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

LIT, KNEE, EDGES, FILL = slice(0, 6), 6, (slice(7, 11), slice(11, 15)), slice(15, 19)
LOBES = (19, 23)  # each is a centre (2), a squared width and an energy
MATTE, GLOSS = slice(27, 30), slice(30, 33)
PLANES = 33
_HALF, _SIZE = 6, 8  # in a light's description, after the polynomial's terms


@dataclass(frozen=True)
class Span:
    """Where a rig's lights lie. Fields measure directions from there, so all rigs look alike."""

    centre: tuple[float, float, float]
    spread: float  # the root mean square of the sine of the lights' angle from the centre

    @classmethod
    def of(cls, directions: np.ndarray) -> "Span":
        centre = directions.mean(0) / np.linalg.norm(directions.mean(0))
        return cls(tuple(centre.tolist()), float(np.sqrt(1 - np.mean((directions @ centre) ** 2))))

    def describe(self, directions: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """What `shade` needs of lights (lights, 3) with standard deviations in radians."""
        centre = np.array(self.centre)
        right = np.cross((0, 1, 0), centre) / np.hypot(centre[0], centre[2])
        x, y, z = np.stack([right, np.cross(centre, right), centre]) @ directions.T
        x, y = x / self.spread, y / self.spread
        terms = [np.ones_like(x), x, y, (1 - z) / self.spread**2 - 0.5, (x * x - y * y) / 2, x * y]
        described = [*terms, self.slopes(directions), (sizes / self.spread) ** 2]
        return np.column_stack(described).astype(np.float32)

    def slopes(self, directions: np.ndarray) -> np.ndarray:
        """Of the half vectors between these directions and the camera's axis, (lights, 2)."""
        slopes = directions[:, :2] / (directions[:, 2:] + 1).clip(min=0.05)
        return 2 * (slopes - np.divide(self.centre[:2], self.centre[2] + 1)) / self.spread

    def direction(self, slopes: np.ndarray) -> np.ndarray:
        """The inverse of `slopes`, for one light."""
        plane = slopes * self.spread / 2 + np.divide(self.centre[:2], self.centre[2] + 1)
        return np.r_[2 * plane, 1 - plane @ plane] / (1 + plane @ plane)


def shade(planes: Any, lights: Any, sized: bool = True) -> tuple[Any, Any]:
    """The matte and gloss factors (..., lights, pixels) of planes (..., PLANES, pixels).

    `lights` is (..., lights, 9), from `Span.describe`. Without `sized`, all are points.
    """
    size = lights[..., _SIZE, None]

    def plane(index: int) -> Any:
        return planes[..., index : index + 1, :]

    def polynomial(rows: slice) -> Any:
        return lights[..., : rows.stop - rows.start] @ planes[..., rows, :]

    def softness(least: Any, rows: slice, gain: float) -> Any:
        if not sized:
            return least
        return least + (plane(rows.start + 1) ** 2 + plane(rows.start + 2) ** 2) * (gain * size)

    def opening(rows: slice) -> Any:
        side = polynomial(rows)
        return 1 + side / (side * side + softness(1.0, rows, 1.3)) ** 0.5

    def lobe(first: int) -> Any:
        x = plane(first) - lights[..., _HALF, None]
        y = plane(first + 1) - lights[..., _HALF + 1, None]
        width = plane(first + 2) + 1.5 * size if sized else plane(first + 2)
        reach = x * x + y * y + width
        return plane(first + 3) * width / (reach * reach)

    facing, opened = polynomial(LIT), opening(EDGES[0]) * opening(EDGES[1])
    lit = facing + (facing * facing + softness(plane(KNEE), LIT, 0.64)) ** 0.5
    return lit * opened + polynomial(FILL), (lobe(LOBES[0]) + lobe(LOBES[1])) * opened
