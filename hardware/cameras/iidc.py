"""Monochrome IIDC cameras through libdc1394 2, such as the paper's Point Grey Chameleon."""

import ctypes
import ctypes.util
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np

from hardware.camera import Camera, CameraError, CameraLostError, Exposure, Keep, png
from hardware.config import CameraConfig

HINT = "connect one, and on Linux give your user access to its USB device by a udev rule"
_FEATURES = {"brightness": 416, "exposure": 417, "gamma": 422, "shutter": 423, "gain": 424}
_FEATURES["frame_rate"] = 431
_MANUAL, _POLL, _DEFAULT_FLAGS, _MONO16, _ISO_400 = 736, 673, 4, 357, 2
_MODES = (86, 85, 78, 77, 70, 84, 81, 76, 73, 69)  # grey: 16 bits before 8, large before small
_LOG_ERROR = 768
_BUFFERS, _PAUSE_S, _FRAME_S, _TRIES = 4, 0.02, 5.0, 3


class _Id(ctypes.Structure):
    _fields_ = (("unit", ctypes.c_uint16), ("guid", c_uint64))


class _List(ctypes.Structure):
    _fields_ = (("num", c_uint32), ("ids", POINTER(_Id)))


class _Choices(ctypes.Structure):
    """A dc1394video_modes_t, or the shorter dc1394framerates_t."""

    _fields_ = (("num", c_uint32), ("items", c_int * 32))


class _Device(ctypes.Structure):
    """The start of a dc1394camera_t."""

    _fields_ = (
        ("guid", c_uint64),
        ("unit_to_directories", c_uint32 * 7),
        ("registers", c_uint64 * 12),
        ("iidc_version", c_int),
        ("vendor", c_char_p),
        ("model", c_char_p),
    )


class _Frame(ctypes.Structure):
    """A dc1394video_frame_t, as far as it is needed."""

    _fields_ = (
        ("image", c_void_p),
        ("size", c_uint32 * 2),
        ("position", c_uint32 * 2),
        ("color_coding", c_int),
        ("filter_and_byte_order", c_uint32 * 2),
        ("data_depth", c_uint32),
        ("stride", c_uint32),
        ("video_mode", c_int),
        ("total_bytes", c_uint64),
        ("packets", c_uint32 * 4),
        ("timestamp", c_uint64),
        ("frames_behind", c_uint32),
        ("camera", c_void_p),
        ("id", c_uint32),
        ("allocated_image_bytes", c_uint64),
        ("little_endian", c_int),
    )


def load(path: str | None = None) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(path or ctypes.util.find_library("dc1394") or "libdc1394")
    except OSError:
        raise CameraError(
            "libdc1394 is missing: `sudo apt-get install libdc1394-25` or `brew install libdc1394`"
        ) from None
    library.dc1394_new.restype = POINTER(c_int)
    library.dc1394_camera_new.restype = POINTER(_Device)
    library.dc1394_log_register_handler(_LOG_ERROR, None, None)  # errors are told in our own words
    return library


def _guids(library: ctypes.CDLL, bus: Any) -> list[int]:
    listed = POINTER(_List)()
    if not bus or library.dc1394_camera_enumerate(bus, byref(listed)):
        return []
    guids = [listed.contents.ids[index].guid for index in range(listed.contents.num)]
    library.dc1394_camera_free_list(listed)
    return guids


def found() -> dict[str, str]:
    library = load()
    bus = library.dc1394_new()
    guids = _guids(library, bus)
    if bus:
        library.dc1394_free(bus)
    return {f"dc1394:{guid:x}": "IIDC camera" for guid in guids}


def connect(address: str, config: CameraConfig) -> Camera:
    return IidcCamera(load(), address)


