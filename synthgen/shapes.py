"""Meshes of about unit radius, and objects made of them."""

from typing import Any

import bmesh
import bpy
import numpy as np
from mathutils import Matrix, Vector, noise

KINDS = ("ball", "box", "cone", "cylinder", "ring", "monkey", "vase", "rock", "twigs")
INTRICATE = ("coil", "knot", "grille", "plant", "cushion")


def _sheet(mesh: bmesh.types.BMesh, points: np.ndarray) -> None:
    """Quads between points (rows, columns, 3). Points that coincide are one vertex.

    bmesh's own operators for this order their output by memory address, which differs by run.
    """
    unique, numbers = np.unique(points.reshape(-1, 3).round(7) + 0, axis=0, return_inverse=True)
    vertices, grid = [mesh.verts.new(point) for point in unique], numbers.reshape(points.shape[:2])
    corners = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], -1)
    for quad in corners.reshape(-1, 4).tolist():
        if len(distinct := dict.fromkeys(quad)) > 2:
            mesh.faces.new([vertices[number] for number in distinct])


def _revolve(mesh: bmesh.types.BMesh, radii: np.ndarray, heights: np.ndarray) -> None:
    ring = radii[:, None] * np.exp(2j * np.pi * np.arange(33) / 32)
    _sheet(mesh, np.stack([ring.real, ring.imag, heights[:, None] + 0 * ring.real], -1))


def _wire(mesh: bmesh.types.BMesh, path: np.ndarray, radius: float) -> None:
    along = np.gradient(path, axis=0)
    across = np.cross(along, (0.13, 0.21, 0.97))
    axes = [a / np.linalg.norm(a, axis=1, keepdims=True) for a in (across, np.cross(along, across))]
    turn = np.linspace(0, 2 * np.pi, 9)[:, None]
    rings = axes[0][:, None] * np.cos(turn) + axes[1][:, None] * np.sin(turn)
    _sheet(mesh, path[:, None] + radius * rings)


def _intricate(mesh: bmesh.types.BMesh, kind: str, rng: np.random.Generator) -> None:
    turn, thin = np.linspace(0, 2 * np.pi, 161), rng.uniform(0.015, 0.06)
    if kind == "coil":
        ring = rng.uniform(0.3, 0.8) * np.exp(1j * rng.uniform(3, 8) * turn)
        _wire(mesh, np.c_[ring.real, ring.imag, turn / np.pi - 1], thin)
    elif kind == "knot":
        lobes = rng.choice([3, 5, 7]) * turn
        ring = (0.7 + 0.3 * np.cos(lobes)) * np.exp(2j * turn)
        _wire(mesh, np.c_[ring.real, 0.3 * np.sin(lobes), ring.imag], 2.5 * thin)
    elif kind == "grille":
        crossed = rng.random() < 0.6
        for x in np.linspace(-1.2, 1.2, rng.integers(3, 10)):
            bar = np.array([(x, 0, -1.3), (x, 0, 1.3)])
            for path in (bar, bar[:, ::-1])[: 1 + crossed]:
                _wire(mesh, path, thin)
    elif kind == "plant":
        t, width = np.linspace(0, 1, 12)[:, None], rng.uniform(0.03, 0.25)
        for _ in range(rng.integers(5, 16)):
            side, (lean, length) = np.linspace(-1, 1, 3), rng.uniform((0.2, 1.2), (1.4, 2.4))
            blade = lean * t**2 + 1j * (0.008 + width * np.sin(np.pi * t**2)) * side
            blade = blade * np.exp(2j * np.pi * rng.random())
            height = length * (t - 0.25 * lean * t**3) - 0.9 + 0.3 * width * abs(side)
            _sheet(mesh, np.stack([blade.real, blade.imag, height], -1))
    else:  # a superellipsoid
        ring, rise = np.exp(1j * turn[::4]), turn[:81:4, None] - np.pi / 2
        ball = np.stack(
            np.broadcast_arrays(
                *(np.cos(rise) * (ring.real, ring.imag)[i] for i in (0, 1)), np.sin(rise)
            ),
            -1,
        )
        squareness = rng.uniform(1.3, 7)
        norms = np.linalg.norm(ball, squareness, axis=-1, keepdims=True)
        _sheet(mesh, ball / norms * rng.uniform(0.45, 0.95, 3))


