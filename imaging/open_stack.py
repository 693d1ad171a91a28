"""Opening any folder of pictures as a checked stack. Never loaded inside Blender.

Options take precedence over a manifest, and a manifest over EXIF.
"""

import dataclasses
import fnmatch
import functools
import math
import statistics
from collections import Counter
from pathlib import Path

from imaging import values
from imaging.errors import InputError
from imaging.exif import read_settings
from imaging.find_frames import find_frames
from imaging.folders import read_json
from imaging.frame_paths import locate
from imaging.optics import exposure_stops
from imaging.picture_folders import TYPES, as_typed, by_plain_stem, picture_files
from imaging.pictures import find_pictures, read_header
from imaging.readers.common import Header
from imaging.stack import (
    FRAME_SETTINGS,
    MANIFEST,
    MAX_FRAMES,
    Frame,
    Stack,
    StackOptions,
    check_count,
    parse_settings,
    read_stack_manifest,
)
from imaging.stack_table import read_stack_table

MIN_SIDE_PX = 32
_AUTHORS_PARAMETERS = "para/parameters.json"
_AUTHORS_LISTS = {"focal_distance": "focus_m", "aperture": "f_number", "exposure": "ev"}
_AUTHORS_PIXEL_MM = 0.0058


def open_stack(source: Path, options: StackOptions | None = None) -> Stack:
    """A folder in our own layout, in the TAF authors' or of plain photographs; a video clip; or a
    TIFF of many pages."""
    options = options or StackOptions()
    stack = _listed(source, options)
    if not stack.frames:
        raise InputError(f"{source} has no pictures: {TYPES}, or one video clip")
    check_count(source, len(stack.frames) + len(stack.novel))
    _check_exposures_agree(stack)
    stack = _with_options(stack, options)
    headers = {frame.path: read_header(frame.path) for frame in stack.frames + stack.novel}
    _check_pictures(stack, headers)
    typed = {name for name in FRAME_SETTINGS for f in stack.frames if getattr(f, name) is not None}
    stack = _with_exif(stack, headers)
    _check_settings(stack, typed)
    stack = _leaving_out(_with_total_exposures(stack), options.leave_out)
    if len(stack.frames) < 2:
        names = ", ".join(frame.path.name for frame in stack.frames) or "none"
        raise InputError(f"{source}: a stack needs at least two frames, and this has {names}")
    return stack


def least_result_bytes(stack: Stack) -> int:
    """The result of real photographs takes more than this on disk."""
    return 3 * math.prod(read_header(stack.frames[0].path).size)


def recorded_stack(folder: Path) -> Stack:
    """What a folder's manifest and EXIF say, unchecked, for someone to correct."""
    stack = _listed(folder, StackOptions())
    if not 0 < len(stack.frames) <= MAX_FRAMES:
        raise InputError(f"{folder} must hold 1 to {MAX_FRAMES} pictures: {TYPES}")
    return _with_exif(stack, {f.path: read_header(f.path) for f in stack.frames + stack.novel})


def _listed(source: Path, options: StackOptions) -> Stack:
    if not source.exists():
        raise InputError(f"{source} is not a folder or a file: it does not exist")
    folder = source if source.is_dir() else source.parent
    names = {path.name.lower(): path for path in sorted(folder.iterdir()) if folder == source}
    usual = (names.get(name) for name in (MANIFEST, "stack.csv", "image_list.txt"))
    manifest = options.manifest or next((path for path in usual if path and path.is_file()), None)
    if manifest:
        read = read_stack_manifest if manifest.suffix.lower() == ".json" else read_stack_table
        stack = _located(read(manifest, folder), manifest)
    elif (source / _AUTHORS_PARAMETERS).is_file():
        stack = _authors_layout(folder)
        if (folder / "novel" / _AUTHORS_PARAMETERS).is_file():
            stack = stack.replacing({"novel": _authors_layout(folder / "novel").frames})
    elif (source / "capture.json").is_file():
        raise InputError(f"{folder} has no finished stack: repeat `afterlens capture taf` for it")
    else:
        stack = Stack(folder, ())
    if not stack.frames:
        paths, notes = find_frames(source, options)
        stack = stack.replacing({"frames": tuple(map(Frame, paths)), "notes": tuple(notes)})
    elif options.clip_s or options.clip_frames:
        raise InputError(f"--clip and --clip-frames choose frames, and {source}'s are listed")
    return stack


