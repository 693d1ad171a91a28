"""The live refocused picture. A worker holds the result and answers one request at a time."""

import json
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from imaging.errors import InputError
from synthgen.tasks import pipes_may_break

from . import jobs, paths, pictures, worker

_POLL_S = 0.004


def metres_per_unit(scene: bpy.types.Scene) -> float:
    return 1.0 if scene.unit_settings.system == "NONE" else scene.unit_settings.scale_length


def shot(settings: Any, metres: float) -> dict[str, Any]:
    """The sliders, as the fields of a Shot."""
    return {
        "focus_m": settings.focus * metres,
        "f_number": settings.f_number,
        "ev": settings.ev,
        "breathing": settings.breathe,
    }


class RefocusPreview:
    def __init__(self) -> None:
        self.message = ""
        self.shown: Any = None
        self._asked: Any = None
        self._source: tuple[Path, int] | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._folder = Path()

    def image(self, scene: bpy.types.Scene) -> bpy.types.Image:
        return pictures.image_of(scene.afterlens.refocus, "image", "Afterlens Refocus", False)

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            shutil.rmtree(self._folder, ignore_errors=True)
        self.shown = self._asked = self._source = self._process = None
        self.message = ""

    def _ask(self, request: dict[str, Any]) -> None:
        assert self._source
        if not self._process:  # it ends when its input closes, so it never outlives Blender
            self._folder, (result, side_px) = jobs.scratch_folder(), self._source
            command = worker.task("preview", result=result, side_px=side_px, folder=self._folder)
            self._process = jobs.launch(command, self._folder / "log")
            self.message = "Loading the picture…"
        assert self._process.stdin
        with pipes_may_break(), suppress(OSError):  # `_reply` says why it has gone
            self._process.stdin.write(json.dumps(request).encode() + b"\n")

    def _reply(self) -> dict[str, Any] | None:
        path = self._folder / "reply.json"
        if path.exists():
            reply = json.loads(path.read_text("utf-8"))
            path.unlink()
            return reply
        if self._process and self._process.poll() is not None:
            cause, source = jobs.cause(self._folder / "log"), self._source
            self.close()
            self._source = source
            return {"error": f"The preview stopped: {cause}"}
        return None

    def advance(self, scene: bpy.types.Scene) -> float | None:
        """Take a step towards showing the sliders' picture. Returns when to take the next."""
        settings = scene.afterlens.refocus
        result = paths.find(settings, "result")
        source = (result, worker.preferences().preview_px) if result and worker.python() else None
        if source != self._source:
            self.close()
            self._source = source
        if not source:
            return None
        if self._asked:
            asked, reply = self._asked, self._reply()
            if reply is None:
                return _POLL_S
            self.shown, self._asked, self.message = asked, None, reply.get("error", "")
            if not self.message:
                image, picture = self.image(scene), np.load(self._folder / "picture.npy", "r")
                resized = tuple(image.size) != picture.shape[1::-1]
                pictures.fill(image, picture)
                pictures.frame(image if resized else None)
        wanted = scene.session_uid, shot(settings, metres_per_unit(scene))
        if wanted == self.shown:
            return None
        self._ask({"shot": wanted[1]})
        self._asked = wanted
        return _POLL_S

    def update(self, scene: bpy.types.Scene) -> None:
        """Wait until the picture is the sliders'."""
        self.shown = None if self.message else self.shown
        while wait := self.advance(scene):
            time.sleep(wait)
        if self.message:
            raise InputError(self.message)

    def depth_m(self, scene: bpy.types.Scene, across: float, up: float) -> float:
        self.update(scene)
        self._ask({"shot": self.shown[1], "pick": (across, 1 - up)})
        while (reply := self._reply()) is None:
            time.sleep(_POLL_S)
        if "error" in reply:
            raise InputError(reply["error"])
        return reply["depth_m"]