class IidcCamera(Camera):
    """Its controls are "mode", "framerate", and a feature's "power", "mode" or "absolute_…"."""

    linear = True

    def __init__(self, library: ctypes.CDLL, address: str = "") -> None:
        super().__init__()
        self._library, self._bus, self._shutter_s = library, library.dc1394_new(), 0.0
        guids = [g for g in _guids(library, self._bus) if address.lower() in ("", f"{g:x}")]
        self._device = library.dc1394_camera_new(self._bus, c_uint64(guids[0])) if guids else None
        if not self._device:
            self.close()
            raise CameraError(f"libdc1394 opens no camera {address}".strip() + f": {HINT}")
        self.name = (self._device.contents.model or b"IIDC camera").decode(errors="replace")

    def _call(self, function: str, *arguments: Any) -> None:
        if code := getattr(self._library, f"dc1394_{function}")(self._device, *arguments):
            if self._library.dc1394_video_get_mode(self._device, byref(c_int())):
                raise CameraLostError(f"{self.name} stopped answering: check its cable")
            raise CameraError(f"{self.name} refused {function} (libdc1394's error {code})")

    def _get(self, function: str, *arguments: Any, kind: Any = c_int) -> Any:
        value = kind()
        self._call(function, *arguments, byref(value))
        return value.items[: value.num] if kind is _Choices else value.value

    def read(self, control: str) -> Any:
        name, _, part = control.partition(".")
        if not part:
            return self._get(f"video_get_{name}")
        feature = _FEATURES[name]
        able = {"power": "is_switchable", "mode": "is_present"}.get(part, "has_absolute_control")
        if not all(self._get(f"feature_{test}", feature) for test in ("is_present", able)):
            return None
        kind = c_float if part == "absolute_value" else c_int
        return self._get(f"feature_get_{part}", feature, kind=kind)

    def write(self, control: str, value: Any) -> None:
        name, _, part = control.partition(".")
        if not part:
            return self._call(f"video_set_{name}", value)
        typed = c_float(value) if part == "absolute_value" else value
        return self._call(f"feature_set_{part}", _FEATURES[name], typed)

    def lock(self) -> None:
        offered = self._get("video_get_supported_modes", kind=_Choices)
        mode = next((mode for mode in _MODES if mode in offered), None)
        if mode is None or self.read("shutter.absolute_value") is None:
            raise CameraError(f"{self.name} has no grey mode, or no exposure time in seconds")
        rates = self._get("video_get_supported_framerates", mode, kind=_Choices)
        self.change("iso_speed", _ISO_400)
        self.change("mode", mode)
        self.change("framerate", min(rates))
        for feature in ("exposure", "gamma", "frame_rate"):  # the last allows long exposures
            self.change(f"{feature}.power", 0)
        for feature in ("brightness", "gain", "shutter"):
            self.change(f"{feature}.mode", _MANUAL)
        for feature in ("gain", "shutter"):
            self.change(f"{feature}.absolute_control", 1)
        self._set_within("gain", 0)

    def _set_within(self, feature: str, value: float) -> None:
        if self.read(f"{feature}.absolute_value") is not None:
            low, high = c_float(), c_float()
            self._call(
                "feature_get_absolute_boundaries", _FEATURES[feature], byref(low), byref(high)
            )
            self.change(f"{feature}.absolute_value", min(max(value, low.value), high.value))

    def expose(self, wanted: Exposure) -> Exposure:
        if wanted.shutter_s:
            self._set_within("shutter", wanted.shutter_s)
        self._shutter_s = self.read("shutter.absolute_value")
        return Exposure(self._shutter_s)

    def _next_frame(self) -> np.ndarray | None:
        """None for a damaged one. Waiting in the library would never end with the cable out."""
        pointer = POINTER(_Frame)()
        for _ in range(int((_FRAME_S + 2 * self._shutter_s) / _PAUSE_S)):
            self._call("capture_dequeue", _POLL, byref(pointer))
            if pointer:
                break
            self.wait(_PAUSE_S)
        else:
            raise CameraLostError(f"{self.name} sends no pictures: check its cable")
        frame, pixels = pointer.contents, None
        if not self._library.dc1394_capture_is_frame_corrupt(self._device, pointer):
            width, height = frame.size
            wide = frame.color_coding == _MONO16
            kind = np.dtype(("<u2" if frame.little_endian else ">u2") if wide else "u1")
            data = ctypes.string_at(frame.image, width * height * kind.itemsize)
            pixels = np.frombuffer(data, kind).reshape(height, width)
            if wide:
                pixels = pixels.astype(np.uint16) << np.uint16(16 - frame.data_depth)
        self._call("capture_enqueue", pointer)
        return pixels

    def shoot(self, keep: Keep) -> None:
        self._call("capture_setup", _BUFFERS, _DEFAULT_FLAGS)  # a new ring holds no old frames
        try:
            self._call("video_set_transmission", 1)
            self._next_frame()  # it may have been exposed before the transmission began
            for _ in range(_TRIES):
                if (pixels := self._next_frame()) is not None:
                    return keep(".png", png(pixels))
            raise CameraError(f"{self.name} sends damaged pictures: try another cable or port")
        finally:
            self._library.dc1394_video_set_transmission(self._device, 0)
            self._library.dc1394_capture_stop(self._device)

    def close(self) -> None:
        if self._device:
            self._library.dc1394_camera_free(self._device)
        if self._bus:
            self._library.dc1394_free(self._bus)
        self._device = self._bus = None
