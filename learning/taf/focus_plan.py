"""What is known about a stack's focus: its metadata, checked and completed by a survey."""

from dataclasses import dataclass

import numpy as np

from imaging.optics import Lens
from imaging.refocus import DepthKind
from imaging.stack import Stack
from learning.taf.config import FitConfig
from learning.taf.survey import Survey

ASSUMED_F_NUMBER = 2.8
_NEAREST, _FARTHEST = 1.0, 0.5  # dioptres given to the ends of a sweep without distances
_EXPLAINS = 0.7  # a model of blur is believed where it leaves less than this of the misfit


@dataclass(frozen=True)
class FocusPlan:
    kind: DepthKind
    lens: Lens  # in the photographs' pixels
    f_numbers: np.ndarray
    focus: np.ndarray  # dioptres
    stated: bool  # whether `focus` comes from the metadata
    gain: float  # measured blur over the lens formula's
    depth_range: tuple[float, float]  # far and near, in dioptres
    notes: tuple[str, ...]

    def slopes(self, factor: int) -> np.ndarray:
        """Pixels of blur a dioptre, in frames reduced by `factor`."""
        return self.gain * self.lens.blur_px_per_dioptre(self.focus, self.f_numbers) / factor


def plan_focus(stack: Stack, survey: Survey, longer_side_px: int, factor: int, config: FitConfig) -> FocusPlan:
    count, notes = len(stack.frames), []
    f_numbers = np.array(stack.known("f_number") or [ASSUMED_F_NUMBER] * count)
    distances = stack.known("focus_m")
    focus = 1 / np.array(distances or [1 / _NEAREST] * count)
    focal_length_mm = stack.focal_length_mm or min(50.0, 100 / max(focus.max(), 1))
    lens = Lens(focal_length_mm, (stack.sensor_width_mm or 36.0) / longer_side_px)
    lens_known = bool(stack.focal_length_mm and stack.sensor_width_mm and stack.known("f_number"))

    def slopes(dioptres: np.ndarray) -> np.ndarray:
        return lens.blur_px_per_dioptre(dioptres, f_numbers) / factor

    kind: DepthKind = "metric"
    stated, gain, unblurred = True, 1.0, survey.misfit_without_blur()
    if np.ptp(focus) > 0:
        trials = survey.trials(focus)
        found, misfit = survey.best_gain(focus, slopes(focus))
        if not lens_known or misfit < _EXPLAINS * survey.place(focus, slopes(focus), trials)[0]:
            gain = found
            if lens_known:
                notes.append(f"The blur is {gain:.2g} times what the lens settings give; it was measured.")
            elif count == 2:
                notes.append("With two frames and an unknown lens, only depths near them are exact.")
    else:
        misfit = unblurred
        if np.ptp(f_numbers) > 0:
            if not (lens_known and distances):
                kind, stated, focus = "relative", False, np.full(count, _NEAREST)
                gain = 32 / slopes(focus).max()
            behind = slopes(focus).max() * gain * focus[0] > 4  # else nothing behind can blur
            reach = 40 / (slopes(focus).max() * gain)
            trials = np.linspace(*((max(focus[0] - reach, 0), focus[0]) if behind else (0, reach)), 49)
            misfit = survey.place(focus, slopes(focus) * gain, trials)[0]
        place, found, free_misfit = survey.free_focus(1 / f_numbers)
        if free_misfit < _EXPLAINS * misfit - 0.03:
            kind, stated = "relative", False
            place, reason = _oriented(place, found / f_numbers, survey, config)
            focus = _FARTHEST + (_NEAREST - _FARTHEST) * place
            gain = float(np.median(found / f_numbers / (_NEAREST - _FARTHEST) / slopes(focus)))
            trials = survey.trials(focus)
            lack = "The frames state one focus distance, but their focus differs" if distances else "No focus distances were given"
            notes.append(
                f"{lack}, so depth is relative, not metres: 1 is the nearest focus and 2 the "
                f"farthest. Pass --focus for metres. {reason}"
            )
        elif np.ptp(f_numbers) > 0:
            side = "behind" if behind else "in front of"
            notes.append(f"Apertures cannot tell near from far: the scene is taken to lie {side} the focus.")
            if kind == "relative":
                notes.append("Depth is relative, with the focus at 1. Metres need --focus and the lens.")
        else:
            note = "All frames have the same blur, so there is no depth: depth.exr is a flat plane."
            return FocusPlan("none", lens, f_numbers, focus, stated, 1.0, (0, 0), (note,))
    if not stack.known("f_number"):
        notes.append(f"No aperture was given: f-numbers count the stack as shot at f/{ASSUMED_F_NUMBER}.")

    depths = survey.place(focus, slopes(focus) * gain, trials)[1]
    far, near = np.percentile(depths, [6, 94])
    far, near = min(far, focus.min()), max(near, focus.max())
    margin = max(0.1 * (near - far), 0.7 / (slopes(focus).max() * gain))
    near = near + margin if trials.max() > focus.max() else near
    return FocusPlan(kind, lens, f_numbers, focus, stated, gain, (max(far - margin, 0), near), tuple(notes))


def _oriented(place: np.ndarray, slope: np.ndarray, survey: Survey, config: FitConfig) -> tuple[np.ndarray, str]:
    """Blur is the same on both sides of the focus, so which end is near takes another cue."""
    if config.order != "auto":
        return (place if config.order == "near-to-far" else 1 - place), ""
    depths = survey.place(place, slope, survey.trials(place))[1]
    lean = np.cov(depths, survey.rows)[0, 1] / (depths.std() * survey.rows.std() + 1e-9)
    if abs(lean) < 0.25:
        return place, "The files were taken to run from near to far; --order changes that."
    reason = "The bottom of the picture was taken to be the nearer; --order changes that."
    return (place if lean > 0 else 1 - place), reason