def _located(stack: Stack, manifest: Path) -> Stack:
    @functools.cache
    def beside(folder: Path) -> dict[str, list[Path]]:
        return by_plain_stem(picture_files(folder) if folder.is_dir() else ())

    def located(frame: Frame) -> Frame:
        path = frame.path
        if locate(path)[0].is_file():
            return frame
        if not (found := as_typed(path, beside(path.parent))):
            raise InputError(f"{path} does not exist, and {manifest.name} lists it")
        return frame.replacing({"path": found})

    frames, novel = (tuple(map(located, group)) for group in (stack.frames, stack.novel))
    return dataclasses.replace(stack, frames=frames, novel=novel)


def _authors_layout(folder: Path) -> Stack:
    path = folder / _AUTHORS_PARAMETERS
    parameters, pictures = read_json(path), find_pictures(folder / "rgb")
    if not pictures:
        raise InputError(f"{folder / 'rgb'} has no pictures")
    for key in _AUTHORS_LISTS:
        if not isinstance(parameters.get(key), list) or len(parameters[key]) != len(pictures):
            raise InputError(
                f"{path}: {key!r} must list a value for each of {len(pictures)} pictures"
            )
    frames = []
    for index, picture in enumerate(pictures):
        entry = {name: parameters[key][index] for key, name in _AUTHORS_LISTS.items()}
        frames.append(
            Frame(picture, **parse_settings(entry, FRAME_SETTINGS, f"{path}: {picture.name}"))
        )
    parsers = {"focal_length": values.distance_m, "pixel_size": values.length_mm}
    camera = parse_settings({key: parameters.get(key) for key in parsers}, parsers, str(path))
    if camera.get("focal_length", math.inf) > 2:
        raise InputError(f"{path}: 'focal_length' must be given in metres, such as 0.05")
    width_mm = camera.get("pixel_size", _AUTHORS_PIXEL_MM) * max(read_header(pictures[0]).size)
    return Stack(folder, tuple(frames), camera["focal_length"] * 1000, width_mm, ev_offset=0.0)


def _with_options(stack: Stack, options: StackOptions) -> Stack:
    timed = options.shutter_s or options.iso
    if options.ev and timed:
        raise InputError("--ev replaces --shutter and --iso: give one or the other")
    frames = stack.frames
    if timed:
        frames = tuple(dataclasses.replace(frame, ev=None) for frame in frames)
    for name in FRAME_SETTINGS:
        if getattr(options, name):
            flag = "--" + name.removesuffix("_m").removesuffix("_s").replace("_", "-")
            given = values.per_frame(flag, getattr(options, name), len(frames))
            frames = tuple(
                frame.replacing({name: value}) for frame, value in zip(frames, given, strict=True)
            )
    return dataclasses.replace(
        stack,
        frames=frames,
        focal_length_mm=options.focal_length_mm or stack.focal_length_mm,
        sensor_width_mm=options.sensor_width_mm or stack.sensor_width_mm,
        ev_offset=None if timed or options.ev else stack.ev_offset,
    )


def _with_exif(stack: Stack, headers: dict[Path, Header]) -> Stack:
    if not any(header.has_exif for header in headers.values()):
        return stack
    recorded = {p: read_settings(p, h.size, stack.focal_length_mm) for p, h in headers.items()}

    def filled(frame: Frame) -> Frame:
        missing = [name for name in FRAME_SETTINGS if getattr(frame, name) is None]
        return frame.replacing({name: recorded[frame.path].get(name) for name in missing})

    changes = {"frames": tuple(map(filled, stack.frames)), "novel": tuple(map(filled, stack.novel))}
    stack = stack.replacing(changes)
    for name in ("focal_length_mm", "sensor_width_mm"):
        found = {path: tags[name] for path, tags in recorded.items() if name in tags}
        if found and getattr(stack, name) is None:
            usual = statistics.median_low(found.values())
            for path, value in found.items():
                if not math.isclose(value, usual, rel_tol=0.1):
                    raise InputError(
                        f"{path} has a {name[:-3].replace('_', ' ')} of {value:.4g} mm and other "
                        f"frames {usual:.4g}: "
                        "a stack needs one camera and one zoom setting"
                    )
            stack = stack.replacing({name: usual})
    return stack


