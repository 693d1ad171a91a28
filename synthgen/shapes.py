"""Meshes of about unit radius."""

import itertools

import bmesh
import bpy
import numpy as np
from mathutils import Matrix, Vector, noise

KINDS = ("ball", "box", "cone", "cylinder", "ring", "monkey", "vase", "rock", "twigs")


def _revolve(mesh: bmesh.types.BMesh, radii: np.ndarray, heights: np.ndarray) -> None:
    points = [mesh.verts.new((r, 0, z)) for r, z in zip(radii, heights, strict=True)]
    edges = [mesh.edges.new(pair) for pair in itertools.pairwise(points)]
    bmesh.ops.spin(mesh, geom=points + edges, axis=(0, 0, 1), angle=2 * np.pi, steps=32)
    bmesh.ops.remove_doubles(mesh, verts=mesh.verts, dist=1e-4)
    bmesh.ops.recalc_face_normals(mesh, faces=mesh.faces)


def shape(kind: str, rng: np.random.Generator) -> bpy.types.Mesh:
    """One of KINDS, a "cube", or a "plane", "dish" or "pebble" that faces +Z."""
    mesh = bmesh.new()
    if kind == "plane":
        bmesh.ops.create_grid(mesh, x_segments=1, y_segments=1, size=1)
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
