"""What this installation can do."""

import importlib

from imaging.errors import InputError
from synthgen.cli import require_blender

_LIBRARIES = {
    "torch": "fitting and refocusing",
    "cv2": "reading and aligning pictures",
    "OpenEXR": "HDR files",
    "pyexiv2": "camera settings from EXIF",
}


def findings() -> list[tuple[str, bool, str]]:
    """For each part: its name, whether it works, and its version or what to do about it."""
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
    try:
        found.append(("rendering", True, f"Blender {require_blender()}"))
    except InputError as error:
        found.append(("rendering", False, str(error)))
    return found
