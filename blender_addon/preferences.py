"""Setting up the worker."""

import json
import shutil
import sys

import bpy
from bpy.props import EnumProperty, IntProperty, StringProperty

from imaging.errors import InputError

from . import command, jobs, live, panels, worker
from .operators import Long, idle, worker_ready
from .paths import user_folder

_GIGABYTES = {"CPU": (0.4, 1.7), "GPU": (3.0, 6.5)}  # to download, and on disk


class Preferences(bpy.types.AddonPreferences):
    bl_idname = __package__

    source: EnumProperty(
        name="Worker",
        description="The Python that fits and trains, outside Blender",
        items=(
            ("OWN", "Its Own Python", "Download what is needed into the extension's folder"),
            ("EXISTING", "An Existing Python", "One with Afterlens's packages; it is not changed"),
        ),
    )
    device: EnumProperty(
        name="For",
        description="Which build of torch to download",
        items=(
            ("CPU", "CPU", "Works on every computer"),
            ("GPU", "NVIDIA GPU", "Quicker, and a much larger download"),
        ),
    )
    python: StringProperty(
        name="Python", description="A Python 3.11 or later program", subtype="FILE_PATH"
    )
    preview_px: IntProperty(
        name="Preview Size",
        description="The longer side of the live pictures",
        default=960,
        min=128,
        max=4096,
        subtype="PIXEL",
        update=lambda self, context: live.changed(),
    )

    @classmethod
    def register(cls) -> None:
        command.start()

    @classmethod
    def unregister(cls) -> None:
        command.stop()

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.row().prop(self, "source", expand=True)
        if self.source == "OWN":
            if sys.platform != "darwin":
                layout.row().prop(self, "device", expand=True)
            download, disk = _GIGABYTES[self.device]
            layout.label(
                text=f"Set Up downloads about {download:g} GB and takes {disk:g} GB of disk."
            )
            layout.operator(
                "afterlens.set_up", text="Set Up Again" if worker.python() else "Set Up"
            )
            if not bpy.app.online_access:
                layout.label(text=_OFFLINE, icon="INTERNET_OFFLINE")
        else:
            layout.prop(self, "python")
        if worker.python():
            row = layout.row()
            row.label(text="The worker is in place", icon="CHECKMARK")
            row.operator("afterlens.check_worker")
        else:
            layout.label(text="No worker yet: you can render, but not fit or train", icon="INFO")
        panels.draw_status(layout, context)
        layout.prop(self, "preview_px")


_OFFLINE = "Allow Online Access in Preferences > System > Network first"


class AFTERLENS_OT_set_up(Long, bpy.types.Operator):
    """Download torch and the other packages into a Python of the extension's own"""

    bl_idname, bl_label = "afterlens.set_up", "Set Up"
    needs = (idle, lambda context: None if bpy.app.online_access else _OFFLINE)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        device, home = worker.preferences().device, user_folder("")
        if shutil.disk_usage(home).free < sum(_GIGABYTES[device]) * 1e9:
            raise InputError(f"Set-up needs {sum(_GIGABYTES[device]):g} GB free in {home}")
        live.release()
        script = worker.HERE / "install_worker.py"
        words = [sys.executable, "-P", script, home / "worker", worker.wheel(), device]
        return jobs.Job("Set-up", list(map(str, words)), lambda scene: "The worker is ready")


class AFTERLENS_OT_check_worker(Long, bpy.types.Operator):
    """Start the worker, and see that it has all its packages"""

    bl_idname, bl_label = "afterlens.check_worker", "Check"
    needs = (idle, worker_ready)

    def job(self, context: bpy.types.Context) -> jobs.Job:
        scratch = jobs.scratch_folder()

        def finish(scene: bpy.types.Scene) -> str:
            device = json.loads((scratch / "found.json").read_text("utf-8"))["device"]
            return f"The worker runs, on the {'CPU' if device == 'cpu' else 'GPU'}"

        return jobs.Job("Check", worker.task("check", out=scratch / "found.json"), finish, scratch)


CLASSES = (Preferences, AFTERLENS_OT_set_up, AFTERLENS_OT_check_worker)
