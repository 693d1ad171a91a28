"""Where torch runs."""

import torch

from imaging.errors import InputError


def choose_device(name: str) -> torch.device:
    """ "auto" is the first of CUDA, MPS and the CPU that this machine has."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    available = [device for device, found in present.items() if found] + ["cpu"]
    if name not in ("auto", *available):
        raise InputError(f"torch has no {name} device here: use {' or '.join(available)}")
    return torch.device(available[0] if name == "auto" else name)
