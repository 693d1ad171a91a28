"""What a model file says of itself. Loads without torch, so Blender can show its patterns."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from imaging.errors import InputError
from imaging.folders import MAX_TEXT_BYTES, check_version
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
        ours = record["format"] == FORMAT
    except (KeyError, TypeError, ValueError, RecursionError):
        ours = False
    if not ours:
        raise InputError(f"{path} is damaged, or is not a relighting model")
    check_version(path, record.get("version"), VERSION)
    try:
        return rig_from_record(record.get("rig")), record
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def read_patterns(path: Path) -> tuple[Rig, np.ndarray]:
    """The default method's rig, and its shares of light (photographs, elements)."""
    rig, record = read_header(path)
    if record.get("method") != "default":
        raise InputError(
            f"{path} holds the paper's method {record.get('method')}, which predicts grey "
            "pictures one light at a time: `relight evaluate` and `relight patterns` take it"
        )
    try:
        patterns = np.array(record["patterns"], float).reshape(-1, len(element_directions(rig)))
        if not (patterns.min() >= 0 and 0 < patterns.max() <= 1):
            raise ValueError
        return rig, patterns
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{path} is damaged: its patterns do not fit its rig") from None
