"""Choosing each frame's focus, aperture and exposure for a scene."""

import math
from dataclasses import dataclass, field

import numpy as np

from imaging.errors import InputError
from imaging.optics import Lens, exposure_stops
from imaging.values import per_frame
from synthgen import sections
from synthgen.config import StackConfig

EV_OFFSET = 8.0  # where only total exposures are given, 1/64 s at f/2 counts as 0
HDR_EXPOSURES = (1.0, -1.5, 0.0, -3.0, 0.5)  # dark and bright frames alternate along the sweep


@dataclass(frozen=True)
class Shot:
    focus_m: float
    f_number: float
    ev: float


@dataclass(frozen=True)
class Plan:
    shots: tuple[Shot, ...]
    novel: tuple[Shot, ...]
    ev_offset: float
    sections: dict[str, list[int]] = field(default_factory=dict)  # places in `shots`

    def shutter_s(self, shot: Shot) -> float:
        return 2 ** (shot.ev - self.ev_offset - exposure_stops(1, shot.f_number))


def focus_distances(
    config: StackConfig, lens: Lens, depth_m: np.ndarray
) -> tuple[tuple[float, ...], float]:
    """Each frame's focus for a scene with this depth map, and an f-number that suits the steps."""
    count = config.frame_count
    near, far = np.percentile(1 / depth_m, [99.5, 0.5])  # dioptres
    if near == 0 and not (config.focus_m or config.focus_range_m):
        raise InputError("the camera sees nothing to focus on: check the scene, or give --focus")
    # Depth is surest between two planes of focus, so the sweep ends a little behind the scene.
    far = max(far - 0.08 * (near - far), near / 20)
    near = max(near, far * 1.2)  # a flat scene still needs a sweep
    if config.focus_range_m:
        near, far = 1 / np.array(config.focus_range_m)
        far = np.maximum(far, 1e-9)
    focus = per_frame("--focus", config.focus_m or tuple(1 / np.linspace(near, far, count)), count)
    if min(focus) * 1000 <= lens.focal_length_mm:
        raise InputError(
            f"a {lens.focal_length_mm:g} mm lens cannot focus at {min(focus):g} m: check the "
            "distances and the scene's unit scale"
        )
    step = lens.blur_px_per_dioptre((near + far) / 2, 1) * (near - far) / max(count - 1, 4)
    return focus, float(np.clip(step / config.blur_step_px, 1, 22))


def plan_sweep(config: StackConfig, focus: tuple[float, ...], widest: float, hdr: bool) -> Plan:
    """Fill in the apertures and exposures that `config` leaves open."""
    count = len(focus)
    automatic = tuple(
        round(widest * 1.41 ** (i % 2 * config.vary_aperture), 1) for i in range(count)
    )
    apertures = per_frame("--f-number", config.f_number or automatic, count)

    if config.shutter_s:
        times = per_frame("--shutter", config.shutter_s, count)
        stops = [exposure_stops(*pair) for pair in zip(times, apertures, strict=True)]
        offset = -float(np.median(stops))
        exposures = tuple(stop + offset for stop in stops)
    else:
        sweep = tuple(np.resize(HDR_EXPOSURES, count)) if hdr else (0.0,)
        offset, exposures = EV_OFFSET, per_frame("--ev", config.ev or sweep, count)

    shots = tuple(Shot(*map(float, s)) for s in zip(focus, apertures, exposures, strict=True))
    return Plan(shots, _novel_shots(shots, config.novel), offset)


def plan_in_grid(
    config: StackConfig,
    focus: tuple[float, ...],
    moderate: float,
    radiance: np.ndarray,
    rng: np.random.Generator,
) -> Plan:
    """The paper's grid, or a stack from it. Its middle aperture is `moderate`, if the widest then
    stays within f/1."""
    side, focus = len(focus), tuple(sorted(focus))
    exposures = sorted(config.ev) or np.linspace(*sections.exposure_bounds(radiance), side).tolist()
    closing = 2 ** ((exposures[-1] - np.array(exposures[::-1])) / 2)
    apertures = sorted(config.f_number) or max(1, moderate / closing[side // 2]) * closing
    if config.f_number and not config.ev:  # F_V needs the two axes to have the same steps
        stops = 2 * np.log2(np.divide(apertures[::-1], apertures[0]))
        exposures = (np.mean(exposures) + stops.mean() - stops).tolist()
    chosen = sections.points(config.sampling, config.pattern, side, rng)
    shots = tuple(Shot(float(focus[f]), float(apertures[a]), exposures[e]) for f, a, e in chosen)
    named = sections.sections(side, rng) if config.sampling == "grid" else {}
    frames = {name: [chosen.index(point) for point in points] for name, points in named.items()}
    return Plan(shots, _novel_shots(shots, config.novel), EV_OFFSET, frames)


def _novel_shots(shots: tuple[Shot, ...], count: int) -> tuple[Shot, ...]:
    """Shots inside the focus range, by turns at the stack's aperture and two stops down."""
    dioptres = [1 / shot.focus_m for shot in shots]
    f_number = float(np.median([shot.f_number for shot in shots]))
    ev = float(np.median([shot.ev for shot in shots]))
    between = np.linspace(max(dioptres), min(dioptres), count + 2)[1:-1]
    return tuple(
        Shot(1 / float(d) if d else math.inf, f_number * (1 + i % 2), ev - 0.5 + i % 2)
        for i, d in enumerate(between)
    )
