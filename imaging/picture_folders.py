"""Which of a folder's files are its pictures. Never loaded inside Blender."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from imaging.readers import heif, raw
from imaging.stack import natural_order

# Each family in the order of preference, for a picture that is there in two forms.
_CODES = (".tif", ".tiff", ".png", ".bmp", ".jpg", ".jpeg", ".webp", *heif.SUFFIXES)
_FAMILIES = (_CODES, (".exr", ".hdr"), raw.SUFFIXES)
SUFFIXES = tuple(suffix for family in _FAMILIES for suffix in family)
TYPES = "JPEG, HEIC, AVIF, PNG, TIFF, WebP, BMP, EXR, Radiance or camera RAW"


def picture_files(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    return natural_order(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in suffixes and not path.name.startswith(".") and not path.is_dir()
    )


def one_of_each(files: Iterable[Path], prefer_raw: bool = False) -> tuple[list[Path], list[str]]:
    """One file for each picture, from the family of types that has the most, and notes.

    A file of another family is one of them only if it is named like them, unlike a depth.exr.
    """
    files = sorted(files, key=lambda path: SUFFIXES.index(path.suffix.lower()))

    def pictures(family: tuple[str, ...]) -> dict[str, Path]:
        return {path.stem: path for path in files[::-1] if path.suffix.lower() in family}

    families = list(map(pictures, _FAMILIES))
    chosen = families[-1] if prefer_raw and families[-1] else max(families, key=len)
    patterns = {name_pattern(stem) for stem in chosen}
    for path in files:
        if name_pattern(path.stem) in patterns and not prefer_raw:
            chosen.setdefault(path.stem, path)
    unused, notes = [path for path in files if chosen.get(path.stem) != path], []
    twins = [path for path in unused if path.stem in chosen]
    if twins:
        used = chosen[twins[0].stem]
        advice = " --raw takes the RAW files." if any(map(raw.is_raw, twins)) else ""
        notes.append(
            f"Pictures in two forms count once: {used.name} was used, not {twins[0].name}.{advice}"
        )
    if strays := [path.name for path in unused if path.stem not in chosen]:
        more = f" and {len(strays) - 1} more" if len(strays) > 1 else ""
        notes.append(f"Not used, for being of another type than the rest: {strays[0]}{more}.")
    return natural_order(chosen.values()), notes


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def by_plain_stem(files: Iterable[Path]) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for file in files:
        found.setdefault(_plain(file.stem), []).append(file)
    return found


def as_typed(path: Path, beside: dict[str, list[Path]]) -> Path | None:
    """Among the files `beside` it, from `by_plain_stem`, the picture whose name differs only in
    case, in how its accents are encoded, or in type."""
    alike = [file for stem in {path.stem, path.name} for file in beside.get(_plain(stem), ())]
    same_type = [file for file in alike if file.suffix.lower() == path.suffix.lower()]
    found = one_of_each(same_type or alike)[0]
    return found[0] if len(found) == 1 else None


def name_pattern(stem: str) -> str:
    return re.sub(r"[\d.]+", "0", stem.casefold())
