"""The two learned priors of the fast solver. Both are trained on our own renders alone."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from imaging.folders import new_file
from learning.taf.fast import cost_volume, polish
from learning.unet import UNet

WEIGHTS = Path(__file__).with_name("networks.safetensors")
_WIDTHS = {"depth": (24, 32, 48, 64, 64, 64), "polish": polish.WIDTHS}


@dataclass(frozen=True)
class Depth:
    dioptres: Tensor  # (height, width)
    confidence: Tensor  # the probability that they are right to about one plane


def _within_a_plane(probability: Tensor, distance: Tensor) -> Tensor:
    return (probability * (2 - distance).clamp(0, 1)).sum(0)


class DepthNetwork(nn.Module):
    """Turns a plane sweep's evidence into a probability for each plane."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(cost_volume.FEATURES, cost_volume.PLANES, _WIDTHS["depth"])

    def forward(self, evidence: Tensor) -> Tensor:
        """Log probabilities (batch, planes, height, width)."""
        return (4 * self.unet(evidence)).log_softmax(1)

    def estimate(self, evidence: Tensor, planes: Tensor) -> Depth:
        probability = self(evidence[None])[0].contiguous().exp()
        index = torch.arange(len(planes)).to(planes)[:, None, None]
        # A mean near the median: the plain mean would float between two surfaces at an edge.
        median = ((0.5 - probability.cumsum(0)) / (probability + 1e-9) + 1).clamp(0, 1).sum(0) - 0.5
        distance = (index - median).abs()
        near = probability * (3 - distance).clamp(0, 1) + 1e-12
        dioptres = (near * planes[:, None, None]).sum(0) / near.sum(0)
        return Depth(dioptres, _within_a_plane(probability, distance))

    def confidence_in(self, dioptres: Tensor, evidence: Tensor, planes: Tensor) -> Tensor:
        """The probability that a depth map from elsewhere is right."""
        distance = (planes[:, None, None] - dioptres).abs() / (planes[1] - planes[0])
        return _within_a_plane(self(evidence[None])[0].exp(), distance)

    def loss(self, samples: Tensor) -> Tensor:
        """A sample is the evidence, then the true depth as a fractional plane number."""
        logs, plane = self(samples[:, :-1]), samples[:, -1:]
        distance = (torch.arange(cost_volume.PLANES).to(plane)[:, None, None] - plane).abs()
        cross_entropy = -((1 - distance).clamp(min=0) * logs).sum(1).mean()
        return cross_entropy + 0.25 * (logs.exp() * distance).sum(1).mean()


class Networks(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.depth, self.polish = DepthNetwork(), polish.PolishNetwork()

    @classmethod
    def load(cls, path: Path = WEIGHTS) -> "Networks":
        networks = cls()
        networks.load_state_dict(load_file(path))
        return networks

    def save(self, path: Path) -> None:
        weights = {name: value.half().contiguous() for name, value in self.state_dict().items()}
        with new_file(path, overwrite=True) as staging:
            save_file(
                weights, staging, {"format": "afterlens.taf-networks", "widths": str(_WIDTHS)}
            )
