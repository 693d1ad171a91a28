"""Keeping the pictures in step with sliders, lamps and the timeline."""

from typing import Any

import bpy
from bpy.app.handlers import persistent

from imaging.errors import InputError

from . import jobs, paths
from .refocus_preview import RefocusPreview
from .relight_preview import RelightPreview

refocus, relight = RefocusPreview(), RelightPreview()


def changed() -> None:
    if not bpy.app.background and not bpy.app.timers.is_registered(_tick):
        bpy.app.timers.register(_tick)


def _tick() -> float | None:
    if bpy.app.is_job_running("RENDER"):
        return 0.5
    waits = []
    for preview in (refocus, relight):
        before = preview.message
        try:
            waits.append(preview.advance(bpy.context.scene))
        except (InputError, OSError) as error:
            preview.message = str(error)
        if preview.message != before:
            jobs.redraw()
    return min((wait for wait in waits if wait is not None), default=None)


@persistent
def _updated(*_: Any) -> None:
    changed()


@persistent
def _new_frame(scene: bpy.types.Scene, graph: bpy.types.Depsgraph) -> None:
    if graph.mode == "RENDER":
        relight.paint_card(scene.original, graph)
    else:
        changed()


@persistent
def _undone(*_: Any) -> None:
    refocus.shown = relight.shown = None  # undo may have put back other pixels
    changed()


@persistent
def _leaving_file(*_: Any) -> None:
    jobs.cancel()
    release()


@persistent
def _opened(*_: Any) -> None:
    for scene in bpy.data.scenes:
        for settings in (scene.afterlens.refocus, scene.afterlens.relight, scene.afterlens.capture):
            if not scene.library:
                paths.settle(settings)
    changed()


@persistent
def _saving(*_: Any) -> None:
    """Pixels that were set from Python are lost unless they are packed."""
    for scene in bpy.data.scenes:
        lit = scene.afterlens.relight
        held = lit.image, lit.card_image, lit.spare_image, lit.pattern_image
        for image in (scene.afterlens.refocus.image, *held):
            if image and image.is_dirty:
                image.pack()


_HANDLERS = {
    "depsgraph_update_post": _updated,
    "load_post": _opened,
    "save_post": _opened,
    "frame_change_post": _new_frame,
    "undo_post": _undone,
    "redo_post": _undone,
    "load_pre": _leaving_file,
    "save_pre": _saving,
}


def release() -> None:
    refocus.close()
    relight.close()


def start() -> None:
    for name, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, name).append(handler)
    changed()


def stop() -> None:
    for name, handler in _HANDLERS.items():
        getattr(bpy.app.handlers, name).remove(handler)
    if bpy.app.timers.is_registered(_tick):
        bpy.app.timers.unregister(_tick)
    release()
