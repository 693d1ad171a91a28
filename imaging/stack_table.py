"""Frames' settings typed as a table: a CSV file, or columns apart by spaces."""

import csv
from pathlib import Path

from imaging.errors import InputError
from imaging.folders import read_text
from imaging.headings import columns_of, unused_headings
from imaging.stack import (
    CAMERA_SETTINGS,
    Stack,
    check_count,
    parse_frame,
    parse_settings,
)


def read_stack_table(path: Path, folder: Path) -> Stack:
    """A header row that has a `file` column, then one row a frame. Rows above it are titles."""
    lines = read_text(path).splitlines()
    start, delimiter, headings = _header(lines, path)
    columns = columns_of(headings)
    unused = unused_headings(headings, columns, f"{path}, line {start + 1}")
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
    notes = [f"Columns of {path.name} that were not used: {', '.join(unused)}."] * bool(unused)
    return Stack(folder, tuple(frames), notes=tuple(notes)).replacing(shared)


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """A title may hold a word such as "picture", so the row that names most settings wins."""
    found = []
    for index, line in enumerate(lines[:50]):
        for delimiter in ("\t", ";", ",", " "):
            cells = _cells(line.lstrip("# "), delimiter)
            if (
                "file" in columns_of(cells)
                and len(cells) > 1
                and (delimiter != " " or "," not in line)
            ):
                found.append((index, delimiter, cells))
    if found:
        return max(found, key=lambda row: (sum(map(bool, columns_of(row[2]))), row[1] != " "))
    raise InputError(f"{path} needs a header row, such as: file,focus_m,f_number,shutter_s")


def _cells(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    reader = csv.reader([line[:10000]], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]
