"""The buttons of the Capture panel."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty

from hardware.config import (
    JOURNAL,
    PHOTOS,
    RESULT,
    CalibrationConfig,
    CameraConfig,
    ExposureConfig,
    LensConfig,
    LightsConfig,
    OpticsConfig,
    Placement,
    ScreenConfig,
    StackPlanConfig,
)
from imaging import values
from imaging.errors import InputError
from imaging.folders import read_json
from imaging.options import to_arguments
from imaging.rig_file import offset_m
from imaging.stack import MANIFEST, read_stack_manifest
from learning.relight.config import ModelConfig
from learning.validation import PAGE, ValidateConfig

from . import capture_settings, jobs, live, paths, pictures, rig, stack_table, worker
from .operators import Action, Long, idle, worker_ready


def _numbers(settings: Any, name: str, parse: Callable[[str], float]) -> tuple[float, ...]:
    try:
        return tuple(map(parse, getattr(settings, name).split()))
    except InputError as error:
        raise InputError(f"{settings.bl_rna.properties[name].name}: {error}") from None


def _number(settings: Any, name: str, parse: Callable[[str], float]) -> float | None:
    text = getattr(settings, name).strip()
    return _numbers(settings, name, lambda word: parse(text))[0] if text else None


def _folder(settings: Any, name: str) -> Path | None:
    if getattr(settings, name) and not paths.find(settings, name):
        raise InputError(f"{getattr(settings, name)} is not there")
    return paths.find(settings, name)


def _camera(settings: Any) -> CameraConfig:
    if settings.camera == "folder":
        return CameraConfig(f"folder:{_folder(settings, 'watched') or ''}")
    return CameraConfig(settings.camera or "auto", settings.files)


def _placement(settings: Any, measured: bool = False) -> Placement:
    width_m, distance_m = (_number(settings, n, values.distance_m) for n in ("width", "distance"))
    if measured:
        return Placement(width_m, distance_m)
    centre: Any = _numbers(settings, "centre", offset_m)
    if len(centre) not in (0, 3):
        raise InputError("The display's centre is three lengths, as in 0 16cm 0")
    turn: Any = tuple(round(math.degrees(angle), 3) for angle in settings.turn)
    return Placement(width_m, distance_m, centre or None, turn, round(settings.curvature, 4))


def _optics(settings: Any) -> OpticsConfig:
    lengths = (
        _number(settings, name, values.length_mm) for name in ("focal_length", "sensor_width")
    )
    return OpticsConfig(*lengths)


def _model(scene: bpy.types.Scene) -> Path | None:
    settings = scene.afterlens.relight
    return rig.model_path(settings) if settings.model else None


def unrestored(settings: Any) -> bool:
    """Whether the last capture left some of the camera's settings changed."""
    folder = paths.find(settings, "last")
    try:
        return bool(folder and read_json(folder / JOURNAL).get("to_restore"))
    except (InputError, OSError):
        return False


class AFTERLENS_OT_find_devices(Long, bpy.types.Operator):
    """List the monitors and cameras, and what to check for those that are not found"""

    bl_idname, bl_label = "afterlens.find_devices", "Find"
    needs = (idle, worker_ready)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        def finish(scene: bpy.types.Scene) -> str:
            capture_settings.add_found(jobs.status.notes)
            return "Monitors and cameras"

        return jobs.Job("Finding", worker.afterlens("capture", "devices"), finish)


class _Captures(Long):
    """Runs a command that photographs into a folder, and can continue there."""

    needs = (idle, worker_ready)
    resume: BoolProperty(options={"HIDDEN", "SKIP_SAVE"})
    stem = ""

    def arguments(self, scene: bpy.types.Scene) -> list[object]:
        raise NotImplementedError

    @staticmethod
    def hand_over(scene: bpy.types.Scene, out: Path) -> str:
        raise NotImplementedError

    def job(self, context: bpy.types.Context) -> jobs.Job:
        settings, hand_over = context.scene.afterlens.capture, self.hand_over
        if unrestored(settings) and not self.resume:
            raise InputError("Press Continue or Restore Camera first, or clear Last Capture")
        out = _folder(settings, "last") if self.resume else None
        out = out or paths.fresh(context.scene, self.stem)
        exposure = ExposureConfig(
            _number(settings, "f_number", values.f_number),
            _number(settings, "iso", values.iso) or ExposureConfig.iso,
        )
        options = *self.arguments(context.scene), *to_arguments(_camera(settings), exposure)
        paths.store(settings, "last", out)
        settings.unfinished = type(self).bl_idname  # type: ignore[attr-defined]

        def finish(scene: bpy.types.Scene) -> str:
            scene.afterlens.capture.unfinished, scene.afterlens.capture.accept = "", False
            return hand_over(scene, out)

        return jobs.Job("Capturing", worker.afterlens(*options, "--out", out), finish)


