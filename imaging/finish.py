"""How an all-in-focus picture is finished. Loads with the standard library alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imaging.options import option

Bits = Literal["auto", "8", "16"]


@dataclass(frozen=True)
class Finish:
    tones: Literal["auto", "camera", "compressed"] = option(
        "auto", "the camera's own tones, or all of an HDR scene's range; auto compresses a bracket"
    )
    crop: bool = option(False, "keep only what all the frames saw")
    bits: Bits = option("auto", "for PNG, which has 8 otherwise, and TIFF, which has 16")
    depth_out: Path | None = option(None, "also write depth, as this 16-bit PNG or TIFF")
