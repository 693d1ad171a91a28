"""What the Capture panel stores. These names are in users' .blend files: never rename them."""

import re
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    StringProperty,
)

from hardware.config import MAX_AVERAGE, MAX_FOCUS_PLANES, MAX_POINTS, LightsConfig
from learning.validation import ValidateConfig

from .settings import _count, _path

cameras = ["auto", "gphoto2", "webcam", "pylon", "dc1394", "folder", "simulated"]


def add_found(notes: list[str]) -> None:
    """Offer the cameras that `afterlens capture devices` listed."""
    found = re.findall(r"--camera (\S+), ", "\n".join(notes))
    cameras.extend(name for name in found if name not in cameras)


def _typed(name: str, description: str) -> Any:
    """Text, so that real lengths do not follow the scene's units."""
    return StringProperty(name=name, description=description)


def _switch(name: str, description: str, default: bool) -> Any:
    return BoolProperty(name=name, description=description, default=default, options=set())


def _or_automatic(name: str, description: str, most: int) -> Any:
    return IntProperty(name=name, description=description, min=0, max=most, options=set())


class Capture(bpy.types.PropertyGroup):
    camera: StringProperty(
        name="Camera",
        description="A kind of camera, or one that Find listed. Folder watches a tethering program",
        default="auto",
        search=lambda self, context, text: cameras,
    )
    watched: _path("watched", "Folder", "Where the tethering program saves its photographs")
    watched_was: StringProperty()
    files: EnumProperty(
        name="Files",
        description="What a Canon records",
        items=(("jpeg", "JPEG", ""), ("raw", "RAW", ""), ("both", "RAW and JPEG", "")),
        options=set(),
    )
    f_number: _typed("F-Stop", "As in 2.8. Empty chooses one for a stack, and otherwise keeps it")
    iso: _typed("ISO", "As in 400. Empty is 100")

    monitor: IntProperty(
        name="Monitor", description="As Find numbers them", default=1, min=1, options=set()
    )
    width: _typed("Display Width", "Along the glass, as in 49cm. Empty is a laptop's")
    distance: _typed("Objects At", "From the camera, as in 40cm. Empty is as before a laptop")
    mirror: _switch("With a Mirror", "Measure the display's place with a flat mirror", True)
    centre: _typed("Centre", "Right of, above and behind the camera, as in 0 16cm 0")
    turn: FloatVectorProperty(
        name="Turn", description="About the camera's axes", subtype="EULER", options=set()
    )
    curvature: FloatProperty(
        name="Curvature", description="1 / its radius in metres; 0 is flat", options=set()
    )
    rig: _path("rig", "Rig", "A calibration. Without one, each capture starts with a quick one")
    rig_was: StringProperty()
    average: _or_automatic("Average", "Frames for each light; 0 suits the camera", MAX_AVERAGE)
    points: _count(LightsConfig, "points", "Point Lights", 1, MAX_POINTS)
    accept: _switch("Accept Changes", "Finish even if the scene or the room's light changed", False)

    targets: _typed("Targets At", "Two or more distances to stand a target at, as in 40cm 1m 3m")
    lens: _path("lens", "Lens", "A lens's calibration. Without one, you turn the focus ring")
    lens_was: StringProperty()
    near: _typed("Near", "The nearest thing's distance, as in 40cm")
    far: _typed("Far", "The farthest thing's distance, as in 3m or inf")
    planes: _or_automatic("Planes", "How many focus distances; 0 is as needed", MAX_FOCUS_PLANES)
    sweep: EnumProperty(
        name="Sweep",
        description="What changes from frame to frame",
        items=(
            ("focus", "Focus", "Focus alone, at one exposure"),
            ("exposure", "Focus and Time", "For an HDR result"),
            ("aperture", "Focus and Aperture", "For an HDR result at one exposure time"),
            ("grid", "Grid", "Three apertures by three exposures at each focus, to validate on"),
        ),
        options=set(),
    )
    focal_length: _typed("Focal Length", "In millimetres, where the camera does not record it")
    sensor_width: _typed("Sensor Width", "In millimetres, where the camera does not record it")

    last: _path("last", "Last Capture", "The folder of the last capture or calibration")
    last_was: StringProperty()
    unfinished: StringProperty()  # the operator that has still to finish it
    tune_steps: _count(ValidateConfig, "tune_steps", "Fine-Tuning", 0, 100_000)
    report: _path("report", "Report", "The folder of the last validation")
    report_was: StringProperty()


CLASSES = (Capture,)
