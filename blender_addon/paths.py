"""Where the extension keeps things, and paths that survive moving or renaming a .blend file."""

import itertools
from pathlib import Path
from typing import Any

import bpy

RELATIVE = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


def user_folder(name: str) -> Path:
    return Path(bpy.utils.extension_path_user(__package__, path=name, create=True))


def absolute(text: str) -> Path:
    """Until the file is saved, // is the home folder."""
    start = None if bpy.data.filepath else str(Path.home())
    return Path(bpy.path.abspath(text, start=start)).expanduser().resolve()


def fresh(scene: bpy.types.Scene, stem: str, suffix: str = "") -> Path:
    """A name in the scene's output folder that nothing has."""
    folder = absolute(scene.afterlens.folder or "//")
    names = (folder / f"{stem}-{number:03d}{suffix}" for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def store(settings: Any, name: str, path: Path) -> None:
    """Set a path property, relative to the .blend file where it is beside or below it."""
    home = absolute("//")
    inside = bpy.data.filepath and path.is_relative_to(home)
    setattr(settings, name, "//" + path.relative_to(home).as_posix() if inside else str(path))


def remember(settings: Any, name: str) -> None:
    """Blender does not remap an add-on's paths on Save As, so note where this one led."""
    text = getattr(settings, name)
    setattr(settings, f"{name}_was", str(absolute(text)) if text else "")


def find(settings: Any, name: str) -> Path | None:
    """Where a path property leads, or None where it is empty or leads to nothing."""
    texts = getattr(settings, name), getattr(settings, f"{name}_was")
    places = (absolute(text) for text in texts if text and texts[0])
    return next((place for place in places if place.exists()), None)


def settle(settings: Any) -> None:
    """After opening or saving, point each path at where its folder is now."""
    for name in [key[:-4] for key in settings.bl_rna.properties.keys() if key.endswith("_was")]:  # noqa: SIM118
        found = find(settings, name)
        if found and (
            found != absolute(getattr(settings, name))
            or str(found) != getattr(settings, f"{name}_was")
        ):
            store(settings, name, found)
