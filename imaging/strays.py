"""Pictures that lie among a stack's photographs without being frames. Never loaded in Blender.

A frame that is lost costs more than a stray that is kept, so an odd name alone is rarely enough,
and nor is odd metadata.
"""

import re
import statistics
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from imaging.errors import InputError
from imaging.exif_tags import SOFTWARE, read_tags
from imaging.frame_order import camera_number, taken_at
from imaging.picture_folders import name_pattern
from imaging.pictures import read_header
from imaging.stack import natural_order

_RESULT_WORDS = re.compile(
    r"(?<![a-z])(render(ed)?|refocus(ed)?|result|merged?|fused|stacked|out(put)?|final|preview"
    r"|depth(map)?|confidence|all.?in.?focus|thumb(nail)?)(?![a-z])"
)


def is_ours(path: Path) -> bool:
    if path.suffix.lower() == ".exr":
        with suppress(InputError):  # such as a depth map, which is not a frame for other reasons
            return read_header(path).software == SOFTWARE
    return read_tags(path).get("Image.Software") == SOFTWARE


def passed_over(paths: Iterable[Path], reason: str) -> list[str]:
    """A note, or none for no paths."""
    names = [path.name for path in natural_order(paths)]
    more = f" and {len(names) - 4} more" if len(names) > 4 else ""
    return [f"Not used, for {reason}: {', '.join(names[:4])}{more}."] if names else []


def without_strays(paths: list[Path]) -> tuple[list[Path], list[str]]:
    """The frames, and a note on the rest."""
    if len(paths) < 3:
        return paths, []
    patterns = [name_pattern(path.stem) for path in paths]
    usual = statistics.mode(patterns)
    series = [path for path, pattern in zip(paths, patterns, strict=True) if pattern == usual]
    if len(series) == len(paths):
        return paths, []
    numbered = len(series) > 1 and 2 * len(series) >= len(paths)
    if not numbered:  # then only a camera's record tells photographs from the rest
        series = [path for path in paths if _camera(path)]
    others = set(paths) - set(series)
    strays = _strays(others, series, numbered) if len(series) >= max(2, len(others)) else set()
    notes = passed_over(strays, "being unlike the photographs in name or origin")
    advice = " List a picture in stack.csv to use it."
    return [path for path in paths if path not in strays], [note + advice for note in notes]


def _camera(path: Path) -> str:
    tags = read_tags(path)
    return tags.get("Image.Model") or tags.get("Image.Make", "")


def _origin(path: Path) -> tuple[object, ...]:
    header, software = read_header(path), read_tags(path).get("Image.Software")
    profile = header.profile and header.profile[128:]  # without the date of its making
    kind = path.suffix.lower().replace("jpeg", "jpg").replace("tiff", "tif")
    return kind, sorted(header.size), profile, _camera(path), software


def _strays(others: set[Path], series: Sequence[Path], numbered: bool) -> set[Path]:
    origins, times = list(map(_origin, series)), set(map(taken_at, series))
    cameras = set(map(_camera, series)) - {""}
    numbers = {number for path in series for number in _numbers(path)[-1:]}
    counted = all(map(camera_number, series))
    unbroken = counted and len(series) > 2 and max(numbers) - min(numbers) < len(series)
    words = {word for path in series for word in _RESULT_WORDS.findall(path.stem.casefold())}

    def is_stray(path: Path) -> bool:
        if _camera(path) in cameras and taken_at(path) not in times:
            return False  # the same camera, at a moment of its own
        if set(_RESULT_WORDS.findall(path.stem.casefold())) - words:
            return True
        own = set(_numbers(path)) - numbers
        if numbered and any(min(numbers) - 1 <= n <= max(numbers) + 1 for n in own):
            return False  # a frame that was retouched or renamed, and kept its number
        if _origin(path) not in origins:
            return True
        # With nothing else to go by: a camera's run that lacks no frame, and a name that is a word.
        return unbroken and not _camera(path) and not _numbers(path)

    return set(filter(is_stray, others))


def _numbers(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"[0-9]+", path.stem)]
