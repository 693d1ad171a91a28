"""Still cameras through libgphoto2, Canon EOS bodies first. Nothing is ever deleted from them."""

import contextlib
import locale
import time
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import gphoto2 as gp

from hardware.camera import Camera, CameraError, CameraLostError, Exposure, Keep, nearest
from hardware.config import CameraConfig, Files
from imaging import values
from imaging.errors import InputError

HINT = "switch the camera on, connect it by USB, and disable its Wi-Fi and auto power off"
_CLAIMED = (
    "another program holds the camera. Unmount it in the file manager (`gio mount -s gphoto2`), "
    "and close EOS Utility, Photos or Image Capture"
)
_LOST = {
    gp.GP_ERROR_IO,
    gp.GP_ERROR_IO_READ,
    gp.GP_ERROR_IO_WRITE,
    gp.GP_ERROR_IO_USB_FIND,
    gp.GP_ERROR_IO_USB_CLEAR_HALT,
    gp.GP_ERROR_TIMEOUT,
}
_BUSY_TRIES, _SET_TRIES, _PAUSE_S, _QUIET_S, _FILE_S = 40, 4, 0.25, 1.0, 30.0
_MOST_EVENTS = 500
_FOCUS_PAUSE_S = {1: 0.1, 2: 0.15, 3: 0.3}  # the call returns before the lens stops
_JPEG = ("L", "Large Fine JPEG")  # libgphoto2 shortened its names in 2024
_FORMATS = {"jpeg": _JPEG, "raw": ("RAW",), "both": tuple(f"RAW + {name}" for name in _JPEG)}
_FIXED = {"drivemode": "Single", "aeb": "off", "continuousaf": "Off"}
_AUTOMATIC = {  # the values that adjust themselves, and what replaces them
    "whitebalance": (("Auto", "Automatic", "AWB White", "Unknown value 0017"), "Daylight"),
    "picturestyle": (("Auto",), "Neutral"),
}
_SETTINGS: dict[str, tuple[tuple[str, ...], Callable[[str], float]]] = {
    "iso": (("iso",), values.iso),
    "f_number": (("aperture", "f-number"), values.f_number),
    "shutter_s": (("shutterspeed",), values.shutter_s),
}


def found() -> dict[str, str]:
    cameras = gp.Camera.autodetect().items()
    return {f"gphoto2:{port}": model for model, port in cameras if not port.startswith("disk:")}


def connect(address: str, config: CameraConfig) -> Camera:
    ports = [name.partition(":")[2] for name in found()]
    if not ports or address not in ("", *ports):
        raise CameraError(f"libgphoto2 finds no camera {address}".strip() + f": {HINT}")
    device = gp.Camera()
    if len(ports) > 1:
        listed = gp.PortInfoList()
        listed.load()
        device.set_port_info(listed[listed.lookup_path(address or ports[0])])
    return GPhotoCamera(device, config.files)


def _number(parse: Callable[[str], float], text: Any) -> float | None:
    """None for choices such as "Auto", "bulb" and "Unknown value 0f00"."""
    try:
        return parse(str(text))
    except InputError:
        return None


