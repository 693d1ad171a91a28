"""Fitted networks as the bytes of one safetensors file, with their configuration inside."""

import dataclasses
import json

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from imaging.errors import InputError
from learning.taf.siren.fields import Fields
from learning.taf.siren.presets import Shape, Shapes

FORMAT, VERSION = "afterlens.taf-fields", 1


def to_bytes(fields: Fields) -> bytes:
    shapes = dataclasses.asdict(fields.shapes)
    header = json.dumps({"format": FORMAT, "version": VERSION, "shapes": shapes})
    tensors = {name: value.cpu().contiguous() for name, value in fields.state_dict().items()}
    return save(tensors, {"afterlens": header})


def from_bytes(content: bytes) -> Fields:
    try:
        tensors, length = load(content), int.from_bytes(content[:8], "little")
        header = json.loads(json.loads(content[8 : 8 + length])["__metadata__"]["afterlens"])
        if (header["format"], header["version"]) == (FORMAT, VERSION):
            shapes = {name: shape and Shape(**shape) for name, shape in header["shapes"].items()}
            if max(shape.hidden for shape in shapes.values() if shape) < len(tensors):
                with torch.device("meta"):  # nothing is allocated on the header's word
                    fields = Fields(Shapes(**shapes), len(tensors["ev"]))
                fields.load_state_dict(tensors, assign=True)
                return fields
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError, AttributeError):
        pass
    raise InputError("the result's fields.safetensors is damaged, or from a newer release")
