"""Photographing a picture with depth through a thin lens, by blurring it in layers.

This is apart from the solver's own camera model on purpose: stacks made here can test it.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imaging.errors import InputError
from imaging.optics import Lens
from synthgen.image_files import zoomed
from synthgen.truth import Truth, View

_STEP_PX, _MOST_LAYERS, _FINE = 0.5, 48, 8


def disk(diameter_px: float) -> np.ndarray:
    """Taps with a disk's shape and its variance, c² / 16."""
    reach = max(1, math.ceil(diameter_px / 2))
    offsets = np.arange(-reach, reach + 1)
    fine = (np.arange(-reach * _FINE, (reach + 1) * _FINE) + 0.5) / _FINE - 0.5
    inside = np.hypot(fine[:, None], fine) <= max(diameter_px / 2, 0.1)
    taps = inside.reshape(len(offsets), _FINE, -1, _FINE).sum((1, 3)) / inside.sum()
    # Whole pixels blur a little too much or too little, which is put right with no negative tap.
    lacking = diameter_px**2 / 16 - taps.sum(0) @ offsets**2
    if lacking < 0:
        taps *= diameter_px**2 / 16 / (diameter_px**2 / 16 - lacking)
        taps[reach, reach] += 1 - taps.sum()
        return taps
    taps = np.pad(taps, 1)
    for axis in (0, 1):
        taps += lacking / 2 * (np.roll(taps, 1, axis) + np.roll(taps, -1, axis) - 2 * taps)
    return taps


def _spectrum(diameter_px: float, shape: tuple[int, ...]) -> np.ndarray:
    taps, kernel = disk(diameter_px), np.zeros(shape)
    offsets = np.arange(len(taps)) - len(taps) // 2
    kernel[np.ix_(offsets, offsets)] = taps
    return np.fft.rfft2(kernel).real


def _filled(dioptres: np.ndarray) -> np.ndarray:
    """A depth camera's holes are mostly hidden background, so the farthest neighbour fills them."""
    while (holes := np.isnan(dioptres)).any():
        wide = np.pad(dioptres, 1, constant_values=np.nan)
        around = [wide[:-2, 1:-1], wide[2:, 1:-1], wide[1:-1, :-2], wide[1:-1, 2:]]
        dioptres = np.where(holes, np.fmin.reduce(around), dioptres)
    return dioptres


@dataclass(frozen=True)
class RgbdStudio:
    lens: Lens
    view: View
    radiance: np.ndarray
    depth_m: np.ndarray  # NaN where it is unknown

    @cached_property
    def _dioptres(self) -> np.ndarray:
        return _filled(1 / self.depth_m)

    def survey(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return 1 / self._dioptres

    def _seen(self, picture: np.ndarray, view_mm: float, smooth: bool = True) -> np.ndarray:
        return zoomed(picture, view_mm / self.lens.focal_length_mm, self.view.centre_px, smooth)

    def sharp(self, view_mm: float) -> Truth:
        view = View(view_mm / self.lens.pixel_mm, self.view.centre_px)
        depth = self._seen(self.depth_m, view_mm, smooth=False)
        return Truth(view, depth, self._seen(self.radiance, view_mm).clip(min=0))

    def defocused(self, view_mm: float, focus_m: float, f_number: float) -> np.ndarray:
        """Layers go on from far to near. Each is divided by the blurred mask of itself and all
        behind it, which continues it behind nearer ones."""
        dioptres = self._seen(self._dioptres, view_mm, smooth=False)
        blur = self.lens.blur_px_per_dioptre(1 / focus_m, f_number) * (dioptres - 1 / focus_m)
        if abs(blur).max() > max(blur.shape):
            raise InputError("the blur would be wider than the picture: check the depth's unit")
        step = max(_STEP_PX, float(np.ptp(blur)) / _MOST_LAYERS)
        reach = math.ceil(abs(blur).max() / 2 + step) + 2
        padding = [(reach, reach + (-side - 2 * reach) % 32) for side in blur.shape]
        layers = np.pad(np.rint(blur / step).astype(int), padding, "edge")
        colours = np.pad(self._seen(self.radiance, view_mm), [*padding, (0, 0)], "edge")
        planes = np.concatenate([np.moveaxis(colours, -1, 0), np.ones((1, *layers.shape))])
        picture, behind = np.zeros_like(planes), np.zeros(1)
        # A trace of the widest disk counts only where a layer is hidden, and continues it there.
        trace = 1e-5 * _spectrum(2 * reach - 2, layers.shape)
        for layer in np.unique(layers):
            kernel = _spectrum(abs(layer * step), layers.shape) + trace
            own = np.fft.rfft2(planes * (layers == layer))
            behind = behind + own[3:]
            spread = np.fft.irfft2(np.concatenate([own, behind]) * kernel)
            shown = spread[:4] / np.maximum(spread[4], 1e-10)
            picture = shown + picture * (1 - shown[3].clip(0, 1))
        picture = np.moveaxis(picture[:3] / np.maximum(picture[3], 1e-6), 0, -1)
        height, width = blur.shape
        return picture[reach : reach + height, reach : reach + width].clip(min=0).astype(np.float32)
