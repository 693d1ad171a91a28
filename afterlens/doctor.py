"""What this installation can do."""

import importlib
from collections.abc import Callable
from functools import partial

from imaging.errors import InputError
from synthgen.cli import require_blender

_LIBRARIES = {
    "torch": "fitting and refocusing",
    "cv2": "reading and aligning pictures",
    "OpenEXR": "HDR files",
    "exiv2": "camera settings from EXIF",
    "pillow_heif": "HEIC and AVIF files",
    "av": "video clips",
    "PIL": "picture headers",
    "simplejpeg": "JPEG files",
    "imagecodecs": "PNG and Radiance files, and colour profiles",
    "tifffile": "TIFF files",
    "rawpy": "camera RAW files",
    "safetensors": "model files",
    "skimage": "scores",
    "platformdirs": "the cache of models",
}


def worker_findings() -> list[tuple[str, bool, str]]:
    """Of all but Blender: each part's name, whether it works, and its version or its remedy."""
    found = []
    for name, purpose in _LIBRARIES.items():
        try:
            found.append((purpose, True, f"{name} {importlib.import_module(name).__version__}"))
        except (ImportError, OSError) as error:
            found.append(
                (purpose, False, f"{name} cannot load ({error}): run `python run.py` again")
            )
    if found[0][1]:
        from learning.devices import choose_device

        found.append(("device", True, str(choose_device("auto"))))
    return found


def findings() -> list[tuple[str, bool, str]]:
    found = worker_findings()
    try:
        found.append(("rendering", True, f"Blender {require_blender()}"))
    except InputError as error:
        found.append(("rendering", False, str(error)))
    return found


def _monitors() -> list[str]:
    from hardware.window import monitors

    return [f"--monitor {n}, {w} × {h} pixels" for n, (w, h) in enumerate(monitors(), 1)]


def _cameras(kind: str) -> list[str]:
    from hardware.cameras import driver

    if not (cameras := driver(kind).found()):
        raise InputError(f"no camera: {driver(kind).HINT}")
    return [f"--camera {address}, {model}" for address, model in cameras.items()]


def device_findings() -> list[tuple[str, bool, str]]:
    """Each monitor and camera with the option that chooses it, or what to do for lack of one."""
    from hardware.cameras import KINDS

    searches: dict[str, Callable[[], list[str]]] = {"display": _monitors}
    searches |= {kind: partial(_cameras, kind) for kind in KINDS}
    found = []
    for name, search in searches.items():
        try:
            found += [(name, True, text) for text in search()]
        except InputError as error:
            found.append((name, False, str(error)))
    return [*found, ("any tethering program", True, "--camera folder:PATH")]
