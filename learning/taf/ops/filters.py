"""Small filters on tensors of pictures."""

import torch
from torch import Tensor
from torch.nn import functional


def asinh(x: Tensor) -> Tensor:
    """Several times quicker on a CPU than torch's own."""
    return (x.abs() + (x * x + 1).sqrt()).log().copysign(x)


def smooth(planes: Tensor, passes: int) -> Tensor:
    """Binomial blur of (..., height, width), with a variance of half a pixel a pass."""
    flat = planes.reshape(1, -1, *planes.shape[-2:])
    flat = functional.pad(flat, (passes,) * 4, "replicate")
    for _ in range(2 * passes):
        flat = flat[..., 1:] + flat[..., :-1]
        flat = flat[..., 1:, :] + flat[..., :-1, :]
    return (flat / 16**passes).view(planes.shape)


def spread(planes: Tensor, reach: int) -> Tensor:
    """The largest value within `reach` pixels, for (..., height, width)."""
    flat = planes.reshape(1, -1, *planes.shape[-2:])
    flat = functional.pad(flat, (reach,) * 4, "replicate")
    for _ in range(2 * reach):
        flat = torch.maximum(flat[..., 1:], flat[..., :-1])
        flat = torch.maximum(flat[..., 1:, :], flat[..., :-1, :])
    return flat.view(planes.shape)
