"""Reading and writing pictures with the OpenImageIO that Blender bundles."""

import errno
import os
from pathlib import Path

import bpy
import numpy as np

from imaging.display import MAX_SIDE_PX
from imaging.errors import InputError

if hasattr(bpy.utils, "expose_bundled_modules"):  # 4.4 and later; before, they are on the path
    bpy.utils.expose_bundled_modules()

import OpenImageIO

_TYPES = {"uint8": "uint8", "uint16": "uint16", "float16": "half", "float32": "float"}


def read_pixels(path: Path) -> tuple[np.ndarray, int]:
    """A picture upright, (height, width, channels), and the largest code; 0 for floats."""
    image = OpenImageIO.ImageBuf(str(path))
    spec = image.spec()
    if not 0 < max(spec.width, spec.height) <= MAX_SIDE_PX:
        raise InputError(f"{path} is not a picture of at most {MAX_SIDE_PX} pixels a side")
    stored = str(image.nativespec().format)
    pixels = OpenImageIO.ImageBufAlgo.reorient(image).get_pixels("float")
    if image.has_error:
        raise InputError(f"{path} is damaged: {image.geterror()}")
    whole = int(np.iinfo(stored).max) if "int" in stored else 0
    return (np.rint(pixels * whole) if whole else pixels), whole


def read_codes(path: Path) -> np.ndarray:
    """A picture's RGB codes on 0..1, as it would look over black."""
    pixels, whole = read_pixels(path)
    return (pixels[..., [0, 1, 2] if pixels.shape[2] > 2 else [0, 0, 0]] / (whole or 1)).clip(0, 1)


def _buffer(pixels: np.ndarray) -> OpenImageIO.ImageBuf:
    height, width = pixels.shape[:2]
    rows = np.ascontiguousarray(pixels, np.float32).reshape(height, width, -1)
    image = OpenImageIO.ImageBuf(OpenImageIO.ImageSpec(width, height, rows.shape[2], "float"))
    image.set_pixels(OpenImageIO.ROI(), rows)
    return image


def fitted(picture: np.ndarray, box: tuple[int, int]) -> np.ndarray:
    """Resized to fit a width and height."""
    scale = min(np.divide(box, picture.shape[1::-1]))
    width, height = (max(1, round(side * scale)) for side in picture.shape[1::-1])
    region = OpenImageIO.ROI(0, width, 0, height, 0, 1, 0, picture.shape[2])
    return OpenImageIO.ImageBufAlgo.resize(_buffer(picture), "triangle", roi=region).get_pixels(
        "float"
    )


def zoomed(
    picture: np.ndarray, zoom: float, centre_px: tuple[float, float], smooth: bool
) -> np.ndarray:
    """Magnified about a point: by Lanczos's filter if `smooth`, or else from the nearest pixels."""
    if zoom == 1:
        return picture
    x, y = centre_px
    if not smooth:
        places = [
            ((np.arange(n) + 0.5 - c) / zoom + c, n)
            for n, c in zip(picture.shape, (y, x), strict=False)
        ]
        return picture[np.ix_(*(at.astype(int).clip(0, n - 1) for at, n in places))]
    matrix = (zoom, 0, 0, 0, zoom, 0, x * (1 - zoom), y * (1 - zoom), 1)
    warped = OpenImageIO.ImageBufAlgo.warp(_buffer(picture), matrix, "lanczos3", wrap="clamp")
    return warped.get_pixels("float")


def read_passes(path: Path) -> dict[str, np.ndarray]:
    """Every channel of a multilayer EXR of one view layer, by names such as "Combined.R"."""
    source = OpenImageIO.ImageInput.open(str(path))
    channels, part = {}, 0
    while source and source.seek_subimage(part, 0):  # Blender 5 writes one part a pass
        names = source.spec().channelnames
        pixels = source.read_image(part, 0, 0, len(names), "float")
        if pixels is None:
            break
        for index, name in enumerate(names):
            channels[".".join(name.split(".")[-2:])] = pixels[..., index]
        part += 1
    else:
        if source and source.close():
            return channels
    raise OSError(errno.ENOSPC, f"Blender could not write all of {path}: is that disk full?")


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """Write RGB (height, width, 3), or a map (height, width), in the array's type."""
    height, width = pixels.shape[:2]
    names = ("R", "G", "B") if pixels.ndim == 3 else ("Z",) if path.suffix == ".exr" else ("Y",)
    spec = OpenImageIO.ImageSpec(width, height, len(names), _TYPES[pixels.dtype.name])
    spec.channelnames = names
    spec.attribute("DateTime", "")  # the same scene gives the same bytes
    path.parent.mkdir(exist_ok=True)
    output = OpenImageIO.ImageOutput.create(str(path))
    rows = np.ascontiguousarray(pixels).reshape(height, width, -1)
    written = output.open(str(path), spec) and output.write_image(rows) and output.close()
    # Some writers say nothing when a full disk refuses their last bytes. One more is then refused.
    with path.open("r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.write(b"\0")
        file.truncate(size)
    if not written:
        raise OSError(f"could not write {path}: {output.geterror()}")
