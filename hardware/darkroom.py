"""Linear, averaged pictures from a studio, and what each exposure time does to them."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from hardware.album import Taken
from hardware.develop import CLIPPED_CODE, read_codes
from hardware.studio import Studio, check_same_exposure
from imaging.errors import InputError

Shutter = float | None  # None where the camera does not tell


@dataclass(frozen=True)
class Picture:
    light: np.ndarray  # (height, width, 3), with 1 where the sensor is full
    clipped: np.ndarray  # (height, width)
    shutter_s: Shutter


@dataclass
class Darkroom:
    studio: Studio
    average: int
    side_px: int
    gains: dict[Shutter, float] = field(default_factory=dict)
    _firsts: dict[Shutter, Taken] = field(default_factory=dict)
    _blacks: dict[Shutter, np.ndarray] = field(default_factory=dict)
    _shape: tuple[int, ...] = ()

    def picture(self, name: str, codes: np.ndarray, shutter_s: Shutter) -> Picture:
        lights, clips = [], []
        for take in range(self.average):
            taken = self.studio.photograph(f"{name}-{take}", codes, shutter_s)
            check_same_exposure(self._firsts.setdefault(shutter_s, taken), taken)
            found = read_codes(taken.path)
            self._shape = self._shape or found.shape
            if found.shape != self._shape:
                raise InputError(f"{taken.path} has another size than the others: move it away")
            tone = self.studio.session.tone_of(taken)
            lights.append(self._reduced(tone.decode(found)))
            clips.append(self._reduced((found.max(-1) >= CLIPPED_CODE).astype("f4")) > 0.2)
        return Picture(np.mean(lights, 0), np.any(clips, 0), taken.exposure.shutter_s)

    def _reduced(self, picture: np.ndarray) -> np.ndarray:
        factor = 1 / -(-max(picture.shape[:2]) // self.side_px)
        return cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)

    def black(self, shutter_s: Shutter) -> np.ndarray:
        """One for each exposure time, so that the camera's own black level cancels too."""
        if shutter_s not in self._blacks:
            name = f"black-{shutter_s or 0:g}s"
            self._blacks[shutter_s] = self.picture(name, self.studio.grey(0), shutter_s).light
        return self._blacks[shutter_s]

    def measure_gain(self, shutter_s: Shutter, codes: np.ndarray, known: Picture) -> None:
        """Photograph the light of a `known` picture at this time too, and compare. The times
        that cameras state are rounded by up to 7%, and a webcam's may be far off."""
        if shutter_s in self.gains:
            return
        black = self.black(shutter_s)
        other = self.picture(f"gain-{shutter_s or 0:g}s", codes, shutter_s)
        bright = np.maximum(known.light, other.light).max(-1) > 0.8
        usable = cv2.dilate(np.uint8(bright), np.ones((3, 3))) == 0
        new, old = (
            (other.light - black)[usable],
            (known.light - self.black(known.shutter_s))[usable],
        )
        if not min(new.sum(), old.sum()) > 0:
            raise InputError(
                "the display's light is lost in the room's: darken it, and use a new folder"
            )
        self.gains[shutter_s] = self.gains[known.shutter_s] * float(
            new.sum(dtype=float) / old.sum(dtype=float)
        )
