"""The light positions that other programs write: RTI's .lp files and DiLiGenT's lists."""

import math
import re
from pathlib import Path, PureWindowsPath

from imaging.errors import InputError
from imaging.folders import read_text
from imaging.light_set import LightSet, Lit
from imaging.picture_folders import as_typed, by_plain_stem, one_of_each, picture_files
from imaging.rig import MAX_LIGHTS, Lamps

Vector = tuple[float, float, float]
DILIGENT = "light_directions.txt"
_BY_COMMAS = r"(^|,)[^\s,]+,[^\s,]+,[^\s,]+,*$"


def _rows(path: Path) -> list[tuple[int, str]]:
    """The numbered lines that hold something."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    lines = enumerate(map(str.strip, read_text(path).splitlines()), 1)
    rows = [(number, line) for number, line in lines if line.strip(",;") and line[0] != "#"]
    if not rows:
        raise InputError(f"{path} lists no lights")
    if len(rows) > MAX_LIGHTS + 1:
        raise InputError(f"{path} lists more than {MAX_LIGHTS} lights")
    return rows


def _entry(path: Path, number: int, line: str) -> tuple[str, Vector]:
    """A name, which may be empty or hold spaces, and three numbers."""
    # Commas separate the values only where nothing else does. Otherwise they may be decimal.
    separator = ";" if line.count(";") > 1 else "," if re.search(_BY_COMMAS, line) else None
    words = [word.strip(' \t",;') for word in line.rstrip(",; ").rsplit(separator, 3)]
    try:
        x, y, z = (float(word.replace(",", ".")) for word in words[-3:])
    except ValueError:
        x = y = z = math.nan
    if not 0 < math.hypot(x, y, z) < math.inf:
        raise InputError(f"{path}, line {number}: {line!r} must end in three numbers, not all zero")
    return "".join(words[:-3]), (x, y, z)


def _lamps(path: Path, vectors: list[Vector]) -> Lamps:
    lengths = [math.hypot(*vector) for vector in vectors]
    units = [(x / n, y / n, z / n) for (x, y, z), n in zip(vectors, lengths, strict=True)]
    try:
        return Lamps(tuple(units))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_lp(path: Path) -> tuple[int | None, list[tuple[str, Vector]]]:
    """The count that the file declares, if it does, and its entries."""
    rows = _rows(path)
    count = re.fullmatch(r"(\d{1,12})[,;]*", rows[0][1])
    declared, rows = (int(count[1]), rows[1:]) if count else (None, rows)
    if (declared or 0) > MAX_LIGHTS:
        raise InputError(f"{path} declares {declared} lights, and the limit is {MAX_LIGHTS}")
    if declared and declared > len(rows):
        raise InputError(f"{path} declares {declared} lights and lists only {len(rows)}")
    return declared, [_entry(path, *row) for row in rows]


def read_lamps(path: Path) -> Lamps:
    return _lamps(path, [vector for _, vector in read_lp(path)[1]])


def _locate(folder: Path, name: str, listings: dict[Path, dict[str, list[Path]]]) -> Path | None:
    """The picture of a name that may be another computer's path, or have another case or type."""
    parts = [part for part in PureWindowsPath(name).parts if part != ".." and "\\" not in part]
    for start in range(len(parts)):
        place = folder.joinpath(*parts[start:])
        if place.is_file():
            return place
        if place.parent.is_dir():
            if place.parent not in listings:
                listings[place.parent] = by_plain_stem(picture_files(place.parent))
            if found := as_typed(place, listings[place.parent]):
                return found
    return None


def open_lp(path: Path) -> LightSet:
    declared, entries = read_lp(path)
    folder, notes = path.parent, []
    pictures = picture_files(folder)
    masks = [p for p in pictures if p.stem.lower().rpartition(".")[2] == "mask"]
    if any(name for name, _ in entries):
        listings: dict[Path, dict[str, list[Path]]] = {}
        found = [_locate(folder, name, listings) for name, _ in entries]
    else:
        found = [*one_of_each(p for p in pictures if p not in masks)[0]]
        if len(found) != len(entries):
            raise InputError(
                f"{path} names no files and lists {len(entries)} lights, but {folder} holds "
                f"{len(found)} pictures"
            )
    missing = [name for (name, _), file in zip(entries, found, strict=True) if not file]
    lights = [(file, vector) for file, (_, vector) in zip(found, entries, strict=True) if file]
    if missing and len(lights) != declared:
        raise InputError(f"{path} lists {missing[0] or 'a light with no name'}, not in {folder}")
    if declared not in (None, len(entries)):
        notes.append(
            f"{path.name} declares {declared} lights and lists {len(entries)}: the "
            f"{len(lights)} whose pictures are there were used."
        )
    if len({file for file, _ in lights}) < len(lights):
        raise InputError(f"{path} lists one picture under two lights")
    return LightSet(
        folder,
        _lamps(path, [vector for _, vector in lights]),
        tuple(Lit(file, "lamp") for file, _ in lights),
        mask=masks[0] if masks else None,
        notes=tuple(notes),
    )


def open_diligent(folder: Path) -> LightSet:
    def vectors(name: str) -> list[Vector]:
        return [_entry(folder / name, *row)[1] for row in _rows(folder / name)]

    directions, strengths = vectors(DILIGENT), vectors("light_intensities.txt")
    names = [line for _, line in _rows(folder / "filenames.txt")]
    if not len(directions) == len(strengths) == len(names):
        raise InputError(
            f"{folder} lists {len(names)} files, {len(directions)} directions and "
            f"{len(strengths)} intensities"
        )
    if min(map(min, strengths), default=1) <= 0:
        raise InputError(f"{folder / 'light_intensities.txt'} has a value that is not above zero")
    listings: dict[Path, dict[str, list[Path]]] = {}
    files = [_locate(folder, name, listings) or folder / name for name in names]
    return LightSet(
        folder,
        _lamps(folder / DILIGENT, directions),
        tuple(Lit(file, "lamp", s) for file, s in zip(files, strengths, strict=True)),
        mask=folder / "mask.png" if (folder / "mask.png").exists() else None,
        tone="linear",
    )