class AFTERLENS_OT_calibrate_display(_Captures, bpy.types.Operator):
    """Measure the display and the camera, which must see something that the display lights"""

    bl_idname, bl_label, stem = "afterlens.calibrate_display", "Calibrate Display", "rig"

    def arguments(self, scene: bpy.types.Scene) -> list[object]:
        settings = scene.afterlens.capture
        configs = CalibrationConfig(settings.mirror), ScreenConfig(settings.monitor)
        return [
            "calibrate",
            "display",
            *to_arguments(_placement(settings, settings.mirror), *configs),
        ]

    @staticmethod
    def hand_over(scene: bpy.types.Scene, out: Path) -> str:
        paths.store(scene.afterlens.capture, "rig", out)
        return f"Calibrated. The plots are in {out}"


def _display_arguments(scene: bpy.types.Scene, lights: Any) -> list[object]:
    settings = scene.afterlens.capture
    config = LightsConfig(
        lights, settings.points, average=settings.average or None, accept=settings.accept
    )
    calibrated = _folder(settings, "rig")
    place = (
        ["--rig", calibrated] if calibrated else to_arguments(_placement(settings, settings.mirror))
    )
    return ["capture", "display", *place, *to_arguments(config, ScreenConfig(settings.monitor))]


class AFTERLENS_OT_capture_patterns(_Captures, bpy.types.Operator):
    """Photograph the objects under the model's patterns, and relight them in the Relight panel"""

    bl_idname, bl_label, stem = "afterlens.capture_patterns", "Capture Patterns", "capture"

    def arguments(self, scene: bpy.types.Scene) -> list[object]:
        return [
            *_display_arguments(scene, "patterns"),
            *to_arguments(ModelConfig(model=_model(scene))),
        ]

    @staticmethod
    def hand_over(scene: bpy.types.Scene, out: Path) -> str:
        if not (out / RESULT).is_dir():
            return f"Saved {out}"
        paths.store(scene.afterlens.relight, "photos", out / PHOTOS)
        paths.store(scene.afterlens.relight, "result", out / RESULT)
        live.relight.advance(scene)
        pictures.reveal(live.relight.image(scene))
        return "The scene's lamps now light the picture"


class AFTERLENS_OT_capture_light_set(_Captures, bpy.types.Operator):
    """Photograph the objects under about 80 lights, for the Relight panel to train on"""

    bl_idname, bl_label = "afterlens.capture_light_set", "Capture Light Set"
    stem = "captured-sets/set"

    def arguments(self, scene: bpy.types.Scene) -> list[object]:
        return _display_arguments(scene, "training")

    @staticmethod
    def hand_over(scene: bpy.types.Scene, out: Path) -> str:
        paths.store(scene.afterlens.relight, "sets", out.parent)
        return f"Captured {out.name}. Train on it in the Relight panel, or validate"


class AFTERLENS_OT_calibrate_lens(_Captures, bpy.types.Operator):
    """Find which of the lens's focus steps is sharp at each target's distance"""

    bl_idname, bl_label, stem = "afterlens.calibrate_lens", "Calibrate Lens", "lens"

    def arguments(self, scene: bpy.types.Scene) -> list[object]:
        settings = scene.afterlens.capture
        config = LensConfig(_numbers(settings, "targets", values.distance_m))
        return ["calibrate", "lens", *to_arguments(config, _optics(settings))]

    @staticmethod
    def hand_over(scene: bpy.types.Scene, out: Path) -> str:
        paths.store(scene.afterlens.capture, "lens", out)
        return f"Calibrated. The plots are in {out}"


