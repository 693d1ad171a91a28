"""What this installation can do."""

import importlib

from imaging.errors import InputError
from synthgen.cli import require_blender

_LIBRARIES = {
    "torch": "fitting and refocusing",
    "cv2": "reading and aligning pictures",
    "OpenEXR": "HDR files",
    "pyexiv2": "camera settings from EXIF",
    "PIL": "picture headers and colour profiles",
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
