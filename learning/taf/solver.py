"""The fast solver: depth, a better calibration from it, depth again, and then the radiance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from imaging.progress import Progress
from learning.taf.calibration import Calibration
from learning.taf.networks import Networks
from learning.taf.radiance import solve_radiance
from learning.taf.sweep import PLANES, sweep

MOST_FRAMES = 8  # in the sweep and the deconvolution; at full size, all frames give detail
_WIDE_PX = 9


@dataclass(frozen=True)
class Scene:
    """On the calibration's canvas, at the reduced size."""

    radiance: np.ndarray  # (height, width, 3)
    dioptres: np.ndarray
    confidence: np.ndarray


def solve(
    calibration: Calibration,
    networks: Networks,
    progress: Progress,
    show: Callable[[np.ndarray], None] | None = None,
) -> tuple[Calibration, Scene]:
    device = next(networks.parameters()).device
    chosen = _chosen_frames(calibration)
    planes = torch.linspace(*calibration.plan.depth_range, PLANES, device=device)

    progress("estimating depth", 0)
    views = calibration.views(chosen, device)
    # Calibration needs only a rough depth map, which half the size gives where blur is wide.
    wide = float(views.optics.slope.mean() * (planes[-1] - planes[0])) > _WIDE_PX
    rough = networks.depth.estimate(sweep(views.halved() if wide else views, planes), planes)
    dioptres = functional.interpolate(
        rough.dioptres[None, None], views.seen.shape[-2:], mode="bilinear"
    )[0, 0]
    if show:
        show(dioptres.cpu().numpy())
    progress("calibrating", 0.25)
    calibration = calibration.with_geometry(chosen, views, dioptres).with_response(views, dioptres)
    progress("refining depth", 0.4)
    views = calibration.views(chosen, device)
    depth = networks.depth.estimate(sweep(views, planes), planes)
    if show:
        show(depth.dioptres.cpu().numpy())
    progress("recovering radiance", 0.65)
    solution = solve_radiance(views, depth.dioptres)
    radiance, dioptres = networks.polish.improve(views, solution, depth.dioptres, depth.confidence)
    planes_last = radiance.permute(1, 2, 0), dioptres, depth.confidence
    return calibration, Scene(*(x.contiguous().cpu().numpy() for x in planes_last))


def _chosen_frames(calibration: Calibration) -> np.ndarray:
    """The reference, then each time the frame least like those already chosen."""
    plan = calibration.plan
    settings = np.c_[4 * plan.focus, calibration.response.ev, np.log2(plan.f_numbers)]
    settings /= [max(np.ptp(plan.focus), 1e-9), 4, 2]
    distances = np.linalg.norm(settings[:, None] - settings, axis=-1) + 1 - np.eye(len(settings))
    chosen = [calibration.reference]
    while len(chosen) < min(MOST_FRAMES, len(settings)):
        chosen.append(int(distances[chosen].min(0).argmax()))
    return np.array(chosen)
