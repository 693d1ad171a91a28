"""Basler's machine-vision cameras through pypylon, by GenICam's standard feature names."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pypylon import pylon

from hardware.camera import Camera, CameraError, CameraLostError, Exposure, Keep, png
from hardware.config import CameraConfig

HINT = "connect one by USB 3 and install pylon's udev rules; for GigE, pass --camera pylon-gige"
_LOCKS = {
    "ExposureAuto": "Off",
    "GainAuto": "Off",
    "BalanceWhiteAuto": "Off",
    "TriggerMode": "Off",
    "GammaEnable": "0",
    "Gamma": "1",
}
_DEPTHS = ("12", "10", "8")
_TRIES, _TRANSFER_MS = 3, 5000


def _layer(gige: bool = False) -> Any:
    """One transport layer. All of them would include GigE, which searches by broadcast."""
    kind = pylon.BaslerGigEDeviceClass if gige else pylon.BaslerUsbDeviceClass
    emulated = "PYLON_CAMEMU" in os.environ
    try:
        layer = pylon.TlFactory.GetInstance().CreateTl(
            pylon.BaslerCamEmuDeviceClass if emulated else kind
        )
    except pylon.GenericException:
        layer = None
    if layer is None:
        raise CameraError(
            f"pylon cannot start its {'GigE' if gige else 'USB'} driver on this computer: install "
            "Basler's pylon software, and in a container give it the devices"
        )
    return layer


def found() -> dict[str, str]:
    try:
        devices = _layer().EnumerateDevices()
    except pylon.GenericException as error:
        raise CameraError(f"pylon cannot search ({' '.join(str(error).split())})") from None
    return {f"pylon:{device.GetSerialNumber()}": device.GetModelName() for device in devices}


def connect(address: str, config: CameraConfig) -> Camera:
    try:
        layer = _layer(config.camera.startswith("pylon-gige"))
        for device in layer.EnumerateDevices():
            if address in ("", device.GetSerialNumber()):
                return PylonCamera(pylon.InstantCamera(layer.CreateDevice(device)))
    except pylon.GenericException as error:
        raise CameraError(f"the camera does not open; close pylon Viewer ({error})") from None
    raise CameraError(f"pylon finds no camera {address}".strip() + f": {HINT}")


class PylonCamera(Camera):
    linear = True

    def __init__(self, device: Any) -> None:
        super().__init__()
        device.Open()
        self.device, self.name = device, device.GetDeviceInfo().GetModelName()
        self._shutter_s = 0.0

    @contextmanager
    def _explained(self, purpose: str) -> Iterator[None]:
        try:
            if self.device.IsCameraDeviceRemoved():
                raise pylon.RuntimeException("removed")
            yield
        except pylon.GenericException as error:
            if self.device.IsCameraDeviceRemoved():
                raise CameraLostError(f"{self.name} was unplugged: check its cable") from None
            cause = " ".join(str(error).split())
            raise CameraError(f"{self.name} could not {purpose} ({cause})") from None

    def _node(self, control: str) -> Any:
        return self.device.GetNodeMap().GetNode(control)

    def read(self, control: str) -> Any:
        with self._explained(f"tell its {control}"):
            return self._node(control).ToString() if self._node(control).IsWritable() else None

    def write(self, control: str, value: Any) -> None:
        with self._explained(f"set {control} to {value}"):
            self._node(control).FromString(value)

    def lock(self) -> None:
        for control, value in _LOCKS.items():
            self.change(control, value)
        now = self.read("PixelFormat") or ""
        with self._explained("list its formats"):
            offered = self._node("PixelFormat").Symbolics
            least_gain = self._node("Gain").Min if self.read("Gain") else 0
        self.change("Gain", repr(least_gain))
        # The sensor's own values, which a colour camera's other formats have processed.
        families = re.findall(r"Mono|Bayer..", now) or re.findall(r"Bayer..", " ".join(offered))
        formats = [family + depth for depth in _DEPTHS for family in families]
        if deepest := next((name for name in formats if name in offered), None):
            self.change("PixelFormat", deepest)

    def expose(self, wanted: Exposure) -> Exposure:
        control = "ExposureTime" if self.read("ExposureTime") else "ExposureTimeAbs"  # older GigE
        with self._explained("set its exposure"):
            node = self._node(control)
            if wanted.shutter_s:
                self.change(control, repr(min(max(wanted.shutter_s * 1e6, node.Min), node.Max)))
            self._shutter_s = node.Value / 1e6
        return Exposure(self._shutter_s)

    def shoot(self, keep: Keep) -> None:
        converter = pylon.ImageFormatConverter()
        converter.OutputBitAlignment.Value = "MsbAligned"
        for _ in range(_TRIES):
            with self._explained("take a picture"):
                # Acquisition starts anew for this one frame, so no older one can be waiting.
                result = self.device.GrabOne(int(1000 * self._shutter_s) + _TRANSFER_MS)
                if result.GrabSucceeded():
                    mono = pylon.IsMonoImage(result.PixelType)
                    converter.SetOutputPixelFormat(
                        pylon.PixelType_Mono16 if mono else pylon.PixelType_RGB16packed
                    )
                    pixels = np.frombuffer(converter.Convert(result).GetBuffer(), np.uint16)
                    return keep(
                        ".png", png(pixels.reshape(result.Height, result.Width, -1)[..., ::-1])
                    )
        raise CameraError(f"{self.name} sends incomplete pictures: try another cable or port")

    def close(self) -> None:
        self.device.DestroyDevice()
