"""What lights the objects: a display, or lamps in fixed directions."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from imaging.display import Display
from imaging.errors import InputError
from imaging.records import from_record

MAX_LIGHTS = 2000
_SAME_DEG = 3.0


@dataclass(frozen=True)
class Lamps:
    """Lights that are switched one by one, as in an RTI dome or DiLiGenT's frame."""

    directions: tuple[tuple[float, float, float], ...]  # unit vectors in the camera's space

    def __post_init__(self) -> None:
        directions = np.array(self.directions, float).reshape(-1, 3)
        if len(directions) > MAX_LIGHTS:
            raise InputError(f"a rig has at most {MAX_LIGHTS} lights")
        if len(directions) < 4 or np.linalg.svd(directions, compute_uv=False)[2] < 1e-3:
            raise InputError("relighting needs at least 4 lights, spread both across and up")
        if directions[:, 2].mean() < 0.2:
            raise InputError("the lights must be on the camera's side: z points to the camera")

    @property
    def planar(self) -> bool:
        """Whether the lamps are near enough to the camera's axis to stand in for a display."""
        return min(z for _, _, z in self.directions) > 0.6

    def places(self) -> np.ndarray:
        """(lamps, 2): on the plane z = 1 or, for a dome, as the camera sees them."""
        directions = np.array(self.directions)
        return directions[:, :2] / (directions[:, 2:] if self.planar else 1)


Rig = Display | Lamps


def element_directions(rig: Rig) -> np.ndarray:
    """Towards each tile or lamp, the elements that a pattern is mixed from, (elements, 3)."""
    return rig.seen(rig.nodes())[0] if isinstance(rig, Display) else np.array(rig.directions)


def element_shares(rig: Rig) -> np.ndarray:
    """Each element's light at its brightest, over a white display's or over one lamp's."""
    return rig.tile_shares() if isinstance(rig, Display) else np.ones(len(rig.directions))


def pattern_levels(rig: Rig, patterns: np.ndarray) -> tuple[np.ndarray, float]:
    """For shares of light (patterns, elements): how bright each element is, the brightest of all
    being 1, and the light that each pattern then gives."""
    levels = patterns / element_shares(rig)
    return levels / levels.max(), float(1 / levels.max())


def describe(rig: Rig) -> str:
    if isinstance(rig, Lamps):
        return f"{len(rig.directions)} lamps"
    return f"a display {rig.width_m:g} m wide, {rig.distance_m:g} m from the objects"


def difference(a: Rig, b: Rig) -> str | None:
    """Why a model made for rig `a` does not suit `b`, or None where it does."""
    first, second = element_directions(a), element_directions(b)
    if type(a) is not type(b) or len(first) != len(second):
        return f"it is for {describe(a)}, not {describe(b)}"
    degrees = np.degrees(np.arccos((first * second).sum(1).min().clip(-1, 1)))
    if degrees > _SAME_DEG:
        return f"it is for {describe(a)}, with light up to {degrees:.0f}° from where it is here"
    return None


def rig_record(rig: Rig) -> dict[str, Any]:
    return {"kind": type(rig).__name__.lower(), **dataclasses.asdict(rig)}


def rig_from_record(record: Any) -> Rig:
    match record:
        case {"kind": "display", **rest}:
            return from_record(Display, rest, "the rig")
        case {"kind": "lamps", **rest}:
            return from_record(Lamps, rest, "the rig")
    raise InputError("the rig needs a kind: display or lamps")
