"""Paths for the frames inside one file: `pull.mp4#012` is the twelfth of a clip or of a TIFF."""

import re
from pathlib import Path

CLIPS = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".m2ts")
PAGED = (".tif", ".tiff")


def is_clip(path: Path) -> bool:
    return path.suffix.lower() in CLIPS


def frame_path(file: Path, index: int, count: int) -> Path:
    return file.with_name(f"{file.name}#{index + 1:0{len(str(count))}}")


def locate(path: Path) -> tuple[Path, int]:
    """The file, and the frame's index in it. A file that has the whole name is itself."""
    name, _, number = path.name.rpartition("#")
    numbered = re.fullmatch(r"0*[1-9][0-9]{0,8}", number)
    if numbered and name.lower().endswith(CLIPS + PAGED) and not path.is_file():
        return path.with_name(name), int(number) - 1
    return path, 0


def stamp(file: Path) -> tuple[int, int]:
    """What changes with a file's content, for caches."""
    status = file.stat()
    return status.st_mtime_ns, status.st_size
