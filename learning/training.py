"""A resumable training loop for small networks."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from imaging.errors import InputError
from imaging.folders import check_free, new_file, read_manifest, write_manifest
from imaging.progress import Progress

_MOMENTUM = 0.92
_SAVE_EVERY_S, _VALIDATION_SHARE = 15, 0.05


@dataclass(frozen=True)
class Schedule:
    """Training lasts `steps` or, for None, `seconds`. The rate falls to zero at the end."""

    steps: int | None
    seconds: float = math.inf
    rate: float = 0.008
    optimiser: Literal["muon", "adam"] = "muon"
    steady: bool = False  # one rate throughout, and no clipping of gradients
    decay: float = 0.02  # of Muon's weights
    slower: tuple[tuple[str, float], ...] = ()  # a share of the rate, by the start of a name

    def share(self, name: str) -> float:
        return next((share for start, share in self.slower if name.startswith(start)), 1.0)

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
        raise InputError(f"{out} holds a run with other settings: see {path.name}, or remove it")


def _orthogonalise(update: Tensor) -> Tensor:
    """Bring a matrix's singular values near 1, by Newton-Schulz steps.

    This is the Muon optimiser's step. torch's own takes no convolutions and computes in bfloat16,
    which most CPUs emulate slowly.
    """
    x = update.flatten(1) / (update.norm() + 1e-12)
    if len(x) > x.shape[1]:
        return _orthogonalise(x.T).T.reshape(update.shape)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
    return x.view(update.shape)


class _Optimiser:
    """Muon for matrices and Adam for the rest, or Adam for all."""

    def __init__(self, network: nn.Module, schedule: Schedule) -> None:
        self._schedule = schedule
        self._weights = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._momenta = {
            name: torch.zeros_like(p)
            for name, p in self._weights.items()
            if schedule.optimiser == "muon" and p.ndim > 1
        }
        groups: dict[float, list[Tensor]] = {}
        for name, weight in self._weights.items():
            if name not in self._momenta:
                groups.setdefault(schedule.share(name), []).append(weight)
        self._adam = torch.optim.Adam(
            [{"params": weights, "share": share} for share, weights in groups.items()], foreach=True
        )

    def step(self, rate: float) -> bool:
        """False, with no change, where the gradient is not finite."""
        schedule = self._schedule
        limit = math.inf if schedule.steady else 1.0
        if not nn.utils.clip_grad_norm_(self._weights.values(), limit, foreach=True).isfinite():
            return False
        for group in self._adam.param_groups:
            group["lr"] = rate * group["share"] / (4 if self._momenta else 1)
        self._adam.step()
        with torch.no_grad():
            for name, momentum in self._momenta.items():
                weight, own = self._weights[name], rate * schedule.share(name)
                if weight.grad is not None:
                    momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                    update = _orthogonalise(weight.grad.lerp(momentum, _MOMENTUM))
                    weight.mul_(1 - own * schedule.decay).sub_(update, alpha=own)
        return True

    def state(self) -> dict[str, Tensor]:
        adam = self._adam.state_dict()["state"]
        moments = {f"adam/{i}/{key}": value for i in adam for key, value in adam[i].items()}
        return moments | {f"muon/{name}": value for name, value in self._momenta.items()}

    def take(self, state: dict[str, Tensor]) -> None:
        """Restore this optimiser's part of a checkpoint, and remove it from there."""
        adam = self._adam.state_dict()
        for key in [key for key in state if "/" in key]:
            kind, name, *moment = key.split("/")
            if kind == "muon":
                self._momenta[name].copy_(state.pop(key))
            else:
                adam["state"].setdefault(int(name), {})[moment[0]] = state.pop(key)
        self._adam.load_state_dict(adam)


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
    first, spent, remark, optimiser = 0, 0.0, "", _Optimiser(network, schedule)
    if checkpoint.exists():
        try:
            state = load_file(checkpoint)
            first, spent = int(state.pop("step")), float(state.pop("seconds", 0))
            optimiser.take(state)
            network.load_state_dict(state)
        except (SafetensorError, KeyError, RuntimeError):
            raise InputError(
                f"{checkpoint} is damaged: remove it to start that part again"
            ) from None
    start = time.monotonic() - spent
    step, average, due = first, 0.0, spent + _SAVE_EVERY_S
    while (fraction := schedule.fraction(step, spent)) < 1 and schedule.steps != 0:
        ramp = 1 if schedule.steady else min((step + 1) / 30, 1, 1.25 * (1 - fraction))
        network.zero_grad()
        value = loss(step)
        value.backward()
        if optimiser.step(schedule.rate * ramp):
            average += (value.item() - average) / min(step - first + 1, 200)
        progress(f"loss {average:.4f}{remark}", fraction)
        step, spent = step + 1, time.monotonic() - start
        if spent > due or schedule.fraction(step, spent) >= 1:
            state = network.state_dict() | optimiser.state()
            state["step"] = torch.tensor(step)
            state["seconds"] = torch.tensor(spent, dtype=torch.float64)
            with new_file(checkpoint, overwrite=True) as staging:
                staging.write_bytes(save({k: v.contiguous() for k, v in state.items()}))
            remark = at_checkpoint(step, average)
            due = spent + max(_SAVE_EVERY_S, (time.monotonic() - start - spent) / _VALIDATION_SHARE)
    return step
