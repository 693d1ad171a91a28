"""A stack as the solver sees it: aligned frames in units of radiance, with their noise."""

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from imaging.tone import CODES, ToneCurve, srgb_decode
from learning.taf.ops.filters import asinh, smooth
from learning.taf.physics.camera import Optics

CLIPPED = 0.975  # codes above this may be at the sensor's limit, noise included
_LEAST_NOISE = 0.6 / 255
_FINE = np.linspace(0, 1, 4096)


@dataclass(frozen=True)
class Views:
    radiance: Tensor  # (frames, 3, height, width); gaps and clipped values filled from the others
    noise: Tensor  # (frames, 3, height, width) standard deviation
    seen: Tensor  # (frames, 1, height, width) 1 inside the frame's field
    clipped: Tensor  # (frames, 3, height, width) 1 where the frame gives only a lower bound
    ev: Tensor  # (frames,); each frame clips at a radiance of 2^-ev
    optics: Optics
    headroom: float = 1.0  # where the frames clip, over a display's white

    @property
    def usable(self) -> Tensor:
        return self.seen * (1 - self.clipped)

    def halved(self) -> "Views":
        """At half the size. Neighbours share their errors, so noise falls by less than half."""
        radiance, noise, seen, clipped = (
            functional.avg_pool2d(planes, 2, ceil_mode=True)
            for planes in (self.radiance, self.noise, self.seen, self.clipped)
        )
        optics = Optics(self.optics.focus, self.optics.slope / 2)
        return Views(
            radiance, noise * 0.7, seen.floor(), clipped.ceil(), self.ev, optics, self.headroom
        )

    def evened(self) -> "Views":
        """Without the slow differences of colour between equally exposed frames that stand above
        their noise, such as flicker and flare. They would show as patches where depth changes."""
        if self.ev.max() - self.ev.min() > 0.7:
            return self
        noise = functional.avg_pool2d(self.noise, 8, ceil_mode=True)
        cells = functional.avg_pool2d(self.radiance, 8, ceil_mode=True)

        def change(counted: Tensor) -> Tensor:
            coarse = smooth(counted * cells, 4).clamp(min=0) / (smooth(counted, 4) + 1e-3)
            drift = coarse.median(0).values - coarse
            drifts = (drift / noise).abs().flatten(1).quantile(0.75, dim=1) > 1.5
            return drift * drifts[:, None, None, None] / (coarse + 3 * noise)

        # Blur spreads a clipped highlight without dimming it, and spills light past any mask of
        # it. Neither is a change of the light, so only what shows with and without one counts.
        clear = 1 - functional.max_pool2d(self.clipped.amax((0, 1))[None], 8, ceil_mode=True)
        whole, masked = change(torch.ones_like(clear)), change(clear)
        gain = 1 + whole.clamp(masked.clamp(max=0), masked.clamp(min=0))
        gain = functional.interpolate(gain, self.radiance.shape[-2:], mode="bilinear")
        return dataclasses.replace(self, radiance=self.radiance * gain)

    @property
    def _middle_gain(self) -> Tensor:
        return 2 ** self.ev.median() * self.headroom

    def compress(self, radiance: Tensor) -> Tensor:
        """Radiance on a scale like the codes of a middle exposure, continued past white."""
        return asinh((radiance.clamp(min=0) * self._middle_gain + 0.003).sqrt())

    def expand(self, compressed: Tensor) -> Tensor:
        return (compressed.clamp(min=0).sinh() ** 2 - 0.003).clamp(min=0) / self._middle_gain


def code_noise(codes: Iterable[np.ndarray], stretch: float = 1.0) -> float:
    """The noise of frames (frames, height, width, 3), from their smoothest quarter.

    `stretch` is how many of sRGB's steps one code spans.
    """
    second_difference = np.array([1, -2, 1], np.float32) / np.sqrt(6, dtype=np.float32)
    energies = []
    for frame in codes:
        green = np.ascontiguousarray(frame[..., 1])
        energy = cv2.sepFilter2D(green, -1, second_difference, second_difference) ** 2
        level = cv2.blur(green, (8, 8))[::8, ::8]
        energies.append(cv2.blur(energy, (8, 8))[::8, ::8][(level > 0.05) & (level < 0.9)])
    pooled = np.concatenate(energies)
    if not pooled.size:
        return 1 / 255
    return max(_LEAST_NOISE / stretch, float(np.sqrt(np.percentile(pooled, 25))))


def code_slope(tone: ToneCurve) -> np.ndarray:
    """d linear / d code, (256, 3). A curve that is flat in the shadows does not make them exact."""
    srgb = np.gradient(srgb_decode(CODES), CODES)[:, None]
    return np.maximum(np.gradient(tone.linear, CODES, axis=0), np.minimum(srgb, 0.3) / 2)


def look_up(table: np.ndarray, codes: Tensor) -> Tensor:
    """Evaluate a table (256, 3) at codes (..., 3, height, width)."""
    fine = np.concatenate([np.interp(_FINE, CODES, column) for column in table.T])
    start = torch.arange(3, device=codes.device, dtype=torch.int32)[:, None, None] * len(_FINE)
    index = (codes.clamp(0, 1) * (len(_FINE) - 1) + 0.5).int() + start
    return torch.from_numpy(fine).to(codes).index_select(0, index.flatten()).view(codes.shape)


def make_views(
    codes: np.ndarray,
    seen: np.ndarray,
    tone: ToneCurve,
    stops: np.ndarray,
    optics: Optics,
    noise: float,
) -> Views:
    """Views from aligned codes (frames, height, width, 3) and fields (frames, height, width).

    `stops` is each frame's exposure, or each of its channels'.
    """
    like = optics.focus
    planes = torch.from_numpy(codes).to(like).permute(0, 3, 1, 2).contiguous()
    inside = torch.from_numpy(seen).to(like)[:, None]
    exposures = torch.from_numpy(stops).to(like).view(len(codes), -1)
    gain = 2 ** -exposures[..., None, None]
    radiance = look_up(tone.linear, planes) * gain
    # From smoothed codes: weights that followed each pixel's own noise would bias the mean.
    sigma = look_up(code_slope(tone), (planes + smooth(planes, 1)) / 2) * gain * noise
    clipped = (planes > CLIPPED).to(like)
    weight = inside * (1 - clipped) / sigma**2
    total = weight.sum(0)
    brightest = (radiance * (inside == inside.amax(0))).amax(0)  # of all, where none has data
    merged = torch.where(total > 0, (weight * radiance).sum(0) / total, brightest)
    radiance = torch.where(clipped > 0, torch.maximum(radiance, merged), radiance)
    headroom = float(tone.linear[-1].mean())
    ev = exposures.mean(1) - math.log2(headroom)
    return Views(
        torch.where(inside > 0, radiance, merged), sigma, inside, clipped, ev, optics, headroom
    )
