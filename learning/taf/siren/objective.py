"""The paper's loss, through the camera model that the fast solver uses.

    Σ_channels squared error + 0.5 · L1 of the flow's Jacobian
    + 0.05 · squared total variation of log depth + 0.01 · VGG16 features

As in the authors' release, errors are of codes on -1..1.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from learning.taf.calibrate.calibration import Calibration
from learning.taf.ops.warps import pixel_grid, shrink
from learning.taf.physics.camera import Defocus, Optics, blur_layers
from learning.taf.physics.disk import Margin, reach_px
from learning.taf.siren.fields import Fields
from learning.taf.siren.perceptual import Perceptual
from learning.taf.siren.tone_mapper import srgb_codes

JACOBIAN, VARIATION, PERCEPTUAL = 0.5, 0.05, 0.01
WIDEST_PX = 48.0  # a depth that would blur more is blurred by this
_LAYER_STEP_PX = 1.25
_JACOBIAN_POINTS = 1024  # the term is a mean, which a sample estimates without bias
_PATCHES = 5


def blurred(radiance: Tensor, blur_px: Tensor) -> Tensor:
    """Radiance (3, height, width) under signed diameters (height, width)."""
    far, near = (float(x) for x in blur_px.detach().aminmax())
    layers = torch.from_numpy(blur_layers(far, near, _LAYER_STEP_PX, 0.2)).to(blur_px)
    margin = Margin(blur_px.shape, reach_px(layers))
    camera = Defocus(margin.pad(blur_px), Optics.unit(blur_px), layers)
    return margin.crop(camera(margin.pad(radiance))[0])


class Objective:
    """On the calibration's frames reduced by `factor`: one whole frame a step, or patches."""

    def __init__(
        self,
        fields: Fields,
        calibration: Calibration,
        factor: int,
        patch_px: int | None,
        implicit_tone: bool,
        perceptual: Perceptual | None,
    ) -> None:
        self._fields, self._plan, self._factor = fields, calibration.plan, factor
        self._patch_px, self._perceptual = patch_px, perceptual
        frames, response = calibration.frames, calibration.response
        self._tone = fields.tone if implicit_tone else partial(srgb_codes, known=frames.known_tone)

        def tensor(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(fields.size)

        self._codes = tensor(np.stack([shrink(c, factor) for c in frames.codes])).movedim(-1, 1)
        self._valid = tensor(
            np.stack([shrink(v.astype(np.float32), factor) for v in frames.valid])
        ).floor()
        self._stops = tensor(response.stops - np.median(response.ev))

    def __call__(self, step: int) -> Tensor:
        rng, (count, height, width) = np.random.default_rng(step), self._valid.shape
        if self._patch_px is None or height * width <= _PATCHES * self._patch_px**2 / 2:
            windows = [(step % count, 0, 0, height, width)]
        else:
            rows, columns = min(self._patch_px, height), min(self._patch_px, width)
            windows = [
                (
                    (_PATCHES * step + index) % count,
                    _start(rng, height, rows),
                    _start(rng, width, columns),
                    rows,
                    columns,
                )
                for index in range(_PATCHES)
            ]
        return self.loss(windows, rng)

    def loss(self, windows: Sequence[tuple[int, ...]], rng: np.random.Generator) -> Tensor:
        """Windows of one size, each a frame, top, left, height and width, are blurred as one
        picture. Pixels that their neighbours in that picture could reach do not count."""
        fields, factor = self._fields, self._factor
        frames, (height, width) = [window[0] for window in windows], windows[0][3:]
        located, truth, valid, stretch = [], [], [], []
        for frame, top, left, _, _ in windows:
            grid = (pixel_grid(width, height) + np.array([left, top]) + 0.5) * factor - 0.5
            pixels = torch.from_numpy(grid).to(fields.size).view(-1, 2)
            located.append(fields.locate(frame, pixels))
            inside = np.s_[..., top : top + height, left : left + width]
            truth.append(self._codes[frame][inside])
            valid.append(self._valid[frame][inside])
            if fields.flow:
                some = pixels[
                    rng.integers(len(pixels), size=_JACOBIAN_POINTS // len(windows)).tolist()
                ]
                stretch.append(fields.flow.jacobian(fields.flow_inputs(frame, some)).abs().mean())
        log_radiance, log_depth = fields.outputs(torch.cat(located))
        log_depth = log_depth.view(-1, height, width)
        radiance, dioptres = fields.scene(log_radiance.T.reshape(3, -1, width), log_depth)
        blur_px = self.blur_px(frames, dioptres)

        light = blurred(radiance, blur_px.flatten(0, 1)).view(3, -1, height, width)
        stops = self._stops[frames] + fields.ev[frames, None]
        found = self._tone(light * 2 ** stops.T[..., None, None]).flatten(1, 2)
        counts = torch.stack(valid)
        if len(windows) > 1:
            counts = counts * _clear(blur_px.detach())
        counts, wanted = counts.flatten(0, 1), torch.cat(truth, 1)

        loss = ((2 * (found - wanted)) ** 2 * counts).sum() / counts.sum().clamp(min=1)
        loss = loss + VARIATION * 2 * sum(log_depth.diff(dim=d).square().mean() for d in (1, 2))
        if stretch:
            loss = loss + JACOBIAN * torch.stack(stretch).mean()
        if self._perceptual:
            loss = loss + PERCEPTUAL * self._perceptual(wanted.lerp(found, counts), wanted)
        return loss

    def blur_px(self, frames: list[int], dioptres: Tensor) -> Tensor:
        plan, focus = self._plan, self._fields.focus()[frames]
        slope = plan.lens.blur_px_per_dioptre(focus, focus.new_tensor(plan.f_numbers[frames]))
        slope = slope * plan.gain / plan.factor / self._factor * (plan.kind != "none")
        blur_px = slope[:, None, None] * (dioptres - focus[:, None, None])
        return blur_px.clamp(-WIDEST_PX, WIDEST_PX)


def _clear(blur_px: Tensor) -> Tensor:
    """1 where a pixel's disk stays inside its window, for (windows, height, width)."""
    rows, columns = (torch.arange(n).to(blur_px) for n in blur_px.shape[1:])
    room = torch.minimum(rows.minimum(rows.flip(0))[:, None], columns.minimum(columns.flip(0)))
    return (room + 0.75 >= blur_px.abs() / 2).to(blur_px)


def _start(rng: np.random.Generator, size: int, patch: int) -> int:
    """So that the frame's borders are in about as many patches as its middle."""
    return int(np.clip(rng.integers(-patch // 2, size - patch // 2 + 1), 0, size - patch))
