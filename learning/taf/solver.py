"""The fast solver: calibrate the camera and recover the scene, at the reduced size."""

import dataclasses
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from imaging.progress import Progress
from imaging.stack import Stack
from imaging.tone import LUMINANCE, ToneCurve
from learning.taf.camera import Optics
from learning.taf.config import FitConfig
from learning.taf.focus_plan import FocusPlan, plan_focus
from learning.taf.networks import Networks
from learning.taf.radiance import solve_radiance
from learning.taf.reduced import Reduced
from learning.taf.refine import flatness, refine
from learning.taf.registration import Registration, register, with_parallax
from learning.taf.response import Response, fit_response, guess_exposures, sample_patches
from learning.taf.survey import survey
from learning.taf.sweep import PLANES, sweep
from learning.taf.views import CLIPPED, Views, code_noise, code_slope, look_up, make_views, smooth

MOST_FRAMES = 10  # in the sweep and the deconvolution; all frames give detail


@dataclass(frozen=True)
class Calibration:
    registration: Registration
    reference: int  # the frame whose pixel grid the canvas extends
    response: Response
    plan: FocusPlan
    noise: float  # in codes

    def optics(self, frames: np.ndarray, factor: int, device: torch.device) -> Optics:
        """In the canvas's pixels."""
        slopes = self.plan.slopes(factor) / self.registration.scales
        return Optics(*(torch.tensor(x[frames], dtype=torch.float32, device=device) for x in (self.plan.focus, slopes)))


@dataclass(frozen=True)
class Scene:
    radiance: np.ndarray  # (height, width, 3) on the canvas
    dioptres: np.ndarray
    confidence: np.ndarray


