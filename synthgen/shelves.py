"""A shelf of glossy, metallic and matte objects, as a display rig photographs it."""

import bpy
import numpy as np
from mathutils import Matrix, Vector

from synthgen import materials, shapes
from synthgen.scenes import stage
from synthgen.shapes import add
from synthgen.stock import Stock

_KINDS = (*shapes.KINDS, "ball", "vase", "dish", "dish", "pebble", "pebble")


def _finish(
    stock: Stock, rng: np.random.Generator, glossy_share: float, size: float
) -> bpy.types.Material:
    material = stock.surface(rng, rng.uniform(0.1, 0.4), 0.55, 0)
    shader = materials.shader_of(material)
    if rng.random() < glossy_share:
        metal = rng.random() < 0.3
        shader.inputs["Metallic"].default_value = float(metal)
        shader.inputs["Roughness"].default_value = rng.uniform(
            *((0.2, 0.5) if metal else (0.12, 0.4))
        )
        shader.inputs["IOR"].default_value = rng.uniform(1.45, 1.9)
    if rng.random() < 0.3:
        materials.add_dents(material, rng.uniform(1.5, 6), size * rng.uniform(0.01, 0.06))
    return material


def shelf(
    rng: np.random.Generator, distance_m: float, stock: Stock | None = None
) -> bpy.types.Scene:
    stock = stock or Stock()
    scene = stage(stock, 1.0)
    scene.camera.data.lens = rng.uniform(52, 80)
    half_width = distance_m * 18 / scene.camera.data.lens
    pitch = rng.uniform(0, 0.35)
    target = Vector((0, distance_m, 0))
    scene.camera.location = target - Matrix.Rotation(-pitch, 3, "X") @ target
    scene.camera.rotation_euler.x -= pitch
    floor_z = -half_width * rng.uniform(0.3, 0.5)

    back = distance_m + half_width * rng.uniform(0.7, 1.4)
    for location, turn in (((0, distance_m, floor_z), 0), ((0, back, 0), np.pi / 2)):
        matte = stock.surface(rng, rng.uniform(1, 3), 0.5, 0.1)
        if rng.random() < 0.4:
            matte, shader = materials.principled("cloth")
            shader.inputs["Base Color"].default_value = (*[rng.uniform(0.01, 0.08)] * 3, 1)
            shader.inputs["Roughness"].default_value = 0.9
        add(scene, shapes.shape("plane", rng), location, (turn, 0, 0), 2.2 * half_width, matte)

    riser = half_width * rng.uniform(0.1, 0.4)
    step = add(
        scene, shapes.shape("cube", rng), (0, back, floor_z), material=_finish(stock, rng, 0.1, 0)
    )
    step.scale = (2.2 * half_width, back - distance_m - 0.08 * half_width, riser)

    for row, count in enumerate((rng.integers(2, 5), rng.integers(2, 5))):
        for place in (np.arange(count) + rng.uniform(0.3, 0.7, count)) / count * 2 - 1:
            size = half_width * rng.uniform(0.75, 1.1) * (0.85 + 0.35 * row) / max(count, 2.6)
            y = distance_m + half_width * (0.7 * row - 0.32 + rng.normal(0, 0.06))
            z = floor_z + 0.85 * size + row * riser
            kind = stock.kind(rng, _KINDS)
            rotation = rng.normal(0, (0.1, 0.1, 0.5))
            if kind in ("dish", "pebble", "ring"):  # these face the display, and catch its light
                rotation += (np.pi / 2 - pitch - 0.2, 0, 0)
            elif kind == "monkey":
                rotation -= (np.pi / 2, 0, 0)
            location = (place * half_width * y / distance_m, y, z)
            mesh, material = shapes.shape(kind, rng), _finish(stock, rng, 0.8, size)
            stock.put(scene, rng, mesh, material, location, rotation, size)
    return scene
