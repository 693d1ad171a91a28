"""What is known about a stack's focus: its metadata, checked and completed by a survey."""

from dataclasses import dataclass, replace

import numpy as np

from imaging.optics import Lens
from imaging.refocus import DepthKind
from imaging.stack import Stack
from learning.taf.calibrate.survey import Survey
from learning.taf.config import FitConfig

ASSUMED_F_NUMBER = 2.8
_NEAREST, _FARTHEST = 1.0, 0.5  # dioptres given to the ends of a sweep without distances
_EXPLAINS = 0.7  # a model of blur is believed where it leaves less than this of the misfit
_SEPARATES = 0.85  # and frames that state one distance differ in focus where that leaves this


@dataclass(frozen=True)
class FocusPlan:
    kind: DepthKind
    lens: Lens  # in the photographs' pixels
    f_numbers: np.ndarray
    focus: np.ndarray  # dioptres
    stated: bool  # whether `focus` comes from the metadata
    factor: int  # by which the frames are reduced
    gain: float = 1.0  # measured blur over the lens formula's
    depth_range: tuple[float, float] = (0, 0)  # far and near, in dioptres
    notes: tuple[str, ...] = ()

    @property
    def slopes(self) -> np.ndarray:
        """Pixels of blur a dioptre, in the reduced frames."""
        return self.gain * self.lens.blur_px_per_dioptre(self.focus, self.f_numbers) / self.factor

    def noting(self, note: str) -> "FocusPlan":
        return replace(self, notes=(*self.notes, note))


def plan_focus(
    stack: Stack, survey: Survey, longer_side_px: int, factor: int, config: FitConfig
) -> FocusPlan:
    count, distances = len(stack.frames), stack.known("focus_m")
    f_numbers = np.array(stack.known("f_number") or [ASSUMED_F_NUMBER] * count)
    focus = 1 / np.array(distances or [1 / _NEAREST] * count)
    focal_length_mm = stack.focal_length_mm or min(50.0, 100 / max(focus.max(), 1))
    lens = Lens(focal_length_mm, (stack.sensor_width_mm or 36.0) / longer_side_px)
    lens_known = bool(stack.focal_length_mm and stack.sensor_width_mm and stack.known("f_number"))
    stated = FocusPlan("metric", lens, f_numbers, focus, True, factor)

    if not survey.has_detail:
        return _without_depth(stated, "The pictures have too little detail")
    if np.ptp(focus) > 0:
        plan = _stated_sweep(_between_steps(stated, survey), survey, lens_known)
        trials = survey.trials(plan.focus)
    else:
        plan, trials = _aperture_series(stated, lens_known and bool(distances))
        apertures_vary = np.ptp(f_numbers) > 0
        misfit = (
            survey.place(plan.focus, plan.slopes, trials)[0]
            if apertures_vary
            else survey.misfit_without_blur()
        )
        place, found, free_misfit = survey.free_focus(1 / f_numbers)
        if free_misfit < _EXPLAINS * misfit - 0.03:
            plan = _unstated_sweep(
                stated, *_oriented(place, found / f_numbers, survey, config), found, bool(distances)
            )
            trials = survey.trials(plan.focus)
        elif not apertures_vary:
            return _without_depth(stated, "All frames have the same blur")
    if not stack.known("f_number"):
        plan = plan.noting(
            f"No aperture was given: f-numbers count the stack as shot at f/{ASSUMED_F_NUMBER}."
        )

    far, near = np.percentile(survey.place(plan.focus, plan.slopes, trials)[1], [6, 94])
    far, near = min(far, plan.focus.min()), max(near, plan.focus.max())
    margin = max(0.1 * (near - far), 0.7 / plan.slopes.max())
    near += margin if trials.max() > plan.focus.max() else 0
    return replace(plan, depth_range=(max(far - margin, 0), near))


def _without_depth(plan: FocusPlan, reason: str) -> FocusPlan:
    return replace(plan, kind="none").noting(
        f"{reason}, so there is no depth: depth.exr is a flat plane."
    )


