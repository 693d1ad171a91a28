"""A resumable training loop for small convolutional networks."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from imaging.errors import InputError
from imaging.folders import check_free, new_file, read_manifest, write_manifest
from imaging.progress import Progress

_MOMENTUM, _DECAY = 0.92, 0.02
_SAVE_EVERY_S, _VALIDATION_SHARE = 15, 0.05


@dataclass(frozen=True)
class Schedule:
    """Training lasts `steps` or, for None, `seconds`. The rate falls to zero at the end."""

    steps: int | None
    seconds: float = math.inf
    rate: float = 0.008
    optimiser: Literal["muon", "adam"] = "muon"

    def fraction(self, step: int, seconds: float) -> float:
        return seconds / self.seconds if self.steps is None else step / max(self.steps, 1e-9)


def claim_run(out: Path, kind: str, settings: dict[str, Any]) -> None:
    """Start a run in an empty folder, or continue the same run."""
    path = out / "run.json"
    if not path.exists():
        check_free(out)
        with new_file(path) as staging:
            write_manifest(staging, kind, 1, settings)
    if read_manifest(path, kind, 1) != json.loads(json.dumps(settings)):
        raise InputError(f"{out} holds a run with other settings: see {path.name}")


def _orthogonalise(update: Tensor) -> Tensor:
    """Bring a matrix's singular values near 1, by Newton-Schulz steps.

    This is the Muon optimiser's step. torch's own takes no convolutions and computes in bfloat16,
    which most CPUs emulate slowly.
    """
    x = update.flatten(1) / (update.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x.view(update.shape)


def train(
    network: nn.Module,
    loss: Callable[[int], Tensor],
    schedule: Schedule,
    checkpoint: Path,
    progress: Progress,
    at_checkpoint: Callable[[int, float], str] = lambda step, loss: "",
) -> int:
    """Minimise the `loss` of each step's batch, from `checkpoint` where it exists.

    `at_checkpoint` gets the step and the recent loss, and returns text to report. The result is
    the number of steps taken.
    """
    first, spent, remark = 0, 0.0, ""
    if checkpoint.exists():
        state = load_file(checkpoint)
        first, spent = int(state.pop("step")), float(state.pop("seconds", 0))
        network.load_state_dict(state)
    weights = [p for p in network.parameters() if p.requires_grad]
    muon = schedule.optimiser == "muon"
    matrices = [p for p in weights if muon and p.ndim > 1]
    momenta = [torch.zeros_like(p) for p in matrices]
    adam = torch.optim.Adam([p for p in weights if not muon or p.ndim == 1], foreach=True)
    start = time.monotonic() - spent
    step, average, due = first, 0.0, spent + _SAVE_EVERY_S
    while (fraction := schedule.fraction(step, spent)) < 1 and schedule.steps != 0:
        rate = schedule.rate * min((step - first + 1) / 30, 1, 1.25 * (1 - fraction))
        network.zero_grad()
        value = loss(step)
        value.backward()
        if nn.utils.clip_grad_norm_(weights, 1.0, foreach=True).isfinite():
            adam.param_groups[0]["lr"] = rate / 4 if muon else rate
            adam.step()
            with torch.no_grad():
                for weight, momentum in zip(matrices, momenta, strict=True):
                    assert weight.grad is not None
                    momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                    update = _orthogonalise(weight.grad.lerp(momentum, _MOMENTUM))
                    weight.mul_(1 - rate * _DECAY).sub_(update, alpha=rate)
            average += (value.item() - average) / min(step - first + 1, 200)
        progress(f"loss {average:.4f}{remark}", fraction)
        step, spent = step + 1, time.monotonic() - start
        if spent > due or schedule.fraction(step, spent) >= 1:
            state = {name: value.contiguous() for name, value in network.state_dict().items()}
            with new_file(checkpoint, overwrite=True) as staging:
                position = {
                    "step": torch.tensor(step),
                    "seconds": torch.tensor(spent, dtype=torch.float64),
                }
                save_file(state | position, staging)
            remark = at_checkpoint(step, average)
            due = spent + max(_SAVE_EVERY_S, (time.monotonic() - start - spent) / _VALIDATION_SHARE)
    return step
