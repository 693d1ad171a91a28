"""Which devices Cycles renders on."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import bpy

from imaging.errors import InputError
from synthgen.borrowing import borrow

_BACKENDS = ("OPTIX", "CUDA", "HIP", "METAL", "ONEAPI")  # the quickest first


def _preferences() -> Any:
    return bpy.context.preferences.addons["cycles"].preferences


@contextmanager
def chosen(device: str) -> Iterator[None]:
    """Use "cpu", "gpu" or "auto" for a while. A GPU that the preferences name comes first."""
    preferences = _preferences()
    with ExitStack() as cleanup:
        if device == "cpu":
            borrow(cleanup, preferences, compute_device_type="NONE")
        elif not on_gpu():
            built = [entry[0] for entry in preferences.get_device_types(None)]
            usable = (b for b in _BACKENDS if b in built and preferences.get_devices_for_type(b))
            if backend := next(usable, None):
                borrow(cleanup, preferences, compute_device_type=backend)
                for entry in preferences.get_devices_for_type(backend):
                    borrow(cleanup, entry, use=entry.type == backend)
            elif device == "gpu":
                raise InputError("Cycles finds no GPU: check its driver, or pass --device auto")
        yield


def on_gpu() -> bool:
    return _preferences().has_active_device()


def has_denoiser() -> bool:
    import _cycles  # it exists once bpy has loaded

    return _cycles.with_openimagedenoise


def renderer() -> str:
    """What, besides the recipe, decides a sample's last digits."""
    device = _preferences().compute_device_type if on_gpu() else "CPU"
    denoiser = "" if has_denoiser() else " without a denoiser"
    return f"Blender {bpy.app.version_string}{denoiser} on {device}"
