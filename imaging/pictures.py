"""Reading photographs of any type, and writing pictures. Never loaded inside Blender."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import cv2
import numpy as np
from PIL import Image

from imaging import colour
from imaging.development import Development, for_light
from imaging.errors import InputError
from imaging.picture_folders import one_of_each, picture_files
from imaging.readers import bitmap, exr, raw, rgbe, tiff
from imaging.readers.common import Header, Stored

WRITTEN = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")
_AS_SHOWN = Development()
_BAND_ROWS = 64


@dataclass(frozen=True)
class Photo:
    codes: np.ndarray  # (height, width, 3) RGB, uint8 or uint16
    blank: np.ndarray | None  # (height, width) True where the file holds no data

    @property
    def white(self) -> int:
        return int(np.iinfo(self.codes.dtype).max)

    def through(self, table: np.ndarray, codes: np.ndarray | None = None) -> np.ndarray:
        """Look up this photo's codes, or some like them, in a curve sampled evenly on 0..1."""
        return self.table(table)(self.codes if codes is None else codes)

    def table(self, curve: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """`through` as a function of codes, for many bands of one photo."""
        levels = np.linspace(0, 1, self.white + 1)
        full = np.interp(levels, np.linspace(0, 1, len(curve)), curve).astype(np.float32)
        return (lambda codes: cv2.LUT(codes, full)) if self.white == 255 else full.take


def find_pictures(folder: Path) -> list[Path]:
    return one_of_each(picture_files(folder))[0]


def _reader(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    if raw.is_raw(path):  # most are TIFF files too
        return raw
    with path.open("rb") as file:
        start = file.read(4)
    return next((r for r in (tiff, exr, rgbe) if start.startswith(r.MAGIC)), bitmap)


def read_header(path: Path) -> Header:
    """Refuses a picture beyond the limits, and decodes none of it."""
    return _reader(path).header(path)


def read_stored(path: Path, development: Development = _AS_SHOWN) -> tuple[Header, Stored]:
    """The pixels the right way up. Floats are finite and in Rec. 709; codes are as stored."""
    header = read_header(path)
    if header.kind == "raw":
        stored = raw.decode(path, development.levels)
    else:
        stored = _reader(path).decode(path)
    if header.kind == "float":
        light = colour.mended(stored.rgb)
        if space := colour_space(path, header):  # floats are linear, whatever its curves say
            light = cv2.transform(light, space.matrix)
        stored = Stored(light, stored.alpha)
    return header, stored.upright(header.orientation)


def colour_space(path: Path, header: Header) -> colour.Space | None:
    """None for sRGB."""
    try:
        return colour.space_of(header.profile) if header.profile else None
    except ValueError:
        raise InputError(f"{path} has a colour profile that is damaged") from None


def common_development(paths: Sequence[Path]) -> Development:
    """What lets these files be read as one camera's frames."""
    kinds = [read_header(path).kind for path in paths]
    linear = [path for path, kind in zip(paths, kinds, strict=True) if kind != "codes"]
    if set(kinds) == {"raw"}:
        return Development(True, raw.common_levels(paths))
    if not linear:
        return _AS_SHOWN
    if "raw" not in kinds:
        development = for_light(read_stored(path)[1].rgb for path in linear)
        if "codes" not in kinds:
            return development
        if development.white * 2.0**-development.stops < 2.02:  # nothing in them is above 1
            return _AS_SHOWN
    other = next(path for path, kind in zip(paths, kinds, strict=True) if kind != kinds[0])
    raise InputError(f"{paths[0]} and {other.name} hold light on different scales: use one type")


def shown_development(paths: Sequence[Path]) -> Development:
    """For sRGB codes that compare with a render of these files' fit."""
    are_raw = all(read_header(path).kind == "raw" for path in paths)
    return common_development(paths) if are_raw else _AS_SHOWN


def read_photo(path: Path, development: Development = _AS_SHOWN) -> Photo:
    """The picture the right way up, in sRGB's primaries.

    Linear files come as 16 bits on the curve of their stack's `development`; without one, on
    sRGB's, clipped at 1.
    """
    header, stored = read_stored(path, development)
    codes = stored.rgb
    blank = None if stored.alpha is None or stored.alpha.all() else stored.alpha == 0
    if header.kind == "float":
        return Photo(_by_bands(development.codes, codes), blank)
    if header.kind == "raw":
        table = development.codes(np.linspace(0, 1, 2**16, dtype=np.float32))
        return Photo(_by_bands(table.take, codes), None)
    blank = _padding(codes) if blank is None else blank
    if not (space := colour_space(path, header)):
        return Photo(codes, blank)
    if codes.dtype == np.uint8:
        return Photo(space.srgb_bytes(codes), blank)
    return Photo(_by_bands(lambda band: _AS_SHOWN.codes(space.light(band)), codes), blank)


def _by_bands(convert: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray) -> np.ndarray:
    """uint16 codes, without a temporary array of the picture's size."""
    codes = pixels if pixels.dtype == np.uint16 else np.empty(pixels.shape, np.uint16)
    for top in range(0, len(pixels), _BAND_ROWS):
        codes[top : top + _BAND_ROWS] = convert(pixels[top : top + _BAND_ROWS])
    return codes


def _padding(codes: np.ndarray) -> np.ndarray | None:
    """The fill that a registration program leaves: a whole side in one fully saturated colour."""
    white = np.iinfo(codes.dtype).max
    for side in (codes[0], codes[-1], codes[:, 0], codes[:, -1]):
        fill = np.median(side, 0)
        if set(fill) == {0, white} and (side == fill).all(1).mean() > 0.5:
            return cv2.dilate(cv2.inRange(codes, fill, fill), np.ones((5, 5), np.uint8)) > 0
    return None


def write_picture(path: Path, codes: np.ndarray, data: bool = False) -> None:
    """Write grey or RGB codes, on 0..1 or as bytes, with 8 bits in the name's format.

    RGB is tagged as sRGB, unless it is `data` such as normals. Nothing else is recorded.
    """
    if codes.dtype != np.uint8:
        codes = cv2.convertScaleAbs(codes.clip(min=0), alpha=255)
    image = Image.fromarray(codes)
    profile = colour.srgb_profile() if codes.ndim == 3 and not data else None
    image.save(
        path,
        icc_profile=profile,
        compress_level=1,
        compress_type=zlib.Z_RLE,
        quality=95,
        subsampling=0,
    )
