"""A trained model of the default method: its rig, its patterns and its encoder, in one file."""

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from imaging.display import Display
from imaging.errors import InputError
from imaging.folders import new_file
from imaging.reflectance import Span
from imaging.rig import Rig, element_directions, pattern_levels, rig_record
from learning.relight.model_header import (
    FORMAT,
    VERSION,
    model_file,
    read_header,
    read_patterns,
    shipped,
)
from learning.relight.network import Encoder

Network = TypeVar("Network", bound=nn.Module)


def write_weights(path: Path, tensors: dict[str, Tensor], rig: Rig, **settings: Any) -> None:
    record = {"format": FORMAT, "version": VERSION, "rig": rig_record(rig), **settings}
    with new_file(path, overwrite=True) as staging:
        tensors = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
        staging.write_bytes(save(tensors, {"afterlens": json.dumps(record)}))


def load_weights(path: Path, build: Callable[[], Network]) -> Network:
    """The network that `build` makes, with the file's weights."""
    try:
        tensors = load_file(model_file(path))
        with (
            torch.device("meta"),
            warnings.catch_warnings(action="ignore"),
        ):  # a damaged file may claim any size
            shapes = {name: value.shape for name, value in build().state_dict().items()}
        if shapes != {name: value.shape for name, value in tensors.items()}:
            raise ValueError
    except (SafetensorError, LookupError, TypeError, ValueError, RuntimeError, ArithmeticError):
        raise InputError(f"{path} is damaged: its weights do not fit its settings") from None
    if not all(value.isfinite().all() for value in tensors.values()):
        raise InputError(f"{path} is damaged: some of its weights are not numbers")
    network = build()
    network.load_state_dict(tensors)
    return network.eval()


@dataclass(frozen=True)
class Model:
    rig: Rig
    patterns: np.ndarray  # (photographs, elements): shares of light that add up to 1
    encoder: Encoder

    @property
    def span(self) -> Span:
        return Span.of(element_directions(self.rig))

    @property
    def pattern_share(self) -> float:
        return pattern_levels(self.rig, self.patterns)[1]

    @property
    def levels(self) -> np.ndarray:
        return pattern_levels(self.rig, self.patterns)[0]

    def save(self, path: Path) -> None:
        settings = {"encoder": self.encoder.shape, "patterns": self.patterns.tolist()}
        write_weights(path, self.encoder.state_dict(), self.rig, method="default", **settings)

    @classmethod
    def load(cls, path: Path | None = None) -> "Model":
        """Without a path, the model that Afterlens ships, for the default display."""
        path = path or shipped(Display())
        (rig, patterns), record = read_patterns(path), read_header(path)[1]
        encoder = load_weights(
            path, lambda: Encoder(**record["encoder"] | {"count": len(patterns)})
        )
        return cls(rig, patterns, encoder)
