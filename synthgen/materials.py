"""Cycles materials for procedural scenes."""

import bpy
import numpy as np

from synthgen import textures


def principled(name: str) -> tuple[bpy.types.Material, bpy.types.Node]:
    material = bpy.data.materials.new(name)
    material.use_nodes = True
    return material, shader_of(material)


def shader_of(material: bpy.types.Material) -> bpy.types.Node:
    return next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")


def add_dents(material: bpy.types.Material, per_unit: float, depth_m: float) -> None:
    """Unevenness as of a hammered metal or a glaze."""
    nodes, links = material.node_tree.nodes, material.node_tree.links
    coordinates, noise, bump = (
        nodes.new(f"ShaderNode{kind}") for kind in ("TexCoord", "TexNoise", "Bump")
    )
    noise.inputs["Scale"].default_value, noise.inputs["Detail"].default_value = per_unit, 0
    bump.inputs["Distance"].default_value = depth_m
    links.new(coordinates.outputs["Object"], noise.inputs["Vector"])
    links.new(noise.outputs[0], bump.inputs["Height"])
    links.new(bump.outputs["Normal"], shader_of(material).inputs["Normal"])


def refinish(material: bpy.types.Material, rng: np.random.Generator, size_m: float) -> None:
    """Make every second surface metal, glaze, plastic, cloth or glass."""
    finishes: dict[str, dict[str, float]] = {
        "metal": {"Metallic": 1, "Roughness": rng.uniform(0.1, 0.5), "Anisotropic": rng.random()},
        "glaze": {"Roughness": 0.7, "Coat Weight": 1, "Coat Roughness": rng.uniform(0.05, 0.2)},
        "plastic": {"Roughness": rng.uniform(0.15, 0.4), "IOR": rng.uniform(1.45, 1.6)},
        "cloth": {"Roughness": 1, "Sheen Weight": rng.uniform(0.2, 0.8)},
        "glass": {"Roughness": rng.uniform(0.02, 0.25), "Transmission Weight": 1},
    }
    name = rng.choice([*finishes, ""], p=[0.13, 0.13, 0.13, 0.05, 0.06, 0.5])
    if not name:
        return
    material.name, shader = name, shader_of(material)
    for socket, value in ({"Metallic": 0.0} | finishes[name]).items():
        shader.inputs[socket].default_value = value
    if name == "glass":
        for link in shader.inputs["Base Color"].links:
            material.node_tree.links.remove(link)
        shader.inputs["Base Color"].default_value = (*(0.7 + 0.3 * textures.colour(rng)), 1)
    elif rng.random() < 0.4 and not shader.inputs["Normal"].is_linked:
        add_dents(material, rng.uniform(2, 15), size_m * rng.uniform(0.005, 0.03))


def glowing(colour: np.ndarray, radiance: float) -> bpy.types.Material:
    material, shader = principled("glow")
    shader.inputs["Base Color"].default_value = (0, 0, 0, 1)
    shader.inputs["Specular IOR Level"].default_value = 0
    shader.inputs["Emission Color"].default_value = (*colour, 1)
    shader.inputs["Emission Strength"].default_value = radiance
    return material


def surface(
    rng: np.random.Generator,
    tiles_per_unit: float,
    plain_share: float,
    glossy_share: float,
    image: bpy.types.Image | None = None,
) -> bpy.types.Material:
    """A plain or textured surface that is matte, glossy or metallic."""
    material, shader = principled("surface")
    glossy = rng.random() < glossy_share
    shader.inputs["Roughness"].default_value = rng.uniform(*((0.15, 0.4) if glossy else (0.5, 1)))
    shader.inputs["Metallic"].default_value = float(glossy and rng.random() < 0.25)
    if rng.random() < plain_share and not image:
        shader.inputs["Base Color"].default_value = (*textures.colour(rng), 1)
        return material

    if not image:
        albedo = textures.texture(rng)
        image = bpy.data.images.new("albedo", textures.SIZE, textures.SIZE, float_buffer=True)
        image.pixels.foreach_set(np.dstack([albedo, np.ones_like(albedo[..., 0])]).ravel())
    nodes, links = material.node_tree.nodes, material.node_tree.links
    coordinates, mapping, lookup = (
        nodes.new(f"ShaderNode{kind}") for kind in ("TexCoord", "Mapping", "TexImage")
    )
    mapping.inputs["Scale"].default_value = (tiles_per_unit,) * 3
    mapping.inputs["Location"].default_value = rng.random(3)
    mapping.inputs["Rotation"].default_value.z = rng.choice([0, rng.uniform(0, np.pi)])
    lookup.image, lookup.projection, lookup.extension = image, "BOX", "MIRROR"
    links.new(coordinates.outputs["Object"], mapping.inputs["Vector"])
    links.new(mapping.outputs["Vector"], lookup.inputs["Vector"])
    links.new(lookup.outputs["Color"], shader.inputs["Base Color"])
    return material
