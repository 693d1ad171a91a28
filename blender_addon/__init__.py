"""The Blender extension: panels, operators and live pictures. Other processes do the work."""

import bpy

from . import (
    jobs,
    live,
    operators,
    panels,
    preferences,
    refocus_operators,
    relight_operators,
    settings,
)

_MODULES = (settings, operators, preferences, refocus_operators, relight_operators, panels)
_CLASSES = [kind for module in _MODULES for kind in module.CLASSES]


def register() -> None:
    for kind in _CLASSES:
        bpy.utils.register_class(kind)
    bpy.types.Scene.afterlens = bpy.props.PointerProperty(type=settings.Settings)
    live.start()


def unregister() -> None:
    live.stop()
    jobs.cancel()
    panels.forget_pictures()
    del bpy.types.Scene.afterlens
    for kind in reversed(_CLASSES):
        bpy.utils.unregister_class(kind)
