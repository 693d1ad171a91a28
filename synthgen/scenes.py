"""Scenes to render: a procedural still life, or a user's .blend file."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from imaging.errors import InputError
from synthgen import materials, shapes, textures
from synthgen.config import Lighting
from synthgen.quiet import quiet


def open_blend(path: Path) -> bpy.types.Scene:
    """Load a file in place of the open one, without running its scripts."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        with quiet():
            bpy.ops.wm.open_mainfile(filepath=str(path.resolve()), load_ui=False, use_scripts=False)
    except RuntimeError as error:
        raise InputError(f"{path} is not a file that this Blender opens: {error}".strip()) from None
    return bpy.context.scene


def empty_scene() -> bpy.types.Scene:
    """Start a new file in place of the open one, with a camera that looks along +Y."""
    with quiet():
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    scene.camera = add(scene, bpy.data.cameras.new("camera"), (0, 0, 0), (np.pi / 2, 0, 0))
    scene.camera.data.clip_start = 0.01
    return scene


def add(
    scene: bpy.types.Scene,
    data: bpy.types.ID,
    location: Any,
    rotation: Any = (0, 0, 0),
    size: float = 1.0,
    material: bpy.types.Material | None = None,
) -> bpy.types.Object:
    thing = bpy.data.objects.new(data.name, data)
    thing.location, thing.rotation_euler, thing.scale = location, rotation, (size,) * 3
    if material:
        data.materials.append(material)
    scene.collection.objects.link(thing)
    return thing


def still_life(rng: np.random.Generator, lighting: Lighting) -> bpy.types.Scene:
    """Objects on and above a floor, before a wall, at any scale from a table top to a room."""
    scene = empty_scene()
    scene.render.resolution_x, scene.render.resolution_y = 384, 256
    scene.cycles.max_bounces, scene.cycles.blur_glossy = 3, 2.0
    scene.cycles.caustics_reflective = scene.cycles.caustics_refractive = False
    scene.cycles.use_light_tree = False  # slower than it is worth for three lights
    near = float(np.exp(rng.uniform(np.log(0.35), np.log(1.4))))
    far = near * rng.uniform(1.8, 2.4 + 1.8 * near)
    pitch = rng.choice([0, rng.uniform(0, 0.25)])
    scene.camera.rotation_euler.x -= pitch
    floor_z = -near * (0.24 + 1.1 * pitch) * rng.uniform(1, 1.5)

    def backdrop(location: Any, rotation: Any, distance: float) -> None:
        size = 4 * far
        material = materials.surface(rng, size / distance * rng.uniform(0.7, 2.2), 0.04, 0.08)
        add(scene, shapes.shape("plane", rng), location, rotation, size, material)

    backdrop((0, 0, floor_z), (0, 0, 0), (near + far) / 2.5)
    backdrop((0, far, 0), (np.pi / 2, 0, rng.normal(0, 0.15)), far)
    if rng.random() < 0.2:
        side = rng.choice([-1, 1])
        backdrop((side * far * 0.2, far, 0), (np.pi / 2, 0, -side * rng.uniform(0.7, 1.3)), far)

    for _ in range(rng.integers(7, 18)):
        y = 1 / rng.uniform(1.1 / far, 0.93 / near)
        size = y * rng.uniform(0.025, 0.085)
        kind = shapes.KINDS[rng.integers(len(shapes.KINDS))]
        material = materials.surface(rng, rng.uniform(0.1, 0.5), 0.35, 0.4)
        if rng.random() < 0.45:
            z, rotation = floor_z + 0.85 * size, np.array([0, 0, rng.normal(0, 0.7)])
        else:
            z = rng.uniform(floor_z + size, max(y * (0.22 - pitch), floor_z + 2 * size))
            rotation = rng.uniform(0, 2 * np.pi, 3)
        location = (y * rng.uniform(-0.36, 0.36), y, z)
        add(scene, shapes.shape(kind, rng), location, rotation, size, material)

    _light(scene, rng, lighting, near, far, floor_z)
    return scene


def _light(
    scene: bpy.types.Scene,
    rng: np.random.Generator,
    lighting: Lighting,
    near: float,
    far: float,
    floor_z: float,
) -> None:
    scene.world = bpy.data.worlds.new("sky")
    scene.world.use_nodes = True
    sky = next(node for node in scene.world.node_tree.nodes if node.type == "BACKGROUND")
    sky.inputs["Color"].default_value = (*(0.8 + 0.2 * textures.colour(rng)), 1)
    sky.inputs["Strength"].default_value = rng.uniform(0.6, 1.2)
    scene.world.cycles.sampling_method = "NONE"
    sun = bpy.data.lights.new("sun", "SUN")
    sun.energy = rng.uniform(1.5, 3.2) * (0.5 if lighting == "hdr" else 1)
    sun.angle = rng.uniform(0.1, 0.7)
    add(scene, sun, (0, 0, 0), (rng.uniform(0.5, 1.2), 0, rng.uniform(-1, 1)))
    if lighting == "even":
        return

    target = Vector((near * rng.uniform(-0.3, 0.3), rng.uniform(1.3 * near, 0.9 * far), floor_z))
    offset = Vector((rng.uniform(-0.5, 0.5), rng.uniform(-0.7, 0), 1)) * far * 0.5
    spot = bpy.data.lights.new("spot", "SPOT")
    # A spot of P watts gives a white diffuse surface at distance r the radiance P / (4 π² r²).
    spot.energy = rng.uniform(10, 35) * 4 * np.pi**2 * offset.length_squared
    spot.spot_size, spot.spot_blend = rng.uniform(0.5, 1.1), rng.uniform(0.2, 0.9)
    spot.shadow_soft_size = 0.02 * far
    add(scene, spot, target + offset, offset.to_track_quat("Z", "Y").to_euler())
    for _ in range(rng.integers(0, 7)):
        y = rng.uniform(0.6, 0.92) * far
        location = (y * rng.uniform(-0.33, 0.33), y, rng.uniform(0.6 * floor_z, 0.15 * y))
        glow = materials.glowing(np.array([1, *np.sort(rng.uniform(0.4, 1, 2))[::-1]]), 7)
        glow.cycles.emission_sampling = "NONE"
        add(scene, shapes.shape("ball", rng), location, size=y * 0.005, material=glow)
