"""The scene and its camera as the paper has them.

Frame i shows, at its place x on -1..1, the radiance and depth of x + flow(x, S_i / d_0). Depth is
d_0 · exp(y / 2) for the network's output y, and the radiance is the exponential of its network's.
"""

import numpy as np
import torch
from torch import Tensor, nn

from learning.taf.ops.warps import similarity
from learning.taf.siren.presets import Shapes
from learning.taf.siren.sines import Siren
from learning.taf.siren.tone_mapper import ToneMapper

_FARTHEST = 20.0  # what the flow network is told of infinity
_MOST_LOG = 30.0


class Fields(nn.Module):
    size: Tensor  # the frames' width and height
    base: Tensor  # (frames, 2, 3): the move of each frame's pixels that is known without the flow
    middle_dioptres: Tensor  # 1 / d_0
    stated_focus: Tensor  # (frames,) dioptres
    reference: Tensor  # the frame whose view `pictures` gives
    gain: Tensor  # from the network's radiance to the stack's scale
    bounds: Tensor  # the most radiance, and the least and most dioptres, in `pictures`

    def __init__(self, shapes: Shapes, frames: int) -> None:
        super().__init__()
        self.shapes = shapes
        self.radiance = Siren(2, 3, shapes.radiance)
        self.depth = Siren(2, 1, shapes.depth)
        self.flow = Siren(3, 2, shapes.flow) if shapes.flow else None
        self.tone = ToneMapper()
        self.focus_change_mm, self.ev = (nn.Parameter(torch.zeros(frames)) for _ in range(2))
        self.register_buffer("size", torch.ones(2))
        self.register_buffer("base", torch.eye(2, 3).repeat(frames, 1, 1))
        self.register_buffer("middle_dioptres", torch.ones(()))
        self.register_buffer("stated_focus", torch.ones(frames))
        self.register_buffer("reference", torch.tensor(0))
        self.register_buffer("gain", torch.ones(()))
        self.register_buffer("bounds", torch.tensor([torch.inf, 0, torch.inf]))
        self.hidden_type: torch.dtype | None = None

    def focus(self) -> Tensor:
        """In dioptres. The paper refines millimetres at the networks' rate."""
        return self.stated_focus / (1 + self.stated_focus * self.focus_change_mm / 1000)

    def places(self, pixels: Tensor) -> Tensor:
        return 2 * pixels / (self.size - 1) - 1

    def flow_inputs(self, frame: int, pixels: Tensor) -> Tensor:
        distance = 1 / (self.stated_focus[frame] / self.middle_dioptres).clamp(min=1 / _FARTHEST)
        return torch.cat([self.places(pixels), distance.expand(len(pixels), 1)], 1)

    def locate(self, frame: int, pixels: Tensor) -> Tensor:
        """Where a frame's pixels (n, 2) lie in the fields, in pixels."""
        moved = pixels @ self.base[frame, :, :2].T + self.base[frame, :, 2]
        if self.flow is None:
            return moved
        return moved + self.flow(self.flow_inputs(frame, pixels)) * (self.size - 1) / 2

    def outputs(self, located: Tensor) -> tuple[Tensor, Tensor]:
        """The networks' own outputs, (n, 3) and (n,)."""
        places = self.places(located)
        return self.radiance(places, self.hidden_type), self.depth(places, self.hidden_type)[:, 0]

    def scene(self, log_radiance: Tensor, log_depth: Tensor) -> tuple[Tensor, Tensor]:
        """Radiance and dioptres from those outputs."""
        dioptres = self.middle_dioptres * (-log_depth.clamp(-_MOST_LOG, _MOST_LOG) / 2).exp()
        return log_radiance.clamp(max=_MOST_LOG).exp(), dioptres

    @torch.no_grad()
    def similarity(self, frame: int) -> np.ndarray:
        """The similarity nearest to `locate`."""
        steps = torch.linspace(0.04, 0.96, 32).to(self.size)
        pixels = torch.cartesian_prod(steps, steps) * (self.size - 1)
        start, end = (x.cpu().numpy() @ (1, 1j) for x in (pixels, self.locate(frame, pixels)))
        turn, shift = np.polyfit(start, end, 1)
        return similarity(turn.real, turn.imag, shift.real, shift.imag)

    @torch.no_grad()
    def locate_anywhere(self, frame: int, pixels: np.ndarray) -> np.ndarray:
        """As `locate`, for (..., 2). Outside the frame, where the flow saw nothing, it goes on
        as its similarity does."""
        inside = pixels.clip(0, self.size.cpu().numpy() - 1)
        located = self.locate(frame, torch.from_numpy(inside).to(self.size).view(-1, 2))
        beyond = (pixels - inside) @ self.similarity(frame)[:2, :2].T
        return located.cpu().numpy().reshape(pixels.shape) + beyond

    @torch.no_grad()
    def pictures(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Radiance and dioptres at places (height, width, 2) in the reference frame's pixels."""
        located = torch.from_numpy(self.locate_anywhere(int(self.reference), pixels)).to(self.size)
        radiance, dioptres = self.scene(*self.outputs(located.view(-1, 2)))
        brightest, far, near = self.bounds.tolist()
        radiance = (radiance * self.gain).clamp(max=brightest).view(*pixels.shape[:2], 3)
        return radiance.cpu().numpy(), dioptres.clamp(far, near).view(
            pixels.shape[:2]
        ).cpu().numpy()
