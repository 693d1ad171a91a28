"""What a scene stores. These names are in users' .blend files: add to them, never rename."""

import dataclasses
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from imaging.stack import MAX_FRAMES
from learning.relight.config import DEFAULT_MINUTES, MAX_PHOTOGRAPHS, Effort
from synthgen.config import LightSetConfig, StackConfig

from . import live, paths, rig


def _changed(self: Any, context: bpy.types.Context) -> None:
    live.changed()


def _path(key: str, name: str, description: str) -> Any:
    def update(self: Any, context: bpy.types.Context) -> None:
        paths.remember(self, key)
        live.changed()

    return StringProperty(
        name=name,
        description=description,
        subtype="DIR_PATH",
        options=paths.RELATIVE,
        update=update,
    )


def _count(config: type, key: str, name: str, least: int, most: int) -> Any:
    """An option of the command line, with its default and its help."""
    field = next(field for field in dataclasses.fields(config) if field.name == key)
    text = field.metadata["help"]
    text = text[0].upper() + text[1:]
    return IntProperty(
        name=name, description=text, default=field.default, min=least, max=most, options=set()
    )


def _typed(name: str, examples: str) -> Any:
    return StringProperty(name=name, description=f"As in {examples}. Empty where it is not known")


class Frame(bpy.types.PropertyGroup):
    """Its name is the file's, within the stack's folder."""

    use: BoolProperty(name="Use", description="Fit this picture", default=True, options=set())
    focus_m: _typed("Focus", "1.5, 40cm or inf; metres without a unit")
    f_number: _typed("F-Stop", "2.8 or f/2.8")
    shutter_s: _typed("Shutter", "1/250 or 0.5")
    iso: _typed("ISO", "400")
    ev: _typed("Exposure", "-1.5: the total in stops, where no shutter time is known")


class Refocus(bpy.types.PropertyGroup):
    near: FloatProperty(
        name="Near",
        description="The nearest focus",
        default=1,
        min=1e-4,
        unit="LENGTH",
        options=set(),
    )
    far: FloatProperty(
        name="Far",
        description="The farthest focus",
        default=10,
        min=1e-4,
        unit="LENGTH",
        options=set(),
    )
    measured: BoolProperty(
        name="Range from the Scene",
        description="Take the focus range from the depth that the camera sees",
        default=True,
        options=set(),
    )
    count: _count(StackConfig, "frames", "Frames", 2, MAX_FRAMES)
    pattern: EnumProperty(
        name="Sweep",
        description="What changes from frame to frame",
        items=(
            ("FOCUS", "Focus", "Focus alone, at one exposure"),
            ("HDR", "Focus and Exposure", "Dark and bright frames by turns, for an HDR result"),
            ("ALL", "Focus, Exposure and Aperture", "Also narrower apertures by turns"),
        ),
        options=set(),
    )
    breathing: EnumProperty(
        name="Breathing",
        description="How the field of view changes with focus",
        items=(
            ("none", "None", "As Blender's own camera"),
            ("thin-lens", "Thin Lens", "As a simple lens"),
            ("paper", "Linear", "By the TAF paper's equation 1"),
        ),
        options=set(),
    )
    samples: _count(StackConfig, "samples", "Samples", 1, 2**16)

    stack: _path("stack", "Stack", "The folder of the pictures in the table")
    stack_was: StringProperty()
    frames: CollectionProperty(type=Frame)
    active_frame: IntProperty(name="Picture", options=set())
    focal_length_mm: _typed("Focal Length", "50: the lens's real one, in millimetres")
    sensor_width_mm: _typed("Sensor Width", "36: its longer side, in millimetres")
    ev_offset: StringProperty()
    method: EnumProperty(
        name="Method",
        description="How the stack is fitted",
        items=(
            ("fast", "Fast", "The default solver: seconds"),
            ("siren", "Neural Fields", "The TAF paper's networks, for comparison: minutes"),
        ),
        options=set(),
    )

    result: _path("result", "Result", "The fitted stack that the sliders refocus")
    result_was: StringProperty()
    image: PointerProperty(type=bpy.types.Image)
    focus: FloatProperty(
        name="Focus",
        description="The distance that is sharp",
        default=2,
        min=1e-3,
        soft_max=100,
        step=2,
        precision=3,
        unit="LENGTH",
        update=_changed,
    )
    f_number: FloatProperty(
        name="F-Stop",
        description="Lower numbers blur more; brightness stays the same",
        default=2.8,
        min=0.05,
        soft_min=0.1,
        soft_max=22,
        step=5,
        precision=2,
        update=_changed,
    )
    ev: FloatProperty(
        name="Exposure",
        description="In stops, on the stack's own scale",
        min=-60,
        max=60,
        soft_min=-8,
        soft_max=8,
        step=10,
        update=_changed,
    )
    breathe: BoolProperty(
        name="Lens Breathing",
        description="Show the field of view that the lens has at this focus",
        default=True,
        update=_changed,
    )
    format: EnumProperty(
        name="Format",
        description="The type of the full-quality pictures",
        items=(
            ("png", "PNG", ""),
            ("jpg", "JPEG", ""),
            ("exr", "OpenEXR", "Linear, and not clipped"),
        ),
        options=set(),
    )


class Relight(bpy.types.PropertyGroup):
    subject: PointerProperty(type=bpy.types.Object)
    camera: PointerProperty(type=bpy.types.Object)
    display: PointerProperty(type=bpy.types.Object)
    pattern: IntProperty(
        name="Pattern",
        description="Which of the model's patterns the display shows; 0 is black",
        default=1,
        min=0,
        max=MAX_PHOTOGRAPHS,
        options=set(),
        update=lambda self, context: rig.show_pattern(self),
    )
    pattern_image: PointerProperty(type=bpy.types.Image)
    samples: _count(LightSetConfig, "samples", "Samples", 1, 2**16)
    points: _count(LightSetConfig, "points", "Point Lights", 1, 1000)
    sets: _path("sets", "Light Sets", "A light set, or a folder of them, to train on; may be empty")
    sets_was: StringProperty()

    model: _path("model", "Model", "A trained model; empty for the one that Afterlens ships")
    model_was: StringProperty()
    photographs: _count(Effort, "photographs", "Patterns", 1, MAX_PHOTOGRAPHS)
    minutes: FloatProperty(
        name="Minutes",
        description="How long to train",
        default=DEFAULT_MINUTES,
        min=0.01,
        options=set(),
    )

    photos: _path("photos", "Photographs", "A photograph for each pattern, or a light set")
    photos_was: StringProperty()
    result: _path("result", "Result", "The relightable picture")
    result_was: StringProperty()
    image: PointerProperty(type=bpy.types.Image)
    card: PointerProperty(type=bpy.types.Object)
    card_image: PointerProperty(type=bpy.types.Image)
    spare_image: PointerProperty(type=bpy.types.Image)
    use_world: BoolProperty(
        name="World",
        description="Let the world light the picture too",
        default=True,
        update=_changed,
    )
    ev: FloatProperty(
        name="Exposure",
        description="In stops",
        min=-40,
        max=40,
        soft_min=-8,
        soft_max=8,
        step=10,
        update=_changed,
    )


class Settings(bpy.types.PropertyGroup):
    folder: StringProperty(
        name="Output",
        description="Where stacks, results and pictures go, each under a new name",
        default="//afterlens",
        subtype="DIR_PATH",
        options=paths.RELATIVE,
    )
    refocus: PointerProperty(type=Refocus)
    relight: PointerProperty(type=Relight)


CLASSES = (Frame, Refocus, Relight, Settings)
