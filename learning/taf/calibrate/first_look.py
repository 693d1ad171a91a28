"""A first calibration: all that the frames show before there is a depth map."""

import dataclasses
from functools import cache

import cv2
import numpy as np
import torch

from imaging.errors import InputError
from imaging.stack import Stack
from imaging.tone import LUMINANCE
from learning.taf.calibrate import near_far
from learning.taf.calibrate.alignment import align, with_flow
from learning.taf.calibrate.calibration import KEY_FRAMES, Calibration, evenly
from learning.taf.calibrate.defects import find_defects
from learning.taf.calibrate.evidence import Reading, decide
from learning.taf.calibrate.exposure import Thumbnails
from learning.taf.calibrate.focus_plan import plan_focus, stated_plan
from learning.taf.calibrate.patches import sample_patches
from learning.taf.calibrate.reduced import Reduced, read_reduced
from learning.taf.calibrate.registration import Registration
from learning.taf.calibrate.response import Response, fit_response, guess_exposures
from learning.taf.calibrate.survey import survey
from learning.taf.calibrate.views import CLIPPED, code_noise, code_slope, look_up
from learning.taf.config import FitConfig

_BLACK, _BLANK_STOPS = 0.04, 3  # in codes, and how far from the rest a blank frame must be exposed
_OTHER_EXPOSURES = 2.0  # the doubt, as in `Reading`, of overruling the stated ones


