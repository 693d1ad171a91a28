"""The display rig as ordinary objects: an empty at the subject, with a camera and a display."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from imaging.display import Display
from imaging.errors import InputError
from imaging.rig import Rig, pattern_levels
from imaging.tone import srgb_encode
from learning.relight.model_header import read_patterns, shipped

from . import paths, pictures, scenery

_LENS_MM, _PREVIEW_PX = 63.0, (256, 135)
_DEFAULT = Display()


def present(settings: Any) -> bool:
    return all(
        thing and thing.users_scene
        for thing in (settings.subject, settings.camera, settings.display)
    )


def model_path(settings: Any) -> Path:
    if settings.model and not paths.find(settings, "model"):
        raise InputError(f"The model {settings.model} is not there")
    return paths.find(settings, "model") or shipped(_DEFAULT)


def model_patterns(settings: Any) -> tuple[Rig, np.ndarray]:
    return read_patterns(model_path(settings))


def pattern_light(settings: Any, size: tuple[int, int] | None = None) -> tuple[Display, np.ndarray]:
    """The model's display, and its patterns as linear light (patterns, height, width)."""
    display, patterns = model_patterns(settings)
    if not isinstance(display, Display):
        raise InputError("This model is for lamps, not for a display")
    return display, display.mixed(pattern_levels(display, patterns)[0], size or display.pixels)


def show_pattern(settings: Any) -> None:
    light = pattern_light(settings, _PREVIEW_PX)[1]
    shown = light[min(settings.pattern, len(light)) - 1] * bool(settings.pattern)
    image = pictures.image_of(settings, "pattern_image", "Afterlens Pattern", True)
    pictures.fill(image, pictures.as_rgba(np.dstack([shown] * 3)))
    codes, thumbnail = pictures.as_rgba(np.dstack([srgb_encode(shown)] * 3)), image.preview_ensure()
    thumbnail.image_size = _PREVIEW_PX
    thumbnail.image_pixels_float.foreach_set(codes.ravel())


def add(context: bpy.types.Context) -> None:
    """Around the selection, seen from the side that the scene's camera sees."""
    from synthgen.cycles import picture_size
    from synthgen.darkroom import white_radiance

    scene, settings = context.scene, context.scene.afterlens.relight
    corners = np.array(
        [thing.matrix_world @ Vector(c) for thing in subjects(context) for c in thing.bound_box]
    )
    centre = Vector((corners.min(0) + corners.max(0)) / 2)
    turn = (scenery.view_pose(scene).translation - centre).to_track_quat("Z", "Y")
    local = (corners - centre) @ np.array(turn.to_matrix())
    size = np.array(picture_size(scene))
    half_view = 18 / _LENS_MM * size / size.max()
    distance = max(float((abs(local[:, :2]) / half_view * 1.05 + local[:, 2:]).max()), 1e-3)

    show_pattern(settings)
    scale = distance / _DEFAULT.distance_m
    subject = scenery.add(
        context, "Afterlens Rig", None, Matrix.LocRotScale(centre, turn, [scale] * 3)
    )
    subject.empty_display_size = 0.03
    data = bpy.data.cameras.new("Afterlens Rig Camera")
    data.lens, data.display_size = _LENS_MM, 0.04
    data.clip_start, data.clip_end = distance / 100, distance * 100
    camera_at = Matrix.Translation((0, 0, _DEFAULT.distance_m))
    display_at = camera_at @ Matrix.Translation(_DEFAULT.centre_m)
    grid = np.stack(np.meshgrid(np.linspace(0, 1, 17), (0, 1)), -1) * _DEFAULT.pixels
    points = _DEFAULT.surface(grid)[0] - display_at.translation
    mesh = scenery.glowing_sheet("Afterlens Display", points, settings.pattern_image)
    mesh.materials[0].node_tree.nodes["Glow"].inputs["Strength"].default_value = white_radiance(
        _DEFAULT
    )
    settings.subject = subject
    settings.camera = scenery.add(context, data.name, data, camera_at, subject)
    settings.display = scenery.add(context, mesh.name, mesh, display_at, subject)
    settings.display.hide_render = True  # it lights the viewport, and not the user's renders
    scenery.select(context, subject)


def subjects(context: bpy.types.Context) -> list[bpy.types.Object]:
    return [thing for thing in context.selected_objects if thing.type not in ("LIGHT", "CAMERA")]


def measured(settings: Any) -> tuple[Display, float]:
    """The display as the objects now stand, at the rig's own size, and the subject's depth."""
    unit, to_camera = (
        settings.subject.matrix_world.median_scale,
        scenery.pose(settings.camera).inverted(),
    )
    centre, turn, scale = (to_camera @ settings.display.matrix_world).decompose()
    depth = -(to_camera @ settings.subject.matrix_world.translation).z
    if min(depth, unit, scale.x, scale.y) <= 0:
        raise InputError("The rig's camera must face the rig's centre, and nothing may be mirrored")

    def rounded(values: Any, digits: int) -> Any:
        return tuple(round(value, digits) + 0.0 for value in values)

    width, distance = rounded((_DEFAULT.width_m * scale.x / unit, depth / unit), 4)
    display = dataclasses.replace(
        _DEFAULT,
        pixels=(_DEFAULT.pixels[0], round(_DEFAULT.pixels[1] * scale.y / scale.x)),
        width_m=width,
        centre_m=rounded(centre / unit, 4),
        turn_deg=rounded(map(math.degrees, turn.to_euler()), 2),
        curvature_per_m=_DEFAULT.curvature_per_m * round(scale.z * unit / scale.x**2, 3),
        distance_m=distance,
    )
    return display, depth
