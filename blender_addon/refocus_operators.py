"""The buttons of the Refocus panel."""

import dataclasses
import json
import statistics
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty

from imaging.errors import InputError
from imaging.folders import read_json
from imaging.options import to_arguments
from imaging.stack import MANIFEST, read_stack_manifest
from learning.taf.config import Shot
from synthgen.config import SceneConfig, StackConfig

from . import jobs, live, paths, pictures, refocus_scene, result_summary, stack_table, worker
from .operators import Action, ChoosesFolder, Long, Picks, idle, object_mode, worker_ready
from .refocus_preview import metres_per_unit, shot


def _has_camera(context: bpy.types.Context) -> str | None:
    return None if context.scene.camera else "The scene has no camera"


def _has_stack(context: bpy.types.Context) -> str | None:
    settings = context.scene.afterlens.refocus
    if not paths.find(settings, "stack"):
        return "Render a stack or import photographs first"
    return "Tick at least two pictures" if sum(row.use for row in settings.frames) == 1 else None


def _has_result(context: bpy.types.Context) -> str | None:
    return None if paths.find(context.scene.afterlens.refocus, "result") else "Fit a stack first"


def _is_relative(context: bpy.types.Context) -> str | None:
    kind = result_summary.read(context.scene.afterlens.refocus).depth
    return None if kind == "relative" else "Only relative depth can be inside out"


def _result(scene: bpy.types.Scene) -> Path:
    return Path(paths.find(scene.afterlens.refocus, "result") or "")


