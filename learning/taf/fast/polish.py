"""The network that corrects what least squares leaves: noise, ringing, and halos at depth edges.

It also moves depth edges onto the edges of the recovered picture.
"""

import torch
from torch import Tensor, nn

from learning.taf.calibrate.views import Views
from learning.taf.fast.deconvolution import Solution, merge
from learning.taf.ops.filters import asinh, smooth, spread
from learning.unet import UNet

WIDTHS = (24, 40, 56)
_FEATURES, _CHOICES = 34, 5
_STEP = 0.03  # the size of a usual correction to compressed radiance


class PolishNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(_FEATURES, 3 + _CHOICES + 1, WIDTHS)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Changes to compressed radiance, and to depth in pixels of blur."""
        colour, choice, nudge = self.unet(inputs[:, :_FEATURES]).split([3, _CHOICES, 1], 1)
        others = inputs[:, _FEATURES : _FEATURES + _CHOICES - 1]
        shares = (
            3 * choice - 3 * (torch.arange(_CHOICES, device=choice.device) > 0)[:, None, None]
        ).softmax(1)
        return _STEP * colour, (shares[:, 1:] * others).sum(1) + 0.1 * nudge[:, 0]

    def improve(
        self, views: Views, solution: Solution, dioptres: Tensor, confidence: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Better radiance and dioptres."""
        colour, depth = self(_inputs(views, solution, dioptres, confidence)[None])
        radiance = views.expand(views.compress(solution.radiance) + colour[0])
        return radiance, dioptres + depth[0] / views.optics.slope.mean()

    @staticmethod
    def sample(
        views: Views,
        solution: Solution,
        dioptres: Tensor,
        confidence: Tensor,
        truth: tuple[Tensor, Tensor],
    ) -> Tensor:
        """The inputs, the right changes, and how far each value is below the stack's white."""
        start, (radiance, true_dioptres) = views.compress(solution.radiance), truth
        depth = (true_dioptres - dioptres) * views.optics.slope.mean()
        wanted = (
            views.compress(radiance) - start,
            depth[None],
            views.compress(2 ** -views.ev.min()) - start,
        )
        return torch.cat([_inputs(views, solution, dioptres, confidence), *wanted])

    def loss(self, samples: Tensor) -> Tensor:
        colour, depth = self(samples)
        true_colour, true_depth, headroom = samples[:, -7:].split([3, 1, 3], 1)
        # Above white no frame saw the scene, so errors there count little.
        seen = (colour.minimum(headroom) - true_colour.minimum(headroom)) ** 2
        unseen = (colour - true_colour).abs().clamp(max=0.1) * (colour - true_colour).abs()
        error = (seen + 0.1 * unseen).mean((1, 2, 3))
        miss = ((depth - true_depth[:, 0]) ** 2 + 0.03**2).sqrt().mean()
        return (error + 0.004**2).sqrt().mean() / _STEP + 0.5 * miss


def _inputs(views: Views, solution: Solution, dioptres: Tensor, confidence: Tensor) -> Tensor:
    """_FEATURES planes for the network, then the other depths that a pixel may take."""
    solved, merged = views.compress(solution.radiance), solution.merged
    nearest, farthest = spread(dioptres, 3), -spread(-dioptres, 3)
    others = [spread(dioptres, 1), -spread(-dioptres, 1), nearest, farthest]
    steps_px = (torch.stack(others) - dioptres) * views.optics.slope.mean()
    blur_px = views.optics.blur_px(dioptres).abs()[:, None] + 99 * (1 - views.seen)
    sharpest = ((-2 * blur_px).softmax(0) * views.radiance).sum(0)
    rivals = (
        merged.radiance,
        merge(views, nearest).radiance,
        merge(views, farthest).radiance,
        sharpest,
    )
    noise = (views.compress(merged.radiance + merged.noise) - views.compress(merged.radiance)).mean(
        0
    )
    headroom = views.compress(2 ** -views.ev.min()) - solved
    scalars = [
        (noise + 1e-4).log() + 6,
        solution.misfit.log1p() / 2,
        merged.blur_px.mean(0).log1p(),
        blur_px.amin(0)[0].clamp(max=20).log1p(),
        2 * confidence - 1,
        views.usable.mean((0, 1)),
        asinh(3 * (dioptres - smooth(dioptres, 6)) * views.optics.slope.mean()),
    ]
    return torch.cat(
        [
            4 * (solved - 0.45),
            asinh((solved - smooth(solved, 2)) / _STEP),
            *(asinh((views.compress(rival) - solved) / _STEP) for rival in rivals),
            (-10 * headroom.clamp(min=0)).exp(),
            (merged.blur_px - merged.blur_px.mean(0))[::2] / 2,
            torch.stack(scalars),
            asinh(steps_px),
            steps_px,
        ]
    )
