"""The Capture panel of the Afterlens tab."""

from typing import Any

import bpy

from . import jobs, paths
from .capture_operators import CAPTURES, unrestored
from .panels import _Panel


def _show(layout: Any, settings: Any, **placeholders: str) -> None:
    for name, placeholder in placeholders.items():
        layout.prop(settings, name, placeholder=placeholder)


class AFTERLENS_PT_capture(_Panel, bpy.types.Panel):
    bl_label, bl_options = "Capture", {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        settings, column = context.scene.afterlens.capture, self.column()
        row = column.row(align=True)
        row.prop(settings, "camera")
        row.operator("afterlens.find_devices", text="", icon="VIEWZOOM")
        column.prop(settings, "watched" if settings.camera == "folder" else "files")
        _show(column, settings, f_number="Chosen", iso="100")
        if paths.find(settings, "last") and not jobs.status.job:
            self.cut_off(settings)
        for title, draw in (
            ("Display", self.display),
            ("Stack", self.stack),
            ("Validate", self.validate),
        ):
            header, body = self.layout.panel(f"afterlens_capture_{title}")
            header.label(text=title)
            if body:
                body.use_property_split, body.use_property_decorate = True, False
                draw(body.column(), settings)

    def cut_off(self, settings: Any) -> None:
        resumes = [kind for kind in CAPTURES if kind.bl_idname == settings.unfinished]
        if resumes or unrestored(settings):
            box = self.layout.box()
            box.prop(settings, "last")
            for kind in resumes:
                box.operator(kind.bl_idname, text="Continue", icon="PLAY").resume = True
            if settings.unfinished.endswith(("patterns", "light_set")):
                box.prop(settings, "accept")
            box.operator("afterlens.restore_camera", icon="LOOP_BACK")

    def display(self, layout: Any, settings: Any) -> None:
        layout.prop(settings, "monitor")
        _show(layout, settings, width="30cm", distance="35cm", mirror="")
        if not settings.mirror:
            _show(layout, settings, centre="Just below", turn="", curvature="")
        layout.operator("afterlens.calibrate_display", icon="SETTINGS")
        _show(layout, settings, rig="Quick", average="")
        layout.operator("afterlens.capture_patterns", icon="RENDER_STILL")
        layout.prop(settings, "points")
        layout.operator("afterlens.capture_light_set", icon="RENDER_ANIMATION")

    def stack(self, layout: Any, settings: Any) -> None:
        _show(
            layout,
            settings,
            focal_length="From EXIF",
            sensor_width="From EXIF",
            targets="As 40cm 1m",
        )
        layout.operator("afterlens.calibrate_lens", icon="SETTINGS")
        _show(
            layout,
            settings,
            lens="By hand",
            near="As 40cm",
            far="As 3m or inf",
            planes="",
            sweep="",
        )
        layout.operator("afterlens.capture_stack", icon="RENDER_STILL")

    def validate(self, layout: Any, settings: Any) -> None:
        layout.prop(settings, "tune_steps")
        layout.operator("afterlens.validate", icon="PLAY")
        layout.operator("afterlens.open_report", icon="URL")


CLASSES = (AFTERLENS_PT_capture,)
