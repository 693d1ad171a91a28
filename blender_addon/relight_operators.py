"""The buttons of the Relight panel."""

import hashlib
import math
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty
from mathutils import Matrix, Vector

from imaging.errors import InputError
from imaging.folders import new_file
from imaging.options import to_arguments
from imaging.relit import highlight_direction
from imaging.relit_files import load_relit
from imaging.rig import difference
from imaging.tone import srgb_encode
from learning.relight.config import ModelConfig, TrainConfig
from learning.relight.model_header import FILE
from synthgen.config import LightSetConfig

from . import jobs, lamps, live, paths, pictures, rig, scenery, worker
from .operators import Action, ChoosesFolder, Long, Picks, idle, object_mode, worker_ready
from .refocus_preview import metres_per_unit


def _has_rig(context: bpy.types.Context) -> str | None:
    return None if rig.present(context.scene.afterlens.relight) else "Add the display rig first"


def _has_photos(context: bpy.types.Context) -> str | None:
    found = paths.find(context.scene.afterlens.relight, "photos")
    return None if found else "Render or import the photographs first"


def _has_result(context: bpy.types.Context) -> str | None:
    found = paths.find(context.scene.afterlens.relight, "result")
    return None if found else "Make the photographs relightable first"


def _result(scene: bpy.types.Scene) -> Path:
    return Path(paths.find(scene.afterlens.relight, "result") or "")


def _render_job(scene: bpy.types.Scene, scratch: Path, out: Path, **what: object) -> list[str]:
    settings = scene.afterlens.relight
    display, depth = rig.measured(settings)
    config = LightSetConfig(
        samples=settings.samples,
        subject_m=depth * metres_per_unit(scene),
        camera=settings.camera.name,
        **what,  # type: ignore[arg-type]
    )
    return worker.synthgen(scratch, "display", "--out", out, *to_arguments(config, display))


class AFTERLENS_OT_add_rig(Action, bpy.types.Operator):
    """Add a camera and a display that face the selected objects. Move them as you like"""

    bl_idname, bl_label = "afterlens.add_rig", "Add Display Rig"
    needs = (object_mode, lambda c: None if rig.subjects(c) else "Select the objects to relight")

    def act(self, context: bpy.types.Context) -> None:
        rig.add(context)


class AFTERLENS_OT_render_photos(Long, bpy.types.Operator):
    """Render the scene through the rig's camera, once under each of the model's patterns"""

    bl_idname, bl_label = "afterlens.render_photos", "Render Photographs"
    needs = (idle, _has_rig)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        from synthgen.image_files import write_picture

        settings = context.scene.afterlens.relight
        display, light = rig.pattern_light(settings, (256, 135))
        if reason := difference(display, rig.measured(settings)[0]):
            raise InputError(f"Train a model for the rig as it stands now: {reason}")
        scratch, out = jobs.scratch_folder(), paths.fresh(context.scene, "photographs")
        patterns = tuple(scratch / f"{number}.png" for number in range(len(light)))
        for path, codes in zip(patterns, rig.measured(settings)[0].code(light), strict=True):
            write_picture(path, np.rint(np.dstack([codes] * 3) * 255).astype(np.uint8))
        what = {"points": 0, "basis": False, "tiles": False, "patterns": patterns}

        def finish(scene: bpy.types.Scene) -> str:
            paths.store(scene.afterlens.relight, "photos", out / "photos")
            return "Rendered. Press Make Relightable"

        command = _render_job(context.scene, scratch, out, **what)
        return jobs.Job("Rendering", command, finish, scratch, out)


class AFTERLENS_OT_render_light_set(Long, bpy.types.Operator):
    """Render the scene under about 80 lights, to train on. Each set is added to the others"""

    bl_idname, bl_label = "afterlens.render_light_set", "Render Light Set"
    needs = (idle, _has_rig)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        scene, scratch = context.scene, jobs.scratch_folder()
        out = paths.fresh(scene, "light-sets/set")
        command = _render_job(scene, scratch, out, points=scene.afterlens.relight.points)

        def finish(scene: bpy.types.Scene) -> str:
            paths.store(scene.afterlens.relight, "sets", out.parent)
            if not scene.afterlens.relight.photos:
                paths.store(scene.afterlens.relight, "photos", out)
            return f"Rendered {out.name}"

        return jobs.Job("Rendering", command, finish, scratch, out)