def _stops(stack: Stack) -> dict[Frame, float | None]:
    """Equation 2, with a setting that some frame lacks taken as the same in all."""
    apertures, speeds = stack.known("f_number"), stack.known("iso")
    return {
        f: f.shutter_s
        and exposure_stops(f.shutter_s, (apertures and f.f_number) or 1, (speeds and f.iso) or 100)
        for f in stack.frames + stack.novel
    }


def _with_total_exposures(stack: Stack) -> Stack:
    """Unless the stack has a scale of its own, its middle exposure becomes 0."""
    stops = _stops(stack)
    known = [(frame.ev, value) for frame, value in stops.items() if value is not None]
    if not stack.known("shutter_s"):
        return stack
    offset = stack.ev_offset
    if offset is None:
        differences = [ev - value for ev, value in known if ev is not None]
        offset = statistics.median(differences or [-value for _, value in known])

    def filled(frame: Frame) -> Frame:
        value = stops[frame]
        if frame.ev is not None or value is None:
            return frame
        return frame.replacing({"ev": value + offset})

    frames, novel = (tuple(map(filled, group)) for group in (stack.frames, stack.novel))
    return dataclasses.replace(stack, frames=frames, novel=novel, ev_offset=offset)


def _leaving_out(stack: Stack, patterns: tuple[str, ...]) -> Stack:
    left_out: set[Frame] = set()
    for pattern in patterns:
        name = Path(pattern).name
        found = {
            f for f in stack.frames if f.path.name == name or fnmatch.fnmatch(f.path.name, name)
        }
        if not found:
            raise InputError(f"--leave-out {pattern} matches no frame of {stack.folder}")
        left_out |= found
    kept = tuple(frame for frame in stack.frames if frame not in left_out)
    novel = stack.novel + tuple(frame for frame in stack.frames if frame in left_out)
    return dataclasses.replace(stack, frames=kept, novel=novel)


def _check_pictures(stack: Stack, headers: dict[Path, Header]) -> None:
    listings = Counter(frame.path for frame in stack.frames + stack.novel)
    usual = statistics.mode(header.size for header in headers.values())
    for path, header in headers.items():
        if listings[path] > 1:
            raise InputError(f"{path} is listed twice")
        if header.size != usual:
            sizes = ["{} × {}".format(*size) for size in (header.size, usual)]
            cause = ": its orientation differs" if header.size[::-1] == usual else ""
            raise InputError(f"{path} is {sizes[0]} pixels and other frames are {sizes[1]}{cause}")
        if min(usual) < MIN_SIDE_PX:
            raise InputError(f"{path} is under {MIN_SIDE_PX} pixels on a side")


def _check_exposures_agree(stack: Stack) -> None:
    stops = _stops(stack)
    both = {f: f.ev - s for f in stack.frames if f.ev is not None and (s := stops[f]) is not None}
    usual = statistics.median_low(both.values() or [0])
    for frame, offset in both.items():
        if abs(offset - usual) > 0.34:
            raise InputError(
                f"{frame.path}: its ev contradicts its shutter time, f-number and ISO, "
                "compared with the other frames"
            )


def _check_settings(stack: Stack, typed: set[str]) -> None:
    timed = stack.known("shutter_s")
    for frame in stack.frames:
        for name in sorted(typed):
            derived = name == "ev" and timed
            if getattr(frame, name) is None and not derived:
                raise InputError(f"{frame.path} has no {name}, and other frames have one")
        if frame.focus_m and frame.focus_m * 1000 <= (stack.focal_length_mm or 0):
            raise InputError(
                f"{frame.path}: a {stack.focal_length_mm:g} mm lens cannot focus at "
                f"{frame.focus_m:g} m"
            )
        if abs(frame.ev or 0) > 60:
            raise InputError(f"{frame.path}: ev is in stops, and {frame.ev:g} is beyond ±60")
