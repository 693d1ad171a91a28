"""The rig file: a real display and camera, as `afterlens calibrate` measured them or as typed."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from imaging import values
from imaging.display import Display
from imaging.errors import InputError
from imaging.folders import new_file, read_manifest, write_manifest
from imaging.stack import parse_settings
from imaging.tone import CODES, ToneCurve

FILE = "rig.json"
FORMAT, VERSION = "afterlens.rig", 1
MAX_SETTLE_S = 30.0


@dataclass(frozen=True)
class RigFile:
    """0 and None stand for what was not measured."""

    display: Display
    monitor: int = 1
    corner_px: tuple[int, int] = (0, 0)  # of the lit area, from the monitor's top left
    settle_s: float = 0.5  # from a change of picture until the camera sees it steady
    camera: str = ""
    view_deg: float = 0.0  # along the picture's longer side
    tone: ToneCurve | None = None
    full_well_e: float = 0.0  # as in imaging.sensor
    read_noise_e: float = 0.0
    measured: dict[str, Any] = field(default_factory=dict)  # how well the calibration fitted

    def __post_init__(self) -> None:
        if not (0 <= self.settle_s <= MAX_SETTLE_S and 0 <= self.view_deg < 150):
            raise InputError(f"settle_s is from 0 to {MAX_SETTLE_S:g}, and view_deg from 0 to 150")
        if min(*self.corner_px, self.full_well_e, self.read_noise_e) < 0:
            raise InputError("corner_px, full_well_e and read_noise_e cannot be negative")


def whole(text: str) -> int:
    if (value := values.number(text)) % 1:
        raise InputError(f"{text!r} is not a whole number")
    return int(value)


def offset_m(text: str) -> float:
    """A distance that may be zero or negative."""
    digits = text.strip().lower().rstrip("abcdefghijklmnopqrstuvwxyz")
    unit = text.strip()[len(digits) :]
    try:
        return values.number(digits) * values.distance_m(f"1{unit}")
    except InputError:
        raise InputError(f"{text!r} is not a length, such as -0.1 or -10cm") from None


_DISPLAY: dict[str, Callable[[str], float]] = {
    "pixels": whole,
    "width_m": values.distance_m,
    "centre_m": offset_m,
    "turn_deg": values.number,
    "curvature_per_m": values.number,
    "response": values.number,
    "black_level": values.number,
    "distance_m": values.distance_m,
}
_REST: dict[str, Callable[[str], float]] = {"monitor": whole, "corner_px": whole} | dict.fromkeys(
    ("settle_s", "view_deg", "full_well_e", "read_noise_e"), values.number
)
_COUNTS = {"pixels": 2, "centre_m": 3, "turn_deg": 3, "corner_px": 2}
_REQUIRED = ("pixels", "width_m", "centre_m", "distance_m")


def _typed(
    record: dict[str, Any], parsers: Mapping[str, Callable[[str], float]], where: str
) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in record.items():
        items = value if isinstance(value, list) else [value]
        numbers = tuple(parse_settings({name: item}, parsers, where).get(name) for item in items)
        count = len(numbers) if name == "response" else _COUNTS.get(name, 1)
        if not numbers or len(numbers) != count or None in numbers:
            wanted = f"a list of {count} numbers" if count > 1 else "a number"
            raise InputError(f"{where}: {name} must be {wanted}")
        found[name] = numbers if count > 1 or name == "response" else numbers[0]
    return found


def _tone(table: Any) -> ToneCurve:
    try:
        linear = np.array(table, float).reshape(len(CODES), 1).repeat(3, 1)
    except (TypeError, ValueError, OverflowError):
        linear = np.full((2, 3), np.nan)
    if not (np.isfinite(linear).all() and (np.diff(linear, axis=0) > 0).all()):
        raise InputError(f"tone must be a list of {len(CODES)} rising values")
    return ToneCurve(linear)


def is_rig_file(path: Path) -> bool:
    return (path / FILE).is_file() or (path.suffix.lower() == ".json" and not path.is_dir())


def read_rig_file(path: Path) -> RigFile:
    """From the file, or from the folder that holds it."""
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist: `afterlens calibrate display` makes a rig file")
    content = read_manifest(path, FORMAT, VERSION)
    record, tone = content.pop("display", None), content.pop("tone", None)
    camera, measured = str(content.pop("camera", None) or ""), content.pop("measured", {})
    if not isinstance(record, dict):
        raise InputError(f"{path} needs a 'display' with {', '.join(_REQUIRED)}")
    display = _typed({"curvature_per_m": 0} | record, _DISPLAY, f"{path}: display")
    if missing := [name for name in _REQUIRED if name not in display]:
        raise InputError(f"{path}: the display needs {missing[0]}")
    rest = _typed(content, _REST, str(path))
    try:
        curve = None if tone is None else _tone(tone)
        return RigFile(Display(**display), camera=camera, tone=curve, measured=measured, **rest)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_rig_file(path: Path, rig: RigFile) -> None:
    content = dataclasses.asdict(rig)
    del content["tone"]  # the long table goes last
    if rig.tone:
        content["tone"] = rig.tone.linear[:, 1].round(9).tolist()
    with new_file(path) as staging:
        write_manifest(staging, FORMAT, VERSION, content)
