"""Camera settings as photographers type them: `40cm`, `inf`, `f/2.8`, `1/250`, `2,5`."""

import math
import re
import unicodedata

from imaging.errors import InputError

LARGEST = 1e9  # no setting comes near this or its inverse, and their products stay finite
_METRES = {"": 1.0, "m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}


def number(text: str) -> float:
    """A finite decimal or fraction, with a decimal point or comma."""
    plain = unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", plain):
        raise InputError(f"{text!r} is ambiguous: use a decimal point and no thousands separator")
    top, slash, bottom = plain.replace(",", ".").partition("/")
    try:
        value = float(top) / (float(bottom) if slash else 1)
    except (ValueError, ZeroDivisionError):
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{text!r} is not a number")
    if abs(value) > LARGEST:
        raise InputError(f"{text!r} is too large")
    return value


def positive(text: str) -> float:
    value = number(text)
    if value <= 0:
        raise InputError(f"{text!r} must be above zero")
    if value < 1 / LARGEST:
        raise InputError(f"{text!r} is too small")
    return value


def distance_m(text: str) -> float:
    """Metres, unless a unit follows. `inf` is infinity."""
    plain = text.strip().lower()
    if plain in ("inf", "infinity", "\N{INFINITY}"):
        return math.inf
    unit = max((unit for unit in _METRES if plain.endswith(unit)), key=len)
    return positive(plain.removesuffix(unit)) * _METRES[unit]


def length_mm(text: str) -> float:
    return positive(text.strip().lower().removesuffix("mm"))


def f_number(text: str) -> float:
    return positive(re.sub(r"^([fƒ]\s*/?|1:)", "", text.strip().lower()))


def iso(text: str) -> float:
    """No speed has three decimals, so a mark before three digits separates thousands."""
    plain = text.strip().lower().removeprefix("iso").strip()
    return positive(re.sub(r"^([1-9]\d{0,2})[.,'\s](\d{3})$", r"\1\2", plain))


def shutter_s(text: str) -> float:
    plain = text.strip().lower()
    if plain.endswith("ms"):
        return positive(plain.removesuffix("ms")) / 1000
    return positive(re.sub(r'(sec|s|")$', "", plain))


def per_frame(name: str, values: tuple[float, ...], count: int) -> tuple[float, ...]:
    """One value for all frames, or one for each."""
    if len(values) not in (1, count):
        raise InputError(f"{name} has {len(values)} values for {count} frames: give 1 or {count}")
    return values * (count // len(values))
