"""Training the occlusion network. It draws its own examples, and is resumable."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from imaging.folders import new_file
from imaging.progress import Progress
from learning.taf.calibrate.occlusion import WEIGHTS, OcclusionNetwork
from learning.taf.siren.sines import quick_type
from learning.taf.training.layered_pairs import layered_pair
from learning.training import Schedule, train

_BATCH, _NEW = 24, 6  # drawing a pair costs more than learning from it, so each is used again
_KEPT = 20000


def train_occlusion(out: Path, steps: int, carry_on: bool, progress: Progress) -> None:
    torch.manual_seed(0)
    network = OcclusionNetwork.load() if carry_on else OcclusionNetwork()
    drawn: dict[int, np.ndarray] = {}

    def example(step: int, rng: np.random.Generator) -> Tensor:
        last = _NEW * (step + 50)
        seed = int(rng.integers(max(0, last - _KEPT), last))
        if seed not in drawn:
            drawn[seed] = layered_pair(np.random.default_rng(seed))
        pair = np.rot90(drawn[seed][:, :: rng.choice([1, -1])], rng.integers(4), (1, 2))
        return torch.from_numpy(pair[..., rng.permutation(3)].copy())

    def loss(step: int) -> Tensor:
        rng = np.random.default_rng([2, step])
        for seed in range(_NEW * (step + 49) - _KEPT, _NEW * (step + 50) - _KEPT):
            drawn.pop(seed, None)
        pairs = (
            torch.stack([example(step, rng) for _ in range(_BATCH)]).permute(0, 1, 4, 2, 3) / 255
        )
        half, kind = _BATCH // 2, quick_type(pairs.device)
        with torch.autocast("cpu", kind, enabled=kind is not None):
            odds = network(torch.cat([pairs[:half], pairs[half:].flip(1)])).float()
        return functional.softplus(torch.cat([-odds[:half], odds[half:]])).mean()

    train(network, loss, Schedule(steps), out / "occlusion.checkpoint.safetensors", progress)
    weights = {name: value.half().contiguous() for name, value in network.state_dict().items()}
    with new_file(out / WEIGHTS.name, overwrite=True) as staging:
        save_file(weights, staging, {"format": "afterlens.taf-occlusion"})
