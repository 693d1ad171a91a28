"""Fitting the paper's networks to a stack, and reading a scene and a calibration from them."""

import dataclasses
import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from imaging.progress import Progress, part
from imaging.refocus import FARTHEST_M
from imaging.tone import ToneCurve
from learning.devices import choose_device
from learning.taf.calibrate.calibration import Calibration
from learning.taf.calibrate.registration import Registration
from learning.taf.calibrate.response import Response
from learning.taf.config import FitConfig
from learning.taf.fast import solver
from learning.taf.fast.solver import Scene
from learning.taf.ops.warps import pixel_grid
from learning.taf.siren.distil import Distil
from learning.taf.siren.fields import Fields
from learning.taf.siren.files import to_bytes
from learning.taf.siren.objective import WIDEST_PX, Objective
from learning.taf.siren.perceptual import Perceptual
from learning.taf.siren.presets import PRESETS, Stage
from learning.taf.siren.sines import quick_type
from learning.training import Schedule, claim_run, train

_DISTIL_STEPS, _DISTIL_RATE, _WARM_RATE = 3, 2e-3, 2e-5  # the first for each iteration
_SLOWER = (("tone", 0.05), ("flow", 0.2))
_GREY, _HEADROOM = 0.18, 4.0  # above the darkest frame's white, nothing holds the radiance


