"""Scoring a result against a stack's truth, and against frames that the fit never saw."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from imaging.development import Development
from imaging.errors import InputError
from imaging.exr import read_exr
from imaging.photographs import shown
from imaging.pictures import read_header, read_photo, shown_development
from imaging.refocus import Result
from imaging.stack import TRUE_DEPTH, TRUE_RADIANCE, Frame, Stack
from imaging.tone import reinhard, srgb_encode
from learning import hdr_metrics
from learning.config import Device
from learning.metrics import depth_errors, psnr, ssim
from learning.taf.config import Shot
from learning.taf.render import render

INNER = np.s_[8:-8, 8:-8]


def evaluate(
    stack: Stack,
    result: Result,
    device: Device = "auto",
    cvvdp: bool = False,
    hdr_vdp_out: Path | None = None,
) -> dict[str, Any]:
    """Every figure that the stack allows, without a border of 8 pixels.

    `cvvdp` adds ColorVideoVDP. `hdr_vdp_out` is a new folder for the inputs of HDR-VDP-3.
    """
    fitted = {frame.file for frame in result.camera.frames}
    missing = fitted - {frame.path.name for frame in stack.frames + stack.novel}
    if missing or read_header(stack.frames[0].path).size != result.window[2:]:
        raise InputError(f"the result was not fitted on {stack.folder}: its frames are different")
    figures: dict[str, Any] = {"depth": result.depth_kind}
    if (stack.folder / TRUE_RADIANCE).is_file():
        truth = _truth(stack, result, TRUE_RADIANCE, "RGB")
        figures |= _radiance_figures(truth, stack, result, cvvdp, hdr_vdp_out)
    elif cvvdp or hdr_vdp_out:
        raise InputError(f"{stack.folder} has no {TRUE_RADIANCE} to compare with")
    if (stack.folder / TRUE_DEPTH).is_file() and result.depth_kind != "none":
        figures |= _depth_figures(_truth(stack, result, TRUE_DEPTH, "Z"), result)
    inputs = tuple(frame for frame in stack.frames if frame.path.name in fitted)
    left_out = (*stack.novel, *(frame for frame in stack.frames if frame not in inputs))
    figures |= predicted(dataclasses.replace(stack, frames=inputs, novel=left_out), result, device)
    if len(figures) == 1:
        raise InputError(
            f"{stack.folder} has no truth and no frames left out: fit it with --leave-out first"
        )
    return figures


def predicted(stack: Stack, result: Result, device: Device) -> dict[str, Any]:
    """How well the fit of a stack gives its `novel` frames."""
    if not stack.novel:
        return {}
    development = shown_development([frame.path for frame in stack.frames or stack.novel])
    scores = [_frame_figures(frame, development, result, device) for frame in stack.novel]
    means = {f"novel_{key}": float(np.mean([s[key] for s in scores])) for key in ("psnr", "ssim")}
    return means | {"novel": scores}


def _truth(stack: Stack, result: Result, name: str, channel: str) -> np.ndarray:
    pixels = read_exr(stack.folder / name, channel)
    if pixels.shape[1::-1] != result.window[2:]:
        raise InputError(f"{stack.folder / name} is not the size of the frames")
    return pixels[INNER]


def _radiance_figures(
    truth: np.ndarray, stack: Stack, result: Result, cvvdp: bool, hdr_vdp_out: Path | None
) -> dict[str, float]:
    """After one global scale. PSNR and SSIM are tone-mapped, and clipped where the stack is."""
    white = 2.0 ** -min(stack.known("ev") or [frame.ev for frame in result.camera.frames])
    found = result.framed(result.radiance)[INNER]
    midtones = (truth > 0.02) & (truth < white / 2) & (found > 0)
    if midtones.any():
        found = found * np.median(truth[midtones] / found[midtones])
    codes = [srgb_encode(reinhard(picture, white)) for picture in (truth, found)]
    nits = hdr_metrics.displayed(truth, found)
    figures = {
        "psnr": psnr(*codes),
        "ssim": ssim(*codes),
        "pu21_psnr": hdr_metrics.pu21_psnr(*nits),
        "pu21_ssim": hdr_metrics.pu21_ssim(*nits),
    }
    if cvvdp:
        figures["cvvdp_jod"] = hdr_metrics.cvvdp_jod(*nits)
    if hdr_vdp_out:
        hdr_metrics.export_for_hdr_vdp(*nits, hdr_vdp_out)
    return figures


def _depth_figures(truth: np.ndarray, result: Result) -> dict[str, float]:
    """Without the sky. Relative depth is first mapped to the truth, linearly in dioptres."""
    solid = np.isfinite(truth) & (truth > 0)
    if not solid.any():
        return {}
    truth, found = (
        truth[solid].astype(float),
        result.framed(result.depth)[INNER][solid].astype(float),
    )
    if result.depth_kind == "relative":
        design = np.c_[1 / found, np.ones_like(found)]
        found = 1 / (design @ np.linalg.lstsq(design, 1 / truth, rcond=None)[0]).clip(
            min=1 / truth.max()
        )
    return depth_errors(truth, found)


def _frame_figures(
    frame: Frame, development: Development, result: Result, device: Device
) -> dict[str, Any]:
    if result.depth_kind == "relative" or (result.depth_kind == "metric" and not frame.focus_m):
        raise InputError(f"{frame.path} cannot be predicted without focus distances")
    shot = Shot(frame.focus_m, f_number=frame.f_number, ev=frame.ev)
    found = np.rint(shown(result, render(result, shot, device)) * 255) / np.float32(255)
    photo = read_photo(frame.path, development)
    truth = photo.codes / np.float32(photo.white)
    data = np.ones(truth.shape[:2], bool) if photo.blank is None else ~photo.blank
    truth[~data] = found[~data]
    return {
        "file": frame.path.name,
        "psnr": psnr(truth[INNER][data[INNER]], found[INNER][data[INNER]]),
        "ssim": ssim(truth[INNER], found[INNER]),
    }
