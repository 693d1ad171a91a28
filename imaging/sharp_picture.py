"""A result's all-in-focus picture, finished for keeping. Never loaded inside Blender."""

import math
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from imaging.errors import InputError
from imaging.finish import Finish
from imaging.folders import check_replaceable, new_file
from imaging.gamut import Gamut
from imaging.photographs import (
    check_depth_output,
    check_output,
    write_depth_picture,
    write_photograph,
)
from imaging.refocus import Result
from imaging.tone_mapping import compressed

_BRACKET_STOPS = 1.0  # frames that differ by more hold more than one picture can


def seen_by_all(result: Result) -> tuple[slice, slice]:
    """The rows and columns of the all-in-focus picture that lie inside every frame."""
    size = np.array(result.window[2:])
    half = (size - 1) / 2
    corners = half * [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    low, high = -half, half
    for frame in result.camera.frames:
        cos, sin = (f(math.radians(frame.rotation_deg)) for f in (math.cos, math.sin))
        seen = (corners - frame.shift_px) @ np.array([[cos, -sin], [sin, cos]]) / frame.scale
        low = np.maximum(low, [seen[[0, 3], 0].max(), seen[[0, 1], 1].max()])
        high = np.minimum(high, [seen[[1, 2], 0].min(), seen[[2, 3], 1].min()])
    # Within half a pixel of a frame's outermost centres is still inside it.
    (left, top), (right, bottom) = np.rint(low + half).astype(int), np.rint(high + half).astype(int)
    if right <= left or bottom <= top:
        raise InputError("no part of the scene is in every frame: leave out --crop")
    return np.s_[top : bottom + 1, left : right + 1]


def is_hdr(result: Result) -> bool:
    """Whether the stack recorded more than one picture of its middle exposure can show."""
    if np.ptp([frame.ev for frame in result.camera.frames]) > _BRACKET_STOPS:
        return True
    white = 2.0 ** -result.camera.typical("ev")
    light = Gamut(result.source.profile).from_rec709(result.framed(result.radiance)[::4, ::4])
    return result.source.floats and bool((light > 1.1 * white).mean() > 1e-3)


def sharp_light(
    result: Result, finish: Finish | None = None, ev: float | None = None
) -> np.ndarray:
    """Linear Rec. 709 (height, width, 3) with 1 for white, in the view of all_in_focus.exr.

    `ev` is on the stack's scale, and its middle exposure by default.
    """
    finish, usual = finish or Finish(), result.camera.typical("ev")
    light = result.framed(result.radiance)[seen_by_all(result) if finish.crop else np.s_[:]]
    light = light * np.float32(2.0 ** (usual if ev is None else ev))
    if finish.tones == "camera" or (finish.tones == "auto" and not is_hdr(result)):
        return light
    gamut = Gamut(result.source.profile)
    return gamut.to_rec709(
        compressed(gamut.from_rec709(light), result.camera.tone, 0 if ev is None else ev - usual)
    )


def check_outputs(out: Path, finish: Finish, overwrite: bool) -> None:
    """Before the work."""
    check_output(out, finish.bits)
    check_replaceable(out, overwrite)
    if finish.depth_out:
        check_depth_output(finish.depth_out)
        check_replaceable(finish.depth_out, overwrite)
        if finish.depth_out.resolve() == out.resolve():
            raise InputError(f"--out and --depth-out both name {out}")


def write_sharp(
    result: Result,
    out: Path,
    finish: Finish | None = None,
    ev: float | None = None,
    overwrite: bool = False,
) -> None:
    """Write `sharp_light` with the photographs' profile and EXIF. An .exr keeps its whole range,
    unless `finish.tones` is "compressed"."""
    finish = finish or Finish()
    check_outputs(out, finish, overwrite)
    if out.suffix.lower() == ".exr" and finish.tones == "auto":
        finish = Finish("camera", finish.crop, finish.bits, finish.depth_out)
    with ExitStack() as files:
        path, light = files.enter_context(new_file(out, overwrite)), sharp_light(result, finish, ev)
        write_photograph(path, light, result, finish.bits, dict(result.source.exif))
        if finish.depth_out:
            depth = result.framed(result.depth)[seen_by_all(result) if finish.crop else np.s_[:]]
            write_depth_picture(files.enter_context(new_file(finish.depth_out, overwrite)), depth)
