"""The settings of `afterlens relight render`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from imaging import values
from imaging.errors import InputError
from imaging.options import option
from imaging.relit import Vector
from imaging.tone import srgb_decode

MAX_LIGHTS, MAX_FRAMES = 1024, 10000


@dataclass(frozen=True)
class Lamp:
    """A light at x and y of `light_at`, with a standard deviation in degrees."""

    x: float
    y: float
    size_deg: float = 0.0
    colour: Vector = (1.0, 1.0, 1.0)  # linear; it holds the strength too

    def __post_init__(self) -> None:
        if not 0 <= self.size_deg <= 45 or not 0 <= min(self.colour) <= max(self.colour) <= 1e6:
            raise InputError("a light's size is 0 to 45 degrees, and its strength 0 to a million")
        if max(abs(self.x), abs(self.y)) > 20:
            raise InputError("a light's x and y are -1 to 1 across the rig, and at most ±20")


def parse_lamp(words: list[str]) -> Lamp:
    """X Y, then any of size=DEGREES, strength=NUMBER and colour=RRGGBB."""
    if len(words) < 2:
        raise InputError("--light needs X and Y")
    size, strength, colour = 0.0, 1.0, np.ones(3)
    for word in words[2:]:
        name, _, text = word.lower().partition("=")
        if name == "size":
            size = values.number(text)
        elif name == "strength":
            strength = values.number(text)
        elif name in ("colour", "color") and re.fullmatch("#?[0-9a-f]{6}", text):
            colour = srgb_decode(np.array([*bytes.fromhex(text[-6:])]) / 255)
        else:
            raise InputError(f"{word!r} is not size=DEGREES, strength=NUMBER or colour=RRGGBB")
    red, green, blue = (strength * colour).tolist()
    return Lamp(values.number(words[0]), values.number(words[1]), size, (red, green, blue))


@dataclass(frozen=True)
class Scenery:
    """Light besides the lamps, and the exposure."""

    pattern: Path | None = option(None, "a picture shown on the display")
    hdri: Path | None = option(None, "an equirectangular .exr or .hdr; the camera faces its middle")
    turn_deg: float = option(0.0, "degrees that the camera turns left in the HDRI", flag="turn")
    ev: float = option(0.0, "exposure in stops, from that of the photographs")
    parts: int = option(64, "how many lights stand in for a pattern or an HDRI")

    def __post_init__(self) -> None:
        if not 1 <= self.parts <= MAX_LIGHTS or abs(self.ev) > 40:
            raise InputError(f"--parts must be from 1 to {MAX_LIGHTS}, and --ev within ±40")


@dataclass(frozen=True)
class LightPath:
    frames: int = option(1, "move the first light, and write this many pictures into a folder")
    path: tuple[float, ...] = option((), "X Y X Y … that it goes through (default: a loop)")
    format: Literal["png", "jpg", "tif", "exr"] = option("png", "the frames' type")

    def __post_init__(self) -> None:
        if not 1 <= self.frames <= MAX_FRAMES:
            raise InputError(f"--frames must be from 1 to {MAX_FRAMES}")
        if self.path and (len(self.path) % 2 or len(self.path) < 4 or self.frames < 2):
            raise InputError("--path needs two or more X Y pairs, and --frames")

    def places(self) -> np.ndarray:
        """(frames, 2), at an even speed."""
        if not self.path:
            turns = np.linspace(0, 2 * np.pi, self.frames, endpoint=False)
            return 0.8 * np.column_stack([np.cos(turns), np.sin(turns)])
        corners = np.reshape(self.path, (-1, 2))
        along = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
        steps = np.linspace(0, along[-1], self.frames)
        return np.column_stack([np.interp(steps, along, axis) for axis in corners.T])
