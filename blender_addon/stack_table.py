"""The table of a stack's settings, filled from what was recorded and read back for a fit."""

from pathlib import Path
from typing import Any

from imaging.folders import write_manifest
from imaging.stack import CAMERA_SETTINGS, FORMAT, FRAME_SETTINGS, VERSION

from . import paths


def _text(name: str, value: float | None) -> str:
    if value is None:
        return ""
    return f"1/{1 / value:.4g}" if name == "shutter_s" and value < 0.3 else f"{value:.5g}"


def fill(settings: Any, stack: dict[str, Any]) -> None:
    """From a Stack as a dictionary."""
    folder = Path(stack["folder"])
    paths.store(settings, "stack", folder)
    for name in CAMERA_SETTINGS:
        setattr(settings, name, _text(name, stack[name]))
    timed = all(frame["shutter_s"] for frame in stack["frames"])
    settings.frames.clear()
    for frame in stack["frames"]:
        row, path = settings.frames.add(), Path(frame["path"])
        row.name = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
        for name in FRAME_SETTINGS:
            setattr(row, name, "" if name == "ev" and timed else _text(name, frame[name]))


def write(settings: Any, path: Path) -> None:
    frames = [
        {"file": row.name} | {name: getattr(row, name) for name in FRAME_SETTINGS}
        for row in settings.frames
        if row.use
    ]
    camera = {name: getattr(settings, name) for name in CAMERA_SETTINGS}
    write_manifest(path, FORMAT, VERSION, camera | {"frames": frames})
