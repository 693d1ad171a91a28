"""The thin lens: blur circle, breathing and exposure.

f is the focal length, N the f-number, S the focus distance and d a point's depth. Distances enter
as dioptres (1 / metres), in which blur is linear and infinity is zero. The formulas are plain
arithmetic, so they take floats, numpy arrays and torch tensors alike.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

Breathing = Literal["paper", "thin-lens", "none"]


@dataclass(frozen=True)
class Lens:
    """A lens on a sensor. `pixel_mm` is the pitch of the pictures' pixels."""

    focal_length_mm: float
    pixel_mm: float

    def blur_px_per_dioptre(self, focus_dioptres: Any, f_number: Any) -> Any:
        """k in c = k |1/d - 1/S|, which is c = f² / (N (S - f)) · |d - S| / d, in pixels."""
        f_m = self.focal_length_mm / 1000
        return f_m**2 / (f_number * (1 - f_m * focus_dioptres)) * 1000 / self.pixel_mm

    def blur_px(self, depth_dioptres: Any, focus_dioptres: Any, f_number: Any) -> Any:
        """The blur circle's diameter."""
        slope = self.blur_px_per_dioptre(focus_dioptres, f_number)
        return slope * abs(depth_dioptres - focus_dioptres)


def image_distance_mm(focal_length_mm: float, focus_m: float) -> float:
    """L = f S / (S - f): how far a thin lens stands from the sensor."""
    return focal_length_mm / (1 - focal_length_mm / 1000 / focus_m)


def breathing_focal_length_mm(
    model: Breathing, focal_length_mm: float, focus_m: float, farthest_focus_m: float, alpha: float
) -> float:
    """The pinhole focal length that gives the lens's field of view at this focus.

    "paper" is the TAF paper's equation 1, f + α (S_max - S), with every length in millimetres.
    """
    if model == "paper":
        return focal_length_mm + alpha * 1000 * (farthest_focus_m - focus_m)
    if model == "thin-lens":
        return image_distance_mm(focal_length_mm, focus_m)
    return focal_length_mm


def exposure_stops(shutter_s: float, f_number: float, iso: float = 100) -> float:
    """EV = T - 2 log2 N, the paper's equation 2, with T = log2 of the time at ISO 100."""
    return math.log2(shutter_s * iso / 100 / f_number**2)
