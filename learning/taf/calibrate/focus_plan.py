"""What is known about a stack's focus: its metadata, checked and completed by a survey."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from imaging.optics import Lens
from imaging.refocus import DepthKind
from imaging.stack import Stack
from learning.taf.calibrate.evidence import Reading, decide
from learning.taf.calibrate.survey import Survey
from learning.taf.config import FitConfig

ASSUMED_F_NUMBER = 2.8
_NORMAL_VIEW = 36 / 50  # the sensor's width over the focal length
_NEAREST, _FARTHEST = 1.0, 0.5  # dioptres given to the ends of a sweep without distances
# Doubts, as in `Reading`: of a sweep among equal exposures and among unequal ones, and of
# overruling the stated lens.
_SWEEP, _SWEEP_IN_A_BRACKET, _OTHER_LENS = 1.35, 2.0, 1.4
_SURE_ENOUGH = 0.45  # the survey's sureness, below which too few tiles speak to overrule distances
_MODEL = 0.1  # of the misfit is the survey's own: it cannot tell a lens's blur more finely
_STATED_ODDS, _SURE_ODDS = 2.5, 1.5  # that stated distances run the right way; of a clear answer

#: Named log odds that focus grows towards the camera, from each frame's focus and blur slope.
Cues = Callable[[np.ndarray, np.ndarray], dict[str, float]]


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

    @property
    def span_px(self) -> float:
        """The blur between the nearest focus and the farthest."""
        return float(np.ptp(self.focus) * np.median(self.slopes))

    def noting(self, note: str) -> "FocusPlan":
        return replace(self, notes=(*self.notes, note))

    def only(self, frames: np.ndarray) -> "FocusPlan":
        return replace(self, f_numbers=self.f_numbers[frames], focus=self.focus[frames])


def stated_plan(stack: Stack, longer_side_px: int, factor: int) -> FocusPlan:
    """The metadata as it stands. A lens that is not fully known has a normal field of view."""
    count = len(stack.frames)
    f_numbers = np.array(stack.known("f_number") or [ASSUMED_F_NUMBER] * count)
    focus = 1 / np.array(stack.known("focus_m") or [1 / _NEAREST] * count)
    focal_length_mm = stack.focal_length_mm or min(
        (stack.sensor_width_mm or 36) / _NORMAL_VIEW, 100 / max(focus.max(), 1)
    )
    width_mm = stack.focal_length_mm and stack.sensor_width_mm
    lens = Lens(focal_length_mm, (width_mm or focal_length_mm * _NORMAL_VIEW) / longer_side_px)
    return FocusPlan("metric", lens, f_numbers, focus, True, factor)


def plan_focus(
    stack: Stack, stated: FocusPlan, survey: Survey, bracketed: bool, cues: Cues, config: FitConfig
) -> FocusPlan:
    """The reading of the frames' focus that explains their blur best."""
    has_distances = bool(stack.known("focus_m"))
    lens_known = bool(stack.focal_length_mm and stack.sensor_width_mm and stack.known("f_number"))
    if not survey.has_detail:
        return _without_depth(stated, "The pictures have too little detail")
    place, blur_px, free_misfit = survey.free_focus(1 / stated.f_numbers)
    free = replace(
        stated, kind="relative", stated=False, focus=_FARTHEST + place * (_NEAREST - _FARTHEST)
    )
    free = replace(free, gain=float(np.median(blur_px / free.f_numbers)) / free.span_px)

    trials = None
    if np.ptp(stated.focus) > 0 and _no_sweep(stated, free, survey, bracketed):
        alike = replace(
            stated, focus=np.full_like(stated.focus, np.median(stated.focus)), stated=False
        )
        plan = _without_depth(
            alike, "The frames state different distances, but show no sweep of focus"
        )
    elif np.ptp(stated.focus) > 0:
        plan = _stated_sweep(
            stated, Reading(free, free_misfit), survey, lens_known, cues, config.order
        )
    else:
        if np.ptp(stated.f_numbers) > 0:
            plan, trials = _aperture_series(stated, lens_known and has_distances)
            misfit = survey.place(plan.focus, plan.slopes, trials)[0]
        else:
            plan = _without_depth(stated, "The frames show no sweep of focus")
            misfit = survey.misfit_without_blur()
            if bracketed:
                misfit, free_misfit = survey.misfits_beyond_tone(free.focus, free.slopes)
        doubt = _SWEEP_IN_A_BRACKET if bracketed or plan.kind != "none" else _SWEEP
        if decide(
            [Reading(False, misfit), Reading(True, free_misfit, doubt / survey.sureness**0.5)]
        ):
            lack = "No focus distances were given"
            if has_distances:
                lack = "The frames state one focus distance, but their focus differs"
            plan, trials = _relative(free, lack, cues, config.order), None
    if plan.kind == "none":
        return plan
    if not stack.known("f_number"):
        plan = plan.noting(
            f"No aperture was given: f-numbers count the stack as shot at f/{ASSUMED_F_NUMBER}."
        )

    trials = survey.trials(plan.focus) if trials is None else trials
    far, near = np.percentile(survey.place(plan.focus, plan.slopes, trials)[1], [6, 94])
    far, near = min(far, plan.focus.min()), max(near, plan.focus.max())
    margin = max(0.1 * (near - far), 0.7 / plan.slopes.max())
    near += margin if trials.max() > plan.focus.max() else 0
    return replace(plan, depth_range=(max(far - margin, 0), near))


def _without_depth(plan: FocusPlan, reason: str) -> FocusPlan:
    return replace(plan, kind="none").noting(
        f"{reason}, so there is no depth: depth.exr is a flat plane."
    )


