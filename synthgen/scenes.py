"""A procedural still life, from a macro subject to a hall."""

from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from synthgen import materials, shapes, textures
from synthgen.config import Lighting
from synthgen.quiet import quiet
from synthgen.shapes import add
from synthgen.stock import Stock, show_sky

SIZE = 384, 256


def empty_scene() -> bpy.types.Scene:
    """Start a new file in place of the open one, with a camera that looks along +Y."""
    with quiet():
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene = bpy.context.scene
    scene.camera = add(scene, bpy.data.cameras.new("camera"), (0, 0, 0), (np.pi / 2, 0, 0))
    scene.camera.data.clip_start = 0.01
    return scene


def stage(stock: Stock, blur_glossy: float) -> bpy.types.Scene:
    """An empty scene with the few bounces that ours need."""
    scene = empty_scene()
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    scene.cycles.max_bounces, scene.cycles.blur_glossy = 3, blur_glossy
    scene.cycles.caustics_reflective = scene.cycles.caustics_refractive = False
    if stock.varied or stock.models:  # glass needs more
        scene.cycles.max_bounces, scene.cycles.diffuse_bounces = 8, 2
    return scene


def still_life(
    rng: np.random.Generator, lighting: Lighting, stock: Stock | None = None
) -> bpy.types.Scene:
    """Objects on and above a floor, before a wall or the sky."""
    stock = stock or Stock()
    scene = stage(stock, 2.0)
    scene.cycles.use_light_tree = lighting == "hdr"  # it pays only with the spot light
    near = float(np.exp(rng.uniform(*np.log((0.1, 3) if stock.varied else (0.35, 1.4)))))
    far = near * rng.uniform(1.8, 2.4 + 1.8 * near)
    if stock.varied:
        scene.camera.data.lens = round(rng.uniform(28, min(100, 350 * near)))
        scene.camera.data.clip_end = 10 * far
    wide = 50 / scene.camera.data.lens
    pitch = rng.choice([0, rng.uniform(0, 0.25)]) * wide
    scene.camera.rotation_euler.x -= pitch
    floor_z = -near * (0.24 * wide + 1.1 * pitch) * rng.uniform(1, 1.5)
    hdri = stock.pick(rng, stock.hdris)

    def backdrop(location: Any, rotation: Any, distance: float) -> None:
        size = 4 * far
        material = stock.surface(rng, size / distance / wide * rng.uniform(0.7, 2.2), 0.04, 0.08)
        add(scene, shapes.shape("plane", rng), location, rotation, size, material)

    backdrop((0, 0, floor_z), (0, 0, 0), (near + far) / 2.5)
    if not ((hdri or stock.varied) and rng.random() < (0.6 if hdri else 0.08)):
        backdrop((0, far, 0), (np.pi / 2, 0, rng.normal(0, 0.15)), far)
    if rng.random() < 0.2:
        side = rng.choice([-1, 1])
        corner = (side * far * 0.2 * wide, far, 0)
        backdrop(corner, (np.pi / 2, 0, -side * rng.uniform(0.7, 1.3)), far)

    for _ in range(rng.integers(7, 18)):
        y = 1 / rng.uniform(1.1 / far, 0.93 / near)
        size = y * wide * rng.uniform(0.025, 0.085)
        if stock.varied and rng.random() < 0.15:
            size *= 2
        kind = stock.kind(rng, shapes.KINDS)
        material = stock.surface(rng, rng.uniform(0.1, 0.5), 0.35, 0.4)
        if rng.random() < 0.45:
            z, rotation = floor_z + 0.85 * size, np.array([0, 0, rng.normal(0, 0.7)])
        else:
            z = rng.uniform(floor_z + size, max(y * (0.22 * wide - pitch), floor_z + 2 * size))
            rotation = rng.uniform(0, 2 * np.pi, 3)
        location = (y * wide * rng.uniform(-0.36, 0.36), y, z)
        stock.put(scene, rng, shapes.shape(kind, rng), material, location, rotation, size)

    _light(scene, rng, lighting, near, far, floor_z)
    if hdri:
        show_sky(scene.world, hdri, rng.uniform(0, 2 * np.pi))
        bpy.data.lights.remove(bpy.data.lights["sun"])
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