class GPhotoCamera(Camera):
    video = False

    def __init__(self, device: Any, files: Files = "jpeg") -> None:
        super().__init__()
        locale.setlocale(locale.LC_MESSAGES, "C")  # or else the choices are translated
        self._device, self._files, self._shutter_s = device, files, 0.0
        self._live = False
        self._added: list[tuple[str, str]] = []
        self._call("connect", device.init)
        self.name = self._call("tell its model", device.get_abilities).model
        with contextlib.ExitStack() as failing:
            failing.callback(self.close)
            self._canon = self._widget("eosremoterelease") is not None
            if self._canon:  # bodies that the library does not list have a generic model
                self.name = self.read("cameramodel")
            self.lens = self.read("lensname") or ""
            failing.pop_all()

    def _call(self, purpose: str, function: Callable[..., Any], *arguments: Any) -> Any:
        for _ in range(_BUSY_TRIES):
            try:
                return function(*arguments)
            except gp.GPhoto2Error as error:
                if error.code == gp.GP_ERROR_IO_USB_CLAIM:
                    raise CameraError(_CLAIMED) from None
                if error.code in _LOST:
                    raise CameraLostError(
                        f"the camera stopped answering ({error}): check its cable and battery"
                    ) from None
                if error.code != gp.GP_ERROR_CAMERA_BUSY:
                    raise CameraError(f"the camera could not {purpose} ({error})") from None
            with contextlib.suppress(gp.GPhoto2Error):  # it stays busy until its events are read
                self._read_events()
            self.wait(_PAUSE_S)
        raise CameraError(
            f"the camera stays too busy to {purpose}: close its menus, check its card"
        )

    def _event(self, seconds: float) -> bool:
        """Whether there was one."""
        kind, data = self._device.wait_for_event(int(1000 * seconds))
        if kind == gp.GP_EVENT_FILE_ADDED:
            self._added.append((data.folder, data.name))
        return kind != gp.GP_EVENT_TIMEOUT

    def _read_events(self) -> None:
        for _ in range(_MOST_EVENTS):  # in live view they may never end
            if not self._event(0):
                break

    def _drain(self) -> None:
        """Reading events is also what refreshes the library's copy of the settings."""
        self._call("report its events", self._read_events)

    def _widget(self, control: str) -> Any:
        def fetch() -> Any:
            try:
                return self._device.get_single_config(control)
            except gp.GPhoto2Error as error:
                if error.code != gp.GP_ERROR_BAD_PARAMETERS:  # which means "no such control"
                    raise
                return None

        return self._call(f"tell its {control}", fetch)

    def _choices(self, control: str) -> list[str]:
        widget = self._widget(control)
        listed = widget is not None and widget.get_type() in (gp.GP_WIDGET_RADIO, gp.GP_WIDGET_MENU)
        return list(widget.get_choices()) if listed else []

    def _send(self, control: str, value: Any) -> None:
        def send() -> None:
            widget = self._device.get_single_config(control)  # sending clears its "changed" flag
            widget.set_value(value)
            widget.set_changed(1)  # an action is sent again with the value that it already has
            self._device.set_single_config(control, widget)

        self._call(f"set {control} to {value}", send)

    def read(self, control: str) -> Any:
        widget = self._widget(control)
        return None if widget is None else widget.get_value()

    def write(self, control: str, value: Any) -> None:
        for attempt in range(_SET_TRIES):  # a camera may ignore a setting without a word
            self._send(control, value)
            self.wait(attempt * _PAUSE_S)
            self._drain()
            # The library does not ask the camera about live view, so that cannot be read back.
            if (taken := self.read(control)) == value or control == "viewfinder":
                return
        raise CameraError(f"the camera keeps {control} at {taken}, and will not take {value}")

    def _choose(self, control: str, *wanted: str) -> bool:
        offered = [choice for choice in wanted if choice in self._choices(control)]
        if offered:
            self.change(control, offered[0])
        return bool(offered)

    def lock(self) -> None:
        self._drain()
        mode = self.read("autoexposuremode") or self.read("expprogram")
        if mode not in (None, "Manual", "M"):
            raise CameraError(f"the camera's mode dial is at {mode}: turn it to M")
        self._choose("capturetarget", "Memory card")  # so the card keeps each photograph too
        for control, value in _FIXED.items():
            self._choose(control, value)
        for control, (automatic, value) in _AUTOMATIC.items():
            if self.read(control) in automatic:
                self._choose(control, value)
        if self._canon and not self._choose("imageformat", *_FORMATS[self._files]):
            raise CameraError(f"{self.name} does not offer --files {self._files}")
        if not self._canon and self._files != "jpeg":
            raise CameraError("--files is for Canon bodies: choose RAW in this camera's own menu")

    def _numbered(self, setting: str) -> tuple[str, dict[float, str]]:
        """The control for a setting, and its choices by their values."""
        controls, parse = _SETTINGS[setting]
        control = next((c for c in controls if self._widget(c) is not None), controls[0])
        numbers = {_number(parse, choice): choice for choice in self._choices(control)}
        return control, {value: choice for value, choice in numbers.items() if value}

    def f_numbers(self) -> list[float]:
        return sorted(self._numbered("f_number")[1])

    def expose(self, wanted: Exposure) -> Exposure:
        taken = {}
        for setting, (_, parse) in _SETTINGS.items():
            control, choices = self._numbered(setting)
            if getattr(wanted, setting) and choices:
                self.change(control, choices[nearest(choices, getattr(wanted, setting))])
            taken[setting] = _number(parse, self.read(control))
        if taken["shutter_s"] is None and wanted.shutter_s:
            raise CameraError("the camera's exposure time cannot be set: turn its mode dial to M")
        self._shutter_s = taken["shutter_s"] or 0.0
        return Exposure(**taken)

    def _release_shutter(self) -> None:
        if not self._canon:
            self._call("take a picture", self._device.trigger_capture)
            return
        # Neither press focuses. libgphoto2 renamed them in 2.5.34.
        renamed = "Press Full MF" in self._choices("eosremoterelease")
        press, release = ("Press Full MF", "Release") if renamed else ("Immediate", "Release Full")
        try:
            self._send("eosremoterelease", press)
        finally:
            self._send("eosremoterelease", release)

    def shoot(self, keep: Keep) -> None:
        self._drain()
        self._added.clear()  # earlier pictures, which stay on the card
        self._release_shutter()
        self._live = False  # a picture may end it
        expected = 1 + (self._files == "both") if self._canon else None
        kept, quiet_s = 0, 0.0
        while kept != expected:
            if self._added:
                folder, name = self._added.pop(0)
                arguments = folder, name, gp.GP_FILE_TYPE_NORMAL
                file = self._call(f"send {name}", self._device.file_get, *arguments)
                keep(PurePosixPath(name).suffix, bytes(file.get_data_and_size()))
                kept, quiet_s = kept + 1, 0.0
            elif kept and not expected and quiet_s >= _QUIET_S:
                return
            elif quiet_s > _FILE_S + 2 * self._shutter_s:  # noise reduction doubles the time
                raise CameraError("the camera sent no picture: its card may be full or locked")
            else:
                began = time.monotonic()
                heard = self._call("send the picture", self._event, _PAUSE_S)
                quiet_s += time.monotonic() - began if heard else _PAUSE_S
                self.wait(0)

    def _start_live_view(self) -> None:
        if not self._live:
            self.note_original("output", self.read("output"))  # leaving blanks the camera's screen
            self.change("viewfinder", 1)
            self._call("start its live view", self._device.capture_preview)
            self._live = True

    def step_focus(self, nearer: bool, size: int) -> None:
        step = f"{'Near' if nearer else 'Far'} {size}"
        if step not in self._choices("manualfocusdrive"):
            super().step_focus(nearer, size)
        self._start_live_view()  # the lens moves only then
        self._send("manualfocusdrive", step)
        self.wait(_FOCUS_PAUSE_S[size])

    def preview(self, keep: Keep) -> None:
        self._start_live_view()
        for _ in range(2):  # the first may be from before the lens moved
            file = self._call("send its live view", self._device.capture_preview)
        keep(".jpg", bytes(file.get_data_and_size()))

    def close(self) -> None:
        with contextlib.suppress(gp.GPhoto2Error):
            self._device.exit()
