"""A display and a camera together: show a picture, let it settle, photograph it."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hardware.album import Taken
from hardware.camera import Camera, Exposure
from hardware.config import ExposureConfig
from hardware.screen import Screen
from hardware.session import Session, session
from imaging.errors import InputError

HALFTONE_LEVELS = 64


@dataclass
class Studio:
    session: Session
    screen: Screen
    exposure: Exposure  # without a time
    settle_s: float
    _shown: np.ndarray | None = None

    def grey(self, code: int) -> np.ndarray:
        return np.full(self.screen.size[::-1], code, np.uint8)

    def halftone(self, level: int) -> np.ndarray:
        """White dots that give level / 64 of white's light, whatever the display's response."""
        order = np.zeros((1, 1), int)
        while order.size < HALFTONE_LEVELS:  # Bayer's matrix
            order = np.block([[4 * order, 4 * order + 2], [4 * order + 3, 4 * order + 1]])
        # Dots are several pixels wide, since an LCD's neighbouring pixels affect each other.
        dot_px = max(1, min(self.screen.size) // 256)
        x, y = (np.arange(side) // dot_px % len(order) for side in self.screen.size)
        return np.where(order[y[:, None], x] < level, 255, 0).astype(np.uint8)

    def show(self, codes: np.ndarray, wait_s: float | None = None) -> None:
        if self._shown is None or not np.array_equal(codes, self._shown):
            self.screen.show(codes)
            self.screen.wait(self.settle_s if wait_s is None else wait_s)
            self._shown = codes

    def ask(self, text: str, behind: np.ndarray | None = None) -> None:
        self._shown = None
        self.screen.ask(text, behind)

    def at(self, shutter_s: float | None) -> Exposure:
        return dataclasses.replace(self.exposure, shutter_s=shutter_s)

    def photograph(self, name: str, codes: np.ndarray, shutter_s: float | None) -> Taken:
        return self.session.shoot(name, self.at(shutter_s), lambda: self.show(codes))

    def meter(
        self, name: str, codes: np.ndarray, start_s: float | None = None, **goal: float
    ) -> Taken:
        return self.session.meter(name, self.at(start_s), lambda: self.show(codes), **goal)

    def identity(self, taken: Taken) -> str:
        """The camera as a rig file names it: its RAW and its JPEG have different curves."""
        return self.session.camera.name + ", linear" * self.session.is_linear(taken)


def check_same_exposure(reference: Taken, taken: Taken) -> None:
    if taken.exposure != reference.exposure:
        raise InputError(
            f"{taken.path} was exposed unlike {reference.path.name}: put the camera in manual "
            "mode with a fixed ISO, move that file away, and run the same command again"
        )


@contextmanager
def studio(
    out: Path,
    result: str,
    camera: Camera,
    screen: Screen,
    exposure: ExposureConfig,
    settle_s: float,
    settings: dict[str, Any],
    notes: list[str],
) -> Iterator[Studio]:
    """A session with a display. Without --f-number, the aperture stays as it is."""
    camera.wait = screen.wait
    screen.show(np.full(screen.size[::-1], 255, np.uint8))  # light for a webcam to focus by
    settings = settings | dataclasses.asdict(exposure) | {"area": (*screen.corner, *screen.size)}
    with session(out, result, camera, settings, notes) as begun:
        yield Studio(begun, screen, Exposure(None, exposure.f_number, exposure.iso), settle_s)
