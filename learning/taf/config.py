"""The settings of the `afterlens taf` commands. Loads without torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imaging import values
from imaging.errors import InputError
from imaging.options import option
from learning.config import DeviceConfig
from learning.taf.siren.presets import PresetName

MAX_SWEEP, MAX_ITERATIONS = 10000, 10**6
Method = Literal["fast", "siren"]


@dataclass(frozen=True)
class SolverConfig(DeviceConfig):
    method: Method = option("fast", "our solver, or the TAF paper's neural fields")
    preset: PresetName = option(
        "practical", "siren: a quicker schedule, or the paper's", named=True
    )
    start: Literal["auto", "fast", "blank"] = option(
        "auto", "siren: from the fast solver's result, as the practical preset does", named=True
    )
    iterations: int | None = option(
        None, "siren: how many (default: the preset's). The paper's visit every frame", named=True
    )
    perceptual: str | None = option(
        None,
        "siren: add the VGG16 term, with weights such as timm/vgg16.tv_in1k or a .safetensors file",
        named=True,
    )

    def __post_init__(self) -> None:
        chosen = (self.preset, self.start, self.iterations, self.perceptual)
        if self.method == "fast" and chosen != ("practical", "auto", None, None):
            raise InputError("--preset, --start, --iterations and --perceptual need --method siren")
        if not (self.iterations is None or 1 <= self.iterations <= MAX_ITERATIONS):
            raise InputError(f"--iterations must be from 1 to {MAX_ITERATIONS}")


@dataclass(frozen=True)
class FitConfig(SolverConfig):
    order: Literal["auto", "near-to-far", "far-to-near"] = option(
        "auto", "which way the files run, in place of what the pictures show of near and far"
    )
    depth_megapixels: float | None = option(
        None,
        "largest size at which depth is estimated; the picture keeps all its detail (default: 0.4, "
        "and 0.1 for siren)",
    )
    tone_mapper: Literal["implicit", "explicit"] = option(
        "implicit", "learn the tone curve, or take it to be sRGB"
    )
    flow: bool = option(True, "correct breathing and shake")
    checkpoint: Path | None = option(
        None, "siren: a folder that saves the fit as it goes (default: beside --out, until it ends)"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0.01 <= self.megapixels <= 4:
            raise InputError("--depth-megapixels must be from 0.01 to 4")
        if self.checkpoint and self.method == "fast":
            raise InputError("--checkpoint needs --method siren")

    @property
    def megapixels(self) -> float:
        usual = 0.1 if self.method == "siren" else 0.4
        return usual if self.depth_megapixels is None else self.depth_megapixels


@dataclass(frozen=True)
class Shot:
    """A picture to take. What is left out stays as in the stack's middle frame."""

    focus_m: float | None = option(None, "focus distance", parse=values.distance_m, flag="focus")
    focus_at: tuple[int, int] | None = option(
        None, "focus on this column and row of all_in_focus.exr, from the top left"
    )
    f_number: float | None = option(None, "f-number", parse=values.f_number)
    ev: float | None = option(None, "total exposure in stops, on the stack's own scale")
    shutter_s: float | None = option(
        None,
        "exposure time, in place of --ev: the aperture then changes brightness",
        parse=values.shutter_s,
        flag="shutter",
    )
    iso: float | None = option(None, "ISO speed, in place of --ev", parse=values.iso)
    breathing: bool = option(True, "show the field of view that the lens has at this focus")

    def __post_init__(self) -> None:
        if self.focus_m is not None and self.focus_at is not None:
            raise InputError("--focus and --focus-at both set the focus: give one of them")
        if self.ev is not None and (self.shutter_s or self.iso):
            raise InputError("--ev replaces --shutter and --iso: give one or the other")
        if abs(self.ev or 0) > 60:
            raise InputError("--ev must be within ±60 stops")


@dataclass(frozen=True)
class Sweep:
    """Where a series of shots ends. It moves in even steps of dioptres and stops."""

    frames: int = option(1, "how many pictures; more than one go, numbered, into the folder --out")
    to_focus_m: float | None = option(
        None, "the last focus distance", parse=values.distance_m, flag="to-focus"
    )
    to_focus_at: tuple[int, int] | None = option(None, "the last pixel in focus")
    to_f_number: float | None = option(None, "the last f-number", parse=values.f_number)
    to_ev: float | None = option(None, "the last total exposure")
    format: Literal["png", "jpg", "tif", "exr"] = option("png", "the numbered pictures' format")

    def __post_init__(self) -> None:
        if not 1 <= self.frames <= MAX_SWEEP:
            raise InputError(f"--frames must be from 1 to {MAX_SWEEP}")
        if self.frames == 1 and self.moves:
            raise InputError("the --to-… options need --frames 2 or more")

    @property
    def moves(self) -> bool:
        ends = (self.to_focus_m, self.to_focus_at, self.to_f_number, self.to_ev)
        return any(end is not None for end in ends)


@dataclass(frozen=True)
class TrainConfig:
    examples: int = option(720, "how many stacks to simulate from the scenes")
    depth_steps: int = option(8000, "training steps of the depth network")
    polish_steps: int = option(5000, "training steps of the polishing network")
    carry_on: bool = option(False, "start from the shipped networks, not from random ones")