class AFTERLENS_OT_train(Long, bpy.types.Operator):
    """Learn patterns and a model for the rig, from the chosen model and any light sets"""

    bl_idname, bl_label = "afterlens.train", "Train"
    needs = (idle, worker_ready)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        scene, settings = context.scene, context.scene.afterlens.relight
        start = rig.model_path(settings) if settings.model else None
        config = TrainConfig(
            minutes=round(settings.minutes, 3), photographs=settings.photographs, start=start
        )
        options, sets = to_arguments(config), paths.find(settings, "sets")
        if settings.sets and not sets:
            raise InputError(f"The light sets {settings.sets} are not there")
        if not sets and rig.present(settings):
            options += to_arguments(rig.measured(settings)[0])
        # The same request gets the same folder, so a cancelled run continues.
        request = repr([options, sets and sorted(sets.iterdir())]).encode()
        out = paths.fresh(scene, "model").with_name(
            f"model-{hashlib.sha256(request).hexdigest()[:6]}"
        )

        def finish(scene: bpy.types.Scene) -> str:
            paths.store(scene.afterlens.relight, "model", out)
            rig.show_pattern(scene.afterlens.relight)
            return "Trained. Its patterns are new, so photograph them again"

        command = worker.afterlens(
            "relight", "train", *filter(None, [sets]), "--out", out, *options
        )
        return jobs.Job("Training", command, finish, out=out / FILE, picture=out / "patterns.png")


class AFTERLENS_OT_export_patterns(Long, bpy.types.Operator):
    """Write the model's patterns as pictures, to show on a real display and photograph"""

    bl_idname, bl_label = "afterlens.export_patterns", "Export Patterns"
    needs = (idle, worker_ready)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        out, model = (
            paths.fresh(context.scene, "patterns"),
            rig.model_path(context.scene.afterlens.relight),
        )
        command = worker.afterlens("relight", "patterns", "--model", model, "--out", out)
        return jobs.Job("Exporting", command, lambda scene: f"Saved {out}", out=out)


def _apply_job(scene: bpy.types.Scene, photos: Path) -> jobs.Job:
    settings, out = scene.afterlens.relight, paths.fresh(scene, "relight")
    config = ModelConfig(model=rig.model_path(settings) if settings.model else None)

    def finish(scene: bpy.types.Scene) -> str:
        paths.store(scene.afterlens.relight, "photos", photos)
        paths.store(scene.afterlens.relight, "result", out)
        live.relight.advance(scene)
        pictures.reveal(live.relight.image(scene))
        return "The scene's lamps now light the picture"

    command = worker.afterlens("relight", "apply", photos, "--out", out, *to_arguments(config))
    return jobs.Job("Encoding", command, finish, out=out)


class AFTERLENS_OT_apply(Long, bpy.types.Operator):
    """Work out how each pixel of the photographs answers to light"""

    bl_idname, bl_label = "afterlens.apply", "Make Relightable"
    needs = (idle, _has_photos, worker_ready)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        photos = paths.find(context.scene.afterlens.relight, "photos")
        return _apply_job(context.scene, Path(photos or ""))


class AFTERLENS_OT_import_photos(ChoosesFolder, bpy.types.Operator):
    """Choose a folder of the patterns' photographs, or an RTI folder, and make it relightable"""

    bl_idname, bl_label = "afterlens.import_photos", "Import Photographs"
    needs = (idle, worker_ready)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        return _apply_job(context.scene, paths.absolute(self.directory))


class AFTERLENS_OT_show_relight(Action, bpy.types.Operator):
    """Show the live picture in an Image Editor"""

    bl_idname, bl_label, bl_options = "afterlens.show_relight", "Show", set()
    needs = (_has_result,)

    def act(self, context: bpy.types.Context) -> None:
        live.relight.update(context.scene)
        pictures.reveal(live.relight.image(context.scene))


def _new_sun(context: bpy.types.Context, name: str) -> bpy.types.Object:
    stage = lamps.stage(context.scene, context.evaluated_depsgraph_get())
    data = bpy.data.lights.new(name, "SUN")
    data.energy = math.pi
    lamp = scenery.add(context, data.name, data, stage @ Matrix.Translation((0, 0, 3)))
    scenery.select(context, lamp)
    return lamp


def _aim(context: bpy.types.Context, lamp: bpy.types.Object, towards: Any) -> None:
    """Move a lamp to this direction from the picture's objects, at the distance it has."""
    stage = lamps.stage(context.scene, context.evaluated_depsgraph_get())
    direction = stage.to_3x3() @ Vector(towards)
    place, _, scale = lamp.matrix_world.decompose()
    place = stage.translation + direction * ((place - stage.translation).length or 1)
    lamp.matrix_world = Matrix.LocRotScale(place, direction.to_track_quat("Z", "Y"), scale)


