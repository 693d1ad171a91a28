"""All that the solver knows of the camera, and what improves it."""

import dataclasses
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from imaging.tone import LUMINANCE, ToneCurve
from learning.taf.calibrate.bundle_adjustment import flatness, refine
from learning.taf.calibrate.evidence import Reading, decide
from learning.taf.calibrate.exposure import Thumbnails
from learning.taf.calibrate.focus_plan import FocusPlan
from learning.taf.calibrate.patches import sample_patches
from learning.taf.calibrate.reduced import Reduced, read_reduced
from learning.taf.calibrate.registration import Registration
from learning.taf.calibrate.response import Response, fit_response
from learning.taf.calibrate.views import Views, code_noise, make_views
from learning.taf.ops.filters import smooth, spread
from learning.taf.ops.warps import enlargement, shrink, warp
from learning.taf.physics.camera import Optics

_MOST_PATCHES, _MOST_GAIN = 12000, 1.4
KEY_FRAMES = 40
_UNFITTED = 1.3  # the doubt, as in `Reading`, of a response that the patches have not refined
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

    def only(self, keys: np.ndarray) -> "Calibration":
        """For some of the frames, which include the reference."""
        return Calibration(
            self.frames.only(keys),
            self.registration.only(keys),
            keys.tolist().index(self.reference),
            Response(self.response.tone, self.response.stops[keys]),
            self.plan.only(keys),
            self.noise,
            None if self.stated_ev is None else self.stated_ev[keys],
        )

    def at(self, factor: int) -> "Calibration":
        """With the photographs read again at another size."""
        if factor == self.frames.factor:
            return self
        frames = read_reduced(self.frames.paths, factor, self.frames)
        zoom = self.frames.factor / factor
        to_old = enlargement(1 / zoom)
        valid = [
            new
            if old.all()
            else warp(old.astype(np.float32), to_old, frames.size, cv2.INTER_LINEAR) > 0.9
            for new, old in zip(frames.valid, self.frames.valid, strict=True)
        ]
        return dataclasses.replace(
            self,
            frames=dataclasses.replace(frames, valid=valid),
            registration=self.registration.around(self.reference, frames.size, zoom),
            plan=dataclasses.replace(self.plan, factor=factor),
            noise=code_noise(frames.codes, frames.development.stretch),
        )

    def following(self, keys: np.ndarray, refined: "Calibration") -> "Calibration":
        """With what was learned from `only(keys)`. Other frames follow the key most like them."""
        nearest = self.distances(keys).argmin(1)
        registration, plan, tone = self.registration, self.plan, refined.response.tone
        if refined.frames.factor == self.frames.factor:  # a coarser alignment is no better
            change = np.linalg.inv(registration.matrices[keys]) @ refined.registration.matrices
            matrices = registration.matrices @ change[nearest]
            registration = dataclasses.replace(registration, matrices=matrices)
        focus = (plan.focus + (refined.plan.focus - plan.focus[keys])[nearest]).clip(0)
        stops = refined.response.stops[nearest]
        if others := sorted(set(range(len(focus))) - set(keys.tolist())):
            thumbnails = Thumbnails.of(self.frames, registration)
            for frame, key in zip(others, keys[nearest[others]], strict=True):
                more = thumbnails.stops_between(key, frame, tone)
                rough = self.response.ev[frame] - self.response.ev[key]
                stops[frame] += rough if more is None else more
        return dataclasses.replace(
            self,
            registration=registration,
            response=Response(tone, stops),
            plan=dataclasses.replace(plan, focus=focus, gain=refined.plan.gain),
        )

    def distances(self, others: np.ndarray) -> np.ndarray:
        """(frames, others): how unlike they are in focus, exposure and aperture."""
        plan, index = self.plan, np.arange(len(self.plan.focus))
        settings = np.c_[4 * plan.focus, self.response.ev, np.log2(plan.f_numbers), index]
        settings /= [max(np.ptp(plan.focus), 1e-9), 4, 2, 1e3 * len(index)]
        return np.linalg.norm(settings[:, None] - settings[others], axis=-1)

    def most_unlike(self, count: int = KEY_FRAMES) -> np.ndarray:
        """The reference, then each time the frame least like those already chosen."""
        chosen = np.array([self.reference])
        while len(chosen) < min(count, len(self.plan.focus)):
            chosen = np.r_[chosen, self.distances(chosen).min(1).argmax()]
        return chosen

    def shrunk(self, index: int, factor: int) -> tuple[np.ndarray, np.ndarray]:
        """A frame on a reduced canvas: codes of about its mean light, and where it has data."""
        codes = self.registration.resample(index, self.frames.codes[index], cv2.INTER_LINEAR)
        seen = self.registration.field(index, self.frames.valid[index]) * np.uint8(255)
        return np.sqrt(shrink(codes * codes, factor)), shrink(seen, factor) == 255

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
        nearest = self.distances(chosen).argmin(1)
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
        return self._refit(evenly(grey), None, 1.5, 1000 * len(self.frames.codes))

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
        judge = Thumbnails.of(self.frames, self.registration).misfit
        readings = [Reading(response, judge(response))]
        readings.append(Reading(self.response, judge(self.response), _UNFITTED))
        return dataclasses.replace(self, response=decide(readings))


def evenly(grey: np.ndarray) -> np.ndarray:
    """Weights that give rare levels, such as a bracket's few highlights, their say."""
    level = (grey.clip(0, 1) * 15).astype(int)
    return 1 / np.sqrt(np.bincount(level.ravel())[level] + 50)
