"""What calibration and capture need of any camera."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from imaging.errors import InputError

Keep = Callable[[str, bytes], None]  # stores a file, given its suffix and its content


class CameraError(InputError):
    """The camera refused, or cannot do this."""


class CameraLostError(CameraError):
    """The camera no longer answers."""


@dataclass(frozen=True)
class Exposure:
    """None is a setting to leave as it is, or one that the camera does not have."""

    shutter_s: float | None = None
    f_number: float | None = None
    iso: float | None = None


class Camera(ABC):
    """A control that is set through `change` is put back by `restore`."""

    name: str
    lens = ""
    video = True  # its frames cost no wear, so several are averaged
    linear = False  # its codes are in proportion to light
    adjustable = True  # `expose` can change its exposure

    def __init__(self) -> None:
        self.originals: dict[str, Any] = {}
        self.remember: Callable[[], None] = lambda: None  # called when `originals` changes
        self.wait: Callable[[float], None] = time.sleep

    @abstractmethod
    def read(self, control: str) -> Any:
        """A control's value, or None where the camera does not have it."""

    @abstractmethod
    def write(self, control: str, value: Any) -> None: ...

    @abstractmethod
    def lock(self) -> None:
        """Switch off all that would adjust itself between frames."""

    @abstractmethod
    def expose(self, wanted: Exposure) -> Exposure:
        """Set the nearest values that the camera has, and read them back."""

    @abstractmethod
    def shoot(self, keep: Keep) -> None:
        """Take a picture whose exposure starts after this call, and keep each of its files."""

    @abstractmethod
    def close(self) -> None: ...

    def f_numbers(self) -> list[float]:
        """The apertures that can be set; none where the lens's is fixed or manual."""
        return []

    def step_focus(self, nearer: bool, size: int) -> None:
        raise CameraError(f"{self.name} cannot drive the focus: turn the ring, without --lens")

    def preview(self, keep: Keep) -> None:
        """A picture to judge the focus by, which need not work the shutter."""
        self.shoot(keep)

    def change(self, control: str, value: Any) -> None:
        """Set a control where the camera has it."""
        before = self.read(control)
        if before is None or before == value:
            return
        self.note_original(control, before)
        self.write(control, value)

    def note_original(self, control: str, value: Any) -> None:
        if control not in self.originals and value is not None:
            self.originals[control] = value
            self.remember()

    def restore(self) -> None:
        """Last first, since a mode decides which values may be set."""
        refused = None
        for control, value in reversed(list(self.originals.items())):
            try:
                self.write(control, value)
            except CameraLostError:
                raise
            except CameraError as error:
                refused = error
            else:
                del self.originals[control]
                self.remember()
        if refused:
            raise refused


def nearest(choices: Iterable[float], wanted: float) -> float:
    """The choice that is the fewest stops away."""
    return min(choices, key=lambda choice: abs(math.log(choice / wanted)))


def png(pixels: np.ndarray) -> bytes:
    """Grey or BGR pixels of 8 or 16 bits, without loss."""
    return cv2.imencode(".png", pixels)[1].tobytes()
