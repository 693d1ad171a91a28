"""What calibration and capture need of a display, and what they ask of its user."""

from typing import Protocol

import numpy as np

COVER = (
    "Cover the display with dark cloth or card, leaving the camera and the objects as they are. "
    "Then press Space, and keep it covered for 15 seconds."
)
MIRROR = (
    "Hold a flat mirror where the objects stand, so that the camera sees this board in it. "
    "Tilt it another way each time, and press Space."
)


class Screen(Protocol):
    monitor: int
    size: tuple[int, int]  # of the lit area
    corner: tuple[int, int]  # where that starts on the monitor

    def show(self, codes: np.ndarray) -> None:
        """Grey uint8 (height, width), one for each pixel. The panel follows some time later."""

    def wait(self, seconds: float) -> None: ...

    def ask(self, text: str, behind: np.ndarray | None = None) -> None:
        """Show an instruction, and return when the user has followed it."""

    def close(self) -> None: ...
