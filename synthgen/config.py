"""The settings of `afterlens synth`. Loads without bpy."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imaging import values
from imaging.errors import InputError
from imaging.light_set import MAX_LIGHTS
from imaging.optics import Breathing
from imaging.options import option
from imaging.stack import MAX_FRAMES, MAX_PIXELS
from imaging.tone import ToneName

Lighting = Literal["even", "hdr"]


@dataclass(frozen=True)
class SourceConfig:
    """Which scenes to render."""

    blend: Path | None = option(None, "a .blend file, in place of the procedural scene")
    count: int = option(1, "how many scenes; more than one go into numbered folders")
    seed: int = option(0, "seed of the procedural scenes and of the noise")

    def __post_init__(self) -> None:
        if self.count < 1 or self.seed < 0:
            raise InputError("--count must be at least 1 and --seed at least 0")

    def folders(self, out: Path) -> list[Path]:
        return [out] if self.count == 1 else [out / f"{i:05d}" for i in range(self.count)]


@dataclass(frozen=True)
class SceneConfig(SourceConfig):
    lighting: Lighting = option("even", "the procedural scene's light; hdr also sweeps exposure")


def _check_size(size: tuple[int, int] | None) -> None:
    if size and (min(size) < 4 or size[0] * size[1] > MAX_PIXELS):
        raise InputError(f"--size must be from 4 × 4 to {MAX_PIXELS // 10**6} megapixels")


@dataclass(frozen=True)
class StackConfig:
    """How to photograph a scene. A list holds one value for all frames, or one for each."""

    focus_m: tuple[float, ...] = option(
        (),
        "focus distances (default: even steps in dioptres over the scene's depth)",
        parse=values.distance_m,
        flag="focus",
    )
    f_number: tuple[float, ...] = option(
        (), "f-numbers (default: 3 pixels more blur a frame)", parse=values.f_number
    )
    shutter_s: tuple[float, ...] = option(
        (),
        "exposure times; the middle frame is exposed at 0",
        parse=values.shutter_s,
        flag="shutter",
    )
    ev: tuple[float, ...] = option((), "total exposures in stops, in place of --shutter")
    frames: int = option(5, "how many frames, where no list says")
    novel: int = option(0, "further frames at other settings, kept out of the fit to evaluate it")
    breathing: Breathing = option("paper", "the paper's equation 1, the exact thin lens, or none")
    alpha: float = option(0.0001, "strength of breathing in equation 1")
    focal_length_mm: float | None = option(
        None, "focal length (default: the camera's)", parse=values.length_mm, flag="focal-length"
    )
    size: tuple[int, int] | None = option(None, "width and height (default: the scene's)")
    samples: int = option(64, "Cycles samples a pixel")
    tone: ToneName = option("srgb", "the camera's tone curve")
    full_well_e: float = option(20000.0, "electrons at white; 0 for no noise", flag="full-well")
    read_noise_e: float = option(3.0, "read noise in electrons", flag="read-noise")
    focus_range_m: tuple[float, float] | None = option(
        None,
        "the nearest and farthest focus, in place of the scene's",
        parse=values.distance_m,
        flag="focus-range",
    )
    vary_aperture: bool = option(False, "close every second frame's automatic f-number by a stop")

    def __post_init__(self) -> None:
        if self.shutter_s and self.ev:
            raise InputError("--shutter and --ev both set the exposure: give one of them")
        if not 1 <= self.frame_count <= MAX_FRAMES or not 0 <= self.novel <= MAX_FRAMES:
            raise InputError(f"a stack has 1 to {MAX_FRAMES} frames")
        _check_size(self.size)
        if self.focus_range_m and (self.focus_m or self.focus_range_m[0] >= self.focus_range_m[1]):
            raise InputError("--focus-range goes from near to far, and replaces --focus")
        if self.samples < 1 or self.full_well_e < 0 or self.read_noise_e < 0:
            raise InputError("--samples must be at least 1, and noise settings cannot be negative")
        if any(abs(ev) > 60 for ev in self.ev):
            raise InputError("--ev must be within ±60 stops")
        for name, given in self._lists().items():
            if given:
                values.per_frame(name, given, self.frame_count)

    def _lists(self) -> dict[str, tuple[float, ...]]:
        return {
            "--focus": self.focus_m,
            "--f-number": self.f_number,
            "--shutter": self.shutter_s,
            "--ev": self.ev,
        }

    @property
    def frame_count(self) -> int:
        longest = max(map(len, self._lists().values()))
        return longest if longest > 1 else self.frames


@dataclass(frozen=True)
class LightSetConfig:
    """What to show on the display, and how to photograph the scene under it."""

    points: int = option(30, "random point lights, as truth; the paper tests with 153")
    basis: bool = option(True, "the paper's 18 lights: six positions, three sizes")
    tiles: bool = option(True, "32 overlapping tiles, which add up to any model's patterns")
    patterns: tuple[Path, ...] = option((), "pictures to show, photographed into photos/")
    mono: bool = option(False, "a monochrome camera")
    size: tuple[int, int] | None = option(None, "width and height (default: the scene's)")
    samples: int = option(16, "Cycles samples a pixel")
    subject_m: float | None = option(
        None,
        "how far a .blend's subject is; the rig is scaled to it (default: the middle of the view)",
        parse=values.distance_m,
        flag="subject",
    )
    camera: str | None = option(None, "the name of a .blend's camera (default: the active one)")

    def __post_init__(self) -> None:
        _check_size(self.size)
        if self.samples < 1 or self.points < 0 or self.subject_m == math.inf:
            raise InputError("--samples must be at least 1, --points at least 0, --subject finite")
        if self.points + len(self.patterns) > MAX_LIGHTS // 2:
            raise InputError(f"at most {MAX_LIGHTS // 2} points and patterns can be rendered")


@dataclass(frozen=True)
class RgbdConfig:
    count: int = option(210, "how many scenes")
    seed: int = option(0, "seed of the scenes")
    size: tuple[int, int] = option((768, 512), "width and height")
    samples: int = option(3, "Cycles samples a pixel")
