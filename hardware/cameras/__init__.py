"""One module for each kind of camera, with `found()` and `connect(address, config)`."""

import importlib
from types import ModuleType

from hardware.camera import Camera, CameraError
from hardware.config import CameraConfig

# Each kind's module, in the order in which "auto" tries them.
KINDS = {"gphoto2": "gphoto", "pylon": "pylon", "dc1394": "iidc", "webcam": "webcam"}


def driver(kind: str) -> ModuleType:
    try:
        return importlib.import_module(f"{__name__}.{KINDS[kind]}")
    except ImportError as error:
        raise CameraError(
            f'{kind} cannot load ({error}): `pip install ".[{kind}]"`, or use '
            "--camera folder:PATH with the maker's tethering program"
        ) from None


def _first_found() -> str:
    for kind in KINDS:
        try:
            return next(iter(driver(kind).found()))
        except (CameraError, StopIteration):
            continue
    raise CameraError("no camera was found: `afterlens doctor` says what to check")


def open_camera(config: CameraConfig) -> Camera:
    """The caller closes it."""
    kind, _, address = (_first_found() if config.camera == "auto" else config.camera).partition(":")
    if kind == "folder":
        from hardware.cameras.folder import WatchedFolder

        return WatchedFolder(address, config.trigger, config.patience_s)
    if kind not in (*KINDS, "pylon-gige"):
        raise CameraError(f"{config.camera!r} is no camera: use {', '.join(KINDS)} or folder:PATH")
    return driver(kind.removesuffix("-gige")).connect(address, config)
