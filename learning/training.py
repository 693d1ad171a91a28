"""A resumable training loop for small convolutional networks."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from imaging.folders import new_file
from imaging.progress import Progress

_RATE, _MOMENTUM, _DECAY = 0.008, 0.92, 0.02
_SAVE_EVERY = 250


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
    loss: Callable[[np.random.Generator], Tensor],
    steps: int,
    checkpoint: Path,
    progress: Progress,
) -> None:
    """Minimise `loss`, which draws its own batch, continuing from `checkpoint` where it exists."""
    first = 0
    if checkpoint.exists():
        state = load_file(checkpoint)
        first = int(state.pop("step"))
        network.load_state_dict(state)
    matrices = [p for p in network.parameters() if p.ndim > 1]
    momenta = [torch.zeros_like(p) for p in matrices]
    biases = torch.optim.Adam([p for p in network.parameters() if p.ndim == 1])
    average = 0.0
    for step in range(first, steps):
        rate = _RATE * min((step - first + 1) / 30, 1, 1.25 * (1 - step / steps))
        network.zero_grad()
        value = loss(np.random.default_rng(step))
        value.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        biases.param_groups[0]["lr"] = rate / 4
        biases.step()
        with torch.no_grad():
            for weight, momentum in zip(matrices, momenta, strict=True):
                assert weight.grad is not None
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                update = _orthogonalise(weight.grad.lerp(momentum, _MOMENTUM))
                weight.mul_(1 - rate * _DECAY).sub_(update, alpha=rate)
        average += (value.item() - average) / min(step - first + 1, 200)
        progress(f"loss {average:.4f}", step / steps)
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == steps:
            state = {name: value.contiguous() for name, value in network.state_dict().items()}
            with new_file(checkpoint, overwrite=True) as staging:
                save_file({**state, "step": torch.tensor(step + 1)}, staging)
