"""What a fitted stack is: a scene of radiance and depth, and the camera that saw it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from imaging.optics import Lens
from imaging.tone import ToneCurve

DepthKind = Literal["metric", "relative", "none"]
FARTHEST_M = 10000.0  # what infinity is written as


@dataclass(frozen=True)
class FittedFrame:
    """One input frame's settings, as refined."""

    file: str
    focus_dioptres: float
    f_number: float
    ev: float
    balance: tuple[float, float, float]  # gain of red, green and blue
    scale: float  # magnification over the nearest-focused frame
    rotation_deg: float
    shift_px: tuple[float, float]  # where that frame's centre lies, from this one's
    psnr_db: float | None = None  # of the fitted scene against the photograph, at the solver's size
    unexplained: float | None = None  # the share of the frame that the scene does not reproduce


@dataclass(frozen=True)
class View:
    """The field of view at one focus, in the terms of FittedFrame and without its shake."""

    focus_dioptres: float
    scale: float
    shift_px: tuple[float, float]


@dataclass(frozen=True)
class Camera:
    lens: Lens
    blur_gain: float  # measured blur over the lens formula's
    tone: ToneCurve
    ev_offset: float | None  # as in Stack
    iso: float  # the stack's middle speed
    frames: tuple[FittedFrame, ...]
    breathing: tuple[View, ...]  # far to near

    def view(self, focus_dioptres: float) -> View:
        """Beyond the stack's range the view stays at the last one that a frame saw."""
        known = [view.focus_dioptres for view in self.breathing]
        columns = np.array([(view.scale, *view.shift_px) for view in self.breathing]).T
        scale, x, y = (float(np.interp(focus_dioptres, known, column)) for column in columns)
        return View(focus_dioptres, scale, (x, y))

    def typical(self, setting: str) -> float:
        return float(np.median([getattr(frame, setting) for frame in self.frames]))


@dataclass(frozen=True)
class Source:
    """What the photographs pass on to pictures made from them."""

    profile: bytes | None = None  # ICC; `Camera.tone` is of light in its primaries. None is sRGB
    exif: tuple[tuple[str, str], ...] = ()  # names and values
    floats: bool = False  # whether one frame could hold light above white


@dataclass(frozen=True)
class Result:
    """The arrays cover all that any frame saw; `window` is the nearest-focused frame in them."""

    radiance: np.ndarray  # (height, width, 3); Rec. 709, and 1 is white at ev 0
    depth: np.ndarray  # (height, width); metres where depth_kind is "metric"
    confidence: np.ndarray  # the window's (height, width), 0 to 1
    window: tuple[int, int, int, int]  # left, top, width, height
    depth_kind: DepthKind
    camera: Camera
    notes: tuple[str, ...]  # what the pictures could not determine
    fields: bytes | None = None  # the paper's method's networks, as a safetensors file
    unexplained: np.ndarray | None = None  # like `confidence`: 1 where some frame is not reproduced
    source: Source = Source()  # with a wide gamut, `radiance` may be negative

    def framed(self, array: np.ndarray) -> np.ndarray:
        left, top, width, height = self.window
        return array[top : top + height, left : left + width]
