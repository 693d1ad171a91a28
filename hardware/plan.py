"""Planning a stack from the lens and the scene's depth."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hardware.camera import nearest
from hardware.config import MAX_FOCUS_PLANES, StackPlanConfig
from imaging.errors import InputError
from imaging.optics import Lens
from imaging.sampling import exposure_levels

# As shares of the picture's width: the blur across the scene that the solver was trained around,
# and the most that any depth may have in its sharpest frame. Together they give five planes.
_SCENE_BLUR, _SHARP_BLUR = 1 / 64, 1 / 500
_NARROWEST = 11.0  # beyond which diffraction costs more than the frames it saves


@dataclass(frozen=True)
class Planned:
    focus_m: float
    f_number: float
    ev: float  # from the middle exposure
    longer: float  # the stops of that which are by time; the rest are by aperture
    novel: bool = False

    @property
    def middle_f_number(self) -> float:
        return self.f_number * 2 ** ((self.ev - self.longer) / 2)


def plan_stack(
    config: StackPlanConfig,
    focal_length_mm: float,
    sensor_width_mm: float,
    f_numbers: Sequence[float],
    f_number: float | None = None,
) -> list[Planned]:
    """The frames from near to far. `f_numbers` are the lens's; without any, all are allowed."""
    assert config.near_m
    assert config.far_m
    if config.near_m * 1000 <= focal_length_mm:
        raise InputError(f"a {focal_length_mm:g} mm lens cannot focus at {config.near_m:g} m")
    near, far = 1 / config.near_m, 1 / config.far_m
    blur_at_f1 = Lens(focal_length_mm, sensor_width_mm).blur_px(far, near, 1)  # in picture widths

    def offered(wanted: float) -> float:
        return nearest(f_numbers, wanted) if f_numbers else round(wanted, 1)

    middle = offered(f_number or min(max(blur_at_f1 / _SCENE_BLUR, 1.4), _NARROWEST))
    half_range = 2 ** (config.stops / 4)
    if config.sweep in ("aperture", "grid") and f_numbers and not f_number:
        middle = offered(max(middle, min(f_numbers) * half_range))
    count = config.planes or max(3, 1 + math.ceil(blur_at_f1 / middle / (2 * _SHARP_BLUR)))
    if count > MAX_FOCUS_PLANES:
        raise InputError(
            f"at f/{middle:g} this depth needs {count} focus distances, and the limit is "
            f"{MAX_FOCUS_PLANES}: close the aperture, narrow the range, or pass --planes"
        )

    def frame(dioptres: float, wider: float, longer: float, novel: bool = False) -> Planned:
        """Both changes are in stops of exposure."""
        aperture = offered(middle * 2 ** (-wider / 2))
        ev = 2 * math.log2(middle / aperture) + longer
        return Planned(
            float(1 / dioptres) if dioptres > 0 else math.inf, aperture, ev, longer, novel
        )

    planes = np.linspace(near, far, count)
    levels = min(count, 5)  # a longer sweep repeats them, so that every depth gets dark and bright
    changes = np.linspace(-0.5, 0.5, levels)[exposure_levels(levels)] * config.stops
    thirds = (-config.stops / 2, 0, config.stops / 2)
    frames = []
    for dioptres, change in zip(planes, itertools.cycle(changes.tolist())):
        settings = {
            "focus": [(0.0, 0.0)],
            "exposure": [(0.0, change)],
            "aperture": [(change, 0.0)],
            "grid": [(wider, ev - wider) for wider in thirds for ev in thirds],
        }
        frames += [frame(dioptres, *pair) for pair in settings[config.sweep]]
    if config.sweep in ("aperture", "grid") and len({f.f_number for f in frames}) < 2:
        raise InputError(f"--sweep {config.sweep} needs a lens whose aperture can be set")
    gaps = (np.arange(config.novel) + 0.5) / max(config.novel, 1) * (count - 1) // 1 + 0.5
    frames += [frame(near + gap * (far - near) / (count - 1), 0, 0, True) for gap in gaps]
    return sorted(frames, key=lambda planned: planned.focus_m)