def _between_steps(plan: FocusPlan, survey: Survey) -> FocusPlan:
    """Canon records distance in coarse steps, so frames that state one may differ in focus. Their
    blur then spaces them, and the stated distances give the scale."""
    if len(set(plan.focus)) == len(plan.focus):
        return plan
    place, _, misfit = survey.free_focus(1 / plan.f_numbers)
    if misfit > _SEPARATES * survey.best_gain(plan.focus, plan.slopes)[1]:
        return plan
    if np.corrcoef(plan.focus, place)[0, 1] ** 2 < 0.25:
        return plan
    rate, start = np.polyfit(plan.focus, place, 1)
    nearest = 900 / plan.lens.focal_length_mm
    return replace(plan, focus=((place - start) / rate).clip(0, nearest), stated=False).noting(
        "Frames that state one focus distance differ in focus, so their blur has placed them, and "
        "metres are approximate. Pass --focus for exact ones."
    )


def _stated_sweep(plan: FocusPlan, survey: Survey, lens_known: bool) -> FocusPlan:
    """The distances stand, and the blur's scale is measured where the lens does not explain it."""
    gain, misfit = survey.best_gain(plan.focus, plan.slopes)
    measured = replace(plan, gain=gain)
    if not lens_known:
        if len(plan.focus) > 2:
            return measured
        return measured.noting(
            "With two frames and an unknown lens, only depths near them are exact."
        )
    stated_misfit = survey.place(plan.focus, plan.slopes, survey.trials(plan.focus))[0]
    if misfit < _EXPLAINS * survey.sureness * stated_misfit:
        return measured.noting(
            f"The pictures' blur is {gain:.2g} times what the lens settings give."
        )
    return plan


def _aperture_series(plan: FocusPlan, metric: bool) -> tuple[FocusPlan, np.ndarray]:
    """The plan for frames at one focus, and the depths to try, all on one side of it."""
    if not metric:
        plan = replace(
            plan, kind="relative", stated=False, focus=np.full(len(plan.focus), _NEAREST)
        )
        plan = replace(plan, gain=32 / plan.slopes.max())
    focus, reach = plan.focus[0], 40 / plan.slopes.max()
    behind = plan.slopes.max() * focus > 4  # or else nothing behind the focus can be blurred
    side = "behind" if behind else "in front of"
    plan = plan.noting(
        f"Apertures cannot tell near from far: the scene is taken to lie {side} the focus."
    )
    if not metric:
        plan = plan.noting(
            "Depth is relative, with the focus at 1. Metres need --focus and the lens."
        )
    return plan, np.linspace(*((max(focus - reach, 0), focus) if behind else (0, reach)), 49)


def _unstated_sweep(
    plan: FocusPlan, place: np.ndarray, reason: str, blur_px: float, contradicted: bool
) -> FocusPlan:
    """`place` is each frame's focus on 0..1, and `blur_px` the blur across that range at f/1."""
    span = _NEAREST - _FARTHEST
    plan = replace(plan, kind="relative", stated=False, focus=_FARTHEST + span * place)
    gain = float(np.median(blur_px / plan.f_numbers / span / plan.slopes))
    lack = "No focus distances were given"
    if contradicted:
        lack = "The frames state one focus distance, but their focus differs"
    return replace(plan, gain=gain).noting(
        f"{lack}, so depth is relative, not metres: about 1 is the nearest focus and 2 the "
        f"farthest. Pass --focus for metres. {reason}".strip()
    )


def _oriented(
    place: np.ndarray, slope: np.ndarray, survey: Survey, config: FitConfig
) -> tuple[np.ndarray, str]:
    """Blur is the same on both sides of the focus, so which end is near takes another cue."""
    if config.order != "auto":
        return (place if config.order == "near-to-far" else 1 - place), ""
    depths = survey.place(place, slope, survey.trials(place))[1]
    lean = np.cov(depths, survey.rows)[0, 1] / (depths.std() * survey.rows.std() + 1e-9)
    if abs(lean) < 0.25:
        return place, "The files were taken to run from near to far; --order changes that."
    reason = "The bottom of the picture was taken to be the nearer; --order changes that."
    return (place if lean > 0 else 1 - place), reason
