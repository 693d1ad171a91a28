"""The paper's perceptual term: squared differences of VGG16's features at three depths."""

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from imaging.errors import InputError

BLOCKS = ((0, 2), (5, 7), (10, 12, 14))  # the convolutions' places in torchvision's `features`


def _weights_file(name: str) -> Path:
    if name.endswith(".safetensors"):
        return Path(name)
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise InputError('--perceptual by name needs: pip install ".[perceptual]"') from None
    try:
        return Path(hf_hub_download(name, "model.safetensors"))
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"--perceptual {name} could not be fetched: {cause}") from None


class Perceptual(nn.Module):
    """`name` is a VGG16 on the Hugging Face hub, or a .safetensors file of one."""

    def __init__(self, name: str) -> None:
        super().__init__()
        try:
            with safe_open(_weights_file(name), "pt") as file:
                for index in sum(BLOCKS, ()):
                    for part in ("weight", "bias"):
                        tensor = file.get_tensor(f"features.{index}.{part}").float()
                        self.register_buffer(f"{part}{index}", tensor)
        except SafetensorError as error:
            raise InputError(f"--perceptual {name} does not hold a VGG16: {error}") from None

    def features(self, codes: Tensor) -> list[Tensor]:
        values, found = (2 * codes[None] - 1).to(memory_format=torch.channels_last), []
        for block in BLOCKS:
            for index in block:
                terms = self.get_buffer(f"weight{index}"), self.get_buffer(f"bias{index}")
                values = functional.conv2d(values, *terms, padding=1).relu_()
            if block != BLOCKS[-1]:
                values = functional.max_pool2d(values, 2)
            found.append(values)
        return found

    def forward(self, found: Tensor, truth: Tensor) -> Tensor:
        """Both are codes (3, height, width) on 0..1."""
        pairs = zip(self.features(found), self.features(truth), strict=True)
        return torch.stack([functional.mse_loss(*pair) for pair in pairs]).mean()
