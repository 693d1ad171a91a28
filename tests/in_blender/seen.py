"""Looking at a scene and its pictures."""

import bpy
import numpy as np


def pixels(image):
    """(height, width, 3), top row first."""
    return np.array(image.pixels[:], np.float32).reshape(*image.size[:][::-1], 4)[::-1, :, :3]


def loaded(path):
    image = bpy.data.images.load(str(path))
    found = pixels(image)
    bpy.data.images.remove(image)
    return found


def rendered(scene, folder, animation=False):
    """Linear pictures from Blender's own render."""
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.filepath = str(folder / "frame")
    bpy.ops.render.render(write_still=True, animation=animation)
    return [loaded(path) for path in sorted(folder.glob("frame*.exr"))]


def sharpness(picture):
    return float((np.diff(picture, axis=1) ** 2).mean())


def users_state(scene):
    """Every plain setting of the scene and of what a user has in it."""

    def plain(owner):
        kinds = ("BOOLEAN", "INT", "FLOAT", "STRING", "ENUM")
        names = [
            p.identifier for p in owner.bl_rna.properties if p.type in kinds and not p.is_readonly
        ]
        return {
            n: repr(np.array(getattr(owner, n))) for n in names if n not in ("tag", "use_nodes")
        }

    bpy.context.view_layer.update()
    objects = [thing for thing in scene.objects if not thing.name.startswith("Afterlens")]
    owners = [scene, scene.render, scene.render.image_settings, scene.cycles, scene.view_settings]
    owners += [*objects, *(thing.data for thing in objects), *scene.view_layers]
    return list(map(plain, owners)), scene.camera.name, scene.world, bpy.data.filepath
