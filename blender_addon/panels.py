"""The Afterlens tab of the 3D view's sidebar."""

import textwrap
from pathlib import Path
from typing import Any

import bpy
import bpy.utils.previews

from . import jobs, live, paths, result_summary, rig, worker

_thumbnails: Any = None


def forget_pictures() -> None:
    global _thumbnails
    if _thumbnails is not None:
        bpy.utils.previews.remove(_thumbnails)
    _thumbnails = None


def _thumbnail(path: Path) -> int:
    global _thumbnails
    key = f"{path}:{path.stat().st_mtime_ns}"
    if _thumbnails is None or key not in _thumbnails:
        forget_pictures()
        _thumbnails = bpy.utils.previews.new()
        _thumbnails.load(key, str(path), "IMAGE", force_reload=True)
    return _thumbnails[key].icon_id


def _paragraph(layout: Any, context: bpy.types.Context, text: str, icon: str) -> None:
    letters = int((context.region.width / context.preferences.system.ui_scale - 70) / 6)
    column = layout.column(align=True)
    column.scale_y = 0.8
    for index, line in enumerate(textwrap.wrap(text, max(letters, 16))):
        column.label(text=line, icon="BLANK1" if index else icon, translate=False)


def draw_status(layout: Any, context: bpy.types.Context) -> None:
    status = jobs.status
    if status.job:
        row = layout.row(align=True)
        row.progress(factor=status.fraction, text=f"{status.job.title} {status.fraction:.0%}")
        row.operator("afterlens.cancel", text="", icon="X")
        _paragraph(layout, context, status.step, "TIME")
        if status.job.picture and status.job.picture.exists():
            layout.template_icon(_thumbnail(status.job.picture), scale=8)
    elif status.message:
        box = layout.box()
        box.alert = status.failed
        _paragraph(box, context, status.message, "ERROR" if status.failed else "CHECKMARK")
        lasting = result_summary.read(context.scene.afterlens.refocus).notes
        for note in status.notes:
            if note not in lasting:  # the Refocus panel has those
                _paragraph(box, context, note, "INFO")
        if status.failed:
            box.operator("afterlens.open_log", icon="TEXT")


class _Panel:
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Afterlens"
    layout: Any

    def column(self) -> Any:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        return self.layout.column()


class AFTERLENS_PT_status(_Panel, bpy.types.Panel):
    bl_label = "Afterlens"

    def draw(self, context: bpy.types.Context) -> None:
        if not worker.python():
            setup = self.layout.operator(
                "preferences.addon_show", text="Set Up…", icon="PREFERENCES"
            )
            setup.module = __package__
        self.column().prop(context.scene.afterlens, "folder")
        draw_status(self.layout, context)


class AFTERLENS_UL_frames(bpy.types.UIList):
    def draw_item(
        self, context: Any, layout: Any, data: Any, item: Any, icon: int, owner: Any, active: str
    ) -> None:
        column = layout.column(align=True)
        column.prop(item, "use", text=item.name, translate=False)
        row = column.row(align=True)
        row.active = item.use
        exposure = ("ev",) if any(frame.ev for frame in data.frames) else ("shutter_s", "iso")
        for name in ("focus_m", "f_number", *exposure):
            row.prop(item, name, text="", placeholder=item.bl_rna.properties[name].name)


