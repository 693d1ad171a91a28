"""A file's EXIF as text, by Exiv2's names. Never loaded inside Blender."""

import mmap
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import exiv2

from imaging.frame_paths import locate, stamp

exiv2.LogMsg.setLevel(exiv2.LogMsg.Level.mute)  # of maker notes that an editor has shifted

SOFTWARE = "Afterlens"  # marks our pictures, which are then not taken for photographs
_LONGEST_BYTES = 512
_PNG_HEADER_BYTES = 33
_FRACTIONS = (exiv2.TypeId.unsignedRational, exiv2.TypeId.signedRational)
# What may be passed on. Whatever is not named here stays behind: position, serial numbers, the
# owner's name, comments, unique identifiers, maker notes and thumbnails.
_PASSED_ON = (
    *(f"Image.{name}" for name in ("Make", "Model", "Artist", "Copyright")),
    *(f"Photo.{name}" for name in ("DateTimeOriginal", "OffsetTimeOriginal", "SubSecTimeOriginal")),
    *(f"Photo.{name}" for name in ("LensMake", "LensModel", "LensSpecification")),
    *(f"Photo.{name}" for name in ("FocalLength", "FocalLengthIn35mmFilm", "FNumber")),
    *(f"Photo.{name}" for name in ("ExposureTime", "ISOSpeedRatings", "ExposureBiasValue")),
    *(f"Photo.{name}" for name in ("ExposureProgram", "ExposureMode", "MeteringMode", "Flash")),
    *(f"Photo.{name}" for name in ("WhiteBalance", "LightSource")),
)


def read_tags(path: Path) -> Mapping[str, str]:
    """Such as "Photo.FNumber": "28/10". Empty where there is no EXIF that can be read."""
    file = locate(path)[0]
    return _tags(file.absolute(), stamp(file))


@lru_cache(maxsize=1024)
def _tags(file: Path, version: tuple[int, int]) -> dict[str, str]:
    tags = {}
    # Mapped, since on Windows Exiv2 opens only names in the system's code page.
    with file.open("rb") as stream, suppress(exiv2.Exiv2Error, ValueError, RuntimeError):
        image = exiv2.ImageFactory.open(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))
        image.readMetadata()
        for datum in image.exifData():
            if 0 < datum.size() <= _LONGEST_BYTES:
                text = datum.toString().encode(errors="surrogateescape").decode(errors="replace")
                tags[datum.key().removeprefix("Exif.")] = text.strip()
    return tags


def passed_on(tags: Mapping[str, str]) -> dict[str, str]:
    return {name: tags[name] for name in _PASSED_ON if tags.get(name)}


def tagged(
    content: bytes, tags: Mapping[str, str], profile: bytes | None, description: str = ""
) -> bytes:
    """A JPEG, PNG, TIFF or WebP file with this profile, those tags that may be passed on, and our
    mark."""
    image = exiv2.ImageFactory.open(content)
    image.readMetadata()
    exif = image.exifData()
    ours = {"Image.Software": SOFTWARE, "Image.ImageDescription": description}
    for name, text in (passed_on(tags) | ours).items():
        value = exiv2.Value.create(exiv2.ExifKey(f"Exif.{name}").defaultTypeId())
        if value.typeId() in _FRACTIONS and re.fullmatch(r"-?\d{1,6}(\.\d+)?", text):
            # Some programs store a float where the standard has a fraction.
            text = "{}/{}".format(*Fraction(text).limit_denominator(10**5).as_integer_ratio())
        if text and value.read(text) == 0:
            exif[f"Exif.{name}"] = value
    is_png = image.mimeType() == "image/png"
    if profile and not is_png:
        image.setIccProfile(exiv2.DataBuf(profile), False)
    image.writeMetadata()
    content = bytes(image.data())
    return _with_png_profile(content, profile) if profile and is_png else content


def _with_png_profile(content: bytes, profile: bytes) -> bytes:
    """Exiv2 would leave the chunk's name empty, and libpng then drops the profile."""
    chunk = b"iCCP" + b"ICC profile\0\0" + zlib.compress(profile)
    framed = (len(chunk) - 4).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big")
    return content[:_PNG_HEADER_BYTES] + framed + content[_PNG_HEADER_BYTES:]
