"""What all the operators share, and those that belong to neither panel."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, FloatVectorProperty, StringProperty

from imaging.errors import InputError

from . import jobs, paths, pictures, worker

Need = Callable[[bpy.types.Context], str | None]  # why the button is off, or None


def idle(context: bpy.types.Context) -> str | None:
    return f"Wait for {jobs.status.job.title}, or cancel it" if jobs.status.job else None


def worker_ready(context: bpy.types.Context) -> str | None:
    return None if worker.python() else worker.NOT_READY


def object_mode(context: bpy.types.Context) -> str | None:
    return None if context.mode == "OBJECT" else "Switch to Object Mode"


class Action:
    """An operator that says why it is disabled, and reports bad input in plain words."""

    bl_options = {"REGISTER", "UNDO"}
    needs: tuple[Need, ...] = ()
    report: Any
    poll_message_set: Any

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        reason = next(filter(None, (need(context) for need in cls.needs)), None)
        if reason:
            cls.poll_message_set(reason)
        return not reason

    def act(self, context: bpy.types.Context) -> None:
        raise NotImplementedError

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            self.act(context)
        except (InputError, OSError) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


class Long(Action):
    """Starts a job. A button returns at once; a script waits, unless it passes wait=False."""

    bl_options = set()
    wait: BoolProperty(default=True, options={"HIDDEN", "SKIP_SAVE"})

    def job(self, context: bpy.types.Context) -> jobs.Job:
        raise NotImplementedError

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.wait = False
        return self.execute(context)

    def act(self, context: bpy.types.Context) -> None:
        jobs.start(self.job(context), context.scene, self.wait)


class ChoosesFolder(Long):
    directory: StringProperty(
        name="Folder", subtype="DIR_PATH", options={"SKIP_SAVE", *paths.RELATIVE}
    )
    filter_image: BoolProperty(default=True, options={"HIDDEN"})
    filter_folder: BoolProperty(default=True, options={"HIDDEN"})

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        self.wait = False
        if self.directory:
            return self.execute(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}


class Picks(Action):
    """Acts at a click on a picture in the Image Editor, or at `at` from a script."""

    at: FloatVectorProperty(
        name="At", description="Across and up the picture", size=2, min=0, max=1, default=(0.5, 0.5)
    )

    def picture(self, context: bpy.types.Context) -> bpy.types.Image:
        raise NotImplementedError

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        pictures.reveal(self.picture(context))
        context.window.cursor_modal_set("EYEDROPPER")
        context.workspace.status_text_set("Click on the picture. Esc cancels")
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if event.value != "PRESS" or event.type not in ("LEFTMOUSE", "RIGHTMOUSE", "ESC"):
            return {"PASS_THROUGH"}
        context.window.cursor_modal_restore()
        context.workspace.status_text_set(None)
        place = pictures.place_under(self.picture(context), context.screen, event)
        if event.type != "LEFTMOUSE" or place is None:
            return {"CANCELLED"}
        self.at = place
        return self.execute(context)


class AFTERLENS_OT_cancel(Action, bpy.types.Operator):
    """Stop the job. Training continues from here when it is started again"""

    bl_idname, bl_label, bl_options = "afterlens.cancel", "Cancel", set()
    needs = (lambda context: None if jobs.status.job else "Nothing is running",)

    def act(self, context: bpy.types.Context) -> None:
        jobs.cancel()


class AFTERLENS_OT_open_log(Action, bpy.types.Operator):
    """Show all that the last job printed"""

    bl_idname, bl_label, bl_options = "afterlens.open_log", "Open Log", set()
    needs = (lambda context: None if jobs.status.log else "Nothing has run yet",)

    def act(self, context: bpy.types.Context) -> None:
        text = bpy.data.texts.get("Afterlens Log") or bpy.data.texts.new("Afterlens Log")
        text.from_string(Path(jobs.status.log or "").read_text("utf-8", "replace"))
        text.use_fake_user = False
        if not bpy.app.background:
            bpy.ops.wm.window_new()
            area = context.window_manager.windows[-1].screen.areas[0]
            area.type = "TEXT_EDITOR"
            area.spaces.active.text, area.spaces.active.show_word_wrap = text, True


CLASSES = (AFTERLENS_OT_cancel, AFTERLENS_OT_open_log)
