"""A fitted stack as a folder. Never loaded inside Blender."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from imaging.errors import InputError
from imaging.exif_tags import SOFTWARE
from imaging.exr import read_exr, read_exr_parts, write_exr, write_exr_parts
from imaging.folders import new_folder, read_manifest, write_manifest
from imaging.gamut import Gamut
from imaging.pictures import read_photo, write_picture
from imaging.previews import depth_colours, shrunk, tone_mapped
from imaging.records import checked, from_record
from imaging.refocus import Camera, DepthKind, Result, Source
from imaging.tone import ToneCurve

MANIFEST, FIELDS = "result.json", "fields.safetensors"
PROFILE, UNEXPLAINED = "profile.icc", "unexplained.png"
FORMAT, VERSION = "afterlens.taf-result", 2


def _strips(window: tuple[int, int, int, int]) -> dict[str, tuple[slice, slice]]:
    left, top, width, height = window
    rows = slice(top, top + height)
    return {
        "top": np.s_[:top, :],
        "bottom": np.s_[top + height :, :],
        "left": np.s_[rows, :left],
        "right": np.s_[rows, left + width :],
    }


def save_result(result: Result, out: Path) -> None:
    """Write a new folder, whole or not at all."""
    radiance, depth = result.framed(result.radiance), result.framed(result.depth)
    camera = dataclasses.asdict(result.camera)
    camera["tone"] = result.camera.tone.linear.round(9).T.tolist()
    with new_folder(out) as folder, ThreadPoolExecutor(1) as pool:
        for_the_eye = pool.submit(_write_previews, result, folder)
        write_exr(folder / "all_in_focus.exr", "RGB", radiance, attributes={"software": SOFTWARE})
        write_exr(folder / "depth.exr", "Z", depth)
        surround = {
            name: {"RGB": result.radiance[strip], "Z": result.depth[strip]}
            for name, strip in _strips(result.window).items()
            if result.depth[strip].size
        }
        if surround:
            write_exr_parts(folder / "surround.exr", surround)
        for_the_eye.result()
        if result.fields:
            (folder / FIELDS).write_bytes(result.fields)
        if result.source.profile:
            (folder / PROFILE).write_bytes(result.source.profile)
        content = {
            "depth": result.depth_kind,
            "notes": result.notes,
            "field_px": result.depth.shape[::-1],
            "window_px": result.window,
            "camera": camera,
            "source": {
                "profile": bool(result.source.profile),
                "exif": dict(result.source.exif),
                "floats": result.source.floats,
            },
        }
        write_manifest(folder / MANIFEST, FORMAT, VERSION, content)


def _write_previews(result: Result, folder: Path) -> None:
    radiance, depth = (shrunk(result.framed(plane)) for plane in (result.radiance, result.depth))
    for name, shares in (("confidence.png", result.confidence), (UNEXPLAINED, result.unexplained)):
        if shares is not None:
            grey = cv2.convertScaleAbs(shares.astype(np.float32, copy=False), alpha=255)
            (folder / name).write_bytes(cv2.imencode(".png", grey)[1].tobytes())
    write_picture(folder / "preview.png", tone_mapped(radiance, result.camera))
    write_picture(folder / "depth.png", depth_colours(depth), data=True)


def load_result(folder: Path) -> Result:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not the result of `afterlens taf fit`: it has no {MANIFEST}")
    content = read_manifest(path, FORMAT, VERSION)
    framed = read_exr(folder / "all_in_focus.exr", "RGB"), read_exr(folder / "depth.exr", "Z")
    confidence = _shares(folder / "confidence.png")
    unexplained = _shares(folder / UNEXPLAINED) if (folder / UNEXPLAINED).is_file() else None
    try:
        width, height = content["field_px"]
        result = Result(
            np.empty((height, width, 3), np.float32),
            np.empty((height, width), np.float32),
            confidence,
            tuple(content["window_px"]),
            checked(DepthKind, content["depth"], "depth"),
            _camera(content["camera"]),
            tuple(content["notes"]),
            (folder / FIELDS).read_bytes() if (folder / FIELDS).is_file() else None,
            unexplained,
            _source(content.get("source", {}), folder),
        )
        result.framed(result.radiance)[:], result.framed(result.depth)[:] = framed
        strips = {k: v for k, v in _strips(result.window).items() if result.depth[v].size}
        surround = read_exr_parts(folder / "surround.exr") if strips else {}
        for name, strip in strips.items():
            result.radiance[strip], result.depth[strip] = surround[name]["RGB"], surround[name]["Z"]
    except (AttributeError, KeyError, TypeError, ValueError, MemoryError) as error:
        raise InputError(f"{path} is damaged, or does not match its pictures: {error}") from None
    if Gamut(result.source.profile).matrix is None:  # an edit may have left the gamut
        result.radiance.clip(min=0, out=result.radiance)
    if not result.depth.min() > 0:
        raise InputError(f"{folder / 'depth.exr'} has depths that are not above zero")
    return result


def _shares(path: Path) -> np.ndarray:
    photo = read_photo(path)
    return photo.codes[..., 0] / np.float32(photo.white)


def _source(entry: dict[str, Any], folder: Path) -> Source:
    profile = (folder / PROFILE).read_bytes() if entry.get("profile") else None
    if (space := Gamut(profile).space) and space.curves is None:
        raise ValueError(f"{PROFILE} has no primaries")
    exif = tuple((name, checked(str, text, name)) for name, text in entry.get("exif", {}).items())
    return Source(profile, exif, bool(entry.get("floats")))


def _camera(entry: dict[str, Any]) -> Camera:
    curves = checked(tuple[tuple[float, ...], ...], entry["tone"], "tone")
    camera = from_record(Camera, entry, "camera", tone=ToneCurve(np.reshape(curves, (3, 256)).T))
    positive = [*dataclasses.astuple(camera.lens), camera.blur_gain, camera.iso]
    positive += [len(camera.frames), len(camera.breathing), *(v.scale for v in camera.breathing)]
    stops = [camera.ev_offset or 0, *(frame.ev for frame in camera.frames)]
    if min(*positive, *(f.f_number for f in camera.frames)) < 1e-9 or max(map(abs, stops)) > 100:
        raise ValueError("a setting of the camera is out of range")
    return camera
