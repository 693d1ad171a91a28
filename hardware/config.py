"""The settings of `afterlens calibrate` and `afterlens capture`. Loads inside Blender."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from imaging import values
from imaging.display import Display
from imaging.errors import InputError
from imaging.options import option
from imaging.rig_file import offset_m

JOURNAL, PHOTOS, RESULT = "capture.json", "photos", "result"  # in a capture's folder
MAX_AVERAGE, MAX_POINTS, MAX_FOCUS_STEPS, MAX_FOCUS_PLANES = 64, 1000, 5000, 28
Files = Literal["jpeg", "raw", "both"]
_LAPTOP_WIDTH_M, _LAPTOP_DISTANCE_M, _BEZEL_M = 0.3, 0.35, 0.008


@dataclass(frozen=True)
class CameraConfig:
    camera: str = option(
        "auto",
        "gphoto2[:PORT], webcam[:NUMBER], dc1394[:GUID], pylon[:SERIAL], pylon-gige[:SERIAL], "
        "folder:PATH or simulated; auto is the first that `afterlens doctor` lists",
    )
    files: Files = option("jpeg", "what a Canon records")
    trigger: str | None = option(None, "with folder:PATH, a command that takes a photograph")
    patience_s: float = option(
        300.0, "with folder:PATH, seconds to wait for each photograph", flag="patience"
    )

    def __post_init__(self) -> None:
        if self.trigger and not self.camera.startswith("folder:"):
            raise InputError("--trigger goes with --camera folder:PATH")
        if self.patience_s <= 0:
            raise InputError("--patience must be above zero")


@dataclass(frozen=True)
class ExposureConfig:
    f_number: float | None = option(None, "the aperture (default: chosen)", parse=values.f_number)
    iso: float = option(100.0, "ISO speed, where the camera has one", parse=values.iso)


@dataclass(frozen=True)
class ScreenConfig:
    monitor: int | None = option(
        None, "as `afterlens doctor` numbers them (default: the rig's, or 1)"
    )
    area_px: tuple[int, int, int, int] | None = option(
        None, "left, top, width and height of the part to light (default: all)", flag="area"
    )

    @property
    def number(self) -> int:
        return 1 if self.monitor is None else self.monitor


@dataclass(frozen=True)
class Placement:
    """What a tape measure says. Whatever is left out is as on a laptop with its own webcam."""

    width_m: float | None = option(
        None, "the lit area's width along the glass", parse=values.distance_m, flag="display-width"
    )
    distance_m: float | None = option(
        None, "from the camera to the objects", parse=values.distance_m, flag="distance"
    )
    centre_m: tuple[float, float, float] | None = option(
        None,
        "its centre: right of, above and behind the camera",
        parse=offset_m,
        flag="display-centre",
    )
    turn_deg: tuple[float, float, float] = option(
        (0.0, 0.0, 0.0), "its turn about the camera's x, y and z axes", flag="display-turn"
    )
    curvature_per_m: float = option(
        0.0, "1 / its radius in metres; 0 is flat", flag="display-curvature"
    )

    def display(self, pixels: tuple[int, int]) -> Display:
        width_m = self.width_m or _LAPTOP_WIDTH_M
        below_m = width_m * pixels[1] / pixels[0] / 2 + _BEZEL_M
        return Display(
            pixels,
            width_m,
            self.centre_m or (0.0, -round(below_m, 4), 0.0),
            self.turn_deg,
            self.curvature_per_m,
            distance_m=self.distance_m or _LAPTOP_DISTANCE_M,
        )

    def notes(self) -> list[str]:
        assumed = [
            text
            for value, text in (
                (self.width_m, f"{_LAPTOP_WIDTH_M * 100:g} cm wide (--display-width)"),
                (self.centre_m, "just below the camera (--display-centre)"),
                (self.distance_m, f"{_LAPTOP_DISTANCE_M * 100:g} cm from the objects (--distance)"),
            )
            if value is None
        ]
        return [f"The display was taken to be a laptop's: {', '.join(assumed)}."] * bool(assumed)


@dataclass(frozen=True)
class CalibrationConfig:
    mirror: bool = option(True, "measure the display's place with a flat mirror")
    cover: bool = option(True, "ask to cover the display, to tell its black from the room's light")


@dataclass(frozen=True)
class LightsConfig:
    lights: Literal["patterns", "training"] = option(
        "patterns", "the model's patterns, or the paper's 18 lights, point lights and our tiles"
    )
    points: int = option(30, "how many point lights a training capture has")
    seed: int = option(0, "seed of their places")
    average: int | None = option(
        None, "frames to average for each light (default: 4 from video, 1 from a shutter)"
    )
    side_px: int = option(2000, "the longest side of the light set's pictures", flag="side")
    accept: bool = option(False, "finish even though the scene or the room's light changed")

    def __post_init__(self) -> None:
        if not (1 <= self.points <= MAX_POINTS and self.seed >= 0 and self.side_px >= 32):
            raise InputError(f"--points is 1 to {MAX_POINTS}, --seed from 0 and --side from 32")
        if self.average is not None and not 1 <= self.average <= MAX_AVERAGE:
            raise InputError(f"--average must be from 1 to {MAX_AVERAGE}")


@dataclass(frozen=True)
class OpticsConfig:
    focal_length_mm: float | None = option(
        None, "the lens's real one (default: EXIF)", parse=values.length_mm, flag="focal-length"
    )
    sensor_width_mm: float | None = option(
        None, "its longer side (default: EXIF)", parse=values.length_mm, flag="sensor-width"
    )


@dataclass(frozen=True)
class StackPlanConfig:
    near_m: float | None = option(None, "the nearest thing", parse=values.distance_m, flag="near")
    far_m: float | None = option(None, "the farthest, or inf", parse=values.distance_m, flag="far")
    lens: Path | None = option(None, "what `calibrate lens` wrote (default: you turn the ring)")
    planes: int | None = option(None, "how many focus distances (default: as the aperture needs)")
    sweep: Literal["focus", "exposure", "aperture", "grid"] = option(
        "focus", "what changes besides the focus; grid is 3 apertures by 3 exposures at each focus"
    )
    stops: float = option(4.0, "the range of such a sweep")
    shutter_s: float | None = option(
        None, "the middle exposure time (default: metered)", parse=values.shutter_s, flag="shutter"
    )
    novel: int = option(0, "extra frames between the others, kept out of the fit to test it")

    def __post_init__(self) -> None:
        if self.near_m is None or self.far_m is None:
            raise InputError("give the scene's depth with --near and --far")
        if not self.near_m < self.far_m:
            raise InputError("--near must be less than --far")
        if self.planes is not None and not 2 <= self.planes <= MAX_FOCUS_PLANES:
            raise InputError(f"--planes must be from 2 to {MAX_FOCUS_PLANES}")
        if not (0 < self.stops <= 12 and 0 <= self.novel <= 4):
            raise InputError("--stops is above 0 and up to 12, and --novel from 0 to 4")


@dataclass(frozen=True)
class LensConfig:
    at_m: tuple[float, ...] = option(
        (), "two or more distances to stand a target at", parse=values.distance_m, flag="at"
    )
    step_size: int = option(2, "the camera's focus step, from 1 (fine) to 3 (coarse)")
    home_steps: int = option(60, "coarse steps that surely reach the lens's near end")
    most_steps: int = option(400, "how far to search for each target")

    def __post_init__(self) -> None:
        if len(set(self.at_m)) < max(2, len(self.at_m)) or math.inf in self.at_m:
            raise InputError("--at needs two or more different distances, short of infinity")
        if self.step_size not in (1, 2, 3):
            raise InputError("--step-size is 1, 2 or 3")
        if not all(0 < n <= MAX_FOCUS_STEPS for n in (self.home_steps, self.most_steps)):
            raise InputError(f"--home-steps and --most-steps are from 1 to {MAX_FOCUS_STEPS}")