def shape(kind: str, rng: np.random.Generator) -> bpy.types.Mesh:
    """One of KINDS or INTRICATE, a "cube", or a "plane", "dish" or "pebble" that faces +Z."""
    mesh = bmesh.new()
    if kind == "plane":
        bmesh.ops.create_grid(mesh, x_segments=1, y_segments=1, size=1)
    elif kind in INTRICATE:
        _intricate(mesh, kind, rng)
    elif kind == "cube":
        bmesh.ops.create_cube(mesh, size=2)
    elif kind == "box":
        bmesh.ops.create_cube(mesh, size=1, matrix=Matrix.Diagonal((*rng.uniform(0.5, 1.8, 3), 1)))
    elif kind in ("cone", "cylinder"):
        radius = rng.uniform(0.35, 0.8)
        top = radius * (kind == "cylinder")
        bmesh.ops.create_cone(
            mesh, cap_ends=True, segments=32, radius1=radius, radius2=top, depth=1.8
        )
    elif kind == "ring":
        turn, tube = np.linspace(0, 2 * np.pi, 17), rng.uniform(0.08, 0.3)
        _revolve(mesh, 0.8 + tube * np.cos(turn), tube * np.sin(turn))
    elif kind == "monkey":
        bmesh.ops.create_monkey(mesh, matrix=Matrix.Rotation(np.pi / 2, 4, "X"))
    elif kind == "vase":
        heights = np.linspace(-1, 1, 24)
        radii = 0.45 + 0.25 * np.sin(rng.uniform(2, 4) * heights + rng.uniform(2, 4))
        _revolve(mesh, np.r_[0, radii], np.r_[-1, heights])
    elif kind == "dish":
        radii = np.linspace(0, 1, 20)
        ripple = rng.uniform(0, 0.02) * np.cos(rng.uniform(5, 14) * radii)
        _revolve(mesh, radii, rng.uniform(-0.35, 0.35) * radii ** rng.uniform(2, 4) + ripple)
    elif kind == "twigs":
        for _ in range(rng.integers(1, 7)):
            pose = Matrix.Translation(rng.normal(0, 0.3, 3))
            pose @= Matrix.Rotation(rng.normal(0, 0.5), 4, Vector(rng.normal(0, 1, 3)))
            radius = rng.uniform(0.02, 0.09)
            bmesh.ops.create_cone(
                mesh, segments=8, radius1=radius, radius2=radius, depth=3.5, matrix=pose
            )
    else:
        bmesh.ops.create_icosphere(mesh, subdivisions=4, radius=0.9)
        if kind == "pebble":
            bmesh.ops.scale(
                mesh, vec=rng.uniform((0.8, 0.8, 0.2), (1.2, 1.2, 0.6)), verts=mesh.verts
            )
        if kind == "rock":
            offset = Vector(rng.uniform(0, 50, 3))
            for vertex in mesh.verts:
                vertex.co *= 1 + 0.4 * noise.fractal(vertex.co + offset, 1, 2, 3)
    data = bpy.data.meshes.new(kind)
    mesh.to_mesh(data)
    mesh.free()
    data.shade_smooth()
    data.set_sharp_from_angle(angle=np.radians(50))
    return data


def add(
    scene: bpy.types.Scene,
    data: Any,
    location: Any,
    rotation: Any = (0, 0, 0),
    size: float = 1.0,
    material: bpy.types.Material | None = None,
) -> bpy.types.Object:
    thing = bpy.data.objects.new(data.name if data else "model", data)
    thing.location, thing.rotation_euler, thing.scale = location, rotation, (size,) * 3
    if material:
        data.materials.append(material)
    scene.collection.objects.link(thing)
    return thing
