"""A scene's lamps and world as lights on a relightable picture, in Cycles' own units."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import bpy
import numpy as np
from mathutils import Euler, Matrix, Vector

from imaging.lighting import environment_lights, resampled
from imaging.relit import Light
from imaging.rig import Rig
from imaging.tone import srgb_decode

from . import scenery


def stage(scene: bpy.types.Scene, graph: bpy.types.Depsgraph) -> Matrix:
    """Where the picture's objects stand, with x to its right, y up and z towards its camera.

    That is the card; or else the rig; or else the origin, as the scene's camera sees it.
    """
    settings = scene.afterlens.relight
    if settings.card and settings.card.users_scene:
        return scenery.pose(settings.card.evaluated_get(graph))
    placed = settings.subject and settings.subject.users_scene and settings.camera
    turn = scenery.pose(settings.camera) if placed else scenery.view_pose(scene)
    place = settings.subject.matrix_world.translation if placed else None
    return Matrix.LocRotScale(place, turn.to_quaternion(), None)


def _light(lamp: bpy.types.Light, matrix: Matrix) -> Light:
    """For a lamp whose matrix is in the stage's space. 1 makes a white card that faces it 1."""
    axis, distance = matrix.col[2].xyz.normalized(), max(matrix.translation.length, 1e-6)
    direction, power = (
        matrix.translation / distance,
        lamp.energy * 2 ** getattr(lamp, "exposure", 0),
    )
    if not getattr(lamp, "normalize", True):
        power *= lamp.area(matrix_world=matrix)
    if lamp.type == "SUN":
        direction, strength, size = axis, power / math.pi, lamp.angle / 4
    elif lamp.type == "AREA":
        sides = lamp.size, lamp.size_y if lamp.shape in ("RECTANGLE", "ELLIPSE") else lamp.size
        area = abs(math.prod(sides) * math.prod(matrix.to_scale().xy))
        area *= math.pi / 4 if lamp.shape in ("DISK", "ELLIPSE") else 1
        facing = max(axis.dot(direction), 0)
        strength = power * facing / math.pi**2 / (distance**2 + area / math.pi)
        size = math.atan(math.sqrt(area * facing / math.pi) / distance) / 2
    else:
        radius = lamp.shadow_soft_size
        strength = power / (4 * math.pi**2 * max(distance, radius) ** 2)
        size = math.atan(radius / distance) / 2
        if lamp.type == "SPOT":
            edge = math.cos(lamp.spot_size / 2)
            inside = (axis.dot(direction) - edge) / max((1 - edge) * lamp.spot_blend, 1e-6)
            inside = min(max(inside, 0), 1)
            strength *= inside * inside * (3 - 2 * inside)
    tint = lamp.temperature_color if getattr(lamp, "use_temperature", False) else (1, 1, 1)
    red, green, blue = (strength * a * b for a, b in zip(lamp.color, tint, strict=True))
    return Light(direction[:], (red, green, blue), size)


def lamp_lights(graph: bpy.types.Depsgraph, where: Matrix) -> list[Light]:
    to_stage = where.inverted()
    return [
        _light(each.object.data, to_stage @ each.matrix_world)
        for each in graph.object_instances
        if each.object.type == "LIGHT" and not each.object.hide_render
    ]


@dataclass(frozen=True)
class Sky:
    """An environment of strength 1: an image's name and file, or none for an even white."""

    image: tuple[str, str] | None
    to_camera: tuple[tuple[float, ...], ...]

    def lights(self, rig: Rig, count: int) -> tuple[list[Light], float]:
        radiance = _radiance(*self.image) if self.image else np.ones((1, 2, 3))
        return environment_lights(rig, radiance, np.array(self.to_camera), count)


@lru_cache(2)
def _radiance(name: str, _: str) -> np.ndarray:
    image = bpy.data.images[name]
    width, height = image.size
    if not width:
        return np.zeros((1, 2, 3))
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.reshape(-1))
    coded = not image.is_float and image.colorspace_settings.name == "sRGB"
    light = resampled(
        np.nan_to_num(srgb_decode(pixels) if coded else pixels, False, 0, 0, 0), 128, 256
    )
    return light[::-1, :, [0, 1, 2] if image.channels > 2 else [0, 0, 0]]


def _source(socket: bpy.types.NodeSocket) -> Any:
    """The node that feeds a socket, past any reroutes."""
    node = socket.links[0].from_node if socket.is_linked else None
    return _source(node.inputs[0]) if node and node.type == "REROUTE" else node


def world_light(graph: bpy.types.Depsgraph, where: Matrix) -> tuple[Sky | None, Vector, str]:
    """The world's picture, its colour and strength, and why it is left out if it is."""
    world, to_camera = graph.scene_eval.world, where.to_3x3().transposed()
    if world is None:
        return None, Vector(), ""
    image, colour = None, Vector(world.color)
    if world.node_tree and (bpy.app.version >= (5, 0) or world.use_nodes):
        output = world.node_tree.get_output_node("CYCLES")
        background = output and _source(output.inputs["Surface"])
        plain = background and background.type == "BACKGROUND"
        texture = plain and _source(background.inputs["Color"])
        swatch = plain and background.inputs["Color"]
        if texture and texture.type == "RGB":
            swatch, texture = texture.outputs[0], None
        if not plain or (texture and not (texture.type == "TEX_ENVIRONMENT" and texture.image)):
            return None, Vector(), "The world is left out: only a colour or an HDRI is followed"
        colour = Vector((1, 1, 1) if texture else swatch.default_value[:3])
        colour *= background.inputs["Strength"].default_value
        if texture:
            image, mapping = (
                (texture.image.name, texture.image.filepath),
                _source(texture.inputs[0]),
            )
            if mapping and mapping.type == "MAPPING":
                turn = Euler(mapping.inputs["Rotation"].default_value).to_matrix()
                to_camera @= turn if mapping.vector_type == "TEXTURE" else turn.transposed()
    return (
        Sky(image, tuple(row[:] for row in (to_camera if image else Matrix.Identity(3)))),
        colour,
        "",
    )
