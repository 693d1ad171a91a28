"""Which of two frames is focused nearer, from their occluding edges.

Blur is alike on both sides of the focus, but an occluding edge is sharp when its nearer side is,
and a blurred object in front veils what lies behind it. A small network reads this locally.
"""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from learning.unet import Residual

WEIGHTS = Path(__file__).with_name("occlusion.safetensors")


class OcclusionNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(9, 32, 4, stride=2, padding=1),
            *(Residual(32) for _ in range(2)),
            nn.Conv2d(32, 48, 2, stride=2),
            *(Residual(48) for _ in range(3)),
            nn.Conv2d(48, 64, 2, stride=2),
            *(Residual(64) for _ in range(2)),
            nn.ReLU(),
            nn.Conv2d(64, 1, 1),
        )

    @classmethod
    def load(cls) -> "OcclusionNetwork":
        network = cls()
        network.load_state_dict(load_file(WEIGHTS))
        return network

    def forward(self, pairs: Tensor) -> Tensor:
        """From codes (batch, 2, 3, height, width), the log odds that the first is focused nearer:
        (batch, height / 8, width / 8)."""
        first, second = pairs.unbind(1)
        mean = (first + second) / 2
        shading = functional.interpolate(
            functional.avg_pool2d(mean, 8, ceil_mode=True), mean.shape[-2:], mode="bilinear"
        )
        signed = torch.cat([first - shading, second - shading, 2 * (first - second)], 1)
        inputs = signed / (signed.abs() + 0.02).sqrt() * 3  # faint texture counts too
        return self.layers(inputs.contiguous(memory_format=torch.channels_last))[:, 0]

    def odds(self, pair: Tensor) -> Tensor:
        """For one pair. Swapping its frames changes exactly the sign."""
        forth, back = self(torch.stack([pair, pair.flip(0)]))
        return (forth - back) / 2
