"""The settings of `afterlens study`. Loads without torch."""

from dataclasses import dataclass
from pathlib import Path

from imaging import values
from imaging.errors import InputError
from imaging.options import option

STUDIES = {
    "sampling": "F_S, F_M, F_L, F_V and n-rooks (Tables 1 to 6)",
    "tone": "implicit against explicit tone mapping (Figure 10)",
    "kernel": "the defocus map and its disk kernels (Figure 11)",
    "fusion": "HDR fusion and varying-aperture photography (Figure 12)",
    "frames": "stacks of two, three and five frames (Figure 18)",
    "breathing": "with and without breathing, and with and without the flow",
    "rgbd": "depth and all-in-focus pictures from RGB-D stacks (Tables 7 and 8)",
    "aperture": "how much more blur each frame should have, which sets the planner's default",
}


@dataclass(frozen=True)
class StudyConfig:
    scenes: int = option(5, "how many procedural scenes")
    seed: int = option(700, "which scenes")
    size: tuple[int, int] = option((384, 256), "width and height")
    samples: int = option(64, "Cycles samples a pixel")
    patterns: int = option(4, "sampling: how many of the four patterns")
    photos: tuple[Path, ...] = option((), "sampling: real grids for Table 1, from `capture taf`")
    rgbd: Path | None = option(None, "rgbd: pictures with depth (default: rendered ones)")
    depth_unit_m: float | None = option(
        None,
        "rgbd: what one code of whole-number depth measures",
        parse=values.distance_m,
        flag="depth-unit",
    )
    cvvdp: bool = option(False, "add ColorVideoVDP, which is an extra")
    data: Path | None = option(None, "keep the stacks here, for other studies (default: OUT/data)")

    def __post_init__(self) -> None:
        if not (1 <= self.scenes <= 1000 and 1 <= self.patterns <= 4):
            raise InputError("--scenes must be from 1 to 1000, and --patterns from 1 to 4")
        if min(self.size) < 32:
            raise InputError("--size must be at least 32 × 32")
