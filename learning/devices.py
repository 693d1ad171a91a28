"""Where torch runs."""

import torch

from imaging.errors import InputError


def choose_device(name: str) -> torch.device:
    """The device of this name; for "auto", CUDA where there is one and otherwise the CPU."""
    present = {"cuda": torch.cuda.is_available(), "cpu": True, "mps": torch.mps.is_available()}
    available = [device for device, found in present.items() if found]
    if name not in ("auto", *available):
        raise InputError(f"torch has no {name} device here: use {' or '.join(available)}")
    return torch.device(available[0] if name == "auto" else name)
