"""The paper's implicit tone mapper: linear, leaky ReLU, linear and tanh, the same for R, G and B.

code = (1 + tanh(2 g(x))) / 2,    g(x) = Σ_i v_i · leaky(w_i x + b_i) + c
"""

import numpy as np
import torch
from torch import Tensor, nn

from imaging.tone import CODES, ToneCurve, srgb_decode

WIDTH, LEAK = 256, 0.01
_EXTREME = 0.4 / 255  # tanh never reaches black or white, so this near counts


class ToneMapper(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.w, self.b = (nn.Parameter(torch.empty(WIDTH).uniform_(-1, 1)) for _ in range(2))
        self.v = nn.Parameter(torch.empty(WIDTH).uniform_(-1, 1) / WIDTH**0.5)
        self.c = nn.Parameter(torch.zeros(1))

    @torch.no_grad()
    def make_rising(self) -> None:
        """At one exposure, a falling curve would fit a negative of the scene as well."""
        self.v.mul_(self(torch.tensor([0.0, 1.0])).diff().sign())

    def forward(self, light: Tensor) -> Tensor:
        """g is straight between its units' knots, so one look-up replaces all the units."""
        knots, order = (-self.b / self.w).detach().sort()
        terms = torch.stack([self.v * self.w, self.v * self.b])[:, order]
        rising = self.w[order] > 0
        left = (terms * torch.where(rising, LEAK, 1)).sum(1, keepdim=True)
        turns = terms * torch.where(rising, 1 - LEAK, LEAK - 1)
        pieces = torch.cat([left, turns], 1).cumsum(1)
        piece = torch.bucketize(light.detach().flatten(), knots)
        slope, offset = (row.index_select(0, piece).view(light.shape) for row in pieces)
        return (1 + (2 * (slope * light + offset + self.c)).tanh()) / 2

    @torch.no_grad()
    def match(self, tone: ToneCurve) -> None:
        """Start from this curve, with a knot at each of its codes."""
        linear, kept = tone.linear.mean(1), CODES.clip(_EXTREME, 1 - _EXTREME)
        knots = np.linspace(linear[0], 1, WIDTH) * 1e-4 + linear * (1 - 1e-4)
        g = np.arctanh(2 * kept - 1) / 2
        slopes = np.diff(g) / np.diff(knots)
        turns = np.diff(slopes, prepend=0, append=slopes[-1]) / (1 - LEAK)
        turns[0] = 0  # the first unit has no knot in range, and carries the first slope
        knots[0], turns[0] = linear[0] - 1, slopes[0] - LEAK * turns.sum()
        scale = np.sqrt(abs(turns)) + 0.01
        for parameter, value in zip(
            (self.w, self.b, self.v), (scale, -scale * knots, turns / scale), strict=True
        ):
            parameter.copy_(torch.from_numpy(value))
        units = self.w * float(linear[128]) + self.b
        self.c.fill_(g[128] - float(self.v @ torch.maximum(units, LEAK * units)))

    @torch.no_grad()
    def curve(self, brightest: float) -> tuple[ToneCurve, float]:
        """The curve with white at 1, and the light that is white. Past the `brightest` light that
        it was fitted on, it goes on as sRGB does."""
        light = brightest * torch.linspace(0, 1, 8192).to(self.c) ** 3
        codes = self(light).cummax(0).values.cpu().numpy() + np.linspace(0, 1e-6, len(light))
        low, high = codes[0], min(codes[-1], 1 - _EXTREME)
        linear = np.interp(CODES.clip(max=high), codes, light.cpu().numpy())
        linear *= np.maximum(srgb_decode(CODES) / srgb_decode(np.array(high)), 1)
        white = float(linear[-1])
        below_black = np.minimum(srgb_decode(CODES) - srgb_decode(low), 0)
        return ToneCurve(np.repeat((linear / white + below_black)[:, None], 3, 1)), white


def srgb_codes(light: Tensor, known: ToneCurve | None = None) -> Tensor:
    """The explicit tone mapper, the paper's equation 3, as `imaging.tone` tabulates it, or the
    `known` curve of linear files."""
    linear = torch.from_numpy((known or ToneCurve.named("srgb")).linear[:, 0].copy()).to(light)
    light = light.clamp(max=linear[-1])
    above = torch.bucketize(light.detach(), linear).clamp(1, len(linear) - 1)
    share = (light - linear[above - 1]) / (linear[above] - linear[above - 1])
    return (above - 1 + share) / (len(linear) - 1)
