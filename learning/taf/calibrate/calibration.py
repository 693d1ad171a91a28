"""All that the solver knows of the camera: a first estimate, and what improves it."""

import dataclasses
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from imaging.errors import InputError
from imaging.stack import Stack
from imaging.tone import LUMINANCE, ToneCurve
from learning.taf.calibrate.bundle_adjustment import flatness, refine
from learning.taf.calibrate.focus_plan import FocusPlan, plan_focus
from learning.taf.calibrate.patches import sample_patches
from learning.taf.calibrate.reduced import Reduced
from learning.taf.calibrate.registration import Registration, register, with_parallax
from learning.taf.calibrate.response import Response, fit_response, guess_exposures
from learning.taf.calibrate.survey import survey
from learning.taf.calibrate.views import CLIPPED, Views, code_noise, code_slope, look_up, make_views
from learning.taf.config import FitConfig
from learning.taf.ops.filters import smooth, spread
from learning.taf.physics.camera import Optics

_MOST_PATCHES, _MOST_GAIN = 12000, 1.4
_BLACK, _BLANK_STOPS = 0.04, 3  # in codes, and how far from the rest a blank frame must be exposed
_TRIPOD_PX = 0.25  # smaller shake is more likely an error of alignment


@dataclass(frozen=True)
class Calibration:
    frames: Reduced
    registration: Registration
    reference: int  # the frame whose pixel grid the canvas extends
    response: Response
    plan: FocusPlan
    noise: float  # in codes
    stated_ev: np.ndarray | None

    @property
    def camera_response(self) -> Response:
        """`response` is that of the frames' codes. This is the camera's: for linear files, their
        own exposures, and sRGB to show them by."""
        if not self.frames.development.linear:
            return self.response
        return Response(
            ToneCurve.named("srgb"), self.response.stops - self.frames.development.stops
        )

    def optics(self, chosen: np.ndarray, device: torch.device) -> Optics:
        """In the canvas's pixels."""
        slopes = self.plan.slopes / self.registration.scales
        return Optics(
            *(torch.from_numpy(x[chosen]).float().to(device) for x in (self.plan.focus, slopes))
        )

    def views(self, chosen: np.ndarray, device: torch.device) -> Views:
        codes, seen = self.frames.aligned(self.registration, chosen.tolist())
        tone, stops = self.response.tone, self.response.stops[chosen]
        return make_views(
            codes, seen, tone, stops, self.optics(chosen, device), self.noise
        ).evened()

    def with_geometry(self, chosen: np.ndarray, views: Views, dioptres: Tensor) -> "Calibration":
        """Breathing, shake, focus and blur refined. The reference must be the first chosen."""
        plan = self.plan
        correction = refine(views, dioptres, plan.stated)
        # A frame that was not chosen moves with the chosen one nearest in focus.
        nearest = abs(plan.focus[:, None] - plan.focus[chosen]).argmin(1)
        nearest[chosen] = np.arange(len(chosen))
        matrices = self.registration.matrices @ correction.matrices[nearest]
        height, width = self.frames.valid[0].shape
        registration = dataclasses.replace(self.registration, matrices=matrices).steadied(
            self.reference, np.array([width - 1, height - 1]) / 2, _TRIPOD_PX / self.frames.factor
        )
        focus = (plan.focus + correction.focus[nearest]).clip(min=0)
        gain = plan.gain * correction.gain
        if plan.gain == 1:  # the survey has agreed with the stated lens
            gain = min(max(gain, 1 / _MOST_GAIN), _MOST_GAIN)
        return dataclasses.replace(
            self,
            plan=dataclasses.replace(plan, focus=focus, gain=gain),
            registration=registration,
        )

    def with_response(self, views: Views, dioptres: Tensor) -> "Calibration":
        """The tone curve and exposures refined, now that each patch's blur is known."""
        grey = views.compress(views.radiance[:, 1])
        # The curve shows where the frames differ: in exposure anywhere, in blur only on detail.
        change = smooth((grey - grey.mean(0)).square().mean(0), 6)
        change += 2e-4 if np.ptp(self.response.ev) > 0.5 else 1e-6
        clear = 1 - spread(1 - flatness(dioptres, float(views.optics.slope.mean())), 4)
        everyone = np.arange(len(self.frames.codes))
        blur_px = self.optics(everyone, dioptres.device).blur_px(dioptres).abs().cpu().numpy()
        interest = (clear * change.clamp(max=1e-3)).cpu().numpy()
        return self._refit(interest, blur_px, 2.0, 2000 + 300 * len(everyone))

    def as_bracket(self) -> "Calibration":
        """The same for frames that all have one blur, where small windows will do."""
        grey = self.frames.aligned(self.registration, [self.reference])[0][0] @ LUMINANCE
        return self._refit(_evenly(grey), None, 1.5, 1000 * len(self.frames.codes))

    def _refit(
        self, interest: np.ndarray, blur_px: np.ndarray | None, sigma_px: float, count: int
    ) -> "Calibration":
        ev = self.response.ev if self.stated_ev is None else self.stated_ev
        count = min(count, _MOST_PATCHES)
        patches = sample_patches(
            self.frames, self.registration, ev, interest, blur_px, sigma_px, count
        )
        stated, known = self.stated_ev is not None, self.frames.known_tone
        response = fit_response(patches, ev, stated, self.noise, known)
        return dataclasses.replace(self, response=response)


