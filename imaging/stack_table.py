"""Frames' settings typed as a table: a CSV file, or columns apart by spaces."""

import csv
import difflib
import re
from pathlib import Path

from imaging.errors import InputError
from imaging.folders import read_text
from imaging.stack import (
    CAMERA_SETTINGS,
    FRAME_SETTINGS,
    Stack,
    check_count,
    parse_frame,
    parse_settings,
)

_ALIASES = {
    "file": ("filename", "file_name", "name", "image"),
    "focus_m": ("focus", "focus_distance", "distance"),
    "f_number": ("aperture", "f_stop", "fstop", "fnumber"),
    "shutter_s": ("shutter", "exposure_time", "time"),
    "focal_length_mm": ("focal_length",),
    "sensor_width_mm": ("sensor_width",),
}
_NAMES = {alias: name for name, aliases in _ALIASES.items() for alias in aliases}
_KNOWN = (*_NAMES, "file", *FRAME_SETTINGS, *CAMERA_SETTINGS)


def read_stack_table(path: Path, folder: Path) -> Stack:
    """A header row that has a `file` column, then one row a frame. Rows above it are titles."""
    lines = read_text(path).splitlines()
    start, delimiter, columns = _header(lines, path)
    if "1_shutter_speed" in columns:  # Debevec's image_list.txt, where exposure is in seconds
        kept = {"file": "file", "exposure": "shutter_s", "f_number": "f_number"}
        columns = [kept.get(column, "") for column in columns]
    # A column of the user's own is passed over; one that looks like a setting is checked.
    columns = [c if difflib.get_close_matches(c, _KNOWN, 1, 0.6) else "" for c in columns]
    frames, cameras = [], []
    for number, line in enumerate(lines[start + 1 :], start + 2):
        cells, where = _cells(line, delimiter), f"{path}, line {number}"
        if not any(cells) or cells[0].startswith("#"):
            continue
        if any(cells[len(columns) :]):
            raise InputError(f"{where} has {len(cells)} values for {len(columns)} columns")
        row = {k: v for k, v in zip(columns, cells, strict=False) if k}
        camera = {name: row.pop(name) for name in CAMERA_SETTINGS if name in row}
        cameras.append(parse_settings(camera, CAMERA_SETTINGS, where))
        frames.append(parse_frame(row, folder, where))
        check_count(path, len(frames))
    if not frames:
        raise InputError(f"{path} lists no frames")
    shared: dict[str, float] = {}
    for frame, settings in zip(frames, cameras, strict=True):
        for name, value in settings.items():
            if shared.setdefault(name, value) != value:
                raise InputError(f"{path}: {frame.path.name} has another {name} than the rest")
    return Stack(folder, tuple(frames)).replacing(shared)


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:50]):
        for delimiter in ("\t", ";", ",", " "):
            cells = _cells(line.lstrip("# "), delimiter)
            names = [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in cells]
            columns = [_NAMES.get(name, name) for name in names]
            if "file" in columns and len(columns) > 1 and (delimiter != " " or "," not in line):
                for column in set(columns) - {""}:
                    if columns.count(column) > 1:
                        raise InputError(f"{path}, line {index + 1}: {column} is there twice")
                return index, delimiter, columns
    raise InputError(f"{path} needs a header row, such as: file,focus_m,f_number,shutter_s")


def _cells(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    reader = csv.reader([line[:10000]], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]
