"""Reading photographs of any type, and writing pictures. Never loaded inside Blender."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import IO

import cv2
import numpy as np
from PIL import Image

from imaging import colour
from imaging.borders import filled_border
from imaging.development import Development, for_light
from imaging.errors import InputError
from imaging.frame_paths import is_clip, locate
from imaging.gamut import Gamut, common_gamut
from imaging.picture_folders import one_of_each, picture_files
from imaging.readers import bitmap, clip, exr, heif, raw, rgbe, tiff
from imaging.readers.common import Header, Stored
from imaging.tone import srgb_decode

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
    file = locate(path)[0]
    if not file.is_file():
        raise InputError(f"{file} does not exist")
    if raw.is_raw(file):  # most are TIFF files too
        return raw
    if is_clip(file):
        return clip
    with file.open("rb") as stream:
        start = stream.read(8)
    if start[4:] == heif.MARK:
        return heif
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


def gamut_of(paths: Sequence[Path]) -> Gamut:
    """The primaries that `common_development` keeps these files in."""
    return _gamut_of(paths, list(map(read_header, paths)))


def _gamut_of(paths: Sequence[Path], headers: Sequence[Header]) -> Gamut:
    for path, header in zip(paths, headers, strict=True):
        colour_space(path, header)  # names the file whose profile is damaged
    return common_gamut(headers)


def common_development(paths: Sequence[Path]) -> Development:
    """What lets these files be read as one camera's frames, in their own primaries."""
    headers = list(map(read_header, paths))
    gamut, kinds = _gamut_of(paths, headers), [header.kind for header in headers]
    linear = [path for path, kind in zip(paths, kinds, strict=True) if kind != "codes"]
    if set(kinds) == {"raw"}:
        return Development(True, raw.common_levels(paths))
    if not linear:
        return Development(gamut=gamut)
    if "raw" not in kinds:
        development = for_light(gamut.from_rec709(read_stored(path)[1].rgb) for path in linear)
        if "codes" not in kinds:
            return replace(development, gamut=gamut)
        if development.white * 2.0**-development.stops < 2.02:  # nothing in them is above 1
            return Development(gamut=gamut)
    other = next(path for path, kind in zip(paths, kinds, strict=True) if kind != kinds[0])
    raise InputError(f"{paths[0]} and {other.name} hold light on different scales: use one type")


def shown_development(paths: Sequence[Path]) -> Development:
    """For sRGB codes that compare with a render of these files' fit."""
    are_raw = all(read_header(path).kind == "raw" for path in paths)
    return common_development(paths) if are_raw else _AS_SHOWN


def read_photo(path: Path, development: Development = _AS_SHOWN) -> Photo:
    """The picture the right way up, in the primaries of its stack's `development`, or else sRGB's.

    Linear files come as 16 bits on the curve of their stack's `development`; without one, on
    sRGB's, clipped at 1.
    """
    header, stored = read_stored(path, development)
    codes, gamut = stored.rgb, development.gamut
    blank = None if stored.alpha is None or stored.alpha.all() else stored.alpha == 0
    if header.kind == "float":
        return Photo(
            _by_bands(lambda band: development.codes(gamut.from_rec709(band)), codes), blank
        )
    if header.kind == "raw":
        table = development.codes(np.linspace(0, 1, 2**16, dtype=np.float32))
        return Photo(_by_bands(table.take, codes), None)
    blank = filled_border(codes) if blank is None else blank
    space = colour_space(path, header)
    if space and header.profile == gamut.profile:
        return Photo(space.in_srgb_curve(codes), blank)
    if gamut.matrix is None and (not space or codes.dtype == np.uint8):
        return Photo(space.srgb_bytes(codes) if space else codes, blank)
    light = space.light if space else Photo(codes, None).table(srgb_decode(np.linspace(0, 1, 4096)))
    return Photo(_by_bands(lambda b: _AS_SHOWN.codes(gamut.from_rec709(light(b))), codes), blank)


def _by_bands(convert: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray) -> np.ndarray:
    """uint16 codes, without a temporary array of the picture's size."""
    codes = pixels if pixels.dtype == np.uint16 else np.empty(pixels.shape, np.uint16)
    for top in range(0, len(pixels), _BAND_ROWS):
        codes[top : top + _BAND_ROWS] = convert(pixels[top : top + _BAND_ROWS])
    return codes


def write_picture(path: Path, codes: np.ndarray, data: bool = False) -> None:
    """Write grey or RGB codes, on 0..1 or as bytes, with 8 bits in the name's format.

    RGB is tagged as sRGB, unless it is `data` such as normals. Nothing else is recorded.
    """
    if codes.dtype != np.uint8:
        codes = cv2.convertScaleAbs(codes.clip(min=0), alpha=255)
    save_image(path, codes, None, colour.srgb_profile() if codes.ndim == 3 and not data else None)


def save_image(
    to: Path | IO[bytes], codes: np.ndarray, kind: str | None, profile: bytes | None = None
) -> None:
    """Bytes in one of Pillow's formats, or else in that of the file's name."""
    Image.fromarray(codes).save(
        to,
        kind,
        icc_profile=profile,
        compress_level=1,
        compress_type=zlib.Z_RLE,
        quality=95,
        subsampling=0,
    )
