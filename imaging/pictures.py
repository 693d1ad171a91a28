"""Reading photographs and writing pictures. Never loaded inside Blender."""

import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms

from imaging.errors import InputError
from imaging.stack import MAX_PIXELS, natural_order

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")
MAX_SIDE_PX = 25000  # OpenCV resamples up to 32767, and the field is wider than a frame
Image.MAX_IMAGE_PIXELS = None  # read_header applies our own limit


@dataclass(frozen=True)
class Header:
    size: tuple[int, int]  # width and height, the right way up
    orientation: int
    profile: bytes | None
    has_exif: bool
    tagged: bool  # with a colour profile, or as sRGB


@dataclass(frozen=True)
class Photo:
    codes: np.ndarray  # (height, width, 3) RGB, uint8 or uint16
    blank: np.ndarray | None  # (height, width) True where the file holds no data

    @property
    def white(self) -> int:
        return int(np.iinfo(self.codes.dtype).max)

    def through(self, table: np.ndarray, codes: np.ndarray | None = None) -> np.ndarray:
        """Look up this photo's codes, or some like them, in a curve sampled evenly on 0..1."""
        codes = self.codes if codes is None else codes
        levels = np.linspace(0, 1, self.white + 1)
        full = np.interp(levels, np.linspace(0, 1, len(table)), table).astype(np.float32)
        return cv2.LUT(codes, full) if self.white == 255 else full[codes]


def find_pictures(folder: Path) -> list[Path]:
    return natural_order(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
    )


def read_header(path: Path) -> Header:
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        with Image.open(path) as image:
            width, height = image.size
            if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
                limits = f"{MAX_PIXELS // 10**6} megapixels, or {MAX_SIDE_PX} pixels a side"
                raise InputError(f"{path} has more than {limits}")
            # A PNG would be decoded whole in search of EXIF after its pixels.
            exif = image.getexif() if image.format != "PNG" or "exif" in image.info else {}
            orientation = exif.get(ExifTags.Base.Orientation, 1)
            size = (height, width) if orientation in (5, 6, 7, 8) else (width, height)
            if image.format == "TIFF":  # both Pillow and OpenCV turn a TIFF themselves
                size, orientation = (width, height), 1
            profile = image.info.get("icc_profile")
            tagged = bool(profile) or "srgb" in image.info or image.info.get("gamma", 1) < 0.9
            return Header(size, orientation, profile, bool(exif), tagged)
    except (OSError, SyntaxError):
        raise InputError(f"{path} is not a readable picture: damaged, or another format") from None


def read_photo(path: Path) -> Photo:
    """The picture the right way up, in sRGB primaries."""
    header = read_header(path)
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise InputError(f"{path} is damaged or cut short")
    if pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path} holds {pixels.dtype} values: save it with 8 or 16 bits")
    if header.orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(header.orientation)
    if flip is not None:
        pixels = cv2.flip(pixels, flip)
    codes = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if pixels.ndim == 2 else cv2.COLOR_BGR2RGB)
    transparent = pixels.ndim == 3 and pixels.shape[2] == 4 and not pixels[..., 3].all()
    blank = pixels[..., 3] == 0 if transparent else _padding(codes)
    transform = _to_srgb(header.profile) if header.profile else None
    if transform:
        eight_bit = cv2.convertScaleAbs(codes, alpha=255 / np.iinfo(codes.dtype).max)
        codes = np.array(transform.apply(Image.fromarray(eight_bit)))
    return Photo(codes, blank)


def _padding(codes: np.ndarray) -> np.ndarray | None:
    """The fill that a registration program leaves: a whole side in one fully saturated colour."""
    white = np.iinfo(codes.dtype).max
    for side in (codes[0], codes[-1], codes[:, 0], codes[:, -1]):
        fill = np.median(side, 0)
        if set(fill) == {0, white} and (side == fill).all(1).mean() > 0.5:
            return cv2.dilate(cv2.inRange(codes, fill, fill), np.ones((5, 5), np.uint8)) > 0
    return None


@cache
def _to_srgb(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """None where the profile is sRGB in effect, or is not for RGB."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), "RGB", "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
    probe = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    change = np.array(transform.apply(Image.fromarray(probe))).astype(int) - probe
    return transform if abs(change).mean() > 0.5 else None


def write_picture(path: Path, codes: np.ndarray) -> None:
    """Write grey or sRGB codes on 0..1 with 8 bits, in the format that the name ends in."""
    image = Image.fromarray(cv2.convertScaleAbs(codes.clip(min=0), alpha=255))
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = srgb if codes.ndim == 3 else None
    image.save(path, icc_profile=profile, compress_level=1, quality=95, subsampling=0)
