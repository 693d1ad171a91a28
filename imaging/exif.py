"""Camera settings from a photograph's EXIF. Never loaded inside Blender."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from imaging import values
from imaging.errors import InputError
from imaging.exif_tags import read_tags

_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_FULL_FRAME_DIAGONAL_MM = math.hypot(36, 24)
_FEWEST_PX = 2500  # across a camera's picture; one with fewer has been resized
_MISSTATED_WIDTHS_MM = {"Canon EOS 5D Mark IV": 36.0}  # its focal-plane tags give 29.8
_INFINITE = ("4294967295/", "-1/")


@dataclass(frozen=True)
class _Tags:
    found: Mapping[str, str]

    def text(self, name: str) -> str:
        """Some DNG files keep among the image's tags what belongs among the photo's."""
        found = self.found.get(name) or self.found.get(name.replace("Photo.", "Image."), "")
        return found.partition(" ")[0]

    def number(self, *names: str) -> float | None:
        """The first of these that is above zero."""
        for name in names:
            try:
                return values.positive(self.text(name))
            except InputError:
                continue
        return None


def read_settings(
    path: Path, size: tuple[int, int], focal_length_mm: float | None = None
) -> dict[str, float]:
    """What the file records, under the names that a manifest uses. Zero counts as not recorded.

    `focal_length_mm` stands in where the file gives only its 35 mm equivalent.
    """
    return settings_from(read_tags(path), size, focal_length_mm)


def settings_from(
    found: Mapping[str, str], size: tuple[int, int], focal_length_mm: float | None = None
) -> dict[str, float]:
    tags = _Tags(found)
    focal_length = tags.number("Photo.FocalLength")
    width_mm = _sensor_width_mm(tags, size, focal_length or focal_length_mm)
    focus_m, iso = _focus_m(tags), tags.number("Photo.ISOSpeedRatings")
    if iso in (None, 65535):  # 16 bits
        iso = tags.number("Photo.RecommendedExposureIndex")
    if focus_m and focus_m * 1000 <= (focal_length or 0):  # what a lens with no encoder reports
        focus_m = None
    settings = {
        "focal_length_mm": focal_length,
        "sensor_width_mm": width_mm if width_mm and 2 < width_mm < 70 else None,  # else an edit
        "focus_m": math.inf if focus_m and focus_m > 600 else focus_m,
        "f_number": tags.number("Photo.FNumber"),
        "shutter_s": tags.number("Photo.ExposureTime"),
        "iso": iso,
    }
    return {name: value for name, value in settings.items() if value}


def _sensor_width_mm(
    tags: _Tags, size: tuple[int, int], focal_length_mm: float | None
) -> float | None:
    equivalent = tags.number("Photo.FocalLengthIn35mmFilm")
    diagonal_mm = tags.number("OlympusEq.FocalPlaneDiagonal", "Olympus.FocalPlaneDiagonal")
    if focal_length_mm and equivalent:
        diagonal_mm = focal_length_mm / equivalent * _FULL_FRAME_DIAGONAL_MM
    if diagonal_mm:  # holds however the picture was resized
        return diagonal_mm * max(size) / math.hypot(*size)
    if known := _MISSTATED_WIDTHS_MM.get(tags.found.get("Image.Model", "")):
        return known
    if not (density := tags.number("Photo.FocalPlaneXResolution")):
        return None
    # The density is of the camera's own pixels, and an editor may have changed their stated
    # number. Canon repeats it in its maker note, and in thousands above the fraction's line.
    whole = re.fullmatch(r"(\d{4})000/\d{3,4}", tags.text("Photo.FocalPlaneXResolution"))
    pixels = (
        tags.number("Canon.AFCanonImageWidth")
        or (whole and tags.text("Image.Make") == "Canon" and int(whole[1]))
        or max(tags.number(f"Photo.Pixel{axis}Dimension") or 0 for axis in "XY")
        or max(size)
    )
    unit = _MM_PER_UNIT.get(int(tags.number("Photo.FocalPlaneResolutionUnit") or 2), 25.4)
    return pixels / density * unit if pixels >= _FEWEST_PX else None


def _focus_m(tags: _Tags) -> float | None:
    """From the maker's note, as Exiv2 and ExifTool read it, or else from the standard tag."""
    if near_cm := tags.number("CanonFi.FocusDistanceLower"):
        # Canon gives an interval, whose far end is 65535 or -1 at infinity.
        return 2 / (100 / (tags.number("CanonFi.FocusDistanceUpper") or math.inf) + 100 / near_cm)
    fine = (tags.number("NikonLd4.FocusDistance2") or 0) / 256  # of Z lenses
    if step := fine or tags.number(*(f"NikonLd{n}.FocusDistance" for n in (2, 3, 4))):
        return 0.01 * 10 ** (min(step, 255) / 40)
    olympus = tags.text("OlympusFi.FocusDistance")
    if olympus.startswith(_INFINITE):
        return math.inf
    if millimetres := re.match(r"[1-9]\d*(?=/)", olympus):  # whatever the denominator
        return int(millimetres[0]) / 1000
    position = tags.number("Sony2Fp.FocusPosition2", "SonyMisc2b.FocusPosition2") or 0
    equivalent = tags.number("Photo.FocalLengthIn35mmFilm")
    if position > 1 and equivalent:  # a manual lens gives 1
        return math.inf if position >= 255 else (2 ** (position / 16 - 5) + 1) * equivalent / 1000
    if tags.text("Photo.SubjectDistance").startswith(_INFINITE):
        return math.inf
    return tags.number("Photo.SubjectDistance")
