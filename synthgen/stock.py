"""What procedural scenes are furnished from: our shapes and surfaces, and the users' own files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from imaging.errors import InputError
from imaging.tone import LUMINANCE
from synthgen import inputs, materials, shapes
from synthgen.config import SourceConfig
from synthgen.quiet import quiet

_SOLID = ("MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES")


@dataclass(frozen=True)
class Stock:
    varied: bool = False
    models: tuple[Path, ...] = ()
    textures: tuple[Path, ...] = ()
    hdris: tuple[Path, ...] = ()
    share: float = 0.5

    def pick(self, rng: np.random.Generator, files: tuple[Path, ...]) -> Path | None:
        return files[rng.integers(len(files))] if files and rng.random() < self.share else None

    def kind(self, rng: np.random.Generator, usual: tuple[str, ...]) -> str:
        kinds = usual + shapes.INTRICATE * self.varied
        return kinds[rng.integers(len(kinds))]

    def surface(
        self, rng: np.random.Generator, tiles_per_unit: float, plain: float, glossy: float
    ) -> bpy.types.Material:
        path = self.pick(rng, self.textures)
        return materials.surface(
            rng, tiles_per_unit, plain, glossy, load_image(path) if path else None
        )

    def put(
        self,
        scene: bpy.types.Scene,
        rng: np.random.Generator,
        mesh: bpy.types.Mesh,
        material: bpy.types.Material,
        location: Any,
        rotation: Any,
        size: float,
    ) -> None:
        """Add this mesh, or a model in its place."""
        if path := self.pick(rng, self.models):
            holder = shapes.add(scene, None, location, rotation, size)
            holder.name, holder.instance_type = path.stem, "COLLECTION"
            holder.instance_collection = _model(scene, path, material)
            return
        if self.varied:
            materials.refinish(material, rng, size)
        shapes.add(scene, mesh, location, rotation, size, material)


def stock_of(source: SourceConfig) -> Stock:
    models, textures, hdris = inputs.stock_files(source)
    return Stock(source.varied, models, textures, hdris, source.asset_share)


def load_image(path: Path) -> bpy.types.Image:
    image = bpy.data.images.load(str(path.resolve()), check_existing=True)
    with quiet():
        if not all(image.size):
            raise InputError(f"{path} is damaged, or is not a picture")
    return image


def show_sky(world: bpy.types.World, path: Path, turn: float) -> None:
    """Light by an HDRI, scaled to a mean radiance of 1 over the sphere."""
    image = load_image(path)
    pixels = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(pixels)
    rows = np.nan_to_num(pixels, posinf=0).reshape(*image.size[:][::-1], -1)[..., :3].mean(1)
    area = np.sin((np.arange(len(rows)) + 0.5) / len(rows) * np.pi)
    mean = np.average(rows @ LUMINANCE, weights=area)
    if mean <= 0:
        raise InputError(f"{path} is black")
    nodes, links = world.node_tree.nodes, world.node_tree.links
    sky = next(node for node in nodes if node.type == "BACKGROUND")
    lookup = nodes.new("ShaderNodeTexEnvironment")
    lookup.image, lookup.texture_mapping.rotation.z = image, turn
    links.new(lookup.outputs["Color"], sky.inputs["Color"])
    sky.inputs["Strength"].default_value = 1 / mean
    world.cycles.sampling_method, world.cycles.sample_map_resolution = "MANUAL", 512


def _imported(path: Path) -> list[bpy.types.Object]:
    before, name = set(bpy.data.objects), str(path.resolve())
    try:
        with quiet():
            if path.suffix.lower() == ".blend":  # appending runs no script
                with bpy.data.libraries.load(name) as (found, wanted):
                    wanted.objects = found.objects
            elif path.suffix.lower() == ".obj":
                bpy.ops.wm.obj_import(filepath=name)
            else:
                bpy.ops.import_scene.gltf(filepath=name)
    except (RuntimeError, OSError) as error:
        raise InputError(
            f"{path} cannot be imported: {str(error).strip().splitlines()[-1]}"
        ) from None
    return [thing for thing in bpy.data.objects if thing not in before]


def _model(scene: bpy.types.Scene, path: Path, bare: bpy.types.Material) -> bpy.types.Collection:
    """A file's solid objects, centred and of unit radius. `bare` is for those with no material."""
    for collection in bpy.data.collections:
        if collection.get("afterlens_model") == str(path):
            return collection
    collection, things = bpy.data.collections.new(path.stem), _imported(path)
    collection["afterlens_model"] = str(path)
    scene.collection.children.link(collection)
    for thing in things:
        for holder in thing.users_collection:
            holder.objects.unlink(thing)
        if thing.type not in ("LIGHT", "CAMERA"):
            collection.objects.link(thing)
        if thing.type == "MESH" and not any(thing.data.materials):
            thing.data.materials.clear()
            thing.data.materials.append(bare)
    graph = bpy.context.evaluated_depsgraph_get()
    solids = [t.evaluated_get(graph) for t in things if t.type in _SOLID and not t.hide_render]
    corners = [
        np.c_[np.array(t.bound_box), np.ones(8)] @ np.array(t.matrix_world).T for t in solids
    ]
    points = np.concatenate([np.zeros((0, 4)), *corners])[:, :3]
    if not len(points) or not np.ptp(points, axis=0).any():
        raise InputError(f"{path} has no surface to show")
    middle, radius = (points.max(0) + points.min(0)) / 2, np.ptp(points, axis=0).max() / 2
    root = bpy.data.objects.new(path.stem, None)
    root.matrix_world = Matrix.Scale(1 / radius, 4) @ Matrix.Translation(-middle)
    collection.objects.link(root)
    for thing in things:
        thing.parent = thing.parent or root
    scene.collection.children.unlink(collection)
    return collection
