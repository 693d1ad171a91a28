"""Reading and writing pictures with the OpenImageIO that Blender bundles."""

from pathlib import Path

import bpy
import numpy as np

from imaging.display import MAX_SIDE_PX
from imaging.errors import InputError

if hasattr(bpy.utils, "expose_bundled_modules"):  # 4.4 and later; before, they are on the path
    bpy.utils.expose_bundled_modules()

import OpenImageIO

_TYPES = {"uint8": "uint8", "float16": "half", "float32": "float"}


def read_codes(path: Path) -> np.ndarray:
    """A picture's RGB codes on 0..1, as it would look over black."""
    image = OpenImageIO.ImageBuf(str(path))
    spec = image.spec()
    if not 0 < max(spec.width, spec.height) <= MAX_SIDE_PX:
        raise InputError(f"{path} is not a picture of at most {MAX_SIDE_PX} pixels a side")
    pixels = OpenImageIO.ImageBufAlgo.reorient(image).get_pixels("float")
    if image.has_error:
        raise InputError(f"{path} is damaged: {image.geterror()}")
    return pixels[..., [0, 1, 2] if spec.nchannels > 2 else [0, 0, 0]].clip(0, 1)


def read_passes(path: Path) -> dict[str, np.ndarray]:
    """Every channel of a multilayer EXR of one view layer, by names such as "Combined.R"."""
    source = OpenImageIO.ImageInput.open(str(path))
    channels, part = {}, 0
    while source.seek_subimage(part, 0):  # Blender 5 writes one part a pass
        names = source.spec().channelnames
        pixels = source.read_image(part, 0, 0, len(names), "float")
        for index, name in enumerate(names):
            channels[".".join(name.split(".")[-2:])] = pixels[..., index]
        part += 1
    source.close()
    return channels


def write_picture(path: Path, pixels: np.ndarray) -> None:
    """Write RGB (height, width, 3), or depth (height, width) as channel Z, in the array's type."""
    height, width = pixels.shape[:2]
    names = ("R", "G", "B") if pixels.ndim == 3 else ("Z",)
    spec = OpenImageIO.ImageSpec(width, height, len(names), _TYPES[pixels.dtype.name])
    spec.channelnames = names
    spec.attribute("DateTime", "")  # the same scene gives the same bytes
    path.parent.mkdir(exist_ok=True)
    output = OpenImageIO.ImageOutput.create(str(path))
    rows = np.ascontiguousarray(pixels).reshape(height, width, -1)
    if not (output.open(str(path), spec) and output.write_image(rows) and output.close()):
        raise OSError(f"could not write {path}: {output.geterror()}")
