"""Camera settings from a photograph's EXIF. Never loaded inside Blender."""

import math
import re
from pathlib import Path

import pyexiv2

from imaging import values
from imaging.errors import InputError

pyexiv2.set_log_level(4)  # otherwise a maker note that an editor has shifted raises
_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_FEWEST_PX = 2500  # across a camera's picture; one with fewer has been resized


def read_settings(path: Path, size: tuple[int, int]) -> dict[str, float]:
    """What the file records, under the names that a manifest uses. Zero counts as not recorded."""
    try:
        with pyexiv2.ImageData(path.read_bytes()) as image:
            tags = image.read_exif(encoding="latin-1")
    except (RuntimeError, ValueError):
        return {}

    def text(name: str) -> str:
        """Some DNG files keep among the image's tags what belongs among the photo's."""
        found = tags.get(f"Exif.{name}") or tags.get(f"Exif.{name.replace('Photo.', 'Image.')}")
        return str(found or "").partition(" ")[0]

    def tag(name: str) -> float | None:
        try:
            return values.positive(text(name))
        except InputError:
            return None

    focal_length = tag("Photo.FocalLength")
    equivalent = tag("Photo.FocalLengthIn35mmFilm")
    density = tag("Photo.FocalPlaneXResolution")
    width_mm = None
    if focal_length and equivalent:  # holds however the picture was resized
        width_mm = (
            focal_length / equivalent * _FULL_FRAME_DIAGONAL_MM * max(size) / math.hypot(*size)
        )
    elif density:
        # The density is of the camera's own pixels, and an editor may have changed their stated
        # number. Canon repeats it in its maker note, and in thousands above the fraction's line.
        whole = re.fullmatch(r"(\d{4})000/\d{3,4}", text("Photo.FocalPlaneXResolution"))
        pixels = (
            tag("Canon.AFCanonImageWidth")
            or (whole and text("Image.Make") == "Canon" and int(whole[1]))
            or max(tag("Photo.PixelXDimension") or 0, tag("Photo.PixelYDimension") or 0)
            or max(size)
        )
        unit = _MM_PER_UNIT.get(int(tag("Photo.FocalPlaneResolutionUnit") or 2), 25.4)
        if pixels >= _FEWEST_PX:
            width_mm = pixels / density * unit

    focus_m = tag("Photo.SubjectDistance")
    if text("Photo.SubjectDistance").startswith(("4294967295/", "-1/")):  # EXIF's infinity
        focus_m = math.inf
    iso = tag("Photo.ISOSpeedRatings")
    far_cm, near_cm = tag("CanonFi.FocusDistanceUpper"), tag("CanonFi.FocusDistanceLower")
    if near_cm:  # Canon gives an interval, whose far end is 65535 or -1 at infinity
        focus_m = 2 / (100 / (far_cm or math.inf) + 100 / near_cm)
    settings = {
        "focal_length_mm": focal_length,
        "sensor_width_mm": width_mm if width_mm and 2 < width_mm < 70 else None,  # else an edit
        "focus_m": math.inf if focus_m and focus_m > 600 else focus_m,
        "f_number": tag("Photo.FNumber"),
        "shutter_s": tag("Photo.ExposureTime"),
        "iso": tag("Photo.RecommendedExposureIndex") if iso in (None, 65535) else iso,  # 16 bits
    }
    return {name: value for name, value in settings.items() if value}
