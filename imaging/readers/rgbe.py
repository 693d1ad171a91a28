"""Radiance's .hdr pictures. As in Blender, an EXPOSURE line does not change the values."""

import re
from pathlib import Path

import imagecodecs

from imaging import colour
from imaging.readers.common import Header, Stored, checked_size, damaged, unreadable

MAGIC = b"#?"
_LONGEST_HEADER = 2**16
_RESOLUTION = re.compile(rb"\n([-+][XY]) +(\d{1,12}) +([-+][XY]) +(\d{1,12}) *\r?\n")
_PRIMARIES = re.compile(rb"\nPRIMARIES=((?:\s*-?\d+\.?\d*(?=\s)){8})")
_ORIENTATIONS = {  # the directions of the rows and then along one, as EXIF numbers them
    b"-Y+X": 1,
    b"-Y-X": 2,
    b"+Y-X": 3,
    b"+Y+X": 4,
    b"+X-Y": 5,
    b"-X-Y": 6,
    b"-X+Y": 7,
    b"+X+Y": 8,
}


def _resolution(path: Path) -> re.Match[bytes]:
    with path.open("rb") as file:
        found = _RESOLUTION.search(file.read(_LONGEST_HEADER))
    if not found or found[1] + found[3] not in _ORIENTATIONS:
        raise unreadable(path)
    return found


def header(path: Path) -> Header:
    found = _resolution(path)
    size = checked_size(path, int(found[4]), int(found[2]))
    return Header(size, "float", _ORIENTATIONS[found[1] + found[3]])


def decode(path: Path) -> Stored:
    found = _resolution(path)
    # The decoder knows one spelling of the header.
    plain = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y %d +X %d\n" % (int(found[2]), int(found[4]))
    try:
        light = imagecodecs.rgbe_decode(plain + path.read_bytes()[found.end() :])
    except (ValueError, RuntimeError):
        raise damaged(path) from None
    text = found.string[: found.start() + 1]
    if b"FORMAT=32-bit_rle_xyze" in text:
        return Stored(colour.to_rec709(light, colour.XYZ))
    stated = _PRIMARIES.search(text)
    primaries = tuple(map(float, stated[1].split())) if stated else ()
    if not any(primaries):  # some programs write eight zeros
        return Stored(light)
    return Stored(colour.to_rec709(light, colour.checked_primaries(primaries, path)))
