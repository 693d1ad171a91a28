"""A result's light as a picture file, with its source's colours. Never loaded inside Blender."""

import io
from collections.abc import Mapping
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from imaging import colour
from imaging.errors import InputError
from imaging.exif_tags import SOFTWARE, tagged
from imaging.exr import write_exr
from imaging.finish import Bits
from imaging.gamut import Gamut
from imaging.picture_files import check_picture_name, check_picture_size
from imaging.pictures import save_image
from imaging.refocus import Result
from imaging.tone import srgb_decode, srgb_encode

_TIFF = (".tif", ".tiff")
_DEEP = (".png", *_TIFF)
_BAND_ROWS = 128
_EXR_NAMES = {  # OpenEXR's standard attributes
    "Image.Make": "cameraMake",
    "Image.Model": "cameraModel",
    "Image.Copyright": "owner",
    "Photo.LensModel": "lensModel",
    "Photo.DateTimeOriginal": "capDate",
}


def check_output(out: Path, bits: Bits = "auto") -> None:
    check_picture_name(out)
    if bits != "auto" and out.suffix.lower() == ".exr":
        raise InputError(f"{out} holds floats: leave out --bits")
    if bits == "16" and out.suffix.lower() not in _DEEP:
        raise InputError(f"{out} cannot hold 16 bits: choose .png or .tif")


def check_depth_output(out: Path) -> None:
    if out.suffix.lower() not in _DEEP:
        raise InputError(f"{out} must end in .png or .tif, to hold depth in 16 bits")


def shown(result: Result, light: np.ndarray) -> np.ndarray:
    """sRGB codes on 0..1 for a result's light, as `read_photo` gives its photographs."""
    gamut = Gamut(result.source.profile)
    codes = result.camera.tone.encode(gamut.from_rec709(light))
    return codes if gamut.matrix is None else srgb_encode(gamut.to_rec709(srgb_decode(codes)))


def write_photograph(
    path: Path,
    light: np.ndarray,
    result: Result,
    bits: Bits = "auto",
    exif: Mapping[str, str] | None = None,
) -> None:
    """Rec. 709 `light` is written linearly as .exr, and otherwise through the camera's tone curve
    and in the photographs' profile. TIFF has 16 bits and the rest 8, unless `bits` differs."""
    suffix, exif = path.suffix.lower(), exif or {}
    if suffix == ".exr":
        credits = {name: exif[tag] for tag, name in _EXR_NAMES.items() if tag in exif}
        write_exr(path, "RGB", light, attributes=credits | {"software": SOFTWARE})
        return
    check_picture_size(path, light.shape)
    deep = bits == "16" or (bits == "auto" and suffix in _TIFF)
    gamut, tone = Gamut(result.source.profile), result.camera.tone
    if not deep and gamut.space and gamut.space.is_linear:  # its shadows would have bands
        gamut = gamut.with_srgb_curve()

    def encoded(band: np.ndarray) -> np.ndarray:
        if suffix == ".bmp":  # which has no place for a profile
            return shown(result, band)
        codes = tone.encode(gamut.from_rec709(band))
        return gamut.space.from_srgb_curve(codes) if gamut.space else codes

    codes = np.empty(light.shape, np.uint16 if deep else np.uint8)
    for top in range(0, len(light), _BAND_ROWS):
        rows = slice(top, top + _BAND_ROWS)
        codes[rows] = np.rint(encoded(light[rows]) * (65535 if deep else 255))
    content = _encoded(codes, suffix)
    profile = gamut.profile or colour.srgb_profile()
    path.write_bytes(content if suffix == ".bmp" else tagged(content, exif, profile))


def write_depth_picture(path: Path, depth: np.ndarray) -> None:
    """16-bit grey, even in inverse depth from the farthest in black to the nearest in white. Its
    EXIF description gives those two distances."""
    dioptres = 1 / depth
    far, near = float(dioptres.min()), float(dioptres.max())
    codes = np.rint((dioptres - far) * (65535 / ((near - far) or 1))).astype(np.uint16)
    text = f"Inverse depth: white is {1 / near:.6g} and black is {1 / far:.6g}"
    content = _encoded(codes, path.suffix.lower())
    path.write_bytes(tagged(content, {}, None, text))


def _encoded(codes: np.ndarray, suffix: str) -> bytes:
    file = io.BytesIO()
    if suffix in _TIFF:
        kind = "rgb" if codes.ndim == 3 else "minisblack"
        tifffile.imwrite(file, codes, photometric=kind, metadata=None)
    elif codes.dtype == np.uint16:
        file.write(imagecodecs.png_encode(codes, level=1))
    else:
        save_image(file, codes, Image.registered_extensions()[suffix])
    return file.getvalue()
