"""Photographing a fitted scene at any focus, aperture and exposure."""

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch

from imaging.errors import InputError
from imaging.finish import Bits
from imaging.folders import new_file, new_folder
from imaging.gamut import Gamut
from imaging.optics import exposure_stops
from imaging.photographs import check_output, write_photograph
from imaging.progress import Progress, silent
from imaging.refocus import Result, View
from learning.config import Device
from learning.devices import choose_device
from learning.taf.config import Shot, Sweep
from learning.taf.ops.tiles import Tile, by_bands
from learning.taf.ops.warps import similarity, translation, warp
from learning.taf.rendering.tiled import defocus

MAX_BLUR_PX, _LARGE_PX = 2000, 6e6
_USUAL_STOPS = 4


@dataclass(frozen=True)
class Settings:
    focus_dioptres: float
    f_number: float
    ev: float
    view: View


def settings_for(result: Result, shot: Shot) -> Settings:
    """Resolve a shot against the stack that was fitted."""
    camera = result.camera
    focus = camera.typical("focus_dioptres") if shot.focus_m is None else 1 / shot.focus_m
    if shot.focus_at is not None:
        (x, y), (width, height) = shot.focus_at, result.window[2:]
        if not (0 <= x < width and 0 <= y < height):
            raise InputError(f"pixel {x} {y} is outside the picture, which is {width} × {height}")
        focus = 1 / float(result.framed(result.depth)[y, x])
    if focus * camera.lens.focal_length_mm >= 1000:
        raise InputError(
            f"a {camera.lens.focal_length_mm:g} mm lens cannot focus at {1 / focus:g} m"
        )
    f_number = shot.f_number or camera.typical("f_number")
    ev = camera.typical("ev") if shot.ev is None else shot.ev
    if shot.shutter_s:
        if camera.ev_offset is None:
            raise InputError("the stack had no exposure times for --shutter to go by: use --ev")
        ev = exposure_stops(shot.shutter_s, f_number, shot.iso or camera.iso) + camera.ev_offset
    elif shot.iso:
        ev += exposure_stops(1, f_number, shot.iso) - exposure_stops(
            1, camera.typical("f_number"), camera.iso
        )
    return Settings(
        focus, f_number, ev, camera.view(focus) if shot.breathing else View(0, 1, (0, 0))
    )


def at_distance(result: Result, shot: Shot) -> Shot:
    """The shot with a distance in place of a pixel to focus on."""
    focus_m = _distance_m(settings_for(result, shot).focus_dioptres)
    return dataclasses.replace(shot, focus_m=focus_m, focus_at=None)


def blur_map(result: Result, settings: Settings) -> np.ndarray:
    """Each pixel's blur diameter, negative behind the plane of focus."""
    camera = result.camera
    slope = camera.lens.blur_px_per_dioptre(settings.focus_dioptres, settings.f_number)
    gain = slope * camera.blur_gain / settings.view.scale
    blur_px = np.reciprocal(result.depth)
    blur_px -= settings.focus_dioptres
    blur_px *= gain
    if (widest := max(-blur_px.min(), blur_px.max())) > MAX_BLUR_PX:
        raise InputError(
            f"these settings give blur circles of {widest:.0f} pixels, and the "
            f"limit is {MAX_BLUR_PX}: close the aperture, or focus nearer the scene"
        )
    return blur_px


def view_matrix(result: Result, view: View) -> np.ndarray:
    """From the pixels of a picture with this view to those of the result's arrays."""
    left, top, width, height = result.window
    centre = np.array([width - 1, height - 1]) / 2
    return (
        translation(left, top)
        @ translation(*centre)
        @ similarity(1 / view.scale, 0, 0, 0)
        @ translation(*-centre - view.shift_px)
    )


