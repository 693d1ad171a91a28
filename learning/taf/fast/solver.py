"""The fast solver: depth, a better calibration from it, depth again, and then the radiance."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from imaging.progress import Progress
from learning.devices import choose_device
from learning.taf.calibrate.calibration import Calibration
from learning.taf.calibrate.registration import Registration
from learning.taf.calibrate.response import Response
from learning.taf.calibrate.views import Views
from learning.taf.config import FitConfig
from learning.taf.fast.cost_volume import PLANES, cost_volume, least_cost
from learning.taf.fast.deconvolution import Merge, merge, solve_radiance
from learning.taf.fast.networks import Networks
from learning.taf.ops.filters import smooth
from learning.taf.ops.warps import enlargement, warp

MOST_FRAMES = 8  # in the sweep and the deconvolution
_WIDE_PX = 9
_SHORTFALL = 1.25  # the deconvolution's misfit is at least this many times the cost volume's
_TRUSTED = (
    2.6,
    4.0,
)  # squared residuals in noise levels: renders have 2 or less, photographs 5 or more


@dataclass(frozen=True)
class Scene:
    """On the calibration's canvas, at the reduced size."""

    radiance: np.ndarray  # (height, width, 3)
    dioptres: np.ndarray
    confidence: np.ndarray
    fields: bytes | None = None  # as in Result
    trust: float = 1.0  # how far the camera model reproduces the frames, and so `radiance` holds

    def on(self, own: Calibration, other: Calibration) -> "Scene":
        """From the canvas of one calibration onto that of the same frames at a finer size."""
        if own.frames.factor == other.frames.factor:
            return self
        to_photo, from_other = (
            enlargement(c.frames.factor) @ c.registration.matrices[c.reference]
            for c in (own, other)
        )
        matrix, size = np.linalg.inv(to_photo) @ from_other, other.registration.size
        planes = (self.radiance, self.dioptres, self.confidence)
        radiance, dioptres, confidence = (warp(p, matrix, size, cv2.INTER_LINEAR) for p in planes)
        return Scene(radiance, dioptres, confidence, trust=self.trust)


def solve(
    calibration: Calibration,
    config: FitConfig,
    progress: Progress,
    show: Callable[[np.ndarray], None] | None = None,
) -> tuple[Calibration, Scene]:
    device = choose_device(config.device)
    if calibration.plan.kind == "none":
        return _flat(held(calibration.as_bracket(), config), device)
    networks, calibration = Networks.load().to(device), held(calibration, config)
    chosen = calibration.most_unlike(MOST_FRAMES)
    planes = torch.linspace(*calibration.plan.depth_range, PLANES, device=device)

    progress("estimating depth", 0)
    views = calibration.views(chosen, device)
    # Calibration needs only a rough depth map, which half the size gives where blur is wide.
    # Frames that were much reduced have so little noise that half as wide will do.
    span_px = float(views.optics.slope.mean() * (planes[-1] - planes[0]))
    wide = span_px > _WIDE_PX / (2 if calibration.frames.factor > 2 else 1)
    rough = networks.depth.estimate(cost_volume(views.halved() if wide else views, planes), planes)
    dioptres = functional.interpolate(
        rough.dioptres[None, None], views.seen.shape[-2:], mode="bilinear"
    )[0, 0]
    if show:
        show(dioptres.cpu().numpy())
    progress("calibrating", 0.25)
    calibration = calibration.with_geometry(chosen, views, dioptres).with_response(views, dioptres)
    calibration = held(calibration, config)
    progress("refining depth", 0.4)
    views = calibration.views(chosen, device)
    evidence = cost_volume(views, planes)
    depth = networks.depth.estimate(evidence, planes)
    if show:
        show(depth.dioptres.cpu().numpy())
    progress("recovering radiance", 0.65)
    # Only the model knows what blur does to clipped light, and to frames at one focus.
    needed = (
        np.ptp(calibration.response.ev) > 1.5
        or calibration.plan.span_px == 0
        or config.method == "siren"
    )
    merged = merge(views, depth.dioptres)
    if not needed and _SHORTFALL * _on_detail(least_cost(evidence), views, merged) > _TRUSTED[1]:
        scene = _scene(merged.radiance.clamp(min=0), depth.dioptres, depth.confidence)
        return calibration, dataclasses.replace(scene, trust=0.0)
    solution = solve_radiance(views, depth.dioptres)
    radiance, dioptres = networks.polish.improve(views, solution, depth.dioptres, depth.confidence)
    # What one frame alone shows, such as a thing that moved, has no depth to be sharpened by.
    alone = smooth((views.seen.sum(0) < 2).to(radiance), 2)
    radiance = torch.lerp(radiance, merged.radiance.clamp(min=0), alone)
    trust = (
        1.0 if needed else np.interp(_on_detail(solution.misfit, views, merged), _TRUSTED, (1, 0))
    )
    scene = _scene(radiance, dioptres, depth.confidence)
    return calibration, dataclasses.replace(scene, trust=float(trust))


def _on_detail(plane: Tensor, views: Views, merged: Merge) -> float:
    """The median where there is detail. Any model reproduces a plain backdrop."""
    grey = merged.radiance[1]
    detailed = smooth((grey - smooth(grey, 6)) ** 2, 2) > views.noise[:, 1].amin(0) ** 2
    return float(plane[detailed].median().nan_to_num())


def _scene(radiance: Tensor, dioptres: Tensor, confidence: Tensor) -> Scene:
    planes_last = radiance.permute(1, 2, 0).contiguous()
    return Scene(planes_last.cpu().numpy(), dioptres.cpu().numpy(), confidence.cpu().numpy())


def _flat(calibration: Calibration, device: torch.device) -> tuple[Calibration, Scene]:
    views = calibration.views(calibration.most_unlike(MOST_FRAMES), device)
    dioptres = torch.full_like(views.seen[0, 0], calibration.plan.focus[0])
    radiance = merge(views, dioptres).radiance.clamp(min=0)
    return calibration, _scene(radiance, dioptres, 0 * dioptres)


def held(calibration: Calibration, config: FitConfig) -> Calibration:
    """Without what the configuration does not let the fit learn."""
    if not config.flow:
        still = Registration.still(len(calibration.plan.focus), calibration.frames.size)
        calibration = dataclasses.replace(calibration, registration=still)
    if config.tone_mapper == "explicit":
        stated = calibration.stated_ev
        response = Response.assumed(
            calibration.response.ev if stated is None else stated, calibration.frames.known_tone
        )
        calibration = dataclasses.replace(calibration, response=response)
    return calibration


def confidence_in(
    calibration: Calibration, dioptres: np.ndarray, device: torch.device
) -> np.ndarray:
    """The depth network's belief in another method's depth."""
    if calibration.plan.kind == "none":
        return np.zeros_like(dioptres)
    planes = torch.linspace(*calibration.plan.depth_range, PLANES, device=device)
    evidence = cost_volume(calibration.views(calibration.most_unlike(MOST_FRAMES), device), planes)
    depth = torch.from_numpy(dioptres).to(device)
    return Networks.load().to(device).depth.confidence_in(depth, evidence, planes).cpu().numpy()
