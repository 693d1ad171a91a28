"""The plain way to show a picture on a virtual display: one emissive surface with a texture."""

import bpy
import numpy as np

from synthgen.darkroom import Darkroom, white_radiance

_STRIPS = 16


def under_texture(
    room: Darkroom, light: np.ndarray, low_px: np.ndarray, high_px: np.ndarray
) -> np.ndarray:
    """Radiance with grey `light` (height, width) stretched between two corners of the display."""
    image = bpy.data.images.new("pattern", *light.shape[::-1], float_buffer=True)
    image.pixels.foreach_set(np.dstack([*[light[::-1]] * 3, 1 + 0 * light]).astype("f").ravel())
    material = bpy.data.materials.new("textured")
    material.use_nodes = True
    nodes, links = material.node_tree.nodes, material.node_tree.links
    texture, emission = nodes.new("ShaderNodeTexImage"), nodes.new("ShaderNodeEmission")
    texture.image, texture.extension = image, "EXTEND"
    emission.inputs["Strength"].default_value = white_radiance(room.display)
    links.new(texture.outputs["Color"], emission.inputs["Color"])
    links.new(emission.outputs[0], nodes["Material Output"].inputs["Surface"])
    material.cycles.emission_sampling = "FRONT"

    corners = np.array([(u, v) for u in np.linspace(0, 1, _STRIPS + 1) for v in (0, 1)])
    faces = [(i, i + 1, i + 3, i + 2) for i in range(0, 2 * _STRIPS, 2)]
    mesh = bpy.data.meshes.new("textured")
    mesh.from_pydata(room.display.surface(low_px + corners * (high_px - low_px))[0], [], faces)
    uv = corners[np.ravel(faces)] * (1, -1) + (0, 1)
    mesh.uv_layers.new().data.foreach_set("uv", uv.ravel())
    mesh.materials.append(material)
    halftone, room.glass.data = room.glass.data, mesh
    picture = room.picture()
    room.glass.data = halftone
    # The image stays: Cycles would take a new one at its address for it, and keep the old pixels.
    bpy.data.batch_remove([mesh, material])
    return picture
