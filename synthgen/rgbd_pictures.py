"""Opening a picture with its depth: Middlebury's, one of our samples, or rgb.png with depth.png."""

import re
from pathlib import Path

import numpy as np

from imaging import values
from imaging.dataset import TRUE_CAMERA
from imaging.errors import InputError
from imaging.folders import read_json, read_text
from imaging.optics import Lens
from imaging.stack import TRUE_DEPTH, TRUE_RADIANCE
from imaging.tone import srgb_decode
from synthgen import inputs
from synthgen.image_files import read_pixels
from synthgen.rgbd_studio import RgbdStudio
from synthgen.truth import View

_SENSOR_MM, _USUAL_MM = 36.0, 50.0
_PICTURES = ("im0", "rgb", "color", "colour", "image")


def _radiance(folder: Path, depth: Path) -> np.ndarray:
    named = [p for p in sorted(folder.iterdir()) if p.stem.lower() in _PICTURES]
    found = [folder / TRUE_RADIANCE] if depth == folder / TRUE_DEPTH else named
    if len(found) != 1:
        raise InputError(f"{folder} needs one picture named {' or '.join(_PICTURES)}")
    pixels, whole = read_pixels(found[0])
    pixels = pixels[..., [0, 1, 2] if pixels.shape[2] > 2 else [0, 0, 0]]
    return srgb_decode(pixels / whole) if whole else np.nan_to_num(pixels).clip(min=0)


def _read_pfm(path: Path) -> tuple[np.ndarray, int]:
    """Libraries apply the header's scale, which Middlebury gives for display alone."""
    with path.open("rb") as file:
        header = re.match(rb"Pf\s+(\d+)\s+(\d+)\s+(-?)[\d.eE+-]+\r?\n", file.read(99))
    if not header or path.stat().st_size - header.end() != 4 * int(header[1]) * int(header[2]):
        raise InputError(f"{path} is damaged, or is not a grey PFM file")
    rows = np.fromfile(path, "<f4" if header[3] else ">f4", offset=header.end())
    return rows.reshape(int(header[2]), int(header[1]), 1)[::-1], 0


def _middlebury(path: Path, disparity: np.ndarray) -> tuple[np.ndarray, View]:
    """Depth in millimetres is baseline · f / (disparity + doffs)."""
    if not path.is_file():
        raise InputError(f"{path} does not exist, and disparity needs it")
    entries = dict(re.findall(r"(\w+)\s*=(.*)", read_text(path)))
    try:
        f, _, x, _, _, y, *_ = map(values.number, re.findall(r"[^\s\[\];]+", entries["cam0"]))
        offset, baseline = values.number(entries["doffs"]), values.positive(entries["baseline"])
        if f <= 0 or values.number(entries["width"]) != disparity.shape[1]:
            raise InputError("it is for another size of picture")
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} needs cam0, doffs, baseline and width: {error}") from None
    return baseline / 1000 * f / (disparity + offset), View(f, (x + 0.5, y + 0.5))


def read_rgbd(
    folder: Path,
    depth_unit_m: float | None,
    size: tuple[int, int] | None,
    focal_length_mm: float | None,
) -> RgbdStudio:
    """The sensor is 36 mm wide, unless both the view and the focal length are known."""
    path = inputs.depth_file(folder)
    assert path
    read = _read_pfm if path.suffix == ".pfm" else read_pixels
    radiance, (stored, whole) = _radiance(folder, path), read(path)
    depth, (height, width) = stored[..., 0], stored.shape[:2]
    if radiance.shape[:2] != depth.shape:
        raise InputError(f"the picture and the depth in {folder} differ in size")
    if size not in (None, (width, height)):
        raise InputError(f"{folder} is {width} × {height}, which is kept: leave out --size")
    if stored.shape[2] > 2 and (stored[..., 1] != depth)[np.isfinite(depth)].any():
        raise InputError(f"{path} is in colour, so it is a picture of depth and not depth itself")
    focal_px = (focal_length_mm or _USUAL_MM) / _SENSOR_MM * max(height, width)
    view = View(focal_px, (width / 2, height / 2))
    if path.name.startswith("disp"):
        depth, view = _middlebury(folder / "calib.txt", depth)
    elif path == folder / TRUE_DEPTH:
        if (folder / TRUE_CAMERA).is_file():
            (f, _, x), (_, _, y), _ = read_json(folder / TRUE_CAMERA)["intrinsics"]
            view = View(f, (x, y))
    elif whole and not depth_unit_m:
        raise InputError(f"{path} holds whole numbers: pass --depth-unit, such as 1mm")
    else:
        depth = depth * (depth_unit_m or 1)
    if not (depth > 0).any():
        raise InputError(f"{path} has no depth above zero")
    focal_length_mm = focal_length_mm or view.focal_px / max(height, width) * _SENSOR_MM
    lens = Lens(focal_length_mm, focal_length_mm / view.focal_px)
    depth = np.where(depth > 0, depth, np.nan).astype(np.float32)
    return RgbdStudio(lens, view, radiance.astype(np.float32), depth)