def first_calibration(
    stack: Stack, frames: Reduced, longer_side_px: int, config: FitConfig
) -> Calibration:
    _check_none_is_blank(stack, frames)
    development, stated = frames.development, stack.known("ev")
    guessed = guess_exposures(frames.codes, frames.valid, development.tone)
    stated_ev = np.array(stated, float) + development.stops if stated else None
    ev = guessed + (development.stops if stated_ev is None else np.median(stated_ev))
    plan = stated_plan(stack, longer_side_px, frames.factor)
    # Frames far apart in exposure have too little in common.
    order = np.argsort(ev if np.ptp(ev) > 5 else -plan.focus, kind="stable").tolist()
    middle = order[len(order) // 2]
    registration = Registration.still(len(ev), frames.size)
    if config.flow:
        registration = align(frames, order, ev).around(middle, frames.size)
        if np.ptp(ev) < 1.1:  # an outline that clipping moves is not motion
            registration = with_flow(registration, frames, order, ev)
    if frames.extremes:
        defects = find_defects(frames.extremes, frames.codes, registration, frames.factor)
        frames = dataclasses.replace(frames, extremes=None, defects=defects)
        if len(defects):
            frames = read_reduced(frames.paths, frames.factor, frames)
    noise, response = code_noise(frames.codes, development.stretch), Response.assumed(ev)
    rough = Calibration(frames, registration, middle, response, plan, noise, stated_ev)

    keys = (
        np.sort(rough.most_unlike())
        if stack.known("focus_m") or np.ptp(ev) > 1.1
        else _evenly_spaced(rough)
    )
    exposed = _with_exposures(rough.only(keys))
    calibration = rough.following(keys, exposed)
    if exposed.stated_ev is None:
        calibration = dataclasses.replace(calibration, stated_ev=None)
    return with_focus(stack, calibration, longer_side_px, config)


def _evenly_spaced(calibration: Calibration) -> np.ndarray:
    count = len(calibration.plan.focus)
    spaced = np.linspace(0, count - 1, min(count, KEY_FRAMES)).round().astype(int)
    return np.union1d(spaced, calibration.reference)


def _with_exposures(rough: Calibration) -> Calibration:
    """Stated or measured, with a fitted tone curve or the usual one."""
    frames, registration, known = rough.frames, rough.registration, rough.frames.known_tone
    thumbnails = Thumbnails.of(frames, registration)
    measured = thumbnails.measured(rough.response.ev, frames.development.tone)

    def reading(response: Response, stated: bool, doubt: float) -> Reading[Calibration]:
        stated_ev = rough.stated_ev if stated else None
        found = dataclasses.replace(rough, response=response, stated_ev=stated_ev)
        return Reading(found, thumbnails.misfit(response), doubt)

    def readings(ev: np.ndarray, stated: bool, doubt: float) -> list[Reading[Calibration]]:
        plain = reading(Response.assumed(ev, known), stated, 1.1 * doubt)
        if max(np.ptp(ev), np.ptp(measured)) <= 0.1:
            return [plain]
        # Plain regions look the same at any blur.
        grey = frames.aligned(registration, [rough.reference])[0][0] @ LUMINANCE
        grey = cv2.GaussianBlur(grey, (0, 0), 2)
        calm = 1 / (1 + cv2.GaussianBlur(cv2.Laplacian(grey, -1) ** 2, (0, 0), 5) / 1e-5)
        interest, count = calm * evenly(grey), 300 * len(ev)
        patches = sample_patches(frames, registration, ev, interest, None, 2.5, count)
        return [
            reading(fit_response(patches, ev, stated, rough.noise, known), stated, doubt),
            plain,
        ]

    if rough.stated_ev is None:
        return decide(readings(measured, False, 1))
    found = readings(rough.stated_ev, True, 1)
    if min(one.misfit for one in found) > thumbnails.misfit(Response.assumed(measured, known)):
        found += readings(measured, False, _OTHER_EXPOSURES)
    return decide(found)


def with_focus(
    stack: Stack, calibration: Calibration, longer_side_px: int, config: FitConfig
) -> Calibration:
    """With the plan that the frames' blur supports, on the grid of the nearest-focused frame."""
    frames, registration, response = (
        calibration.frames,
        calibration.registration,
        calibration.response,
    )
    stated = stated_plan(stack, longer_side_px, frames.factor)
    calibration = dataclasses.replace(calibration, plan=stated)
    known = np.ptp(stated.focus) > 0
    keys = np.sort(calibration.most_unlike()) if known else _evenly_spaced(calibration)

    def linear(frame: int) -> tuple[np.ndarray, ...]:
        codes, seen = (x[0] for x in frames.aligned(registration, [frame]))
        # A dark frame's shadows show its noise and its black level, not its blur.
        bright = response.ev[frame] > response.ev.max() - 2
        lit = (cv2.blur(codes[..., 1], (9, 9)) > 0.13) | bright
        planes, gain = torch.from_numpy(codes).permute(2, 0, 1), 2 ** -response.stops[frame]
        tables = response.tone.linear * gain, code_slope(response.tone) * gain * calibration.noise
        radiance, sigma = (look_up(table, planes).permute(1, 2, 0).numpy() for table in tables)
        return radiance, sigma, seen & lit, cv2.inRange(codes, (-1, -1, -1), (CLIPPED,) * 3) == 0

    @cache
    def shown(key: int) -> np.ndarray:
        """At the brightest frame's exposure, where all clip alike, and in the reference's field."""
        light = linear(keys[key])[0] * np.float32(2 ** response.ev.max())
        left, top = -registration.matrices[calibration.reference, :2, 2].round().astype(int)
        return response.tone.encode(light[top : top + frames.size[1], left : left + frames.size[0]])

    blur = survey(linear, keys)

    def cues(focus: np.ndarray, slopes: np.ndarray) -> dict[str, float]:
        return near_far.cues(focus, slopes, blur, registration.scales[keys], shown)

    plan = plan_focus(stack, stated.only(keys), blur, np.ptp(response.ev) > 1, cues, config)
    if known:  # other frames lie between the keys as their distances do, or else as their files
        order = np.argsort(stated.focus[keys])
        focus = np.interp(stated.focus, stated.focus[keys][order], plan.focus[order])
    else:
        focus = np.interp(np.arange(len(stated.focus)), keys, plan.focus)
    focus[keys] = plan.focus
    plan = dataclasses.replace(plan, focus=focus, f_numbers=stated.f_numbers)

    # A nearly blank frame has little say: its alignment is the least sure and matters least.
    pairs = zip(frames.codes, frames.valid, strict=True)
    contrast = np.array([codes[::4, ::4][valid[::4, ::4]].var() for codes, valid in pairs])
    reference = registration.most_central(np.flatnonzero(focus == focus.max()), contrast)
    registration = registration.around(reference, frames.size)
    return dataclasses.replace(
        calibration, registration=registration, reference=reference, plan=plan
    )


def _check_none_is_blank(stack: Stack, frames: Reduced) -> None:
    """A flash that failed or a lens cap is no view of the scene. The end of a bracket may be."""
    sides = np.zeros(len(frames.codes))  # -1 for black and 1 for white
    for index, (codes, valid) in enumerate(zip(frames.codes, frames.valid, strict=True)):
        grey = cv2.blur(codes @ LUMINANCE, (3, 3))[valid]
        sides[index] = int((grey > CLIPPED).all()) - int((grey < _BLACK).all())
    if sides.all():
        return
    ev = np.array(stack.known("ev") or 0 * sides)
    for index in np.flatnonzero(sides).tolist():
        if sides[index] * (ev[index] - np.median(ev[sides == 0])) < _BLANK_STOPS:
            raise InputError(
                f"{stack.frames[index].path} is {'white' if sides[index] > 0 else 'black'} all "
                "over, and no stated exposure explains that: remove it, or pass it to --leave-out"
            )
