"""From pictures to radiance, depth and the camera."""

import dataclasses
import itertools
import math
from collections.abc import Callable
from functools import reduce

import cv2
import numpy as np

from imaging.optics import exposure_stops
from imaging.pictures import read_header
from imaging.progress import Progress, part, silent
from imaging.refocus import FARTHEST_M, Camera, FittedFrame, Result
from imaging.stack import Stack
from learning.devices import choose_device
from learning.taf.calibrate.alignment import keeping_shapes
from learning.taf.calibrate.breathing import breathing_views
from learning.taf.calibrate.calibration import Calibration
from learning.taf.calibrate.first_look import first_calibration, with_focus
from learning.taf.calibrate.moving import without_moving_things
from learning.taf.calibrate.overruled import changed_settings
from learning.taf.calibrate.reduced import read_reduced
from learning.taf.check import Agreement, check_one_sweep, compare
from learning.taf.config import FitConfig
from learning.taf.fast import solver
from learning.taf.fast.solver import Scene
from learning.taf.ops.warps import enlargement, shrink
from learning.taf.siren import solve as siren
from learning.taf.upsample import detail
from learning.taf.upsample.depth_from_focus import completed
from learning.taf.upsample.highlights import whiten

# The blur across the focus: the networks have seen no more, and with less they see little.
_WIDEST_BLUR_PX, _FAINTEST_BLUR_PX = 32, 3


def reconstruct(
    stack: Stack,
    config: FitConfig,
    progress: Progress = silent,
    show: Callable[[np.ndarray], None] | None = None,
) -> Result:
    choose_device(config.device)
    size = read_header(stack.frames[0].path).size
    progress("aligning", 0)
    whole = _calibrated(stack, size, config)
    notes = stack.notes + whole.plan.notes
    if whole.plan.kind != "none" and config.flow:
        check_one_sweep(whole)
    if whole.plan.kind == "none" and config.method == "fast":
        keys = whole.most_unlike()
        whole = whole.following(keys, solver.held(whole.only(keys).as_bracket(), config))

    anchor = None
    scene: Scene | None
    if config.method == "siren":
        start = whole.at(_solver_factor(whole, size))
        calibration, scene = siren.solve(start, config, part(progress, 0.01, 0.94), show)
        whole, merging = calibration, part(progress, 0.94, 0.95)
    else:
        # Frames that were never aligned differ everywhere, which is no sign of a moving thing.
        calibration, anchor = without_moving_things(whole) if config.flow else (whole, None)
        calibration, scene = _solved(calibration, size, config, part(progress, 0.15, 0.7), show)
        merging = part(progress, 0.7, 0.95)
    factor = calibration.frames.factor
    if scene is None:
        radiance = detail.merge_exposures(calibration, merging)
        flat = np.full(calibration.registration.size[::-1], calibration.plan.focus[0], np.float32)
        scene = Scene(shrink(radiance, factor), flat, 0 * flat)
        dioptres = cv2.resize(flat, radiance.shape[1::-1])
    else:
        radiance, dioptres = scene.radiance, scene.dioptres

    names = [frame.path.name for frame in stack.frames]
    agreement = compare(
        dataclasses.replace(calibration, frames=whole.frames), scene.radiance, scene.dioptres
    )
    # The paper's method is a baseline, and --no-flow asks for the frames as they lie.
    notes += agreement.verdict(names, refuse=config.method == "fast" and config.flow)
    if anchor is not None:
        notes += (
            "Where the frames disagree, as where things moved, the picture follows "
            f"{names[anchor]}.",
        )
    if (gap := np.diff(np.sort(calibration.response.ev)).max()) > detail.WIDEST_GAP_STOPS:
        notes += (f"Exposures lie {gap:.0f} stops apart, so light between them has false colours.",)
    if radiance is scene.radiance and factor > 1:
        radiance = detail.add_detail(calibration, scene, merging)
        jump = np.ptp(calibration.plan.depth_range) / 12
        dioptres = detail.enlarge_depth(scene, radiance, factor, jump)
    whiten(radiance, calibration.response)

    corner = -calibration.registration.matrices[calibration.reference, :2, 2].round() * factor
    left, top = corner.astype(int).tolist()
    window = (left, top, *size)
    confidence, unexplained = (
        cv2.resize(plane, dioptres.shape[::-1])[top : top + size[1], left : left + size[0]]
        for plane in (scene.confidence * (1 - agreement.usual), agreement.worst)
    )
    camera = _camera(stack, calibration, window, agreement)
    progress("done", 1)
    return Result(
        radiance,
        np.reciprocal(dioptres.clip(min=1 / FARTHEST_M, out=dioptres), out=dioptres),
        confidence,
        window,
        calibration.plan.kind,
        camera,
        notes + changed_settings(stack, camera, calibration.plan.stated),
        scene.fields,
        unexplained,
    )