def _no_sweep(stated: FocusPlan, free: FocusPlan, survey: Survey, bracketed: bool) -> bool:
    """Whether no blur at all explains the frames as well as their stated distances do."""
    if np.ptp(stated.f_numbers) > 0 or survey.sureness < _SURE_ENOUGH:
        return False
    still, swept = survey.misfit_without_blur(), survey.best_gain(stated.focus, stated.slopes)[1]
    if bracketed and swept > still / 2:  # or else it is a sweep of a flat scene
        still, swept = survey.misfits_beyond_tone(free.focus, free.slopes)
        return decide([Reading(True, still), Reading(False, swept, _SWEEP)])
    return (
        still
        <= min(swept, survey.place(free.focus, free.slopes, survey.trials(free.focus))[0]) * 1.1
    )


def _stated_sweep(
    stated: FocusPlan,
    free: Reading[FocusPlan],
    survey: Survey,
    lens_known: bool,
    cues: Cues,
    order: str,
) -> FocusPlan:
    """The stated distances, mended where the blur or the cues to near and far contradict them."""

    def reading(focus: np.ndarray, doubt: float, note: str = "") -> Reading[FocusPlan]:
        plan = replace(stated, focus=focus.clip(0, 900 / stated.lens.focal_length_mm))
        gain, misfit = survey.best_gain(plan.focus, plan.slopes)
        plan = replace(plan, gain=gain)
        return Reading(
            plan.noting(note) if note else plan, misfit, doubt / survey.sureness ** (doubt > 1)
        )

    def in_order_of(place: np.ndarray) -> Reading[FocusPlan]:
        note = "The stated focus distances are not in the pictures' order, so they were put in it."
        return reading(np.sort(stated.focus)[place.argsort(kind="stable").argsort()], 1.5, note)

    place, coarse = free.value.focus, len(set(stated.focus)) < len(stated.focus)
    readings = [reading(stated.focus, 1)]
    sure = survey.sureness >= _SURE_ENOUGH
    if sure and readings[0].misfit > free.misfit * (1.2 if coarse else 1.5):  # or none could win
        line, agrees = _line_through(place, stated.focus)
        readings += [in_order_of(place), in_order_of(-place), Reading(free.value, free.misfit, 4)]
        if coarse and np.corrcoef(place, stated.focus)[0, 1] ** 2 > 0.25:
            rate, start = np.polyfit(stated.focus, place, 1)
            line, agrees = (place - start) / rate, agrees | True
        if agrees.sum() > max(2, len(agrees) / 2) and np.ptp(line.clip(0)) > 0:
            note = (
                "The stated focus distances are too coarse for the pictures' blur, which has "
                "placed the frames, so metres are approximate. Pass --focus for exact ones."
            )
            spaced = reading(line, 1.2 if coarse else 2.2, note)
            readings.append(replace(spaced, value=replace(spaced.value, stated=False)))
            readings.append(reading(np.where(agrees, stated.focus, line), 1.5))
    plan = decide(readings)
    if plan.kind == "relative":
        return _relative(plan, "The pictures contradict the stated focus distances", cues, order)
    as_stated = np.corrcoef(plan.focus, stated.focus)[0, 1] > 0.9
    odds = (
        0.0
        if as_stated and (order != "auto" or not sure)
        else sum(cues(plan.focus, plan.slopes).values())
    )
    if odds + _STATED_ODDS * as_stated < 0:
        plan = in_order_of(-plan.focus).value
    elif odds < -_SURE_ODDS:
        plan = plan.noting("The pictures hint that the focus distances are in reverse: check them.")

    if not lens_known:
        two = "With two frames and an unknown lens, only depths near them are exact."
        return plan if len(plan.focus) > 2 else plan.noting(two)
    formula = replace(plan, gain=1.0)
    measured = plan.noting(
        f"The pictures' blur is {plan.gain:.2g} times what the lens settings give."
    )
    return decide(
        Reading(
            one, survey.place(one.focus, one.slopes, survey.trials(one.focus))[0] + _MODEL, doubt
        )
        for one, doubt in ((formula, 1), (measured, _OTHER_LENS / max(survey.sureness, 1e-3)))
    )


def _line_through(place: np.ndarray, focus: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dioptres along the line that most frames lie on, and which frames do."""
    first, second = np.nonzero(place[:, None] > place + 1e-6)
    rate = np.median((focus[first] - focus[second]) / (place[first] - place[second]))
    line = rate * place + np.median(focus - rate * place)
    return line, abs(line - focus) < 0.15 * np.ptp(line)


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


def _relative(plan: FocusPlan, lack: str, cues: Cues, order: str) -> FocusPlan:
    """A sweep placed by its blur alone, the right way round. Its first frame is nearer so far."""
    plan = plan.noting(
        f"{lack}, so depth is relative, not metres: about 1 is the nearest focus and 2 the "
        "farthest. Pass --focus for metres."
    )
    odds = 1.0 if order == "near-to-far" else -1.0
    if order == "auto":
        found = cues(plan.focus, plan.slopes)
        odds = sum(found.values())
        reason = max(found, key=lambda name: found[name] * odds)
        verdict = "were told apart" if abs(odds) > _SURE_ODDS else "are a guess"
        plan = plan.noting(
            f"Near and far {verdict} from the pictures (mainly: {reason}). If depth is inside out, "
            "`afterlens taf invert` turns it."
        )
    return plan if odds >= 0 else replace(plan, focus=_NEAREST + _FARTHEST - plan.focus)
