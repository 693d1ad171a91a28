"""One long job at a time, in another process. Blender reads its log on a timer, with no threads."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy

from imaging.errors import InputError
from imaging.folders import remove_partials

from . import worker
from .paths import user_folder

_POLL_S = 0.1


def scratch_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="afterlens-", dir=bpy.app.tempdir))


@dataclass
class Job:
    title: str
    command: list[str]
    finish: Callable[[Any], str]  # given the scene; returns what to tell the user
    scratch: Path | None = None
    out: Path | None = None
    picture: Path | None = None  # shown while it runs


@dataclass
class Status:
    job: Job | None = None
    step: str = ""
    fraction: float = 0.0
    message: str = ""  # how the last job ended
    failed: bool = False
    log: Path | None = None
    notes: list[str] = field(default_factory=list)


status = Status()
_process: subprocess.Popen[bytes] | None = None
_scene_uid, _read_to = 0, 0


def launch(command: list[str], log: Path) -> subprocess.Popen[bytes]:
    with log.open("wb") as file:
        return subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=file,
            stderr=file,
            env=worker.environment(),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def cause(log: Path) -> str:
    """Why a process ended, in its own words where it had time for any."""
    lines = log.read_text("utf-8", "replace").splitlines()
    if "Unknown option: -P" in lines:
        return "this Python is older than 3.11"
    told = [line[7:] for line in lines if line.startswith("error: ")]
    told = told or [line for line in lines if line.partition(":")[0].endswith("Error")]
    return (
        told[-1] if told else "it was stopped from outside, perhaps for lack of memory. Try again"
    )


def start(job: Job, scene: bpy.types.Scene, wait: bool) -> None:
    global _process, _scene_uid, _read_to
    log = user_folder("logs") / f"{job.title.lower().replace(' ', '-')}.log"
    _scene_uid, _read_to = scene.session_uid, 0
    _process = launch([sys.executable, "-P", str(worker.HERE / "supervisor.py"), *job.command], log)
    vars(status).update(vars(Status(job, "starting", log=log)))
    if not wait:
        bpy.app.timers.register(poll)
        redraw()
        return
    try:
        while poll():
            time.sleep(_POLL_S / 5)
    finally:
        cancel()
    if status.failed:
        raise InputError(status.message)


def _read_log(log: Path) -> None:
    global _read_to
    with log.open("rb") as file:
        file.seek(_read_to)
        text = b"".join(file.read().rpartition(b"\n")[:2])
    _read_to += len(text)
    for line in text.decode("utf-8", "replace").splitlines():
        if line.startswith('{"step"') and line.endswith("}"):
            status.step, status.fraction = json.loads(line).values()
        elif line.startswith("note: "):
            status.notes.append(line[6:])


def poll() -> float | None:
    """Read the job's progress, and finish it if it has ended. Returns when to look again."""
    job = status.job
    if not (job and _process and status.log):
        return None
    code, shown = _process.poll(), (status.step, round(status.fraction, 2))
    _read_log(status.log)
    if code is not None or shown != (status.step, round(status.fraction, 2)):
        redraw()
    if code is None:
        return _POLL_S
    scene = next((s for s in bpy.data.scenes if s.session_uid == _scene_uid), None)
    try:
        if code or scene is None:
            raise InputError(cause(status.log) if code else "its scene is gone")
        status.message = job.finish(scene)
        if not bpy.app.background:
            bpy.ops.ed.undo_push(message=job.title)
    except (InputError, OSError) as error:
        status.message, status.failed = f"{job.title} failed: {error}", True
    finally:
        _tidy(job)
    return None


def cancel() -> None:
    if bpy.app.timers.is_registered(poll):
        bpy.app.timers.unregister(poll)
    if status.job:
        status.message = f"{status.job.title} was cancelled"
        _tidy(status.job)


def _tidy(job: Job) -> None:
    assert _process
    _process.communicate()  # closes its input, at which the supervisor ends the job
    if job.scratch:
        shutil.rmtree(job.scratch, ignore_errors=True)
    if job.out:
        remove_partials(job.out)
    status.job = None


def redraw() -> None:
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                if region.type == "UI" or area.type == "PREFERENCES":
                    region.tag_redraw()