def solve(
    calibration: Calibration,
    config: FitConfig,
    progress: Progress,
    show: Callable[[np.ndarray], None] | None = None,
) -> tuple[Calibration, Scene]:
    if not config.checkpoint:
        with tempfile.TemporaryDirectory() as folder:
            return solve(
                calibration, dataclasses.replace(config, checkpoint=Path(folder)), progress, show
            )
    device, preset = choose_device(config.device), PRESETS[config.preset]
    perceptual = Perceptual(config.perceptual).to(device) if config.perceptual else None
    claim_run(config.checkpoint, "afterlens.taf-fit", _identity(calibration, config))
    paper, scene = config.preset == "paper", None
    if config.start == "fast" or (config.start == "auto" and not paper):
        calibration, scene = solver.solve(calibration, config, part(progress, 0, 0.02), show)
    elif calibration.stated_ev is not None:
        calibration = dataclasses.replace(
            calibration, response=Response.assumed(calibration.stated_ev)
        )
    fields = starting_fields(calibration, config, scene).to(device)
    fields.hidden_type = quick_type(device) if preset.mixed_precision else None
    iterations = config.iterations or preset.iterations

    def shown(step: int, loss: float) -> str:
        if show:
            grid = pixel_grid(*map(int, fields.size))
            show(fields.pictures(grid)[1])
        return ""

    def run(name: str, loss: Callable[[int], torch.Tensor], plan: Schedule, *span: float) -> None:
        assert config.checkpoint
        with torch.enable_grad():
            saved = config.checkpoint / f"{name}.safetensors"
            train(fields, loss, plan, saved, part(progress, *span), shown)

    done, stages = 0.02, preset.stages
    if scene:
        plan = Schedule(_DISTIL_STEPS * iterations, rate=_DISTIL_RATE, decay=0)
        run("start", Distil(fields, calibration, scene), plan, done, 0.5)
        done, stages = 0.5, (Stage(1, 1, stages[-1].rate if paper else _WARM_RATE),)
    span = 0.98 - done
    for index, stage in enumerate(stages):
        implicit = config.tone_mapper == "implicit" and not calibration.frames.known_tone
        factor = min(stage.factor, max(1, int(fields.size.min()) // 32))
        loss = Objective(fields, calibration, factor, preset.patch_px, implicit, perceptual)
        if paper:
            steps = iterations * len(fields.ev)
            plan = Schedule(steps, rate=stage.rate, optimiser="adam", steady=True)
        else:
            steps = round(stage.share * iterations)
            plan = Schedule(steps, rate=stage.rate, decay=0, slower=_SLOWER)
        run(f"stage-{index}", loss, plan, done, done + span * stage.share)
        done += span * stage.share
    progress("reading the networks", done)
    fields.hidden_type = None
    return _read(fields, calibration, config)


def _identity(calibration: Calibration, config: FitConfig) -> dict[str, object]:
    """What a checkpoint must share with this fit. The paper's steady rate can go on for longer."""
    digest, plan = hashlib.sha256(), calibration.plan
    for codes in calibration.frames.codes:
        digest.update(codes.tobytes())
    free = {"device", "checkpoint"} | ({"iterations"} if config.preset == "paper" else set())
    stated = (plan.focus if plan.stated else None, plan.f_numbers, calibration.stated_ev)
    return {name: value for name, value in vars(config).items() if name not in free} | {
        "frames": digest.hexdigest(),
        "lens": dataclasses.astuple(plan.lens),
        "settings": [None if values is None else values.tolist() for values in stated],
    }


def starting_fields(calibration: Calibration, config: FitConfig, scene: Scene | None) -> Fields:
    """The paper's start knows nothing. The others take the alignment, and a tone curve."""
    plan, shapes = calibration.plan, PRESETS[config.preset].shapes
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        fields = Fields(
            shapes if config.flow else dataclasses.replace(shapes, flow=None), len(plan.focus)
        )
    fields.reference.fill_(calibration.reference)
    fields.tone.make_rising()
    fields.size.copy_(torch.tensor(calibration.frames.valid[0].shape[::-1]))
    fields.stated_focus.copy_(torch.from_numpy(plan.focus))
    fields.middle_dioptres.fill_(max(sum(plan.depth_range) / 2, plan.focus.mean(), 1e-3))
    if scene or config.preset != "paper":
        matrices = solver.held(calibration, config).registration.matrices
        base = matrices[calibration.reference] @ np.linalg.inv(matrices)
        fields.base.copy_(torch.from_numpy(base[:, :2]))
        fields.tone.match(calibration.response.tone if scene else ToneCurve.named("srgb"))
        fields.depth.start_at(0, 0.1)
        if fields.flow:
            fields.flow.start_at(0, 0)
    if scene or config.preset != "paper" or config.tone_mapper == "explicit":
        fields.radiance.start_at(np.log(_GREY))  # these curves are flat at 1
    return fields


@torch.no_grad()
def _read(fields: Fields, calibration: Calibration, config: FitConfig) -> tuple[Calibration, Scene]:
    reference, frames = calibration.reference, range(len(fields.ev))
    width, height = map(int, fields.size)
    to_fields = np.stack([fields.similarity(frame) for frame in frames])
    registration = Registration(np.linalg.inv(to_fields), (width, height)).around(
        reference, (width, height)
    )
    canvas = pixel_grid(*registration.size)

    def seen_at(frame: int) -> np.ndarray:
        matrix = registration.matrices[frame]
        return canvas @ matrix[:2, :2].T + matrix[:2, 2]

    if calibration.frames.factor > 1:  # the photographs' detail must follow the whole flow
        located = np.stack([fields.locate_anywhere(frame, seen_at(frame)) for frame in frames])
        flows = (located[reference] - located) @ np.linalg.inv(to_fields[reference, :2, :2]).T
        registration = dataclasses.replace(registration, flows=flows.astype(np.float32))

    change, middle = fields.ev.detach().cpu().numpy(), np.median(calibration.response.ev)
    stops = calibration.response.stops + (change - change.mean())[:, None]
    fields.gain.fill_(2 ** (change.mean() - middle))
    tone = calibration.frames.known_tone or ToneCurve.named("srgb")
    if config.tone_mapper == "implicit" and not calibration.frames.known_tone:
        sample = fields.pictures(pixel_grid(width, height)[::2, ::2])[0]
        tone, white = fields.tone.curve(float(np.percentile(sample, 99.9) * 2 ** stops.max()))
        fields.gain /= white
    plan = dataclasses.replace(calibration.plan, focus=fields.focus().cpu().double().numpy())
    far, near = 1 / FARTHEST_M, plan.focus.min() + WIDEST_PX / plan.slopes.min()
    if plan.kind == "none":
        far = near = max(far, plan.focus[0])
    brightest = _HEADROOM * tone.linear.max() * 2 ** -stops.min()
    fields.bounds.copy_(torch.tensor([brightest, far, max(near, plan.focus.max())]))

    calibration = dataclasses.replace(
        calibration, registration=registration, response=Response(tone, stops), plan=plan
    )
    radiance, dioptres = fields.pictures(seen_at(reference))
    confidence = solver.confidence_in(calibration, dioptres, fields.size.device)
    return calibration, Scene(radiance, dioptres, confidence, to_bytes(fields))
