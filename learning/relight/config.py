"""The settings of the `afterlens relight` commands. Loads without torch."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imaging.errors import InputError
from imaging.light_set import Tone
from imaging.options import option
from learning.config import DeviceConfig

MAX_PHOTOGRAPHS, DEFAULT_MINUTES = 32, 2.5
PaperMethod = Literal["B", "C", "D", "E"]


@dataclass(frozen=True)
class PaperSize:
    patch_px: int
    widths: tuple[int, ...]
    batch: int
    patches_a_scene: int | None  # None draws new ones at every step
    passes: int | None  # over all the patches


PRESETS = {
    "small": PaperSize(32, (24, 32, 48, 64), 6, None, None),
    "paper": PaperSize(256, (32, 64, 128, 256, 512, 512), 4, 60, 2700),
}


@dataclass(frozen=True)
class Effort(DeviceConfig):
    minutes: float | None = option(
        None, f"how long to train (default: {DEFAULT_MINUTES}, or the paper preset's)"
    )
    steps: int | None = option(None, "train for this many steps, in place of --minutes")
    photographs: int = option(6, "how many patterns to learn")
    seed: int = option(0, "seed of the weights and of the simulated scenes")
    preset: Literal["small", "paper"] = option("small", "the size of the paper's methods")
    patch_px: int | None = option(
        None, "their patches' side, in place of the preset's", flag="patch"
    )
    widths: tuple[int, ...] = option((), "their U-Net's widths, in place of the preset's")

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise InputError("--minutes and --steps both set the length: give one of them")
        if any(n is not None and n <= 0 for n in (self.minutes, self.steps)) or self.seed < 0:
            raise InputError("--minutes and --steps must be above zero, and --seed not below")
        if not 1 <= self.photographs <= MAX_PHOTOGRAPHS:
            raise InputError(f"--photographs must be from 1 to {MAX_PHOTOGRAPHS}")
        side, widths = self.paper_size.patch_px, self.paper_size.widths
        unit = 2 ** len(widths)
        if side % unit or not unit <= side <= 1024 or not all(0 < w <= 2048 for w in widths):
            raise InputError(f"--patch must be a multiple of {unit} up to 1024, --widths 1 to 2048")

    @property
    def paper_size(self) -> PaperSize:
        size = PRESETS[self.preset]
        side, widths = self.patch_px or size.patch_px, self.widths or size.widths
        return PaperSize(side, widths, size.batch, size.patches_a_scene, size.passes)

    @property
    def seconds(self) -> float:
        return math.inf if self.steps else 60 * (self.minutes or DEFAULT_MINUTES)


@dataclass(frozen=True)
class TrainConfig(Effort):
    method: Literal["default", "B", "C", "D", "E"] = option("default", "ours, or the paper's")
    rig: Path | None = option(None, "a rig file, light set or .lp file: take only its rig")
    start: Path | None = option(None, "the model to start from (default: the shipped one)")
    scratch: bool = option(False, "start from random weights")
    search: int = option(0, "Optuna trials over the paper's widths, each a fifth of the length")


@dataclass(frozen=True)
class ModelConfig(DeviceConfig):
    model: Path | None = option(None, "what `train` wrote (default: one that suits the rig)")


@dataclass(frozen=True)
class PhotoConfig:
    tone: Tone = option("auto", "the files' curve; auto is linear for untagged 16 bits")
    black: Path | None = option(None, "a photograph with the display black (default: black.*)")
    view_deg: float | None = option(
        None, "field of view along the longer side (default: from EXIF, or 32)", flag="view"
    )
    raw: bool = option(False, "where photographs are there as both RAW and JPEG, take the RAW")

    def __post_init__(self) -> None:
        if not 0 <= (self.view_deg or 0) < 150:
            raise InputError("--view must be from 0 to 150 degrees")
