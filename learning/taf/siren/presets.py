"""The sizes and schedules of the paper's method. Loads without torch."""

from dataclasses import dataclass
from typing import Literal

PresetName = Literal["practical", "paper"]


@dataclass(frozen=True)
class Shape:
    """A SIREN: a first sine layer, `hidden` more of the same width, and a linear one."""

    width: int
    hidden: int
    first_omega: float = 30.0


@dataclass(frozen=True)
class Shapes:
    radiance: Shape
    depth: Shape
    flow: Shape | None


@dataclass(frozen=True)
class Stage:
    """A share of the steps, on frames reduced by `factor`."""

    share: float
    factor: int
    rate: float


@dataclass(frozen=True)
class Preset:
    shapes: Shapes
    iterations: int
    stages: tuple[Stage, ...]  # from blank networks
    patch_px: int | None  # None takes one whole frame a step
    mixed_precision: bool


PRESETS = {
    "paper": Preset(
        Shapes(Shape(256, 4), Shape(256, 4), Shape(256, 2)), 2000, (Stage(1, 1, 1e-4),), None, False
    ),
    "practical": Preset(
        Shapes(Shape(256, 4, 120), Shape(128, 3), Shape(64, 1, 3)),
        1000,
        (Stage(0.2, 4, 1e-3), Stage(0.2, 2, 1e-3), Stage(0.6, 1, 1e-3)),
        48,
        True,
    ),
}
