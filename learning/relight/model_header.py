"""What a model file says of itself. Loads without torch, so Blender can show its patterns."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from imaging.errors import InputError
from imaging.folders import MAX_TEXT_BYTES
from imaging.rig import Rig, element_directions, rig_from_record, rig_record

FILE = "model.safetensors"
FORMAT, VERSION = "afterlens.relight-model", 1


def shipped(rig: Rig) -> Path:
    """The model for the default display, or the one that models for lamps start from."""
    return Path(__file__).with_name(f"{rig_record(rig)['kind']}.safetensors")


def model_file(path: Path) -> Path:
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist: `afterlens relight train` makes a model")
    return path


def read_header(path: Path) -> tuple[Rig, dict[str, Any]]:
    """A model's rig and settings, from its file or from the folder that holds it."""
    path = model_file(path)
    try:
        with path.open("rb") as file:  # a safetensors file starts with its JSON header's length
            text = file.read(min(int.from_bytes(file.read(8), "little"), MAX_TEXT_BYTES))
        record = json.loads(json.loads(text)["__metadata__"]["afterlens"])
        if record["format"] == FORMAT and record["version"] <= VERSION:
            return rig_from_record(record["rig"]), record
        later = record["format"] == FORMAT
    except (KeyError, TypeError, ValueError):
        later = False
    if later:
        raise InputError(f"{path} is from a later release: upgrade Afterlens")
    raise InputError(f"{path} is damaged, or is not a relighting model")


def read_patterns(path: Path) -> tuple[Rig, np.ndarray]:
    """The default method's rig, and its shares of light (photographs, elements)."""
    rig, record = read_header(path)
    if record.get("method") != "default":
        raise InputError(
            f"{path} holds the paper's method {record.get('method')}, which predicts grey "
            "pictures one light at a time: `relight evaluate` and `relight patterns` take it"
        )
    try:
        return rig, np.array(record["patterns"], float).reshape(-1, len(element_directions(rig)))
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged: its patterns do not fit its rig") from None
