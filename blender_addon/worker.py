"""The command lines of the worker, which has torch, and of a second Blender, which renders."""

import hashlib
import json
import os
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import bpy

from imaging.errors import InputError
from imaging.folders import new_folder
from synthgen.tasks import blender_command, module_source

from .install_worker import python_in
from .paths import user_folder

HERE = Path(__file__).parent
NOT_READY = "Press Set Up in the Afterlens preferences first"


def preferences() -> Any:
    return bpy.context.preferences.addons[__package__].preferences


def wheel() -> Path:
    return next((HERE / "wheels").glob("*.whl"))


@cache
def code() -> Path:
    """The extension's own wheel, unpacked. Every process runs this, whatever its Python holds."""
    folder = user_folder("code") / hashlib.sha256(wheel().read_bytes()).hexdigest()[:12]
    if not folder.exists():
        with new_folder(folder) as staging, zipfile.ZipFile(wheel()) as archive:
            archive.extractall(staging)
    return folder


def python() -> Path | None:
    """The worker's Python, where there is one."""
    if preferences().source == "EXISTING":
        chosen = Path(bpy.path.abspath(preferences().python)).expanduser()
        return chosen if chosen.is_file() else None
    folder = user_folder("") / "worker"
    return python_in(folder) if (folder / "complete").exists() else None


def environment() -> dict[str, str]:
    own = {k: v for k, v in os.environ.items() if k not in ("PYTHONHOME", "PYTHONPATH")}
    return own | {"PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}


def _in_worker(module: str, *arguments: object) -> list[str]:
    if python() is None:
        raise InputError(NOT_READY)
    return [str(python()), "-P", "-c", module_source(code(), module, arguments)]


def afterlens(*arguments: object) -> list[str]:
    return _in_worker("afterlens", *arguments, "--progress", "json")


def task(name: str, **arguments: object) -> list[str]:
    return _in_worker("afterlens.worker", name, json.dumps(arguments, default=str))


def synthgen(scratch: Path, *arguments: object) -> list[str]:
    """Render from a copy of the open file, so that nothing in it can change."""
    copy = scratch / "scene.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(copy), copy=True, compress=False)
    words = (*arguments, "--blend", copy, "--progress", "json")
    return blender_command(module_source(code(), "synthgen", words))
