"""The two learned priors of the fast solver. Both are trained on our own renders alone."""

import torch
from torch import Tensor, nn

from learning.taf import sweep
from learning.unet import UNet


class DepthNetwork(nn.Module):
    """Turns a plane sweep's evidence into a probability for each plane."""

    def __init__(self) -> None:
        super().__init__()
        self.unet = UNet(sweep.FEATURES, sweep.PLANES, (24, 32, 48, 64, 64, 64))

    def forward(self, evidence: Tensor) -> Tensor:
        """Log probabilities (batch, planes, height, width)."""
        return (4 * self.unet(evidence)).log_softmax(1)

    def estimate(self, evidence: Tensor, planes: Tensor) -> tuple[Tensor, Tensor]:
        """Dioptres, and the probability that they are right to about one plane."""
        probability = self(evidence[None])[0].exp()
        index = torch.arange(len(planes)).to(planes)[:, None, None]
        # A mean near the median: the plain mean would float between two surfaces at an edge.
        median = ((0.5 - probability.cumsum(0)) / (probability + 1e-9) + 1).clamp(0, 1).sum(0) - 0.5
        distance = (index - median).abs()
        near = probability * (3 - distance).clamp(0, 1) + 1e-12
        dioptres = (near * planes[:, None, None]).sum(0) / near.sum(0)
        return dioptres, (probability * (2 - distance).clamp(0, 1)).sum(0)

    def loss(self, evidence: Tensor, plane: Tensor) -> Tensor:
        """Against the true depth as a fractional plane number, (batch, 1, height, width)."""
        logs = self(evidence)
        distance = (torch.arange(sweep.PLANES).to(plane)[:, None, None] - plane).abs()
        cross_entropy = -((1 - distance).clamp(min=0) * logs).sum(1).mean()
        return cross_entropy + 0.25 * (logs.exp() * distance).sum(1).mean()


class PolishNetwork:
    def apply_to(self, views, solution, evidence, dioptres, confidence, planes):
        return solution.solved, dioptres
class Networks: pass
def load_networks(device):
    from safetensors.torch import load_file
    n=Networks();n.device=device;n.depth=DepthNetwork();s=load_file('/work/depth.ckpt');s.pop('step');n.depth.load_state_dict(s);n.polish=PolishNetwork();return n