def _calibrated(stack: Stack, size: tuple[int, int], config: FitConfig) -> Calibration:
    """At the working size, or at a finer one where blur hardly survives the reduction."""
    # Time grows with pixels times frames, so a long stack is reduced further.
    load = size[0] * size[1] * max(1, min(len(stack.frames), solver.MOST_FRAMES) / 5)
    factor = math.ceil(math.sqrt(load / (config.megapixels * 1e6)))
    paths = [frame.path for frame in stack.frames]
    calibration = first_calibration(stack, read_reduced(paths, factor), max(size), config)
    plan = calibration.plan
    sweep = plan.span_px > 0 or (plan.kind == "none" and np.ptp(calibration.response.ev) < 1)
    if sweep and plan.span_px < _FAINTEST_BLUR_PX and factor > 1:
        finer = with_focus(stack, calibration.at(math.ceil(factor / 2)), max(size), config)
        free = config.depth_megapixels is None and config.method == "fast"
        calibration = finer if free and finer.plan.kind != "none" else finer.at(factor)
    frames = calibration.frames.without_spoilt(calibration.response.ev)
    registration = keeping_shapes(calibration.registration, frames)
    return dataclasses.replace(calibration, frames=frames, registration=registration)


def _solver_factor(calibration: Calibration, size: tuple[int, int]) -> int:
    factor = calibration.frames.factor
    enough = math.ceil(factor * calibration.plan.span_px / _WIDEST_BLUR_PX)
    return max(factor, min(enough, min(size) // 96))


def _solved(
    calibration: Calibration,
    size: tuple[int, int],
    config: FitConfig,
    progress: Progress,
    show: Callable[[np.ndarray], None] | None,
) -> tuple[Calibration, Scene | None]:
    """The scene at the working size. Frames of one blur need none."""
    if calibration.plan.kind == "none":
        return calibration, None
    keys, factor = (
        calibration.most_unlike(2 * solver.MOST_FRAMES),
        _solver_factor(calibration, size),
    )
    small, scene = solver.solve(
        calibration.only(keys).at(factor), config, part(progress, 0, 0.85), show
    )
    calibration = calibration.following(keys, small)
    progress("stacking", 0.85)
    coarseness = factor / calibration.frames.factor
    return calibration, completed(calibration, scene.on(small, calibration), coarseness)


def _camera(
    stack: Stack, calibration: Calibration, window: tuple[int, int, int, int], agreement: Agreement
) -> Camera:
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
                round(float(agreement.psnr_db[index]), 2),
                round(float(agreement.unexplained[index]), 4),
            )
        )
    seen = reduce(np.logical_or, itertools.starmap(registration.field, enumerate(frames.valid)))
    views = breathing_views(tuple(fitted), calibration.reference, seen, window, frames.factor)
    iso, offset = float(np.median(stack.known("iso") or 100)), stack.ev_offset
    if offset is not None and not stack.known("f_number"):  # the stack's exposures count it as f/1
        offset -= exposure_stops(1, plan.f_numbers[0])
    return Camera(plan.lens, plan.gain, response.tone, offset, iso, tuple(fitted), views)
