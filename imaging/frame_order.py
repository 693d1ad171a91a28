"""The order of shooting, where that of the names is another. Never loaded inside Blender."""

import itertools
import re
from pathlib import Path

from imaging.exif_tags import read_tags
from imaging.picture_folders import name_pattern

# DCF's four characters and a counter, as in IMG_0001, DSC00001 and P1010001, and what editors add.
_CAMERA_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{3}([0-9]{4})(?![0-9])")
_COUNTER_END = 10000
_SPARSEST = 10  # counts for each frame, in a run that had frames deleted


def camera_number(path: Path) -> str | None:
    return found[1] if (found := _CAMERA_NAME.match(path.stem)) else None


def taken_at(path: Path) -> str | None:
    """As text that sorts by time."""
    tags = read_tags(path)
    second = tags.get("Photo.DateTimeOriginal") or tags.get("Image.DateTimeOriginal", "")
    fraction = tags.get("Photo.SubSecTimeOriginal", "")
    return f"{second}.{fraction:0<6}" if re.match(r"[12]\d{3}:", second) else None


def in_order_taken(paths: list[Path], by_name: bool) -> tuple[list[Path], list[str]]:
    """`paths` are in the order of their names, which stands where a person may have chosen it:
    in any numbered series but a camera's, and for all such names if `by_name`."""
    if len(paths) < 2:
        return paths, []
    times = [time for path in paths if (time := taken_at(path))]
    times = times if len(times) == len(paths) else []
    numbers = [int(number) for path in paths if (number := camera_number(path))]
    if len(numbers) == len(paths):
        start = _restart(numbers, times)
        ordered, cause = paths[start:] + paths[:start], "The camera's counter starts again"
    elif by_name or len(set(times)) < len(paths) or _numbered(paths):
        return paths, []
    else:
        ordered = [path for _, path in sorted(zip(times, paths, strict=True))]
        cause = "The names are not a series"
    span = f"{ordered[0].name} to {ordered[-1].name}"
    note = f"{cause}, so the frames and their settings run in the order taken: {span}."
    return ordered, [note] * (ordered != paths)


def _numbered(paths: list[Path]) -> bool:
    one_pattern = len({name_pattern(path.stem) for path in paths}) == 1
    return one_pattern or all(re.match(r"[0-9]{1,4}(?![0-9A-Za-z])", path.stem) for path in paths)


def _restart(numbers: list[int], times: list[str]) -> int:
    """The index of the first frame taken: the one after the widest gap, if the counter wrapped or
    was reset there."""
    gaps = [after - before for before, after in itertools.pairwise(numbers)]
    start = gaps.index(max(gaps)) + 1
    if len(set(times)) > 1:
        turned = times[start:] + times[:start]
        return start if max(gaps) > 1 and turned == sorted(turned) else 0
    return start if _COUNTER_END - max(gaps) <= min(_SPARSEST * len(numbers), max(gaps)) else 0
