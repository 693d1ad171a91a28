"""Users' own scenes: opening them safely, and naming what they lack."""

import atexit
from collections.abc import Iterator
from pathlib import Path

import bpy

from imaging.errors import InputError
from synthgen.quiet import quiet

if not bpy.app.binary_path:
    # A scripted driver puts bpy in this namespace. The wheel then stays loaded and hangs at exit.
    atexit.register(lambda: bpy.app.driver_namespace.clear())


def open_blend(path: Path) -> bpy.types.Scene:
    """Load a file in place of the open one, without running its scripts."""
    try:
        with quiet():
            bpy.ops.wm.open_mainfile(filepath=str(path.resolve()), load_ui=False, use_scripts=False)
    except RuntimeError as error:
        raise InputError(f"{path} is not a file that this Blender opens: {error}".strip()) from None
    scene = bpy.context.scene
    cameras = [thing for thing in scene.objects if thing.type == "CAMERA"]
    if scene.camera is None and len(cameras) == 1:
        scene.camera = cameras[0]
    return scene


def _rendered(collection: bpy.types.Collection) -> Iterator[bpy.types.Object]:
    for thing in collection.objects:
        if not thing.hide_render:
            yield thing
            if thing.instance_type == "COLLECTION" and thing.instance_collection:
                yield from _rendered(thing.instance_collection)
    for child in collection.children:
        if not child.hide_render:
            yield from _rendered(child)


def _images(tree: bpy.types.NodeTree | None) -> Iterator[bpy.types.Image]:
    for node in tree.nodes if tree else ():
        if not node.mute and any(output.is_linked for output in node.outputs):
            yield from _images(getattr(node, "node_tree", None))
            if getattr(node, "image", None):
                yield node.image


def _lost(image: bpy.types.Image) -> bool:
    path = bpy.path.abspath(image.filepath, library=image.library).replace("\\", "/")
    return image.source == "FILE" and not image.packed_file and not Path(path).is_file()


def check_links(scene: bpy.types.Scene, allow_missing: bool) -> None:
    """Cycles would paint a missing texture magenta, and leave a missing library's objects out."""
    things = list(_rendered(scene.collection))
    owners = {slot.material for thing in things for slot in thing.material_slots}
    owners |= {scene.world, *(thing.data for thing in things if thing.type == "LIGHT")}
    used = {image for owner in owners if owner for image in _images(owner.node_tree)}
    lost = list(filter(_lost, used))
    linked = {*owners, *things, *(t.data for t in things), *(t.instance_collection for t in things)}
    names = {image.filepath for image in lost}
    names |= {block.library.filepath for block in linked if block and block.is_missing}
    if names and not allow_missing:
        raise InputError(
            f"the scene needs files that are missing: {', '.join(sorted(names)[:5])}. Put them "
            "back, or pass --allow-missing"
        )
    for image in lost:
        grey = bpy.data.images.new("missing", 1, 1)
        grey.generated_color = (0.5, 0.5, 0.5, 1)
        image.user_remap(grey)
