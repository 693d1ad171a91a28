"""A SIREN (Sitzmann et al. 2020): layers of sin(ω (W x + b)), and a linear one."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from learning.taf.siren.presets import Shape

OMEGA = 30.0
_KEPT_ROWS = 2**15
_CPU_ROWS = 2048  # a layer's values then stay in the cache


class Siren(nn.Module):
    def __init__(self, inputs: int, outputs: int, shape: Shape) -> None:
        super().__init__()
        sizes = [inputs, *[shape.width] * (shape.hidden + 1), outputs]
        self.layers = nn.ModuleList(map(nn.Linear, sizes, sizes[1:]))
        self._omegas = [shape.first_omega, *[OMEGA] * shape.hidden, 1.0]
        for index, layer in enumerate(self.layers):
            bound = math.sqrt(6 / shape.width) / OMEGA if index else 1 / inputs
            nn.init.uniform_(layer.get_parameter("weight"), -bound, bound)

    def _terms(self) -> list[tuple[Tensor, Tensor]]:
        """Each layer's ω W and ω b: scaling these is far less work than scaling its values."""
        return [
            (omega * layer.get_parameter("weight"), omega * layer.get_parameter("bias"))
            for omega, layer in zip(self._omegas, self.layers, strict=True)
        ]

    def start_at(self, value: Tensor | float, spread: float = 1.0) -> None:
        """Make the outputs this value, with this share of their random variation about it."""
        with torch.no_grad():
            self.layers[-1].get_parameter("weight").mul_(spread)
            self.layers[-1].get_parameter("bias").copy_(torch.as_tensor(value))

    def forward(self, points: Tensor, hidden_type: torch.dtype | None = None) -> Tensor:
        """(n, inputs) to (n, outputs). Places and results keep their own precision."""
        first, *hidden, last = self._terms()
        kind = hidden_type or points.dtype
        hidden = [(weight.to(kind), bias.to(kind)) for weight, bias in hidden]

        def plain(rows: Tensor) -> Tensor:
            values = functional.linear(rows, *first).sin().to(kind)
            for layer in hidden:
                values = functional.linear(values, *layer).sin()
            return functional.linear(values.to(points.dtype), *last)

        def forgetful(rows: Tensor) -> Tensor:
            return checkpoint(plain, rows, use_reentrant=False, preserve_rng_state=False)

        # A whole frame's values fill gigabytes, so a CPU works them out again for the gradient.
        large = points.is_cpu and len(points) > _KEPT_ROWS and torch.is_grad_enabled()
        parts = points.split(_CPU_ROWS if points.is_cpu else 2**18)
        return torch.cat(list(map(forgetful if large else plain, parts)))

    def jacobian(self, points: Tensor) -> Tensor:
        """(n, inputs, outputs), by carrying the derivatives forward through the layers."""
        *sines, (last, _) = self._terms()
        slopes = torch.eye(points.shape[1]).to(points)
        for weight, bias in sines:
            angles = functional.linear(points, weight, bias)
            points, slopes = angles.sin(), angles.cos()[:, None] * (slopes @ weight.T)
        return slopes @ last.T


def quick_type(device: torch.device) -> torch.dtype | None:
    """bfloat16 where the processor has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else None
