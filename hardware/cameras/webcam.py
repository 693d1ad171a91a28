"""Webcams through OpenCV: Video4Linux on Linux, and Media Foundation on Windows."""

import math
import sys
from pathlib import Path
from typing import Any

import cv2

from hardware.camera import Camera, CameraError, CameraLostError, Exposure, Keep, png
from hardware.config import CameraConfig

HINT = "connect one, close other programs that use it, and on Linux join the group video"
_SIZE = (1920, 1080)  # the driver gives the nearest that it has
_WARM_UP_FRAMES = 30  # for the autofocus to find the objects
_STALE_FRAMES = 7  # OpenCV queues four, one is being exposed, and a new exposure takes two
_V4L2_MANUAL, _V4L2_UNIT_S = 1, 1e-4
_LOCKS = {"AUTO_WB": 0, "WB_TEMPERATURE": 6500, "AUTOFOCUS": 0, "BACKLIGHT": 0}
_DEVICES = Path("/sys/class/video4linux")


def found() -> dict[str, str]:
    if sys.platform == "linux":  # without opening them; nodes after the first carry metadata
        nodes = [n for n in _DEVICES.glob("video*") if (n / "index").read_text().strip() == "0"]
        return {f"webcam:{n.name[5:]}": (n / "name").read_text().strip() for n in sorted(nodes)}
    capture = cv2.VideoCapture(0)
    opened = capture.isOpened()
    capture.release()
    return {"webcam:0": "Webcam 0"} if opened else {}


def connect(address: str, config: CameraConfig) -> Camera:
    number = address or "0"
    if not (number.isdecimal() and len(number) < 4):
        raise CameraError(f"a webcam has a number, as in webcam:0, not {address!r}")
    cv2.utils.logging.setLogLevel(0)  # its warnings would repeat the error below
    api = {"linux": cv2.CAP_V4L2, "win32": cv2.CAP_MSMF}.get(sys.platform, cv2.CAP_ANY)
    capture = cv2.VideoCapture(int(number), api)
    if not capture.isOpened():
        raise CameraError(f"webcam {number} does not open: {HINT}")
    names = found() if sys.platform == "linux" else {}
    return Webcam(capture, names.get(f"webcam:{number}", f"Webcam {number}"))


class Webcam(Camera):
    def __init__(self, capture: Any, name: str) -> None:
        super().__init__()
        self._capture, self.name = capture, name
        self._windows = capture.getBackendName() == "MSMF"
        # On Windows OpenCV cannot read these, so they are taken to be on.
        self._unreadable = {"AUTO_EXPOSURE": 1, "AUTOFOCUS": 1} if self._windows else {}
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, _SIZE[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, _SIZE[1])

    def read(self, control: str) -> Any:
        if control in self._unreadable:
            return self._unreadable[control]
        value = self._capture.get(getattr(cv2, f"CAP_PROP_{control}"))
        return None if value == -1 and not (self._windows and control == "EXPOSURE") else value

    def write(self, control: str, value: Any) -> None:
        name, sent = control, value
        if control in self._unreadable and not value:  # there, to set a value is to lock it
            name = control.removeprefix("AUTO").lstrip("_")
            sent = self.read(name) or 0
        if not self._capture.set(getattr(cv2, f"CAP_PROP_{name}"), sent):
            raise CameraError(f"{self.name} refuses {control.lower()} = {value:g}")
        if control in self._unreadable:
            self._unreadable[control] = value

    def _skip(self, frames: int) -> None:
        for _ in range(frames):
            if not self._capture.grab():
                raise CameraLostError(f"{self.name} sends no pictures: {HINT}")

    def lock(self) -> None:
        self._skip(_WARM_UP_FRAMES)
        manual = 0 if self._windows else _V4L2_MANUAL
        try:
            self.change("AUTO_EXPOSURE", manual)
        except CameraError:
            del self.originals["AUTO_EXPOSURE"]
        if self.read("AUTO_EXPOSURE") != manual:
            raise CameraError(
                f"the automatic exposure of {self.name} cannot be switched off, and would undo "
                "each change of light: use another camera"
            )
        for control, value in _LOCKS.items():
            try:
                self.change(control, value)
            except CameraError:
                del self.originals[control]
                if control.startswith("AUTO") and control not in self._unreadable:
                    raise

    def expose(self, wanted: Exposure) -> Exposure:
        if wanted.shutter_s and self._windows:  # whole stops, within what all webcams have
            self.change("EXPOSURE", min(max(round(math.log2(wanted.shutter_s)), -11), -2))
        elif wanted.shutter_s:  # the driver keeps it within the camera's range
            self.change("EXPOSURE", max(round(wanted.shutter_s / _V4L2_UNIT_S), 1))
        if (value := self.read("EXPOSURE")) is None:
            raise CameraLostError(f"{self.name} does not tell its exposure: {HINT}")
        return Exposure(2.0**value if self._windows else max(value, 1) * _V4L2_UNIT_S)

    def shoot(self, keep: Keep) -> None:
        self._skip(_STALE_FRAMES + 1)
        decoded, pixels = self._capture.retrieve()
        if not decoded:
            raise CameraError(f"{self.name} sent a damaged picture")
        keep(".png", png(pixels))

    def close(self) -> None:
        self._capture.release()
