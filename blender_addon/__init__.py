"""The Blender extension: panels, operators and live pictures. Other processes do the work."""

import bpy

from . import (
    capture_operators,
    capture_panel,
    capture_settings,
    jobs,
    live,
    operators,
    panels,
    preferences,
    refocus_operators,
    relight_operators,
    settings,
)

_MODULES = (
    settings,
    capture_settings,
    operators,
    preferences,
    refocus_operators,
    relight_operators,
    capture_operators,
    panels,
    capture_panel,
)
_CLASSES = [kind for module in _MODULES for kind in module.CLASSES]


def register() -> None:
    for kind in _CLASSES:
        bpy.utils.register_class(kind)
    settings.Settings.capture = bpy.props.PointerProperty(type=capture_settings.Capture)
    bpy.types.Scene.afterlens = bpy.props.PointerProperty(type=settings.Settings)
    live.start()


def unregister() -> None:
    live.stop()
    jobs.cancel()
    panels.forget_pictures()
    del bpy.types.Scene.afterlens
    del settings.Settings.capture
    for kind in reversed(_CLASSES):
        bpy.utils.unregister_class(kind)
