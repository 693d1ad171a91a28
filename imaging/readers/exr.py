"""The picture in an EXR file: its main layer, in its display window, in Rec. 709."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from imaging import colour
from imaging.errors import InputError
from imaging.exr_file import open_exr, window_size
from imaging.readers.common import Header, Stored

MAGIC = b"v/1\x01"
_MAIN_LAYERS = ("", "composite.combined", "combined", "rgba", "rgb", "beauty", "image")
_INTEROP = {  # the Color Interop Forum's names, which Blender 5 writes
    "lin_ap0_scene": (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, 0.32168, 0.33767),
    "lin_ap1_scene": (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767),
    "lin_p3d65_scene": colour.P3,
    "lin_rec2020_scene": colour.REC2020,
}


def header(path: Path) -> Header:
    parts = open_exr(path, header_only=True).parts
    stated = parts[_main_layer(path, parts)[0]].header
    return Header(
        window_size(stated["displayWindow"]),
        "float",
        primaries=colour.checked_primaries(_primaries(stated), path),
        software=str(stated.get("software", "")),
    )


def _main_layer(path: Path, parts: list[Any]) -> tuple[int, dict[str, str]]:
    """The part, and the full name of each channel by its last word: "R", "Y" and so on."""
    layers: dict[tuple[int, str], dict[str, str]] = {}
    for index, part in enumerate(parts):
        for channel in part.header["channels"]:
            layer, _, last = channel.name.rpartition(".")
            layers.setdefault((index, layer), {})[last.upper()] = channel.name
    found = [key for key, names in layers.items() if {"R", "G", "B"} <= set(names)]
    found = found or [key for key, names in layers.items() if "Y" in names and "X" not in names]
    if not found:
        raise InputError(f"{path} holds no picture: it has neither R, G and B channels nor Y")
    for main in _MAIN_LAYERS:
        named = [key for key in found if f".{key[1]}".lower().endswith(f".{main}")]
        if main == "" and len(named) > 1:  # then the parts' names tell the layers apart
            named = [k for k in named if parts[k[0]].name().lower() in _MAIN_LAYERS] or named[:1]
        if named:
            found = named
            break
    if len(found) > 1:
        raise InputError(
            f"{path} has the layers {found[0][1]} and {found[1][1]}, and no main one: save one "
            "layer by itself"
        )
    return found[0][0], layers[found[0]]


def decode(path: Path) -> Stored:
    """Colour is taken as it is, over black. Alpha that is only 0 or 1 marks what is missing."""
    index, names = _main_layer(path, open_exr(path, header_only=True).parts)
    part = open_exr(path).parts[index]
    size = window_size(part.header["dataWindow"])

    def plane(name: str) -> np.ndarray:
        pixels = part.channels[names[name]].pixels.astype(np.float32, copy=False)
        return pixels if pixels.shape[::-1] == size else cv2.resize(pixels, size)

    primaries = colour.checked_primaries(_primaries(part.header), path)
    if {"R", "G", "B"} <= set(names):
        light = np.empty((*size[::-1], 3), np.float32)
        for channel, name in enumerate("RGB"):
            cv2.insertChannel(plane(name), light, channel)
    elif "RY" in names and "BY" in names:  # (R - Y) / Y and (B - Y) / Y, at half the size
        grey, weights = plane("Y"), colour.to_xyz(primaries)[1].tolist()
        red, blue = (plane("RY") + 1) * grey, (plane("BY") + 1) * grey
        light = cv2.merge([red, (grey - weights[0] * red - weights[2] * blue) / weights[1], blue])
    else:
        light, primaries = cv2.merge([plane("Y")] * 3), colour.REC709
    alpha = plane("A") if "A" in names else None
    if alpha is not None and (not alpha.any() or ((alpha > 0) & (alpha < 1)).any()):
        alpha = None
    return _displayed(Stored(colour.to_rec709(light, primaries), alpha), part.header)


def _primaries(header: dict[str, Any]) -> colour.Primaries:
    match header:
        case {"chromaticities": tuple(stated)} if len(stated) == len(colour.REC709):
            return stated
        case {"colorInteropID": str(name)} if name in _INTEROP:
            return _INTEROP[name]
    return colour.REC709


def _displayed(stored: Stored, header: dict[str, Any]) -> Stored:
    """Without what lies outside the display window, and missing where the data window is not."""
    data, display = (np.array(header[name], int) for name in ("dataWindow", "displayWindow"))
    if (data == display).all():
        return stored
    low = np.maximum(data[0], display[0])
    high = np.maximum(np.minimum(data[1], display[1]) + 1, low)

    def common(origin: np.ndarray) -> tuple[slice, slice]:
        (left, top), (right, bottom) = low - origin, high - origin
        return np.s_[top:bottom, left:right]

    shape = window_size(display)[::-1]
    rgb, alpha = np.zeros((*shape, 3), np.float32), np.zeros(shape, np.uint8)
    rgb[common(display[0])] = stored.rgb[common(data[0])]
    alpha[common(display[0])] = 1 if stored.alpha is None else stored.alpha[common(data[0])] > 0
    return Stored(rgb, alpha)