class AFTERLENS_OT_add_lamp(Action, bpy.types.Operator):
    """Add a sun that lights the picture from the middle of the rig"""

    bl_idname, bl_label = "afterlens.add_lamp", "Add a Lamp"
    needs = (_has_result, object_mode)

    def act(self, context: bpy.types.Context) -> None:
        _aim(context, _new_sun(context, "Sun"), load_relit(_result(context.scene)).span.centre)


class AFTERLENS_OT_place_highlight(Picks, bpy.types.Operator):
    """Click where a highlight should be. The active lamp moves to put it there, or one is added"""

    bl_idname, bl_label = "afterlens.place_highlight", "Click to Place a Highlight"
    needs = (_has_result, object_mode)

    def picture(self, context: bpy.types.Context) -> bpy.types.Image:
        return live.relight.image(context.scene)

    def act(self, context: bpy.types.Context) -> None:
        from synthgen.image_files import read_codes

        scene, result = context.scene, _result(context.scene)
        relit, normals = load_relit(result), read_codes(result / "normals.png")
        shape = np.array(normals.shape[:2])
        row, column = np.minimum(shape * (1 - self.at[1], self.at[0]), shape - 1).astype(int)
        towards = highlight_direction(relit, row, column, 2 * normals[row, column] - 1)
        lamp = context.object
        if not (lamp and lamp.type == "LIGHT"):
            lamp = _new_sun(context, "Highlight")
        _aim(context, lamp, towards)
        if scene.tool_settings.use_keyframe_insert_auto:
            lamp.keyframe_insert("location")
            lamp.keyframe_insert("rotation_euler")


class AFTERLENS_OT_save_relit(Action, bpy.types.Operator):
    """Save the picture at full size into the output folder"""

    bl_idname, bl_label, bl_options = "afterlens.save_relit", "Save Picture", set()
    needs = (_has_result,)
    linear: BoolProperty(name="OpenEXR", description="Linear and not clipped, in place of PNG")

    def act(self, context: bpy.types.Context) -> None:
        from synthgen.image_files import write_picture

        light = live.relight.final(context.scene, context.evaluated_depsgraph_get(), math.inf)
        out = paths.fresh(context.scene, "relit", ".exr" if self.linear else ".png")
        with new_file(out) as path:
            write_picture(
                path, light if self.linear else np.rint(srgb_encode(light) * 255).astype("u1")
            )
        self.report({"INFO"}, f"Saved {out}")


class AFTERLENS_OT_add_card(Action, bpy.types.Operator):
    """Add the picture as a card that the lamps around it relight, in renders too"""

    bl_idname, bl_label = "afterlens.add_card", "Add to Scene"

    @staticmethod
    def _no_card(context: bpy.types.Context) -> str | None:
        card = context.scene.afterlens.relight.card
        return f"{card.name} is in the scene already" if card and card.users_scene else None

    needs = (_has_result, object_mode, _no_card)

    def act(self, context: bpy.types.Context) -> None:
        scene, settings = context.scene, context.scene.afterlens.relight
        _, height, width = load_relit(_result(scene)).planes.shape
        stage = lamps.stage(scene, context.evaluated_depsgraph_get())
        eye = settings.camera if rig.present(settings) else scene.camera
        half = 1.0
        if eye and eye.type == "CAMERA":  # as large as fills the view
            distance = (eye.matrix_world.translation - stage.translation).length
            half = distance * math.tan(eye.data.angle / 2) or 1.0
        x, y = np.meshgrid((-width, width), (height, -height))
        points = np.stack([x, y, 0 * x], -1) * half / max(width, height)
        image = pictures.image_of(settings, "card_image", "Afterlens Card", True)
        pictures.image_of(settings, "spare_image", "Afterlens Card", True)
        mesh = scenery.glowing_sheet("Afterlens Card", points, image)
        settings.card = scenery.add(context, mesh.name, mesh, stage)
        scenery.select(context, settings.card)
        live.relight.shown = None
        live.relight.update(scene)


CLASSES = (
    AFTERLENS_OT_add_rig,
    AFTERLENS_OT_render_photos,
    AFTERLENS_OT_render_light_set,
    AFTERLENS_OT_train,
    AFTERLENS_OT_export_patterns,
    AFTERLENS_OT_apply,
    AFTERLENS_OT_import_photos,
    AFTERLENS_OT_show_relight,
    AFTERLENS_OT_add_lamp,
    AFTERLENS_OT_place_highlight,
    AFTERLENS_OT_save_relit,
    AFTERLENS_OT_add_card,
)
