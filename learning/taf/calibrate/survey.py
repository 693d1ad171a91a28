"""A first look at blur, from how each tile's detail fades from frame to frame.

It needs no exact alignment and no depth map, so it can find what the metadata lacks: whether the
blur changes at all, how fast, where each frame is focused, and how deep the scene is.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from imaging.tone import LUMINANCE
from learning.taf.ops.tiles import each

_SIGMAS_PX = (0.6, 1.2, 2.4, 4.8)
_TILE_PX, _TILES, _TRIALS = 16, 300, 49
_DIAMETERS = np.arange(0, 128, 0.125)
_DETAIL = 20.0  # times the estimated noise, which bright frames exceed several times
_LEAK = 0.3  # of a tile's energy may come from clipped pixels
_FLOOR = 0.004  # of a band's energy outlives any blur: leaks from neighbours, and stray light


@cache
def _band_responses() -> tuple[np.ndarray, np.ndarray]:
    """Each band's gain for white noise, and its log gain (diameters, bands) for 1/f² detail."""
    frequency = np.linspace(0.005, np.pi, 300)
    low = np.exp(-0.5 * (np.array(_SIGMAS_PX)[:, None] * frequency) ** 2)
    bands = np.diff(low, axis=0) ** 2
    # A disk's transfer function is the mean of cos(ω x) over it.
    x = np.linspace(0, 1, 48, endpoint=False) + 1 / 96
    chord = np.sqrt(1 - x**2)
    phases = np.linspace(0, _DIAMETERS[-1] * np.pi / 2, 2000)
    profile = np.cos(phases[:, None] * x) @ chord / chord.sum()
    transfer = np.interp(
        _DIAMETERS[:, None] * frequency / 2, phases, np.where(phases < 60, profile, 0)
    )
    detail = transfer**2 @ (bands / frequency).T
    noise = (bands * frequency).sum(1) * (frequency[1] - frequency[0]) / (2 * np.pi)
    return noise, np.log(detail / detail[0] + _FLOOR).astype(np.float32)