class AFTERLENS_OT_plan_stack(Long, bpy.types.Operator):
    """Find the nearest and farthest things that the camera sees"""

    bl_idname, bl_label = "afterlens.plan_stack", "Measure"
    needs = (idle, _has_camera)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        from synthgen.cycles import picture_size

        scratch, (width, height) = jobs.scratch_folder(), picture_size(context.scene)
        size = (192, max(4, 192 * height // width))
        config = StackConfig(frames=2, size=size, samples=1, breathing="none")
        command = worker.synthgen(scratch, "taf", "--out", scratch / "s", *to_arguments(config))

        def finish(scene: bpy.types.Scene) -> str:
            settings, stack = (
                scene.afterlens.refocus,
                read_stack_manifest(scratch / "s" / MANIFEST, scratch),
            )
            near, far = stack.known("focus_m") or []
            settings.near, settings.far = (d / metres_per_unit(scene) for d in (near, far))
            return f"The scene reaches from {near:.3g} m to {far:.3g} m"

        return jobs.Job("Measuring", command, finish, scratch)


class AFTERLENS_OT_render_stack(Long, bpy.types.Operator):
    """Render the frames of a stack with Cycles, through the scene's camera and at its size"""

    bl_idname, bl_label = "afterlens.render_stack", "Render Stack"
    needs = (idle, _has_camera)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        scene, settings = context.scene, context.scene.afterlens.refocus
        ends = sorted(d * metres_per_unit(scene) for d in (settings.near, settings.far))
        config = StackConfig(
            frames=settings.count,
            breathing=settings.breathing,
            samples=settings.samples,
            focus_range_m=None if settings.measured else (ends[0], ends[1]),
            vary_aperture=settings.pattern == "ALL",
        )
        source = SceneConfig(lighting="even" if settings.pattern == "FOCUS" else "hdr")
        scratch, out = jobs.scratch_folder(), paths.fresh(scene, "stack")
        command = worker.synthgen(scratch, "taf", "--out", out, *to_arguments(source, config))

        def finish(scene: bpy.types.Scene) -> str:
            stack = read_stack_manifest(out / MANIFEST, out)
            stack_table.fill(scene.afterlens.refocus, dataclasses.asdict(stack))
            return f"Rendered {len(stack.frames)} frames. Press Fit"

        return jobs.Job("Rendering", command, finish, scratch, out)


class AFTERLENS_OT_import_stack(ChoosesFolder, bpy.types.Operator):
    """Choose a folder of photographs of one scene, or of one clip, and fill the table from it"""

    bl_idname, bl_label = "afterlens.import_stack", "Import Photographs"
    needs = (idle, worker_ready)
    filter_movie: BoolProperty(default=True, options={"HIDDEN"})

    def job(self, context: bpy.types.Context) -> jobs.Job:
        scratch, folder = jobs.scratch_folder(), paths.absolute(self.directory)
        command = worker.task("settings", folder=folder, out=scratch / "stack.json")

        def finish(scene: bpy.types.Scene) -> str:
            stack_table.fill(scene.afterlens.refocus, read_json(scratch / "stack.json"))
            return "Check the table, then press Fit"

        return jobs.Job("Importing", command, finish, scratch)


class AFTERLENS_OT_fit(Long, bpy.types.Operator):
    """Recover depth and a sharp HDR picture from the stack"""

    bl_idname, bl_label = "afterlens.fit", "Fit"
    needs = (idle, _has_stack, worker_ready)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        settings, scratch = context.scene.afterlens.refocus, jobs.scratch_folder()
        out, preview = paths.fresh(context.scene, "refocus"), scratch / "depth.png"
        options: list[object] = [paths.find(settings, "stack"), "--out", out, "--preview", preview]
        if settings.method == "siren":
            options += ["--method", "siren", "--checkpoint", scratch / "checkpoint"]
        if settings.frames:
            stack_table.write(settings, scratch / "table.json")
            options += ["--manifest", scratch / "table.json"]

        def finish(scene: bpy.types.Scene) -> str:
            settings, frames = (
                scene.afterlens.refocus,
                read_json(out / "result.json")["camera"]["frames"],
            )
            dioptres, settings.f_number, ev = (
                statistics.median(frame[name] for frame in frames)
                for name in ("focus_dioptres", "f_number", "ev")
            )
            settings.ev = round(ev, 2)
            settings.focus = 1 / max(dioptres, 1e-3) / metres_per_unit(scene)
            paths.store(settings, "result", out)
            pictures.reveal(live.refocus.image(scene))
            return "Fitted"

        command = worker.afterlens("taf", "fit", *options)
        return jobs.Job("Fitting", command, finish, scratch, out, preview)


class AFTERLENS_OT_invert_depth(Long, bpy.types.Operator):
    """Exchange near and far, where depth came out inside out. The result as it is stays on disk"""

    bl_idname, bl_label = "afterlens.invert_depth", "Swap Near and Far"
    needs = (idle, _has_result, _is_relative, worker_ready)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        result, out = _result(context.scene), paths.fresh(context.scene, "refocus")

        def finish(scene: bpy.types.Scene) -> str:
            settings, metres = scene.afterlens.refocus, metres_per_unit(scene)
            # A frame's focus before and after adds up to what any depth's does, in dioptres.
            total = sum(
                read_json(folder / "result.json")["camera"]["frames"][0]["focus_dioptres"]
                for folder in (result, out)
            )
            settings.focus = 1 / max(total - 1 / (settings.focus * metres), 1e-3) / metres
            paths.store(settings, "result", out)
            return "Swapped near and far"

        command = worker.afterlens("taf", "invert", result, "--out", out)
        return jobs.Job("Swapping", command, finish, jobs.scratch_folder(), out)


class AFTERLENS_OT_show_refocus(Action, bpy.types.Operator):
    """Show the live picture in an Image Editor"""

    bl_idname, bl_label, bl_options = "afterlens.show_refocus", "Show", set()
    needs = (_has_result, worker_ready)

    def act(self, context: bpy.types.Context) -> None:
        live.refocus.shown = None
        pictures.reveal(live.refocus.image(context.scene))
        if bpy.app.background:
            live.refocus.update(context.scene)
        live.changed()


class AFTERLENS_OT_pick_focus(Picks, bpy.types.Operator):
    """Click on what should be sharp"""

    bl_idname, bl_label = "afterlens.pick_focus", "Click to Focus"
    needs = (_has_result, worker_ready)

    def picture(self, context: bpy.types.Context) -> bpy.types.Image:
        return live.refocus.image(context.scene)

    def act(self, context: bpy.types.Context) -> None:
        scene = context.scene
        scene.afterlens.refocus.focus = live.refocus.depth_m(scene, *self.at) / metres_per_unit(
            scene
        )
        if scene.tool_settings.use_keyframe_insert_auto:
            scene.keyframe_insert("afterlens.refocus.focus")


def _shots(scene: bpy.types.Scene) -> list[dict[str, Any]]:
    """The sliders at each frame. An empty scene plays them, since playing resets unkeyed edits."""
    player = bpy.data.scenes.new("afterlens")
    try:
        sliders, animation = player.afterlens.refocus, scene.animation_data
        for name in ("focus", "f_number", "ev", "breathe"):
            setattr(sliders, name, getattr(scene.afterlens.refocus, name))
        if animation:
            player.animation_data_create().action = animation.action
            if getattr(animation, "action_slot", None):
                player.animation_data.action_slot = animation.action_slot
            for driver in animation.drivers:
                if driver.data_path.startswith("afterlens."):
                    player.animation_data.drivers.from_existing(src_driver=driver)
        shots = []
        for frame in range(scene.frame_start, scene.frame_end + 1):
            player.frame_set(frame)
            seen = player.evaluated_get(player.view_layers[0].depsgraph)
            shots.append(shot(seen.afterlens.refocus, metres_per_unit(scene)))
        return shots
    finally:
        bpy.data.scenes.remove(player)


class AFTERLENS_OT_render_refocus(Long, bpy.types.Operator):
    """Render the sliders' picture at full size and quality, into the output folder"""

    bl_idname, bl_label = "afterlens.render_refocus", "Render"
    needs = (idle, _has_result, worker_ready)
    animation: BoolProperty(
        name="Animation", description="Every frame of the scene's range", options={"SKIP_SAVE"}
    )

    def job(self, context: bpy.types.Context) -> jobs.Job:
        scene, scratch = context.scene, jobs.scratch_folder()
        suffix, result = f".{scene.afterlens.refocus.format}", _result(scene)
        out = paths.fresh(scene, "refocused", "" if self.animation else suffix)
        if self.animation:
            shots, first = scratch / "shots.json", scene.frame_start
            shots.write_text(json.dumps(_shots(scene)), encoding="utf-8")
            command = worker.task(
                "animate", result=result, shots=shots, out=out, suffix=suffix, first=first
            )
        else:
            still = Shot(**shot(scene.afterlens.refocus, metres_per_unit(scene)))
            command = worker.afterlens("taf", "render", result, "--out", out, *to_arguments(still))
        return jobs.Job("Refocusing", command, lambda scene: f"Saved {out}", scratch, out)


class AFTERLENS_OT_add_photograph(Action, bpy.types.Operator):
    """Add the photograph as a mesh at its own depth, and a camera that follows the sliders"""

    bl_idname, bl_label = "afterlens.add_photograph", "Add to Scene"
    needs = (_has_result, object_mode)
    use_camera: BoolProperty(
        name="Render Through It",
        description="Make the new camera the scene's, and set the output size to the photograph's",
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return context.window_manager.invoke_props_dialog(self, confirm_text="Add")

    def act(self, context: bpy.types.Context) -> None:
        scene, result = context.scene, _result(context.scene)
        manifest = read_json(result / "result.json")
        if manifest["depth"] == "none":
            raise InputError("This result has no depth: its pictures all had one focus")
        camera = refocus_scene.add_photograph(context, result)
        if self.use_camera or not scene.camera:
            scene.camera = camera
        if self.use_camera:
            scene.render.resolution_x, scene.render.resolution_y = manifest["window_px"][2:]


CLASSES = (
    AFTERLENS_OT_plan_stack,
    AFTERLENS_OT_render_stack,
    AFTERLENS_OT_import_stack,
    AFTERLENS_OT_fit,
    AFTERLENS_OT_invert_depth,
    AFTERLENS_OT_show_refocus,
    AFTERLENS_OT_pick_focus,
    AFTERLENS_OT_render_refocus,
    AFTERLENS_OT_add_photograph,
)
