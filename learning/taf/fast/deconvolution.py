"""All-in-focus radiance for a known depth map: robust least squares through the camera model."""

from dataclasses import dataclass

import torch
from torch import Tensor

from learning.taf.calibrate.views import Views
from learning.taf.ops.filters import smooth, spread
from learning.taf.physics.camera import Defocus, even_layers
from learning.taf.physics.disk import Margin, reach_px

_ROUNDS = (3, 2)  # steps of conjugate gradients after each reweighting
_OUTLIER, _SMOOTHNESS = 1.5, 0.15  # in noise levels, and their inverse
_LAYER_STEP_PX = 2.5
_MOST_LAYERS = 10


@dataclass(frozen=True)
class Merge:
    """The frames averaged, the sharp and quiet ones most. Each is (3, height, width)."""

    radiance: Tensor
    noise: Tensor
    blur_px: Tensor


@dataclass(frozen=True)
class Solution:
    radiance: Tensor  # (3, height, width)
    merged: Merge  # where it started
    misfit: Tensor  # (height, width): mean squared residual, in noise levels


def merge(views: Views, dioptres: Tensor) -> Merge:
    blur_px = views.optics.blur_px(dioptres).abs()[:, None]
    shares = (views.usable + 1e-9) / (views.noise * (1 + (blur_px / 1.5) ** 2)) ** 2
    shares /= shares.sum(0)
    noise = (shares * views.noise).square().sum(0).sqrt()
    return Merge((shares * views.radiance).sum(0), noise, (shares * blur_px).sum(0))


def solve_radiance(views: Views, dioptres: Tensor) -> Solution:
    """Deconvolve all frames at once, by rounds of reweighting and conjugate gradients."""
    merged = merge(views, dioptres)
    layers = even_layers(dioptres, views.optics, _LAYER_STEP_PX, _MOST_LAYERS)
    margin = Margin(dioptres.shape, reach_px(views.optics.blur_px(layers)))
    defocus = Defocus(margin.pad(dioptres), views.optics, layers)
    doubt = _model_variance(views, dioptres, merged.radiance, margin.crop(defocus.unseen))
    trust = margin.pad(views.seen / (views.noise**2 + doubt), "constant")
    clipped = margin.pad(views.clipped) > 0
    frames = torch.where(
        clipped, 0.98 * 2 ** -views.ev[:, None, None, None], margin.pad(views.radiance)
    )
    noise = margin.pad(views.noise.amin(0))
    passed = 1 / (1 + views.optics.blur_px(margin.pad(dioptres))[:, None] ** 2 / 4)

    radiance = margin.pad(merged.radiance)
    residual = frames - defocus(radiance)
    for steps in _ROUNDS:
        # A clipped pixel counts only while the model falls short of it; outliers count less.
        weights = trust * (~clipped | (residual > 0))
        weights /= (
            1 + smooth((weights * residual**2).mean(1, keepdim=True), 1) / _OUTLIER**2
        ).sqrt()
        prior = _EdgePreserving(radiance, noise)
        diagonal = (weights * passed).sum(0) + prior.diagonal
        descent = defocus.adjoint(weights * residual) - prior(radiance)
        direction, previous = torch.zeros_like(radiance), torch.ones(()).to(radiance)
        for step in range(steps):
            scaled = descent / diagonal
            size = (descent * scaled).sum()
            direction = scaled + size / previous * direction
            change, roughening = defocus(direction), prior(direction)
            weighted = weights * change
            length = size / ((weighted * change).sum() + (direction * roughening).sum() + 1e-20)
            radiance, residual = radiance + length * direction, residual - length * change
            if step < steps - 1:
                descent = descent - length * (defocus.adjoint(weighted) + roughening)
            previous = size + 1e-20
    misfit = (views.usable * (margin.crop(residual) / views.noise) ** 2).sum((0, 1))
    return Solution(
        margin.crop(radiance).clamp(min=0), merged, misfit / views.usable.sum((0, 1)).clamp(min=1)
    )


def _model_variance(views: Views, dioptres: Tensor, merged: Tensor, unseen: Tensor) -> Tensor:
    """How wrong the camera model may be: most where contrast meets blur at a depth edge."""
    contrast = smooth((merged - smooth(merged, 3)) ** 2, 3)
    jump = spread(dioptres, 1) + spread(-dioptres, 1)
    edges = smooth((jump * views.optics.slope.mean() / 3).clamp(max=1) ** 2, 4)
    square = views.optics.blur_px(dioptres)[:, None] ** 2
    return contrast * (square / (square + 4) * (0.03**2 + 0.2**2 * edges) + 20 * unseen**2)


class _EdgePreserving:
    """The quadratic that touches total variation, in noise levels, at the current radiance."""

    def __init__(self, radiance: Tensor, noise: Tensor) -> None:
        self._weights = {}
        for axis in (-1, -2):
            scale = torch.maximum(noise, noise.roll(1, axis))
            steps = ((radiance - radiance.roll(1, axis)) / scale).square().mean(0)
            self._weights[axis] = _SMOOTHNESS / (scale**2 * (steps + 1).sqrt())
        self.diagonal = sum(w + w.roll(-1, axis) for axis, w in self._weights.items())

    def __call__(self, radiance: Tensor) -> Tensor:
        pull = torch.zeros_like(radiance)
        for axis, weight in self._weights.items():
            flow = weight * (radiance - radiance.roll(1, axis))
            pull += flow - flow.roll(-1, axis)
        return pull
