"""A TAF stack: pictures of one scene with what is known of each one's time, aperture and focus."""

import dataclasses
import difflib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from imaging import values
from imaging.errors import InputError
from imaging.folders import read_manifest, write_manifest
from imaging.options import option

MANIFEST = "stack.json"
FORMAT, VERSION = "afterlens.stack", 1
TRUE_RADIANCE, TRUE_DEPTH = "truth/all_in_focus.exr", "truth/depth.exr"
SECTIONS = "sections"  # a grid's folder of further manifests
MAX_FRAMES = 1000
CLIP_FRAMES = 120
MAX_PIXELS = 200_000_000

FRAME_SETTINGS: dict[str, Callable[[str], float]] = {
    "focus_m": values.distance_m,
    "f_number": values.f_number,
    "shutter_s": values.shutter_s,
    "iso": values.iso,
    "ev": values.number,
}
CAMERA_SETTINGS: dict[str, Callable[[str], float]] = {
    "focal_length_mm": values.length_mm,
    "sensor_width_mm": values.length_mm,
    "ev_offset": values.number,
}


@dataclass(frozen=True)
class Frame:
    """One picture. None is a setting that nobody recorded."""

    path: Path
    focus_m: float | None = None
    f_number: float | None = None
    shutter_s: float | None = None
    iso: float | None = None
    ev: float | None = None  # total exposure in stops, on the stack's own scale

    def replacing(self, settings: dict[str, Any]) -> "Frame":
        return dataclasses.replace(self, **settings)


@dataclass(frozen=True)
class Stack:
    folder: Path
    frames: tuple[Frame, ...]
    focal_length_mm: float | None = None
    sensor_width_mm: float | None = None  # along the pictures' longer side
    ev_offset: float | None = None  # ev = optics.exposure_stops(...) + ev_offset
    novel: tuple[Frame, ...] = ()  # frames kept out of the fit, to evaluate it
    source: dict[str, Any] = field(default_factory=dict)  # how the stack was made
    notes: tuple[str, ...] = ()  # on files that were passed over

    def replacing(self, settings: dict[str, Any]) -> "Stack":
        return dataclasses.replace(self, **settings)

    def known(self, setting: str) -> list[float] | None:
        """A setting of each frame, or None unless all have it."""
        found = [getattr(frame, setting) for frame in self.frames]
        return None if None in found else found


def check_count(where: Path, frames: int) -> None:
    if frames > MAX_FRAMES:
        raise InputError(f"{where} has more than {MAX_FRAMES} frames")


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """By name, with img2 before img10."""

    def key(path: Path) -> list[Any]:
        parts = re.split(r"([0-9]+)", path.name.casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    return sorted(paths, key=key)


def parse_settings(
    entry: Any, parsers: Mapping[str, Callable[[str], float]], where: str
) -> dict[str, float]:
    """The settings in one typed record. An empty one is left out; an unknown name is an error."""
    settings = {}
    for name, value in entry.items():
        if name not in parsers:
            close = difflib.get_close_matches(name, parsers, 1, 0.4)
            hint = f"did you mean {close[0]!r}?" if close else f"use {', '.join(parsers)}"
            raise InputError(f"{where}: unknown setting {name!r}; {hint}")
        if value is not None and str(value).strip():
            try:
                settings[name] = parsers[name](str(value))
            except InputError as error:
                raise InputError(f"{where}: {name}: {error}") from None
    return settings


def parse_frame(entry: Any, folder: Path, where: str) -> Frame:
    if not isinstance(entry, dict) or not isinstance(entry.get("file"), str) or not entry["file"]:
        raise InputError(f"{where}: each frame needs a 'file'")
    name = entry["file"].strip().replace("\\", "/")
    settings = {key: value for key, value in entry.items() if key != "file"}
    return Frame(folder / name, **parse_settings(settings, FRAME_SETTINGS, f"{where}: {name}"))


def read_stack_manifest(path: Path, folder: Path) -> Stack:
    """The stack that a manifest describes, with file names taken from `folder`."""
    content = read_manifest(path, FORMAT, VERSION)
    lists = {}
    for name in ("frames", "novel"):
        entries = content.pop(name, [])
        if not isinstance(entries, list):
            raise InputError(f"{path}: {name!r} must be a list")
        check_count(path, len(entries))
        lists[name] = tuple(parse_frame(entry, folder, str(path)) for entry in entries)
    source = content.pop("source", {})
    camera = parse_settings(content, CAMERA_SETTINGS, str(path))
    return Stack(folder, lists["frames"], novel=lists["novel"], source=source).replacing(camera)


def write_stack_manifest(stack: Stack, name: str = MANIFEST) -> None:
    def entry(frame: Frame) -> dict[str, Any]:
        known = {k: v for k, v in dataclasses.asdict(frame).items() if v is not None}
        name = known.pop("path").relative_to(stack.folder).as_posix()
        return {"file": name, **{k: "inf" if math.isinf(v) else v for k, v in known.items()}}

    content = {name: getattr(stack, name) for name in CAMERA_SETTINGS}
    content["frames"] = [entry(frame) for frame in stack.frames]
    content["novel"] = [entry(frame) for frame in stack.novel]
    content["source"] = stack.source
    write_manifest(stack.folder / name, FORMAT, VERSION, content)


@dataclass(frozen=True)
class StackOptions:
    """Settings that replace those of a manifest or EXIF: one for all frames, or one for each."""

    manifest: Path | None = option(None, "a JSON or CSV file of settings kept outside the folder")
    focus_m: tuple[float, ...] = option(
        (), "focus distances, in the order of the frames", parse=values.distance_m, flag="focus"
    )
    f_number: tuple[float, ...] = option((), "f-numbers", parse=values.f_number)
    shutter_s: tuple[float, ...] = option(
        (), "exposure times", parse=values.shutter_s, flag="shutter"
    )
    iso: tuple[float, ...] = option((), "ISO speeds", parse=values.iso)
    ev: tuple[float, ...] = option((), "total exposures in stops, in place of --shutter and --iso")
    focal_length_mm: float | None = option(
        None, "the lens's real focal length", parse=values.length_mm, flag="focal-length"
    )
    sensor_width_mm: float | None = option(
        None, "the sensor's longer side", parse=values.length_mm, flag="sensor-width"
    )
    leave_out: tuple[str, ...] = option(
        (), "file names or patterns to keep out of the fit; `evaluate` then predicts them"
    )
    raw: bool = option(False, "where frames are there as both RAW and JPEG, take the RAW files")
    clip_s: tuple[float, float] | None = option(
        None, "of a video clip, the seconds at which the focus pull starts and ends", flag="clip"
    )
    clip_frames: int | None = option(
        None, f"the most frames to take from a clip, evenly spaced (default: {CLIP_FRAMES})"
    )

    def __post_init__(self) -> None:
        if self.clip_s and not 0 <= self.clip_s[0] < self.clip_s[1]:
            raise InputError("--clip takes a start and a later end, in seconds from 0")
        if not (self.clip_frames is None or 2 <= self.clip_frames <= MAX_FRAMES):
            raise InputError(f"--clip-frames must be from 2 to {MAX_FRAMES}")

    @property
    def listed(self) -> int:
        """How many frames the longest list of settings is for."""
        return max(len(getattr(self, name)) for name in FRAME_SETTINGS)
