"""The differentiable thin-lens camera: disk blur that depends on depth, with occlusion.

The scene is cut into layers of equal depth, and a pixel between two layers belongs to both. With
m_l a layer's mask, C_l the mask of that layer and all behind it, and K_l its disk,

    picture = Σ_l T_l · K_l * (m_l · radiance) / K_l * C_l
    T_l = Π over nearer layers k of (1 - K_k * m_k / K_k * C_k)

Dividing by K * C continues each surface behind nearer ones, so a sharp edge before a blurred
background has no halo, while a blurred edge turns transparent over what lies behind it.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from learning.taf.ops.fourier import to_picture, to_spectrum
from learning.taf.physics.disk import disk_spectra

_FAINT = 1e-3  # coverage below this is the transform's rounding error


@dataclass(frozen=True)
class Optics:
    """Each frame's blur circle, c = slope · |dioptres - focus|, in pixels."""

    focus: Tensor  # (frames,) dioptres
    slope: Tensor  # (frames,) pixels a dioptre

    @classmethod
    def unit(cls, like: Tensor) -> "Optics":
        """One frame, for depths that are given as their own blur."""
        return cls(like.new_zeros(1), like.new_ones(1))

    def blur_px(self, dioptres: Tensor) -> Tensor:
        """Diameters (frames, ...) for depths (...), negative behind the plane of focus."""
        shape = (-1,) + (1,) * dioptres.ndim
        return self.slope.view(shape) * (dioptres - self.focus.view(shape))


def even_layers(dioptres: Tensor, optics: Optics, step_px: float, most: int) -> Tensor:
    """Layer depths, far to near, that span a depth map in steps of at most `step_px` of blur."""
    far, near = float(dioptres.detach().min()), float(dioptres.detach().max())
    slope = float(optics.slope.detach().max())
    near = max(near, far + 0.01 / max(slope, 1e-3))
    count = min(most, math.ceil((near - far) * slope / step_px) + 1)
    return torch.linspace(far, near, max(count, 2)).to(dioptres)


def blur_layers(far_px: float, near_px: float, step_px: float, share: float) -> np.ndarray:
    """Layers that span these signed diameters, from one ladder about the plane of focus. Its steps
    are `step_px`, or this share of the blur where that is more."""
    rungs = [0.0, step_px]
    while rungs[-1] <= max(-far_px, near_px):
        rungs.append(rungs[-1] + max(step_px, share * rungs[-1]))
    ladder = np.array([-rung for rung in rungs[:0:-1]] + rungs, np.float32)
    first, last = np.searchsorted(ladder, [far_px, near_px], "right")
    return ladder[first - 1 : last + 1]


def _cumulative_masks(dioptres: Tensor, layers: Tensor) -> Tensor:
    """C_l, (layers, height, width): 1 up to the layer's depth, fading to 0 at the next nearer."""
    nearer, steps = layers[1:, None, None], layers.diff()[:, None, None]
    return torch.cat([((nearer - dioptres) / steps).clamp(0, 1), torch.ones_like(dioptres)[None]])


def _own_masks(cumulative: Tensor) -> Tensor:
    return cumulative.diff(dim=0, prepend=torch.zeros_like(cumulative[:1]))


class Defocus:
    """The linear map from radiance to blurred frames, for one depth map.

    Gradients reach the radiance, the depth and the optics. Pictures wrap around, so pad them with
    `disk.Margin`. `hidden_dioptres` is a second sheet of the scene, behind the visible one, and
    infinite where there is none. It shows through where the visible sheet's `opacity` is below 1.
    For a scene in parts, `backdrop` is how far other parts lie behind each pixel, and only the
    `drawn` layers give light.
    """

    def __init__(
        self,
        dioptres: Tensor,
        optics: Optics,
        layers: Tensor,
        hidden_dioptres: Tensor | None = None,
        opacity: Tensor | float = 1.0,
        backdrop: Tensor | None = None,
        drawn: list[bool] | None = None,
    ) -> None:
        visible = _cumulative_masks(dioptres, layers)
        behind = visible * opacity
        masks = own = _own_masks(behind)
        hidden_masks = None
        if hidden_dioptres is not None:
            hidden_behind = _cumulative_masks(hidden_dioptres, layers) * hidden_dioptres.isfinite()
            hidden_masks = _own_masks(hidden_behind)
            # The hidden sheet is whole in its own layers. In those that the visible sheet is in or
            # behind, and in the gap between the two, it is only what shows through.
            shown = torch.where((hidden_masks > 0) & (visible == 0), 1, 1 - opacity)
            hidden_masks = hidden_masks * shown
            behind, own = behind + hidden_behind * shown, masks + hidden_masks
        used = own.flatten(1).amax(1).nonzero().flatten().flip(0).tolist()  # near to far
        used = [layer for layer in used if not drawn or drawn[layer]]
        if backdrop is not None:
            behind = behind + backdrop
        self._masks = [masks[layer] for layer in used]
        self._hidden_masks = [] if hidden_masks is None else [hidden_masks[i] for i in used]

        # Sharing pixels between two layers adds step² / 6 to the mean of c², so take it off.
        steps = optics.slope[:, None] * torch.gradient(layers)[0]
        diameters = (optics.blur_px(layers) ** 2 - steps**2 / 6).clamp(min=1e-6).sqrt()
        self._kernels = disk_spectra(diameters.T[used or [0], :, None], dioptres.shape)[: len(used)]
        self._weights = []
        through = dioptres.new_ones(len(optics.focus), *dioptres.shape)
        for layer, kernels in zip(used, self._kernels, strict=True):
            spectra = to_spectrum(torch.stack([own[layer], behind[layer]]))
            covered, possible = to_picture(kernels * spectra).unbind(1)
            weight = through / possible.clamp(min=_FAINT)
            through = (through - weight * covered.clamp(min=0)).clamp(min=0)
            self._weights.append(weight[:, None])  # (frames, 1, height, width)
        #: (frames, 1, height, width): the share of each pixel's rays that pass behind an edge and
        #: meet nothing known. The other rays stand in for them.
        self.unseen = through[:, None]
        self._gain = 1 / (1 - self.unseen).clamp(min=_FAINT)

    def __call__(self, radiance: Tensor, hidden_radiance: Tensor | None = None) -> Tensor:
        """Radiance (channels, height, width) to frames (frames, channels, height, width)."""
        return self.covering(radiance, hidden_radiance) * self._gain

    def covering(self, radiance: Tensor, hidden_radiance: Tensor | None = None) -> Tensor:
        """The frames' light without the `unseen` rays' share."""
        frames = radiance.new_zeros(len(self._gain), *radiance.shape)
        for index, (kernels, weight) in enumerate(zip(self._kernels, self._weights, strict=True)):
            layer = self._masks[index] * radiance
            if self._hidden_masks and hidden_radiance is not None:
                layer = layer.addcmul(self._hidden_masks[index], hidden_radiance)
            frames.addcmul_(weight, to_picture(kernels * to_spectrum(layer)))
        return frames

    def adjoint(self, frames: Tensor) -> Tensor:
        """The transpose of the map from visible radiance: quicker than autograd's."""
        frames = frames * self._gain
        radiance = torch.zeros_like(frames[0])
        for mask, kernels, weight in zip(self._masks, self._kernels, self._weights, strict=True):
            radiance.addcmul_(mask, to_picture((kernels * to_spectrum(weight * frames)).sum(0)))
        return radiance
