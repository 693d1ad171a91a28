"""From pictures to radiance, depth and the camera."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from imaging.optics import exposure_stops
from imaging.pictures import read_header
from imaging.progress import Progress, part, silent
from imaging.refocus import FARTHEST_M, Camera, FittedFrame, Result
from imaging.stack import Stack
from learning.devices import choose_device
from learning.taf.calibrate.breathing import breathing_views
from learning.taf.calibrate.calibration import Calibration, first_calibration
from learning.taf.calibrate.reduced import read_reduced
from learning.taf.config import FitConfig
from learning.taf.fast import solver
from learning.taf.ops.warps import enlargement
from learning.taf.siren import solve as siren
from learning.taf.upsample import detail
from learning.taf.upsample.highlights import whiten

_WIDEST_BLUR_PX = 32  # across the scene's depth; the networks have seen no more


def reconstruct(
    stack: Stack,
    config: FitConfig,
    progress: Progress = silent,
    show: Callable[[np.ndarray], None] | None = None,
) -> Result:
    """Recover the scene and the camera. `Result.notes` says what the pictures left open.

    `show` is given each estimate of the inverse depth as it comes.
    """
    choose_device(config.device)
    paths = [frame.path for frame in stack.frames]
    size = read_header(paths[0]).size
    # Time grows with pixels times frames, so a long stack is reduced further.
    load = size[0] * size[1] * max(1, min(len(paths), solver.MOST_FRAMES) / 5)
    factor = math.ceil(math.sqrt(load / (config.megapixels * 1e6)))
    for _ in range(2):
        progress("aligning", 0)
        frames = read_reduced(paths, factor)
        calibration = first_calibration(stack, frames, max(size), config)
        plan = calibration.plan
        excess = np.ptp(plan.focus) * np.median(plan.slopes) / _WIDEST_BLUR_PX
        coarser = min(math.ceil(factor * excess), min(size) // 96)
        if coarser <= factor:
            break
        factor = coarser

    solve, span = (
        (siren.solve, (0.01, 0.94)) if config.method == "siren" else (solver.solve, (0.15, 0.7))
    )
    merging, fields = part(progress, span[1], 0.95), None
    if plan.kind == "none" and config.method == "fast":
        calibration = solver.held(calibration.as_bracket(), config)
        radiance = detail.merge_exposures(paths, calibration, merging)
        dioptres = np.full(radiance.shape[:2], plan.focus[0], np.float32)
        confidence = np.zeros_like(dioptres)
    else:
        calibration, scene = solve(calibration, config, part(progress, *span), show)
        radiance, dioptres, confidence = scene.radiance, scene.dioptres, scene.confidence
        fields = scene.fields
        if frames.factor > 1:
            radiance = detail.add_detail(paths, calibration, scene, merging)
            jump = np.ptp(plan.depth_range) / 12
            dioptres = detail.enlarge_depth(scene, radiance, frames.factor, jump)
            confidence = cv2.resize(confidence, dioptres.shape[::-1])
    whiten(radiance, calibration.response)

    corner = (
        -calibration.registration.matrices[calibration.reference, :2, 2].round() * frames.factor
    )
    left, top = corner.astype(int).tolist()
    window = (left, top, *size)
    notes = plan.notes
    if not stack.known("ev") and np.ptp(calibration.response.ev) > 0.5:
        notes += (
            "No exposures were given, so they were estimated, and their scale is approximate.",
        )
    progress("done", 1)
    return Result(
        radiance,
        np.reciprocal(dioptres.clip(min=1 / FARTHEST_M, out=dioptres), out=dioptres),
        confidence[top : top + size[1], left : left + size[0]],
        window,
        plan.kind,
        _camera(stack, calibration, window),
        notes,
        fields,
    )


def _camera(stack: Stack, calibration: Calibration, window: tuple[int, int, int, int]) -> Camera:
    registration, plan, response = (
        calibration.registration,
        calibration.plan,
        calibration.camera_response,
    )
    frames = calibration.frames
    grow = enlargement(frames.factor)
    centre = (np.array(window[2:]) - 1) / 2
    fitted = []
    for index, frame in enumerate(stack.frames):
        matrix = grow @ registration.matrices[index] @ np.linalg.inv(grow)
        x, y = matrix[:2] @ (*(centre + window[:2]), 1) - centre
        red, green, blue = (2 ** (response.stops[index] - response.ev[index])).tolist()
        fitted.append(
            FittedFrame(
                frame.path.name,
                float(plan.focus[index]),
                float(plan.f_numbers[index]),
                float(response.ev[index]),
                (red, green, blue),
                float(registration.scales[index]),
                math.degrees(math.atan2(matrix[1, 0], matrix[0, 0])),
                (float(x), float(y)),
            )
        )
    seen = np.any([registration.field(i, valid) for i, valid in enumerate(frames.valid)], 0)
    views = breathing_views(tuple(fitted), calibration.reference, seen, window, frames.factor)
    iso, offset = float(np.median(stack.known("iso") or 100)), stack.ev_offset
    if offset is not None and not stack.known("f_number"):  # the stack's exposures count it as f/1
        offset -= exposure_stops(1, plan.f_numbers[0])
    return Camera(plan.lens, plan.gain, response.tone, offset, iso, tuple(fitted), views)