def first_calibration(stack: Stack, frames: Reduced, longer_side_px: int, config: FitConfig) -> Calibration:
    """All that can be found without a depth map."""
    stated_ev = stack.known("ev")
    ev = np.array(stated_ev) if stated_ev else guess_exposures(frames.codes, frames.valid)
    distances = stack.known("focus_m")
    everyone = np.arange(len(ev))
    order = np.argsort(distances, kind="stable") if distances else everyone
    if np.ptp(ev) > 6:  # frames far apart in exposure have too little in common
        order = np.argsort(ev, kind="stable")
    names = [str(frame.path) for frame in stack.frames]
    middle = int(order[len(order) // 2])
    registration = register(frames.codes, frames.valid, order.tolist(), names).around(middle)
    noise = code_noise(frames.codes)

    response = Response(ToneCurve.named("srgb"), np.repeat(ev[:, None], 3, 1))
    if np.ptp(guess_exposures(frames.codes, frames.valid) if stated_ev else ev) > 0.05 or np.ptp(ev) > 0.05:
        grey = cv2.GaussianBlur(frames.aligned(registration, [middle])[0][0] @ LUMINANCE, (0, 0), 2)
        calm = 1 / (1 + (cv2.GaussianBlur(cv2.Laplacian(grey, -1) ** 2, (0, 0), 5) / 1e-5))
        patches = sample_patches(frames.codes, frames.valid, registration, ev, calm * _evenly(grey), None, 2.5, 300 * len(ev))
        response = fit_response(patches, ev, bool(stated_ev), noise, shape=np.ptp(ev) > 1)

    def linear(frame: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        codes, seen = (x[0] for x in frames.aligned(registration, [frame]))
        planes, gain = torch.from_numpy(codes).permute(2, 0, 1), 2 ** -response.stops[frame]
        tables = response.tone.linear * gain, code_slope(response.tone) * gain * noise
        radiance, sigma = (look_up(table, planes).permute(1, 2, 0).numpy() for table in tables)
        return radiance, sigma, seen & (codes[..., 1] < CLIPPED)

    plan = plan_focus(stack, survey(map(linear, range(len(ev)))), longer_side_px, frames.factor, config)
    # Of the nearest-focused frames, the one with the most ordinary exposure.
    reference = int(np.lexsort((abs(response.ev - np.median(response.ev)).round(), -plan.focus))[0])
    registration = registration.around(reference)
    if np.ptp(plan.focus) > 0:
        order = np.lexsort((everyone != reference, -plan.focus))
        registration = with_parallax(registration, *frames.aligned(registration, everyone), order.tolist())
    return Calibration(registration, reference, response, plan, noise)


def _evenly(grey: np.ndarray) -> np.ndarray:
    """Weights that give rare levels, such as a bracket's few highlights, their say."""
    level = (grey.clip(0, 1) * 15).astype(int)
    return 1 / np.sqrt(np.bincount(level.ravel())[level] + 50)


def calibrate_bracket(stack: Stack, frames: Reduced, calibration: Calibration) -> Calibration:
    """Refine the response of frames that all have the same blur, from small windows."""
    ev = np.array(stack.known("ev") or calibration.response.ev)
    middle = frames.aligned(calibration.registration, [calibration.reference])[0][0]
    patches = sample_patches(
        frames.codes, frames.valid, calibration.registration, ev, _evenly(middle @ LUMINANCE), None, 1.5, 1000 * len(ev)
    )
    response = fit_response(patches, ev, bool(stack.known("ev")), calibration.noise, shape=np.ptp(ev) > 0.3)
    return dataclasses.replace(calibration, response=response)


def solve(
    stack: Stack, frames: Reduced, calibration: Calibration, networks: Networks, progress: Progress
) -> tuple[Calibration, Scene]:
    """Depth, a better calibration from it, depth again, and then the radiance."""
    chosen = _chosen_frames(calibration)
    planes = torch.linspace(*calibration.plan.depth_range, PLANES, device=networks.device)

    def see() -> Views:
        optics = calibration.optics(chosen, frames.factor, networks.device)
        codes, seen = frames.aligned(calibration.registration, chosen)
        response = calibration.response
        return make_views(codes, seen, response.tone, response.stops[chosen], optics, calibration.noise)

    progress("estimating depth", 0)
    views = see()
    dioptres, confidence = networks.depth.estimate(sweep(views, planes), planes)
    progress("calibrating", 0.25)
    calibration = _with_geometry(calibration, chosen, views, dioptres)
    calibration = _with_response(stack, frames, calibration, views, dioptres)
    progress("refining depth", 0.45)
    views = see()
    evidence = sweep(views, planes)
    dioptres, confidence = networks.depth.estimate(evidence, planes)
    progress("recovering radiance", 0.7)
    solution = solve_radiance(views, dioptres)
    radiance, dioptres = networks.polish.apply_to(views, solution, evidence, dioptres, confidence, planes)
    arrays = (x.contiguous().cpu().numpy() for x in (radiance.permute(1, 2, 0), dioptres, confidence))
    return calibration, Scene(*arrays)


def _chosen_frames(calibration: Calibration) -> np.ndarray:
    """The reference, then each time the frame least like those already chosen."""
    plan = calibration.plan
    settings = np.c_[4 * plan.focus, calibration.response.ev, np.log2(plan.f_numbers)]
    settings /= [max(np.ptp(plan.focus), 1e-9), 4, 2]
    distances = np.linalg.norm(settings[:, None] - settings, axis=-1) + 1e-6 * (1 - np.eye(len(settings)))
    chosen = [calibration.reference]
    while len(chosen) < min(MOST_FRAMES, len(settings)):
        chosen.append(int(distances[chosen].min(0).argmax()))
    return np.array(chosen)


def _with_geometry(calibration: Calibration, chosen: np.ndarray, views: Views, dioptres: Tensor) -> Calibration:
    plan, registration = calibration.plan, calibration.registration
    correction = refine(views, dioptres, plan.stated)
    # A frame that was not chosen moves with the chosen one nearest in focus.
    nearest = abs(plan.focus[:, None] - plan.focus[chosen]).argmin(1)
    nearest[chosen] = np.arange(len(chosen))
    matrices = registration.matrices @ correction.matrices[nearest]
    focus = (plan.focus + correction.focus[nearest] * (np.ptp(plan.focus) > 0)).clip(min=0)
    plan = dataclasses.replace(plan, focus=focus, gain=plan.gain * correction.gain)
    return dataclasses.replace(calibration, plan=plan, registration=dataclasses.replace(registration, matrices=matrices))


def _with_response(stack: Stack, frames: Reduced, calibration: Calibration, views: Views, dioptres: Tensor) -> Calibration:
    stated = stack.known("ev")
    ev = np.array(stated or calibration.response.ev)
    grey = views.compress(views.radiance[:, 1])
    # The curve shows where the frames differ: in exposure anywhere, in blur only on detail.
    change = smooth((grey - grey.mean(0)).square().mean(0), 6) + (2e-4 if np.ptp(ev) > 0.5 else 1e-6)
    interest = flatness(dioptres, float(views.optics.slope.mean())) * change.clamp(max=1e-3)
    optics = calibration.optics(np.arange(len(ev)), frames.factor, dioptres.device)
    blur_px = optics.blur_px(dioptres).abs().cpu().numpy()
    patches = sample_patches(frames.codes, frames.valid, calibration.registration, ev, interest.cpu().numpy(), blur_px, 2.0, 2000 + 300 * len(ev))
    return dataclasses.replace(calibration, response=fit_response(patches, ev, bool(stated), calibration.noise, shape=True))