class AFTERLENS_PT_refocus(_Panel, bpy.types.Panel):
    bl_label = "Refocus"

    def draw(self, context: bpy.types.Context) -> None:
        settings, layout = context.scene.afterlens.refocus, self.layout
        fitted = bool(paths.find(settings, "result"))
        if fitted:
            self.sliders(context, settings)
        elif settings.result:
            _paragraph(layout, context, f"{settings.result} is not there", "ERROR")
        header, body = layout.panel(f"afterlens_stack_{fitted}", default_closed=fitted)
        header.label(text="Stack")
        if body:
            self.stack(body, settings)

    def sliders(self, context: bpy.types.Context, settings: Any) -> None:
        column = self.column()
        column.use_property_decorate = True
        for name in ("focus", "f_number", "ev", "breathe"):
            column.prop(settings, name)
        if live.refocus.message:
            _paragraph(self.layout, context, live.refocus.message, "INFO")
        row = self.layout.row(align=True)
        row.operator("afterlens.pick_focus", icon="EYEDROPPER")
        row.operator("afterlens.show_refocus", text="", icon="IMAGE")
        self.column().prop(settings, "format")
        row = self.layout.row(align=True)
        row.operator("afterlens.render_refocus", text="Still", icon="RENDER_STILL")
        row.operator(
            "afterlens.render_refocus", text="Animation", icon="RENDER_ANIMATION"
        ).animation = True
        self.layout.operator("afterlens.add_photograph", icon="OUTLINER_OB_MESH")
        summary = result_summary.read(settings)
        if summary.depth == "relative":
            self.layout.operator("afterlens.invert_depth", icon="ARROW_LEFTRIGHT")
        if summary.notes:
            header, body = self.layout.panel("afterlens_notes")
            header.label(text="Notes on the Fit")
            for note in summary.notes if body else ():
                _paragraph(body, context, note, "INFO")

    def stack(self, layout: Any, settings: Any) -> None:
        header, plan = layout.panel("afterlens_plan", default_closed=True)
        header.label(text="Render Settings")
        if plan:
            plan.use_property_split, plan.use_property_decorate = True, False
            for name in ("count", "pattern", "breathing", "samples", "measured"):
                plan.prop(settings, name)
            ends = plan.column(align=True)
            ends.active = not settings.measured
            ends.prop(settings, "near")
            ends.prop(settings, "far")
            plan.operator("afterlens.plan_stack", icon="DRIVER_DISTANCE")
        layout.operator("afterlens.render_stack", icon="RENDER_STILL")
        layout.operator("afterlens.import_stack", icon="FILE_FOLDER")
        layout.use_property_split = False
        if settings.frames:
            layout.label(text="Focus, f-stop and exposure:")
            layout.template_list(
                "AFTERLENS_UL_frames", "", settings, "frames", settings, "active_frame", rows=2
            )
        column = layout.column()
        column.use_property_split, column.use_property_decorate = True, False
        for name in ("focal_length_mm", "sensor_width_mm") if settings.frames else ():
            column.prop(settings, name, placeholder="mm")
        column.prop(settings, "method")
        layout.operator("afterlens.fit", icon="PLAY")
        column = layout.column()
        column.use_property_split, column.use_property_decorate = True, False
        column.prop(settings, "result")


class AFTERLENS_PT_relight(_Panel, bpy.types.Panel):
    bl_label = "Relight"

    def draw(self, context: bpy.types.Context) -> None:
        settings, layout = context.scene.afterlens.relight, self.layout
        applied = bool(paths.find(settings, "result"))
        if applied:
            self.lights(context, settings)
        elif settings.result:
            _paragraph(layout, context, f"{settings.result} is not there", "ERROR")
        for title, draw, closed in (
            ("Photographs", self.photos, applied),
            ("Model", self.model, True),
        ):
            header, body = layout.panel(f"afterlens_{title}_{closed}", default_closed=closed)
            header.label(text=title)
            if body:
                body.use_property_split, body.use_property_decorate = True, False
                draw(body, settings)

    def lights(self, context: bpy.types.Context, settings: Any) -> None:
        column = self.column()
        column.use_property_decorate = True
        column.prop(settings, "ev")
        column.prop(settings, "use_world")
        if live.relight.message:
            _paragraph(self.layout, context, live.relight.message, "INFO")
        if live.relight.coverage is not None:
            text = f"The rig covers {live.relight.coverage:.0%} of the HDRI's light"
            _paragraph(self.layout, context, text, "WORLD")
        self.layout.operator("afterlens.add_lamp", icon="LIGHT_SUN")
        row = self.layout.row(align=True)
        row.operator("afterlens.place_highlight", text="Place Highlight", icon="EYEDROPPER")
        row.operator("afterlens.show_relight", text="", icon="IMAGE")
        self.layout.operator("afterlens.save_relit", icon="FILE_IMAGE")
        self.layout.operator("afterlens.add_card", icon="MESH_PLANE")

    def photos(self, layout: Any, settings: Any) -> None:
        if rig.present(settings):
            layout.prop(settings, "pattern")
            if settings.pattern and settings.pattern_image and settings.pattern_image.preview:
                layout.template_icon(settings.pattern_image.preview.icon_id, scale=4)
            layout.prop(settings, "samples")
        else:
            layout.operator("afterlens.add_rig", icon="WORKSPACE")
        layout.operator("afterlens.render_photos", icon="RENDER_STILL")
        layout.operator("afterlens.apply", icon="PLAY")
        layout.operator("afterlens.import_photos", icon="FILE_FOLDER")
        layout.prop(settings, "result")

    def model(self, layout: Any, settings: Any) -> None:
        layout.prop(settings, "model", placeholder="Shipped")
        layout.operator("afterlens.export_patterns", icon="EXPORT")
        layout.prop(settings, "points")
        layout.operator("afterlens.render_light_set", icon="RENDER_ANIMATION")
        for name in ("sets", "photographs", "minutes"):
            layout.prop(settings, name)
        layout.operator("afterlens.train", icon="PLAY")


CLASSES = (AFTERLENS_PT_status, AFTERLENS_UL_frames, AFTERLENS_PT_refocus, AFTERLENS_PT_relight)
