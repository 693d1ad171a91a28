"""Building the objects that the extension adds to a scene."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix


def pose(thing: bpy.types.Object) -> Matrix:
    """An object's place and turn in the world, without its scale."""
    return Matrix.LocRotScale(*thing.matrix_world.decompose()[:2], None)


def view_pose(scene: bpy.types.Scene) -> Matrix:
    """The camera's or, without one, a front view of the origin."""
    front = Matrix.Translation((0, -5, 0)) @ Matrix.Rotation(np.pi / 2, 4, "X")
    return pose(scene.camera) if scene.camera else front


def add(
    context: bpy.types.Context, name: str, data: Any, matrix: Matrix, parent: Any = None
) -> bpy.types.Object:
    thing = bpy.data.objects.new(name, data)
    thing.parent, thing.matrix_basis = parent, matrix
    context.collection.objects.link(thing)
    return thing


def select(context: bpy.types.Context, thing: bpy.types.Object) -> None:
    context.view_layer.update()
    for other in context.selected_objects:
        other.select_set(False)
    thing.select_set(True)
    context.view_layer.objects.active = thing


def glowing_sheet(
    name: str, points: np.ndarray, image: bpy.types.Image, uv: np.ndarray | None = None
) -> bpy.types.Mesh:
    """A grid through points (rows, columns, 3), top row first, that gives off the image."""
    rows, columns, _ = points.shape
    first = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1]
    corners = (first[..., None] + np.array([0, columns, columns + 1, 1], np.int32)).ravel()
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(rows * columns)
    mesh.loops.add(len(corners))
    mesh.polygons.add(first.size)
    mesh.vertices.foreach_set("co", points.astype(np.float32).ravel())
    mesh.loops.foreach_set("vertex_index", corners)
    mesh.polygons.foreach_set("loop_start", np.arange(0, len(corners), 4, dtype=np.int32))
    mesh.update(calc_edges=True)
    if uv is None:
        uv = np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(1, 0, rows)), -1)
    mesh.uv_layers.new().uv.foreach_set("vector", uv.reshape(-1, 2)[corners].astype("f").ravel())

    material = bpy.data.materials.new(name)
    material.use_nodes = True
    nodes, links = material.node_tree.nodes, material.node_tree.links
    nodes.clear()
    kinds = {"Picture": "TexImage", "Glow": "Emission", "Output": "OutputMaterial"}
    for index, (label, kind) in enumerate(kinds.items()):
        node = nodes.new(f"ShaderNode{kind}")
        node.name, node.location = label, (300 * index, 0)
    nodes["Picture"].image, nodes["Picture"].extension = image, "EXTEND"
    nodes.active = nodes["Picture"]
    links.new(nodes["Picture"].outputs["Color"], nodes["Glow"].inputs["Color"])
    links.new(nodes["Glow"].outputs[0], nodes["Output"].inputs["Surface"])
    mesh.materials.append(material)
    return mesh


def node(thing: bpy.types.Object, name: str) -> bpy.types.Node | None:
    """One of `glowing_sheet`'s nodes, unless the user has replaced it."""
    material = thing.active_material
    return material.node_tree.nodes.get(name) if material and material.node_tree else None
