"""All-in-focus radiance for a known depth map: weighted least squares through the camera model."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from learning.taf.camera import Defocus, even_layers
from learning.taf.disk import Margin, reach_px
from learning.taf.views import Views, smooth, spread

P=dict(step=1.75,edge=0.1,tex=0.02,un=1.0,lam=0.15,its=(3,3),rob=1.5)


@dataclass(frozen=True)
class Solution:
    merged: Tensor  # (3, height, width): the frames averaged, the sharp ones most
    solved: Tensor  # (3, height, width): deconvolved
    blur_px: Tensor  # (3, height, width): how blurred `merged` is
    noise: Tensor  # (3, height, width): how noisy `merged` is
    misfit: Tensor  # (height, width): mean squared residual, in noise levels


def merge_weights(views: Views, blur_px: Tensor) -> Tensor:
    """Each frame's share (frames, 3, height, width) of a plain merge."""
    weights = (views.usable + 1e-9) / views.noise**2 / (1 + (blur_px[:, None] / 1.5) ** 2) ** 2
    return weights / weights.sum(0)


def solve_radiance(views: Views, dioptres: Tensor) -> Solution:
    blur_px = views.optics.blur_px(dioptres).abs()
    shares = merge_weights(views, blur_px)
    merged = (shares * views.radiance).sum(0)
    noise = (shares * views.noise).square().sum(0).sqrt()

    layers = even_layers(dioptres, views.optics, P['step'], 12)
    margin = Margin(dioptres.shape, reach_px(views.optics.blur_px(layers)))
    defocus = Defocus(margin.pad(dioptres), views.optics, layers)
    variance = views.noise**2 + _model_variance(views, dioptres, merged, margin.crop(defocus.unseen))
    trust = margin.pad(views.seen / variance, "constant")
    clipped, frames = margin.pad(views.clipped) > 0, margin.pad(views.radiance)
    limit = 2 ** -views.ev[:, None, None, None]
    frames = torch.where(clipped, 0.98*limit, frames)
    scale = margin.pad(views.noise.amin(0))

    radiance = margin.pad(merged)
    residual = frames - defocus(radiance)
    weights = trust
    for steps in P['its']:
        # A clipped pixel counts only while the model falls short of it; outliers count less.
        weights = trust * (~clipped | (residual > 0))
        weights = weights / (1 + smooth((weights * residual**2).mean(1, keepdim=True), 1) / P['rob']**2).sqrt()
        prior = _EdgePreserving(radiance, scale)
        diagonal = (weights / (1 + margin.pad(blur_px)[:, None] ** 2 / 4)).sum(0) + prior.diagonal
        descent = defocus.adjoint(weights * residual) - prior(radiance)
        direction, previous = torch.zeros_like(radiance), 1.0
        for step in range(steps):  # conjugate gradients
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
        merged,
        margin.crop(radiance).clamp(min=0),
        (shares * blur_px[:, None]).sum(0),
        noise,
        misfit / views.usable.sum((0, 1)).clamp(min=1),
    )


def _model_variance(views: Views, dioptres: Tensor, merged: Tensor, unseen: Tensor) -> Tensor:
    """How wrong the camera model may be: most where contrast meets blur at a depth edge."""
    contrast = smooth((merged - smooth(merged, 3)) ** 2, 3)
    jump = spread(dioptres, 1) + spread(-dioptres, 1)
    edges = smooth((jump * views.optics.slope.mean() / 3).clamp(max=1) ** 2, 4)
    blur_px = views.optics.blur_px(dioptres).abs()[:, None]
    blurred = blur_px**2 / (blur_px**2 + 4)
    return contrast * (blurred * (P['tex']**2 + P['edge']**2 * edges) + (P['un'] * unseen) ** 2 * 10)


class _EdgePreserving:
    """The quadratic that touches total variation, in noise levels, at the current radiance."""

    def __init__(self, radiance: Tensor, noise: Tensor) -> None:
        self._weights = {}
        for axis in (-1, -2):
            scale = torch.maximum(noise, noise.roll(1, axis))
            steps = ((radiance - radiance.roll(1, axis)) / scale).square().mean(0)
            self._weights[axis] = P['lam'] / (scale**2 * (steps + 1).sqrt())
        self.diagonal = sum(w + w.roll(-1, axis) for axis, w in self._weights.items())

    def __call__(self, radiance: Tensor) -> Tensor:
        pull = torch.zeros_like(radiance)
        for axis, weight in self._weights.items():
            flow = weight * (radiance - radiance.roll(1, axis))
            pull += flow - flow.roll(-1, axis)
        return pull
