"""The frames of a stack that has no list of them, in order. Never loaded inside Blender."""

from pathlib import Path

import numpy as np

from imaging.errors import InputError
from imaging.frame_order import in_order_taken
from imaging.frame_paths import CLIPS, PAGED, frame_path, is_clip, locate
from imaging.picture_folders import one_of_each, picture_files
from imaging.readers import clip, tiff
from imaging.stack import CLIP_FRAMES, StackOptions, check_count
from imaging.strays import is_ours, passed_over, without_strays


def find_frames(source: Path, options: StackOptions) -> tuple[list[Path], list[str]]:
    """From a folder, a clip or a TIFF of many pages, with notes on what was decided."""
    if source.is_dir():
        paths, notes = _in_folder(source, options)
    elif is_clip(source) or _pages(source) > 1:
        paths, notes = _in_file(source, options)
    else:
        raise InputError(f"{source} is not a folder, a video clip or a TIFF of many pages")
    if (options.clip_s or options.clip_frames) and not any(is_clip(locate(p)[0]) for p in paths):
        raise InputError(f"--clip and --clip-frames are for a video clip, and {source} is not one")
    return paths, notes


def _pages(file: Path) -> int:
    return tiff.page_count(file) if file.suffix.lower() in PAGED else 1


def _in_folder(folder: Path, options: StackOptions) -> tuple[list[Path], list[str]]:
    files = picture_files(folder)
    paths, notes = one_of_each(files, options.raw)
    check_count(folder, len(paths))
    ours = set(filter(is_ours, files))
    photographs = [path for path in files if path not in ours]
    if holder := _holder(folder, photographs):
        paths, notes = _in_file(holder, options)
        return paths, notes + passed_over(set(files) - {holder}, f"lying beside {holder.name}")
    if options.listed != len(paths) or len(paths) < 2:  # a setting for each file vouches for it
        # Our pictures are frames only where there are no others, as when merges are merged.
        kept, more = one_of_each(photographs, options.raw)
        if len(kept) > 1:
            paths, notes = kept, more + passed_over(ours, "having been made by Afterlens")
        paths, more = without_strays(paths)
        notes += more
    paths, more = in_order_taken(paths, by_name=options.listed > 1)
    return paths, notes + more


def _holder(folder: Path, photographs: list[Path]) -> Path | None:
    """The clip or TIFF that is the folder's stack, where it has no two photographs."""
    if len(photographs) > 2:
        return None
    paged = [path for path in photographs if _pages(path) > 1]
    holders = picture_files(folder, CLIPS) + paged
    if len(photographs) == 2 and len(paged) != 1:
        return None
    if len(holders) > 1:
        raise InputError(f"{folder} holds {holders[0].name} and {holders[1].name}: name one")
    return holders[0] if holders else None


def _in_file(file: Path, options: StackOptions) -> tuple[list[Path], list[str]]:
    if not is_clip(file):
        count = _pages(file)
        return [frame_path(file, index, count) for index in range(count)], []
    seconds = clip.frame_seconds(file)
    start, end = options.clip_s or (0, seconds[-1])
    within = [index for index, time in enumerate(seconds) if start <= time <= end]
    if options.clip_s and len(within) < 2:
        raise InputError(
            f"--clip leaves under two frames of {file}, which ends at {seconds[-1]:.4g} s"
        )
    most, notes = options.clip_frames or max(CLIP_FRAMES, options.listed), []
    if len(within) > most:
        notes.append(
            f"{most} of {len(within)} frames of {file.name} were used, evenly spaced; --clip and "
            "--clip-frames choose others."
        )
        within = [within[round(at)] for at in np.linspace(0, len(within) - 1, most)]
    return [frame_path(file, index, len(seconds)) for index in within], notes
