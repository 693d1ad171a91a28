"""Finding the users' own files that a recipe names. Loads without bpy."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from imaging.dataset import file_hash
from imaging.errors import InputError
from imaging.stack import TRUE_DEPTH
from synthgen.config import SourceConfig

SCENES = (".blend",)
MODELS = (".blend", ".glb", ".gltf", ".obj")
TEXTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
HDRIS = (".exr", ".hdr")
MAX_FILES = 200_000
_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__")


def _walk(folder: Path) -> Iterator[Path]:
    """In an order that is the same on any system, without what systems and Blender leave about."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        name = path.name.lower()
        if name.startswith(".") or name in _LITTER or path.suffix[:-1] == ".blend":
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not folder.resolve().is_relative_to(path.resolve()):
            yield from _walk(path)


def _under(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    found = []
    for file in _walk(path) if path.is_dir() else [path]:
        found.append(file)
        if len(found) > MAX_FILES:
            raise InputError(f"{path} holds more than {MAX_FILES} files")
    return found


def files(paths: Iterable[Path], suffixes: tuple[str, ...]) -> tuple[Path, ...]:
    """Files, and those of these types in folders at any depth."""
    found: list[Path] = []
    for path in paths:
        named = path.is_file() and suffixes == SCENES  # Blender judges a scene's file itself
        own = [file for file in _under(path) if named or file.suffix.lower() in suffixes]
        if not own:
            raise InputError(f"{path} neither is nor holds a file of {', '.join(suffixes)}")
        found += own
    return tuple(found)


def stock_files(source: SourceConfig) -> tuple[tuple[Path, ...], ...]:
    lists = (source.models, MODELS), (source.textures, TEXTURES), (source.hdris, HDRIS)
    return tuple(files(*pair) for pair in lists)


def depth_file(folder: Path) -> Path | None:
    """Middlebury's disparity, the truth of one of our samples, or a picture named depth."""
    names = [TRUE_DEPTH, "disp0GT.pfm", "disp0.pfm"]
    names += [f"depth.{suffix}" for suffix in ("exr", "pfm", "png", "tif", "tiff")]
    return next((folder / name for name in names if (folder / name).is_file()), None)


def rgbd_folders(path: Path) -> tuple[Path, ...]:
    """A folder with a picture and its depth, or each such folder in it."""
    if not path.is_dir():
        raise InputError(f"{path} is not a folder")
    inner = sorted(path.glob("[!.]*"), key=lambda folder: folder.name)
    found = (path,) if depth_file(path) else tuple(filter(depth_file, inner))
    if not found:
        raise InputError(f"{path} has no depth.png, depth.exr or disp0.pfm, nor have its folders")
    return found


def contents_hash(path: Path) -> str:
    listed = (f"{file.relative_to(path).as_posix()} {file_hash(file)}" for file in _under(path))
    return hashlib.sha256("\n".join(listed).encode(errors="replace")).hexdigest()[:16]


def builder_parts(builder: str) -> tuple[Path, str]:
    """The script and the function's name, from "scenes.py:build" or "scenes.py"."""
    script, _, name = builder.rpartition(":")
    if not (script and name.isidentifier()):
        script, name = builder, "build"
    if not Path(script).is_file():
        raise InputError(f"the builder's script {script} does not exist")
    return Path(script), name
