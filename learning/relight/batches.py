"""Random patches of simulated scenes and of light sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from imaging.rig import Rig
from learning.relight.examples import Example, simulate
from learning.relight.relief import log_uniform

_POOL, _PATCHES_A_SCENE = 96, 48


@dataclass(frozen=True)
class Patch:
    """A window on an example, with its colours changed."""

    example: Example
    window: tuple[slice, slice]
    colours: Tensor  # (channels, 3)

    def of(self, maps: Tensor) -> Tensor:
        return maps[(..., *self.window)].float()

    def pixels(self, maps: Tensor, at: Tensor) -> Tensor:
        """Maps (..., height, width) at the window's pixels of these numbers."""
        (rows, columns), side = self.window, self.window[1].stop - self.window[1].start
        index = (rows.start + at // side) * maps.shape[-1] + columns.start + at % side
        return maps.flatten(-2).index_select(-1, index)


class Scenes:
    """A rolling pool of simulated scenes, and any light sets. A step decides what it is shown."""

    def __init__(
        self,
        rig: Rig,
        sets: Sequence[Example],
        set_share: float,
        seed: int,
        with_basis: bool = False,
    ) -> None:
        self.rig, self.sets, self.seed, self.with_basis = rig, sets, seed, with_basis
        self.set_share = set_share if sets else 0
        self._pool: dict[int, Example] = {}

    def patches(
        self, step: int, rng: np.random.Generator, count: int, side: int, grey_share: float
    ) -> list[Patch]:
        newest = int(step * count * (1 - self.set_share) / _PATCHES_A_SCENE) + 8
        self._pool = {k: v for k, v in self._pool.items() if k >= newest - _POOL}
        examples = [
            self.sets[int(rng.integers(len(self.sets)))]
            if rng.random() < self.set_share
            else self._simulated(int(rng.integers(max(0, newest - _POOL), newest)))
            for _ in range(count)
        ]
        side = _fitting(side, examples)
        return [_patch(example, rng, side, rng.random() < grey_share) for example in examples]

    def fixed_patches(self, numbers: np.ndarray, side: int) -> list[Patch]:
        """Patches of the light sets that are the same whenever their numbers are."""
        side = _fitting(side, self.sets)
        return [
            _patch(self.sets[n % len(self.sets)], np.random.default_rng([self.seed, n]), side, True)
            for n in numbers
        ]

    def _simulated(self, index: int) -> Example:
        if index not in self._pool:
            rng = np.random.default_rng([self.seed, index, 3])
            self._pool[index] = simulate(self.rig, rng, self.with_basis)
        return self._pool[index]


def _fitting(side: int, examples: Sequence[Example]) -> int:
    return min(side, *(s // 2 * 2 for example in examples for s in example.view.shape[1:]))


def _patch(example: Example, rng: np.random.Generator, side: int, grey: bool) -> Patch:
    def window() -> tuple[slice, slice]:
        y, x = (rng.integers(n - side + 1) for n in example.view.shape[1:])
        return slice(y, y + side), slice(x, x + side)

    def interest(window: tuple[slice, slice]) -> float:
        return float(example.difficulty[window].sum())

    mix = np.eye(3)[rng.permutation(3)] * np.exp(rng.normal(0, 0.12, (3, 1)))
    if grey:
        mix = np.tile(rng.dirichlet((2, 2, 2)), (3, 1))
    colours = torch.tensor(mix * log_uniform(rng, 0.5, 1.3)).float()
    return Patch(example, max(window(), window(), key=interest), colours)