def first_calibration(
    stack: Stack, frames: Reduced, longer_side_px: int, config: FitConfig
) -> Calibration:
    """All that can be found without a depth map."""
    _check_none_is_blank(stack, frames)
    development, stated = frames.development, stack.known("ev")
    guessed = guess_exposures(frames.codes, frames.valid, development.tone)
    ev = (np.array(stated, float) if stated else guessed) + development.stops
    everyone, distances = np.arange(len(ev)), stack.known("focus_m")
    order = np.argsort(distances, kind="stable") if distances else everyone
    if np.ptp(ev) > 6:  # frames far apart in exposure have too little in common
        order = np.argsort(ev, kind="stable")
    names = [str(frame.path) for frame in stack.frames]
    middle = int(order[len(order) // 2])
    chained = register(frames.codes, frames.valid, order.tolist(), names)
    registration = chained.around(middle)
    noise, response = (
        code_noise(frames.codes, development.stretch),
        Response.assumed(ev, frames.known_tone),
    )

    if max(np.ptp(ev), np.ptp(guessed)) > 0.1:  # plain regions look the same at any blur
        grey = cv2.GaussianBlur(frames.aligned(registration, [middle])[0][0] @ LUMINANCE, (0, 0), 2)
        calm = 1 / (1 + cv2.GaussianBlur(cv2.Laplacian(grey, -1) ** 2, (0, 0), 5) / 1e-5)
        count = min(300 * len(ev), _MOST_PATCHES)
        patches = sample_patches(frames, registration, ev, calm * _evenly(grey), None, 2.5, count)
        response = fit_response(patches, ev, bool(stated), noise, frames.known_tone)

    def linear(frame: int) -> tuple[np.ndarray, ...]:
        codes, seen = (x[0] for x in frames.aligned(registration, [frame]))
        # A dark frame's shadows show its noise and its black level, not its blur.
        lit = (cv2.blur(codes[..., 1], (9, 9)) > 0.13) | (
            response.ev[frame] > response.ev.max() - 2
        )
        planes, gain = torch.from_numpy(codes).permute(2, 0, 1), 2 ** -response.stops[frame]
        tables = response.tone.linear * gain, code_slope(response.tone) * gain * noise
        radiance, sigma = (look_up(table, planes).permute(1, 2, 0).numpy() for table in tables)
        return radiance, sigma, seen & lit, cv2.inRange(codes, (-1, -1, -1), (CLIPPED,) * 3) == 0

    plan = plan_focus(
        stack, survey(map(linear, range(len(ev)))), longer_side_px, frames.factor, config
    )
    plan = dataclasses.replace(plan, notes=stack.notes + plan.notes)
    # A nearly blank frame has little say: its alignment is the least sure and matters least.
    contrast = np.array(
        [codes[valid].var() for codes, valid in zip(frames.codes, frames.valid, strict=True)]
    )
    reference = chained.most_central(np.flatnonzero(plan.focus == plan.focus.max()), contrast)
    registration = chained.around(reference)
    if np.ptp(plan.focus) > 0 and np.ptp(ev) < 1.1:  # an outline that clipping moves is not motion
        order = np.lexsort((everyone != reference, -plan.focus))
        registration = with_parallax(registration, frames.codes, frames.valid, order.tolist())
    frames = frames.without_spoilt(response.ev)
    return Calibration(
        frames, registration, reference, response, plan, noise, ev if stated else None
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
    for index in np.flatnonzero(sides):
        if sides[index] * (ev[index] - np.median(ev[sides == 0])) < _BLANK_STOPS:
            raise InputError(
                f"{stack.frames[index].path} is {'white' if sides[index] > 0 else 'black'} all "
                "over, and no stated exposure explains that: remove it, or pass it to --leave-out"
            )


def _evenly(grey: np.ndarray) -> np.ndarray:
    """Weights that give rare levels, such as a bracket's few highlights, their say."""
    level = (grey.clip(0, 1) * 15).astype(int)
    return 1 / np.sqrt(np.bincount(level.ravel())[level] + 50)
