"""A trained model of the default method: its rig, its patterns and its encoder, in one file."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from imaging.display import Display
from imaging.errors import InputError
from imaging.folders import new_file
from imaging.reflectance import Span
from imaging.rig import Rig, element_directions, pattern_levels, rig_from_record, rig_record
from learning.relight.network import Encoder

FILE = "model.safetensors"
FORMAT, VERSION = "afterlens.relight-model", 1


def shipped(rig: Rig) -> Path:
    """The model for the default display, or the one that models for lamps start from."""
    return Path(__file__).with_name(f"{rig_record(rig)['kind']}.safetensors")


def write_weights(path: Path, tensors: dict[str, Tensor], rig: Rig, **settings: Any) -> None:
    record = {"format": FORMAT, "version": VERSION, "rig": rig_record(rig), **settings}
    with new_file(path, overwrite=True) as staging:
        tensors = {name: value.detach().cpu().contiguous() for name, value in tensors.items()}
        save_file(tensors, staging, {"afterlens": json.dumps(record)})


def read_weights(path: Path) -> tuple[dict[str, Tensor], Rig, dict[str, Any]]:
    """A model's tensors, rig and settings, from its file or from the folder that holds it."""
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist: `afterlens relight train` makes a model")
    try:
        with safe_open(path, "pt") as stored:
            record = json.loads(stored.metadata()["afterlens"])
            if record["format"] != FORMAT:
                raise KeyError(FORMAT)
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        newer = record["version"] > VERSION
        rig = Display() if newer else rig_from_record(record["rig"])
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged, or is not a relighting model") from None
    if newer:
        raise InputError(f"{path} is from a later release: upgrade Afterlens")
    return tensors, rig, record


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
        tensors = {**self.encoder.state_dict(), "patterns": torch.from_numpy(self.patterns)}
        write_weights(path, tensors, self.rig, method="default", encoder=self.encoder.shape)

    @classmethod
    def load(cls, path: Path | None = None) -> "Model":
        """Without a path, the model that Afterlens ships, for the default display."""
        tensors, rig, record = read_weights(path or shipped(Display()))
        if record.get("method") != "default":
            raise InputError(
                f"{path} holds the paper's method {record.get('method')}, which predicts grey "
                "pictures one light at a time: `relight evaluate` and `relight patterns` take it"
            )
        try:
            patterns = tensors.pop("patterns").numpy()
            with torch.device("meta"):  # a damaged file may claim any size
                needed = sum(p.numel() for p in Encoder(**record["encoder"]).parameters())
            if needed != sum(math.prod(t.shape) for t in tensors.values()):
                raise ValueError
            encoder = Encoder(**record["encoder"])
            encoder.load_state_dict(tensors)
            patterns = patterns.reshape(encoder.shape["count"], len(element_directions(rig)))
        except (KeyError, TypeError, ValueError, RuntimeError):
            raise InputError(f"{path} is damaged: its weights do not fit its settings") from None
        return cls(rig, patterns, encoder.eval())
