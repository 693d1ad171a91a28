"""Reading the photographs of a model's patterns. Never loaded inside Blender."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from imaging.display import Display
from imaging.errors import InputError
from imaging.exif import read_settings
from imaging.light_set import MANIFEST, LightSet, Tone, read_light_set_manifest
from imaging.open_lights import radiances
from imaging.optics import exposure_stops
from imaging.picture_files import common_size, linear_development, read_linear
from imaging.picture_folders import one_of_each, picture_files
from imaging.pictures import read_header

USUAL_VIEW_DEG = 32.0
_FULL = 0.995


@dataclass(frozen=True)
class Photographs:
    light: np.ndarray  # (N, height, width, 3), linear, less the black frame
    clipped: np.ndarray | None  # (N, height, width)
    view_deg: float
    notes: tuple[str, ...] = ()


def _settings(path: Path, size: tuple[int, int]) -> dict[str, float]:
    return read_settings(path, size) if read_header(path).has_exif else {}


def _gains(settings: list[dict[str, float]]) -> np.ndarray:
    """What brings each picture to the first one's exposure, by the settings that all record."""

    def column(name: str, usual: float) -> list[float]:
        return [s[name] if all(name in t for t in settings) else usual for s in settings]

    columns = column("shutter_s", 1), column("f_number", 1), column("iso", 100)
    stops = np.array([exposure_stops(*row) for row in zip(*columns, strict=True)])
    return 2 ** (stops[0] - stops)


def _view_deg(folder: Path, settings: dict[str, float]) -> float:
    if "focal_length_mm" in settings and "sensor_width_mm" in settings:
        return math.degrees(
            2 * math.atan(settings["sensor_width_mm"] / 2 / settings["focal_length_mm"])
        )
    light_set = set_around(folder)
    return light_set.view_deg if light_set else USUAL_VIEW_DEG


def set_around(folder: Path) -> LightSet | None:
    """The light set whose photos/ this is."""
    inside = folder.name == "photos" and (folder.parent / MANIFEST).is_file()
    return read_light_set_manifest(folder.parent) if inside else None


def read_photographs(
    folder: Path,
    count: int,
    tone: Tone = "auto",
    black: Path | None = None,
    view_deg: float | None = None,
    prefer_raw: bool = False,
) -> Photographs:
    """The `count` pictures of a folder in the order of their names, and one named black."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder of photographs")
    found = picture_files(folder)
    given = black.stem if black and black.parent.resolve() == folder.resolve() else None
    dark_ones = [path for path in found if path.stem.lower() == "black" or path.stem == given]
    paths, notes = one_of_each([path for path in found if path not in dark_ones], prefer_raw)
    if len(paths) != count:
        hint = ": name a black frame black.*, or pass --black" if len(paths) == count + 1 else ""
        raise InputError(
            f"{folder} holds {len(paths)} photographs, and the model has {count} patterns{hint}"
        )
    black = black or min(dark_ones, key=lambda path: path.suffix != paths[0].suffix, default=None)
    files = [*paths, *filter(None, [black])]
    width, height = size = common_size(files)
    settings = [_settings(path, size) for path in files]
    gains, development = _gains(settings).astype(np.float32), linear_development(files)
    if np.ptp(gains) > 0.01:
        notes.append("The photographs' exposures differ, and were matched by their EXIF.")
    if not black:
        notes.append("There is no black frame, so any room light stays in every picture.")
    dark = read_linear(black, tone, development) * gains[-1] if black else np.float32(0)
    light = np.empty((count, height, width, 3), np.float32)
    clipped = np.zeros((count, height, width), bool)
    for index, path in enumerate(paths):
        linear = read_linear(path, tone, development)
        if read_header(path).kind != "float":
            for channel in np.moveaxis(linear, -1, 0):
                clipped[index] |= channel >= _FULL
        np.subtract(np.multiply(linear, gains[index], out=linear), dark, out=light[index])
    view_deg = _view_deg(folder, settings[0]) if view_deg is None else view_deg
    return Photographs(light, clipped, view_deg, tuple(notes))


def mix_photographs(light_set: LightSet, patterns: np.ndarray) -> Photographs:
    """What patterns (N, elements) would give, added up from a set's tiles or lamps."""
    elements = light_set.having("tile" if isinstance(light_set.rig, Display) else "lamp")
    width, height = common_size([elements[0].path])
    light = np.zeros((len(patterns), height, width, 3), np.float32)
    for shares, radiance in zip(patterns.T.tolist(), radiances(light_set, elements), strict=True):
        for photo, share in zip(light, shares, strict=True):
            photo += share * radiance
    return Photographs(light, None, light_set.view_deg, light_set.notes)
