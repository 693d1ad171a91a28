"""The TAF paper's test without ground truth (its Table 1): fit five frames, predict the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from imaging.photographs import shown
from imaging.pictures import read_photo
from imaging.refocus import Result
from imaging.stack import Frame
from imaging.tone import srgb_decode, srgb_encode
from learning.config import Device
from learning.metrics import psnr, ssim
from learning.taf.config import Shot
from learning.taf.evaluate import INNER
from learning.taf.render import render

INPUTS = 5
_OFFSETS = (0, 0.5, -0.5)


def _levels(frames: Sequence[Frame], setting: str) -> list[float]:
    return sorted({getattr(frame, setting) or 0 for frame in frames})


def sections(frames: Sequence[Frame]) -> dict[str, list[Frame]]:
    """The paper's cross-sections, where whole focus sweeps were taken at several apertures:
    F_S, F_M and F_L at a small, middle and large f-number, and F_V at one exposure time."""
    planes = _levels(frames, "focus_m")

    def sweeps(setting: str) -> list[list[Frame]]:
        groups = ([f for f in frames if getattr(f, setting) == v] for v in _levels(frames, setting))
        return [group for group in groups if _levels(group, "focus_m") == planes]

    apertures = sweeps("f_number")
    if len(apertures) < 2 or len(planes) < 2:
        return {"all": list(frames)}
    middle = {"F_M": apertures[len(apertures) // 2]} if len(apertures) > 2 else {}
    found = {"F_S": apertures[0]} | middle | {"F_L": apertures[-1]}
    timed = max(sweeps("shutter_s"), key=lambda group: len(_levels(group, "f_number")), default=[])
    return found | ({"F_V": timed} if len(_levels(timed, "f_number")) > 1 else {})


def _spread(count: int, taken: int, offset: float) -> list[int]:
    """Both ends, and even steps between them, moved by part of a step."""
    places = np.linspace(0, count - 1, taken)
    places[1:-1] += offset * min((count - 1) / (taken - 1) - 0.3, 2)
    places[1:-1] = places[1:-1].clip(
        np.arange(1, taken - 1), np.arange(count - taken + 1, count - 1)
    )
    return sorted(set(np.floor(places + 0.5).astype(int).tolist()))


def folds(section: Sequence[Frame], others: int, count: int) -> list[tuple[Frame, ...]]:
    """Up to `count` different choices of inputs. With no `others` to predict, one is left out."""
    ordered = sorted(section, key=lambda f: (f.focus_m or 0, f.ev or 0, f.f_number or 0))
    planes = [[f for f in ordered if f.focus_m == focus] for focus in _levels(ordered, "focus_m")]
    if len(planes) < 2:
        planes = [[frame] for frame in ordered]
    taken = min(INPUTS, len(planes), len(ordered) + others - 1)
    choices = (
        tuple(
            planes[plane][(place + fold) % len(planes[plane])]
            for place, plane in enumerate(_spread(len(planes), taken, offset))
        )
        for fold, offset in enumerate(_OFFSETS)
    )
    return list(dict.fromkeys(choices))[:count]


@dataclass(frozen=True)
class Predicted:
    figures: dict[str, float]
    truth: np.ndarray
    aligned: np.ndarray  # the prediction, moved onto the truth
    nearest: np.ndarray  # and the baseline


def _aligned(picture: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Moved by the affine map that fits best, where that helps."""
    matrix = np.eye(2, 3, dtype=np.float32)
    try:
        for sigma in (max(truth.shape) / 100, 1.5):
            a, b = (cv2.GaussianBlur(p.mean(-1), (0, 0), sigma) for p in (truth, picture))
            matrix = cv2.findTransformECC(a, b, matrix, cv2.MOTION_AFFINE)[1]
    except cv2.error:  # nothing to go by, as in a black frame
        return picture
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(
        picture, matrix, truth.shape[1::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return max(picture, moved.clip(0, 1), key=lambda found: psnr(truth[INNER], found[INNER]))


def _codes(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    photo = read_photo(frame.path)
    data = np.ones(photo.codes.shape[:2], bool) if photo.blank is None else ~photo.blank
    return photo.codes / np.float32(photo.white), data


def shot_of(frame: Frame) -> Shot:
    return Shot(frame.focus_m, f_number=frame.f_number, ev=frame.ev)


def predict(result: Result, inputs: Sequence[Frame], frame: Frame, device: Device) -> Predicted:
    """Scores of one frame left out, beside the nearest input brought to its exposure by sRGB."""
    span = np.ptp([1 / (f.focus_m or 1) for f in inputs]) or 1

    def gap(other: Frame) -> float:
        focus = abs(1 / (other.focus_m or 1) - 1 / (frame.focus_m or 1)) / span
        aperture = abs(math.log2((other.f_number or 1) / (frame.f_number or 1)))
        return 4 * focus + aperture + abs((other.ev or 0) - (frame.ev or 0))

    source, (truth, data) = min(inputs, key=gap), _codes(frame)
    codes, known = _codes(source)
    nearest = srgb_encode(
        srgb_decode(codes) * np.float32(2 ** ((frame.ev or 0) - (source.ev or 0)))
    )
    found = np.rint(shown(result, render(result, shot_of(frame), device)) * 255) / np.float32(255)
    data &= known
    truth[~data], nearest[~data] = found[~data], found[~data]
    pictures = {
        "psnr": found,
        "psnr_aligned": _aligned(found, truth),
        "nearest_frame": _aligned(nearest, truth),
    }
    inner = data[INNER]
    figures = {name: psnr(truth[INNER][inner], p[INNER][inner]) for name, p in pictures.items()}
    figures["ssim"] = ssim(truth[INNER], found[INNER])
    return Predicted(figures, truth, pictures["psnr_aligned"], pictures["nearest_frame"])