@dataclass(frozen=True)
class Survey:
    energy: np.ndarray  # (frames, tiles, bands), log
    weight: np.ndarray  # (frames, tiles, bands): low where noise, clipping or a border spoils it
    rows: np.ndarray  # (tiles,) position down the picture

    @staticmethod
    def trials(focus: np.ndarray) -> np.ndarray:
        """Depths to try for a focus sweep."""
        return focus.min() + np.ptp(focus) * np.linspace(-0.4, 1.4, _TRIALS)

    def _centred(self, values: np.ndarray) -> np.ndarray:
        """Without each tile's own contrast, which is unknown."""
        total = (self.weight * values).sum(-3, keepdims=True)
        return values - total / self.weight.sum(0)

    def _costs(self, blur_px: np.ndarray) -> np.ndarray:
        """Each tile's misfit (trials, tiles) for diameters (trials, frames, 1)."""
        residuals = self._centred(self.energy - _fading(blur_px))
        return np.einsum("dftb,ftb->dt", _robust(residuals), self.weight)

    def place(
        self, focus: np.ndarray, slope: np.ndarray, trials: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The misfit of these optics, and each tile's best depth among `trials`."""
        costs = self._costs((slope * (trials[:, None] - focus))[..., None])
        return float(costs.min(0).sum() / self.weight.sum()), trials[costs.argmin(0)]

    @property
    def has_detail(self) -> bool:
        return bool((self.weight[..., 1:] > 0.1).any())

    @property
    def sureness(self) -> float:
        """From 0, where few tiles show detail in two frames, towards 1."""
        compared = float(self.weight.sum() - self.weight.max(0).sum())
        return compared / (compared + 100)

    def misfit_without_blur(self) -> float:
        return float(self._costs(np.zeros((1, 1, 1))).sum() / self.weight.sum())

    def misfits_beyond_tone(self, focus: np.ndarray, slope: np.ndarray) -> tuple[float, float]:
        """Without blur and with these optics, less what differs in a bracket anyway: each tile's
        contrast, by the tone curve, and each whole frame's sharpness, by shake and denoising."""
        depths = self.place(focus, slope, self.trials(focus))[1]

        def left(residuals: np.ndarray) -> float:
            for axis in (0, 2, 1) * 4:
                total = (self.weight * residuals).sum(axis, keepdims=True)
                residuals = residuals - total / self.weight.sum(axis, keepdims=True)
            return float(np.average(_robust(residuals), weights=self.weight))

        fading = _fading(slope[:, None] * (depths - focus[:, None]))
        return left(self.energy), left(self.energy - fading)

    def best_gain(self, focus: np.ndarray, slope: np.ndarray) -> tuple[float, float]:
        """The factor on `slope` that fits best, and its misfit."""
        trials, span = self.trials(focus)[::2], np.ptp(focus) * slope.mean()
        gains = np.geomspace(1, 110, 15) / span
        best = gains[np.argmin([self.place(focus, slope * gain, trials)[0] for gain in gains])]
        gains = best * np.geomspace(0.8, 1.25, 5)
        misfits = [self.place(focus, slope * gain, self.trials(focus))[0] for gain in gains]
        return float(gains[np.argmin(misfits)]), min(misfits)

    def free_focus(self, slope: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Each frame's focus on 0..1, the factor on `slope`, and the misfit.

        Near and far cannot be told apart here; the first frame is put on the side of 1.
        """
        starts = []
        for order in (np.arange(len(slope)), self._order_by_likeness()):
            focus = 1 - np.argsort(order) / (len(order) - 1)
            starts.append((focus, *self.best_gain(focus, slope)))
        focus, gain, _ = starts[int(starts[1][2] < 0.85 * starts[0][2])]
        for _ in range(6):  # each frame in turn moves to where it fits the tiles' depths best
            depths = self.place(focus, slope * gain, self.trials(focus))[1]
            blur = gain * slope[:, None] * (depths - focus[:, None])
            residuals = self._centred(self.energy - _fading(blur))
            moves = np.linspace(-1, 1, 17) * 0.6 / (len(focus) - 1)
            moved = blur - gain * slope[:, None] * moves[:, None, None]
            errors = residuals + _fading(blur) - _fading(moved)
            focus = focus + moves[(_robust(errors) * self.weight).sum((2, 3)).argmin(0)]
            span = max(np.ptp(focus), 1e-3)
            gain, focus = gain * span, (focus - focus.min()) / span
        if focus[0] < focus[-1]:
            focus = 1 - focus
        return focus, *self.best_gain(focus, slope)

    def _order_by_likeness(self) -> np.ndarray:
        """Frames in a chain from each to the likest, for stacks whose files are shuffled."""
        features = (self._centred(self.energy) * self.weight).reshape(len(self.energy), -1)
        gram = features @ features.T
        distance = np.diag(gram)[:, None] + np.diag(gram) - 2 * gram + 1e-6
        likeness = (distance[distance > 2e-6].min(initial=1) / distance) ** 2 * (
            1 - np.eye(len(gram))
        )
        return np.argsort(np.linalg.eigh(np.diag(likeness.sum(1)) - likeness)[1][:, 1])


def _robust(residuals: np.ndarray) -> np.ndarray:
    """Never quite zero, so that two near-perfect fits have a ratio near 1."""
    return np.sqrt(residuals**2 + 0.01) - 0.097


def _fading(blur_px: np.ndarray) -> np.ndarray:
    """The log of each band's energy under these disks, (..., bands)."""
    index = (abs(blur_px) / _DIAMETERS[1] + 0.5).astype(int).clip(max=len(_DIAMETERS) - 1)
    return _band_responses()[1][index]


def survey(read: Callable[[int], tuple[np.ndarray, ...]], frames: Iterable[int]) -> Survey:
    """`read` gives an aligned frame's radiance and noise (both height, width, 3), its usable pixels
    and its clipped ones."""

    def tiles(picture: np.ndarray) -> np.ndarray:
        rows, columns = (n // _TILE_PX for n in picture.shape)
        whole = picture[: rows * _TILE_PX, : columns * _TILE_PX]
        return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)

    def bands(grey: np.ndarray) -> np.ndarray:
        low = [cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in _SIGMAS_PX]
        return np.dstack([tiles((a - b) ** 2) for a, b in itertools.pairwise(low)])

    def measure(frame: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        radiance, noise, valid, clipped = read(frame)
        grey = radiance @ LUMINANCE
        energy, floor = (
            bands(grey),
            tiles(noise**2 @ LUMINANCE**2)[..., None] * _band_responses()[0],
        )
        clear = tiles(cv2.erode((valid & ~clipped).astype(np.float32), np.ones((7, 7)))) > 0.97
        if clipped.any():  # a clipped lamp's edge reaches far, and grows as the exposure falls
            clear &= (bands(grey * clipped) <= _LEAK * energy + floor).all(-1)
        return energy, floor, clear

    energies, floors, usable = zip(*each(measure, frames), strict=True)
    rows = np.repeat(np.arange(len(usable[0])), usable[0].shape[1])
    energy, floor = (np.reshape(x, (len(x), -1, len(_SIGMAS_PX) - 1)) for x in (energies, floors))
    clean = np.reshape(usable, (len(usable), -1, 1))
    # A plain tile's noise changes with the exposure as detail does with blur, so it has no say.
    detailed = 1 / (1 + (_DETAIL / (clean * energy / floor + 1e-3).max(0)) ** 4)
    weight = clean * detailed / detailed.max() * (energy / (energy + 4 * floor)) ** 2 + 1e-6
    worth = np.sort(weight[..., 1], 0)[-2] * (
        1 + 0.02 * np.log((energy / floor + 1e-3)[..., 0].max(0))
    )
    candidates = np.argsort(-worth)[: max(4, len(worth) * 2 // 3)]
    chosen = candidates[:: -(-len(candidates) // _TILES)]
    signal = np.log(np.maximum(energy - floor, 0.3 * floor))
    return Survey(
        signal[:, chosen].astype(np.float32), weight[:, chosen].astype(np.float32), rows[chosen]
    )