class AFTERLENS_OT_capture_stack(_Captures, bpy.types.Operator):
    """Plan a stack for the depth range, photograph it, and put it in the Refocus panel"""

    bl_idname, bl_label, stem = "afterlens.capture_stack", "Capture Stack", "stack"

    def arguments(self, scene: bpy.types.Scene) -> list[object]:
        settings = scene.afterlens.capture
        near, far = (_number(settings, name, values.distance_m) for name in ("near", "far"))
        config = StackPlanConfig(
            near, far, _folder(settings, "lens"), settings.planes or None, settings.sweep
        )
        return ["capture", "taf", *to_arguments(config, _optics(settings))]

    @staticmethod
    def hand_over(scene: bpy.types.Scene, out: Path) -> str:
        stack = read_stack_manifest(out / MANIFEST, out)
        stack_table.fill(scene.afterlens.refocus, dataclasses.asdict(stack))
        return f"Captured {len(stack.frames)} frames. Press Fit in the Refocus panel"


def _left_changed(context: bpy.types.Context) -> str | None:
    return None if unrestored(context.scene.afterlens.capture) else "No settings are left changed"


class AFTERLENS_OT_restore_camera(Long, bpy.types.Operator):
    """Put back the camera's settings, which a capture that was cut off left changed"""

    bl_idname, bl_label = "afterlens.restore_camera", "Restore Camera"
    needs = (idle, _left_changed, worker_ready)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        settings = context.scene.afterlens.capture
        options = paths.find(settings, "last"), *to_arguments(_camera(settings))
        command = worker.afterlens("capture", "restore", *options)
        return jobs.Job("Restoring", command, lambda scene: "The camera's settings are back")


def _data(context: bpy.types.Context) -> tuple[Path | None, Path | None]:
    settings = context.scene.afterlens
    return paths.find(settings.relight, "sets"), paths.find(settings.refocus, "stack")


class AFTERLENS_OT_validate(Long, bpy.types.Operator):
    """Report how the models do on the Relight panel's light sets and the Refocus panel's stack"""

    bl_idname, bl_label = "afterlens.validate", "Validate"
    needs = (
        idle,
        lambda c: None if any(_data(c)) else "Capture a light set or a stack first",
        worker_ready,
    )

    def job(self, context: bpy.types.Context) -> jobs.Job:
        scene, scratch, (sets, stack) = context.scene, jobs.scratch_folder(), _data(context)
        config = ValidateConfig(model=_model(scene), tune_steps=scene.afterlens.capture.tune_steps)
        out, options = paths.fresh(scene, "report"), to_arguments(config)
        if stack and scene.afterlens.refocus.frames:
            stack_table.write(scene.afterlens.refocus, scratch / "table.json")
            options += ["--manifest", str(scratch / "table.json")]

        def finish(scene: bpy.types.Scene) -> str:
            paths.store(scene.afterlens.capture, "report", out)
            return f"Saved {out / PAGE}"

        command = worker.afterlens("validate", *filter(None, [sets, stack]), "--out", out, *options)
        return jobs.Job("Validating", command, finish, scratch, out)


def _has_report(context: bpy.types.Context) -> str | None:
    return None if paths.find(context.scene.afterlens.capture, "report") else "Validate first"


class AFTERLENS_OT_open_report(Action, bpy.types.Operator):
    """Show the last validation in a web browser"""

    bl_idname, bl_label, bl_options = "afterlens.open_report", "Open Report", set()
    needs = (_has_report,)

    def act(self, context: bpy.types.Context) -> None:
        folder = Path(paths.find(context.scene.afterlens.capture, "report") or "")
        bpy.ops.wm.path_open(filepath=str(folder / PAGE))


CAPTURES = (
    AFTERLENS_OT_calibrate_display,
    AFTERLENS_OT_capture_patterns,
    AFTERLENS_OT_capture_light_set,
    AFTERLENS_OT_calibrate_lens,
    AFTERLENS_OT_capture_stack,
)
CLASSES = (
    *CAPTURES,
    AFTERLENS_OT_find_devices,
    AFTERLENS_OT_restore_camera,
    AFTERLENS_OT_validate,
    AFTERLENS_OT_open_report,
)
