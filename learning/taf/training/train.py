"""Training the fast solver's networks on simulated stacks. Every stage is resumable."""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from imaging.dataset import split_of
from imaging.errors import InputError
from imaging.exr import read_exr
from imaging.folders import new_file
from imaging.progress import Progress, part, silent
from imaging.stack import TRUE_DEPTH, TRUE_RADIANCE
from learning.taf.calibrate.views import Views
from learning.taf.config import TrainConfig
from learning.taf.fast.cost_volume import PLANES, cost_volume
from learning.taf.fast.deconvolution import solve_radiance
from learning.taf.fast.networks import WEIGHTS, DepthNetwork, Networks
from learning.taf.fast.polish import PolishNetwork
from learning.taf.physics.camera import Optics
from learning.taf.training.simulate import simulate
from learning.taf.training.train_occlusion import train_occlusion
from learning.training import Schedule, claim_run, train

_VIEW_FIELDS = ("radiance", "noise", "seen", "clipped", "ev")
_RATE_NEW, _RATE_CARRIED = 0.008, 0.003


def train_networks(
    scenes: Path, out: Path, config: TrainConfig, progress: Progress = silent
) -> Path:
    """Train on the output of `afterlens synth rgbd`, and return the file of weights."""
    folders = sorted(path.parents[1] for path in scenes.glob(f"[!.]*/{TRUE_DEPTH}"))
    folders = [folder for folder in folders if split_of(folder) == "train"]
    if not folders:
        raise InputError(f"{scenes} has no scenes: render some with `afterlens synth rgbd`")
    settings = {name: value for name, value in dataclasses.asdict(config).items() if value}
    claim_run(out, "afterlens.taf-training", {"scenes": len(folders), **settings})
    torch.manual_seed(0)
    networks = Networks()
    if config.carry_on:
        networks.load_state_dict(load_file(WEIGHTS))
    rate = _RATE_CARRIED if config.carry_on else _RATE_NEW

    def example(index: int) -> dict[str, Tensor]:
        folder = folders[index % len(folders)]
        scene = read_exr(folder / TRUE_RADIANCE, "RGB"), read_exr(folder / TRUE_DEPTH, "Z")
        made = simulate(
            *scene, np.random.default_rng(index), processed=index >= 0.75 * config.examples
        )
        return {
            "evidence": cost_volume(made.views, made.planes),
            "planes": made.planes,
            "dioptres": made.dioptres,
            "truth": made.radiance,
            **{name: getattr(made.views, name) for name in _VIEW_FIELDS},
            **vars(made.views.optics),
        }

    def depth_sample(stored: dict[str, Tensor]) -> Tensor:
        planes = stored["planes"]
        plane = (stored["dioptres"] - planes[0]) / (planes[-1] - planes[0]) * (PLANES - 1)
        return torch.cat([stored["evidence"], plane.clamp(0, PLANES - 1)[None]])

    examples = _cached(out / "examples", range(config.examples), example, part(progress, 0, 0.15))
    samples = [_compact(depth_sample(stored)) for stored in examples]
    _fit(
        networks.depth,
        samples,
        (4, 128),
        Schedule(config.depth_steps, rate=rate),
        out / "depth",
        part(progress, 0.15, 0.6),
    )
    del samples

    def polish_sample(index: int) -> dict[str, Tensor]:
        stored = _load(_name(out / "examples", index))
        fields = {name: stored[name] for name in _VIEW_FIELDS}
        views = Views(**fields, optics=Optics(stored["focus"], stored["slope"]), headroom=1)
        depth = networks.depth.estimate(stored["evidence"], stored["planes"])
        solution = solve_radiance(views, depth.dioptres)
        truth = stored["truth"], stored["dioptres"]
        return {
            "sample": networks.polish.sample(
                views, solution, depth.dioptres, depth.confidence, truth
            )
        }

    some = range(config.examples // 3, config.examples * 7 // 8)  # the last are processed ones
    solved = _cached(out / "solved", some, polish_sample, part(progress, 0.6, 0.75))
    samples = [_compact(stored["sample"]) for stored in solved]
    _fit(
        networks.polish,
        samples,
        (8, 64),
        Schedule(config.polish_steps, rate=rate),
        out / "polish",
        part(progress, 0.75, 0.85),
    )
    networks.save(out / WEIGHTS.name)
    train_occlusion(out, 2 * config.depth_steps, config.carry_on, part(progress, 0.85, 1))
    progress("done", 1)
    return out / WEIGHTS.name


def _name(folder: Path, index: int) -> Path:
    return folder / f"{index:05d}.safetensors"


def _load(path: Path) -> dict[str, Tensor]:
    return {name: tensor.float() for name, tensor in load_file(path).items()}


def _cached(
    folder: Path, indices: range, make: Callable[[int], dict[str, Tensor]], progress: Progress
) -> Iterator[dict[str, Tensor]]:
    for index in indices:
        progress(f"preparing {folder.name}", indices.index(index) / len(indices))
        if not _name(folder, index).exists():
            with torch.no_grad(), new_file(_name(folder, index)) as staging:
                save_file({k: v.half().contiguous() for k, v in make(index).items()}, staging)
        yield _load(_name(folder, index))


def _compact(sample: Tensor) -> Tensor:
    return sample.half().permute(1, 2, 0).contiguous()


def _fit(
    network: DepthNetwork | PolishNetwork,
    samples: list[Tensor],
    batch: tuple[int, int],
    schedule: Schedule,
    stem: Path,
    progress: Progress,
) -> None:
    """Train on `batch` = (count, side) random crops of samples (height, width, channels)."""
    count, side = batch[0], min(batch[1], *samples[0].shape[:2])

    def crop(sample: Tensor, rng: np.random.Generator) -> Tensor:
        # Reaching past the border and back makes crops that touch it common.
        y, x = (
            np.clip(rng.integers(-side // 5, n - side + side // 5), 0, n - side)
            for n in sample.shape[:2]
        )
        piece = sample[y : y + side, x : x + side]
        piece = piece.flip(1) if rng.random() < 0.5 else piece
        return piece.transpose(0, 1) if rng.random() < 0.15 else piece

    def loss(step: int) -> Tensor:
        rng = np.random.default_rng(step)
        pieces = [crop(samples[i], rng) for i in rng.integers(len(samples), size=count)]
        return network.loss(torch.stack(pieces).float().permute(0, 3, 1, 2))

    train(network, loss, schedule, stem.with_suffix(".checkpoint.safetensors"), progress)