def reframed(
    result: Result, light: np.ndarray, settings: Settings, quick: bool = False
) -> np.ndarray:
    """Light over the result's whole field, in the view and at the exposure of the settings."""
    view, size, gain = settings.view, result.window[2:], np.float32(2**settings.ev)
    if abs(view.scale - 1) + np.abs(view.shift_px).sum() <= 1e-5:
        return result.framed(light) * gain
    matrix = view_matrix(result, view)
    if quick:
        return warp(light, matrix, size, cv2.INTER_LINEAR) * gain

    # Large photographs have too little of the finest detail to repay four times the taps.
    kernel = cv2.INTER_LANCZOS4 if size[0] * size[1] < _LARGE_PX else cv2.INTER_CUBIC

    def band(tile: Tile) -> np.ndarray:
        """Resampled as square roots, highlights leave no dark ring."""
        top, bottom = tile[0].start, tile[0].stop
        first, last = (int(matrix[1] @ (0, row, 1)) for row in (top, bottom))
        first = min(max(first - 5, 0), len(light) - 1)
        moved = translation(0, -first) @ matrix @ translation(0, top)
        roots = cv2.sqrt(light[first : max(last + 6, first + 1)])
        roots = warp(roots, moved, (size[0], bottom - top), kernel).clip(min=0)
        return roots * roots * gain

    return by_bands(band, np.empty((*size[::-1], 3), np.float32))


@torch.no_grad()
def render(result: Result, shot: Shot, device: Device = "auto") -> np.ndarray:
    """Linear Rec. 709 (height, width, 3), with 1 for white. `result.camera.tone` encodes it."""
    return photographed(result, shot, functools.partial(defocus, device=choose_device(device)))


def photographed(
    result: Result,
    shot: Shot,
    blurred: Callable[[np.ndarray, np.ndarray], np.ndarray],
    quick: bool = False,
) -> np.ndarray:
    """`blurred` takes light and blur diameters. The light that it gets is positive, being in the
    photographs' primaries, and near 1 whatever the stack's scale of exposure."""
    settings, gamut = settings_for(result, shot), Gamut(result.source.profile)
    light = gamut.from_rec709(result.radiance)
    if abs(usual := round(result.camera.typical("ev"))) > _USUAL_STOPS:
        light = light * np.float32(2.0**usual)
        settings = dataclasses.replace(settings, ev=settings.ev - usual)
    if result.depth_kind != "none":
        light = blurred(light, blur_map(result, settings))
    return gamut.to_rec709(reframed(result, light, settings, quick))


def sweep_shots(result: Result, first: Shot, sweep: Sweep) -> list[Shot]:
    """The shots of a sweep. One with no end given pulls focus through the whole stack."""
    if not sweep.moves:
        focus = [frame.focus_dioptres for frame in result.camera.frames]
        if first.focus_m is None and first.focus_at is None:
            first = dataclasses.replace(first, focus_m=_distance_m(max(focus)))
        sweep = dataclasses.replace(sweep, to_focus_m=_distance_m(min(focus)))
    last = dataclasses.replace(first, f_number=sweep.to_f_number or first.f_number)
    if sweep.to_focus_m or sweep.to_focus_at:
        last = dataclasses.replace(last, focus_m=sweep.to_focus_m, focus_at=sweep.to_focus_at)
    if sweep.to_ev is not None:
        last = dataclasses.replace(last, ev=sweep.to_ev, shutter_s=None, iso=None)
    start, end = settings_for(result, first), settings_for(result, last)
    return [
        Shot(_distance_m(focus), f_number=float(f_number), ev=float(ev), breathing=first.breathing)
        for focus, f_number, ev in zip(
            np.linspace(start.focus_dioptres, end.focus_dioptres, sweep.frames),
            np.geomspace(start.f_number, end.f_number, sweep.frames),
            np.linspace(start.ev, end.ev, sweep.frames),
            strict=True,
        )
    ]


def _distance_m(dioptres: float) -> float:
    return float(1 / dioptres) if dioptres > 0 else math.inf


def render_file(
    result: Result,
    shot: Shot,
    out: Path,
    device: Device = "auto",
    overwrite: bool = False,
    bits: Bits = "auto",
) -> None:
    """Write one picture: linear as .exr, and otherwise with the camera's tones and profile."""
    check_output(out, bits)
    with new_file(out, overwrite) as path:
        write_photograph(path, render(result, shot, device), result, bits)


def render_frames(
    result: Result,
    shots: list[Shot],
    out: Path,
    suffix: str = ".png",
    device: Device = "auto",
    progress: Progress = silent,
    first: int = 0,
    bits: Bits = "auto",
) -> None:
    """Write a new folder of pictures, numbered from `first` with four digits."""
    with new_folder(out) as folder:
        for index, shot in enumerate(shots):
            progress(f"rendering frame {index}", index / len(shots))
            render_file(result, shot, folder / f"{first + index:04d}{suffix}", device, bits=bits)
    progress("done", 1)
