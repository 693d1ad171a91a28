"""Which setting each column of a typed table holds, by its heading."""

import difflib
import re

from imaging.errors import InputError
from imaging.stack import CAMERA_SETTINGS, FRAME_SETTINGS

# Without case, spaces or marks. They are those of cameras' displays, EXIF, ExifTool and catalogues.
_USUAL = {
    "file": "filename imagefile imagename",
    "focus_m": "focus focusdistance focaldistance subjectdistance distance "
    "approximatefocusdistance",
    "f_number": "aperture aperturevalue av fstop fno fnum fratio fvalue",
    "shutter_s": "shutter shutterspeed shutterspeedvalue shuttertime tv exposuretime exptime",
    "iso": "isospeed isospeedrating isospeedratings isovalue isosetting isosensitivity asa "
    "sensitivity photographicsensitivity filmspeed",
    "ev": "stops evstops exposurestops exposureev totalexposure",
    "focal_length_mm": "focallength",
    "sensor_width_mm": "sensorwidth",
}
# These may mean something else, so they count only where no other column holds the setting.
_VAGUE = {
    "file": "sourcefile path name image photo picture frame",
    "f_number": "f",
    "shutter_s": "time speed",
}
_UNITS = {
    "focus_m": "m metres meters",
    "shutter_s": "s sec seconds",
    "f_number": "f",
    "focal_length_mm": "mm",
    "sensor_width_mm": "mm",
}


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower().replace("ƒ", "f"))


def _spellings(names: dict[str, str]) -> dict[str, str]:
    return {
        word + unit: setting
        for setting, words in names.items()
        for word in words.split()
        for unit in ("", *_UNITS.get(setting, "").split())
    }


_CLEAR = {_plain(name): name for name in ("file", *FRAME_SETTINGS, *CAMERA_SETTINGS)}
_CLEAR |= _spellings(_USUAL)
_FALLBACKS = _spellings(_VAGUE)


def columns_of(headings: list[str]) -> list[str]:
    """Each column's setting or "file", and "" for one that is the user's own."""
    words = list(map(_plain, headings))
    if "1shutterspeed" in words:  # Debevec's image_list.txt, where exposure is in seconds
        words = ["shutter" if word == "exposure" else word for word in words]
    columns = [_CLEAR.get(word, "") for word in words]
    for word, setting in _FALLBACKS.items():
        if word in words and setting not in columns:
            columns[words.index(word)] = setting
    return columns


def unused_headings(headings: list[str], columns: list[str], where: str) -> list[str]:
    """Refuses a setting that is there twice, and one that is missing but for a misspelling."""
    if twice := [column for column in columns if column and columns.count(column) > 1]:
        raise InputError(f"{where}: {twice[0]} is there twice")
    missing = [word for word, setting in _CLEAR.items() if setting not in columns]
    unused = [text for text, column in zip(headings, columns, strict=True) if text and not column]
    for heading in unused:
        word, name = _plain(heading), re.sub(r"[\W_]+", "_", heading.lower()).strip("_")
        if word == "exposure":
            if {"shutter_s", "ev"} & set(columns):
                continue
            raise InputError(f"{where}: call {heading!r} 'shutter' for times, or 'ev' for stops")
        close = difflib.get_close_matches(word, missing, 1, 0.8)
        if close and not word.endswith(("mode", "count", "bias", "comp")):
            meant = _CLEAR[close[0]]
            raise InputError(f"{where}: unknown setting {name!r}; did you mean {meant!r}?")
    return unused
