"""The settings of `afterlens synth`. Loads without bpy."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imaging import values
from imaging.dataset import MAX_SAMPLES
from imaging.display import Display
from imaging.errors import InputError
from imaging.light_set import MAX_LIGHTS
from imaging.optics import Breathing
from imaging.options import option
from imaging.rig_file import read_rig_file
from imaging.sampling import BEST_PATTERN, Pattern
from imaging.stack import MAX_FRAMES, MAX_PIXELS
from imaging.tone import ToneName

Lighting = Literal["even", "hdr", "mixed"]
Sampling = Literal["sweep", "grid", "F_S", "F_M", "F_L", "F_V", "n-rooks"]


@dataclass(frozen=True)
class SourceConfig:
    """Which scenes to render."""

    blend: Path | None = option(None, "a .blend file, or a folder of them, in place of our scenes")
    count: int | None = option(
        None, "how many samples; more than one make a dataset (default: 1, or one for each file)"
    )
    seed: int = option(0, "seed of the procedural scenes and of the noise")
    varied: bool = option(
        False, "add glass, glaze, thin structures, and scales from macro to a hall", named=True
    )
    models: tuple[Path, ...] = option(
        (), ".blend, glTF and OBJ files, or folders of them, to place in our scenes", named=True
    )
    textures: tuple[Path, ...] = option((), "pictures, or folders, for surfaces", named=True)
    hdris: tuple[Path, ...] = option((), ".exr and .hdr skies, or folders", named=True)
    asset_share: float = option(0.5, "how often these are chosen over our own", named=True)
    blend_share: float = option(1.0, "the share of samples that --blend gives", named=True)
    frame_step: int = option(0, "frames to move on each time a .blend is used again", named=True)
    allow_missing: bool = option(False, "make missing textures grey, and go on", named=True)
    builder: str | None = option(
        None, "FILE.py:FUNCTION, called with an empty scene and a random generator", named=True
    )
    splits: tuple[float, float, float] = option(
        (0.8, 0.1, 0.1), "the shares of scenes in train, val and test", named=True
    )

    def __post_init__(self) -> None:
        if self.seed < 0 or not (self.count is None or 1 <= self.count <= MAX_SAMPLES):
            raise InputError(f"--count must be from 1 to {MAX_SAMPLES} and --seed at least 0")
        if not (0 <= self.asset_share <= 1 and 0.001 <= self.blend_share <= 1):
            raise InputError("--asset-share must be from 0 to 1, and --blend-share from 0.001")
        if min(self.splits) < 0 or not any(self.splits):
            raise InputError("--splits cannot be negative, or all zero")
        only_files = self.blend and self.blend_share == 1
        if self.builder and only_files:
            raise InputError("--blend leaves no sample for --builder: lower --blend-share")
        if (self.models or self.textures or self.hdris) and (self.builder or only_files):
            raise InputError(
                "--models, --textures and --hdris go into our own scenes: leave out --builder, or "
                "lower --blend-share"
            )


@dataclass(frozen=True)
class SceneConfig(SourceConfig):
    lighting: Lighting = option(
        "even", "the procedural scene's light; hdr also sweeps exposure; mixed takes turns"
    )
    rgbd: Path | None = option(None, "a folder with a picture and its depth, or a folder of those")
    depth_unit_m: float | None = option(
        None,
        "what one code of their depth pictures measures, such as 1mm",
        parse=values.distance_m,
        flag="depth-unit",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rgbd and (self.blend or self.builder or self.models or self.textures or self.hdris):
            raise InputError("--rgbd replaces the scene: leave out the other sources")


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
        (), "f-numbers (default: by --blur-step)", parse=values.f_number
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
    sampling: Sampling = option(
        "sweep", "a focus sweep, the TAF paper's grid, one of its sections, or n-rooks in it"
    )
    pattern: Pattern = option(BEST_PATTERN, "how exposure runs through a section, from near to far")
    blur_step_px: float = option(
        2.0, "pixels more blur a frame, which the automatic f-number gives", flag="blur-step"
    )

    def __post_init__(self) -> None:
        if self.sampling != "sweep":
            if self.shutter_s or self.vary_aperture or 1 in map(len, self._lists().values()):
                raise InputError(
                    f"--sampling {self.sampling} takes --focus, --f-number and --ev as the grid's "
                    "whole axes, and neither --shutter nor --vary-aperture"
                )
            if not 2 <= self.frame_count <= 6:
                raise InputError("the grid has 2 to 6 steps a side")
        if self.shutter_s and self.ev:
            raise InputError("--shutter and --ev both set the exposure: give one of them")
        if not 1 <= self.frame_count <= MAX_FRAMES or not 0 <= self.novel <= MAX_FRAMES:
            raise InputError(f"a stack has 1 to {MAX_FRAMES} frames")
        _check_size(self.size)
        if self.focus_range_m and (self.focus_m or self.focus_range_m[0] >= self.focus_range_m[1]):
            raise InputError("--focus-range goes from near to far, and replaces --focus")
        if self.samples < 1 or self.full_well_e < 0 or self.read_noise_e < 0:
            raise InputError("--samples must be at least 1, and noise settings cannot be negative")
        if not 0 < self.blur_step_px < math.inf:
            raise InputError("--blur-step must be above zero")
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
    rig: Path | None = option(None, "a rig file, whose display replaces the display's options")

    def __post_init__(self) -> None:
        _check_size(self.size)
        if self.samples < 1 or self.points < 0 or self.subject_m == math.inf:
            raise InputError("--samples must be at least 1, --points at least 0, --subject finite")
        if self.points + len(self.patterns) > MAX_LIGHTS // 2:
            raise InputError(f"at most {MAX_LIGHTS // 2} points and patterns can be rendered")

    def display(self, given: Display) -> Display:
        if self.rig and given != Display():
            raise InputError("--rig brings its own display: leave out the display's options")
        return read_rig_file(self.rig).display if self.rig else given


@dataclass(frozen=True)
class RgbdConfig(SourceConfig):
    count: int | None = option(210, "how many samples")
    lighting: Lighting = option("mixed", "the procedural scene's light; mixed takes turns")
    size: tuple[int, int] = option((768, 512), "width and height")
    samples: int = option(3, "Cycles samples a pixel")

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_size(self.size)
        if self.samples < 1:
            raise InputError("--samples must be at least 1")


@dataclass(frozen=True)
class RunConfig:
    """Where and how to render. None of this changes a sample."""

    workers: int = option(1, "Blender processes on this machine; 0 renders in this process")
    shard: str | None = option(None, "I/N: render every Nth sample; I runs from 0 or from 1")
    scheduler: str | None = option(None, "a Dask scheduler's address: its workers render")
    device: Literal["auto", "cpu", "gpu"] = option("auto", "auto is a GPU where there is one")
    threads: int | None = option(None, "threads of each Blender (default: its share of the cores)")
    blender: Path | None = option(None, "a Blender executable, in place of this one or of bpy")
    retries: int = option(2, "how often a sample that crashed is tried again")
    timeout_s: float | None = option(
        None, "seconds after which a sample counts as crashed", flag="timeout"
    )
    verify: bool = option(False, "read finished samples through, not only their files' sizes")

    def __post_init__(self) -> None:
        if not (0 <= self.workers <= 256 and self.retries >= 0):
            raise InputError("--workers must be from 0 to 256, and --retries at least 0")
        if not (self.threads is None or 0 < self.threads <= 1024):
            raise InputError("--threads must be from 1 to 1024")
        if self.timeout_s is not None and self.timeout_s <= 0:
            raise InputError("--timeout must be above zero")
        if self.scheduler and self.workers != 1:
            raise InputError("--scheduler uses its own workers: leave out --workers")
        if not self.workers and (self.blender or self.timeout_s):
            raise InputError("--blender and --timeout need --workers 1 or more")
        self.indices(1)

    def indices(self, count: int) -> range:
        """The shard's samples. Shard N is shard 0, so arrays may count from either."""
        found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", self.shard or "0/1")
        shard, shards = map(int, found.groups()) if found else (0, 0)
        if not shards or shard > shards:
            raise InputError(f"--shard is I/N with I from 0 to N, not {self.shard!r}")
        return range(shard % shards, count, shards)
