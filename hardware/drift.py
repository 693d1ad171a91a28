"""Whether a repeated frame shows that something moved, or that the light changed."""

from dataclasses import dataclass

import cv2
import numpy as np

MOST_SHIFT_PX, MOST_CHANGED, MOST_ROOM, MOST_GAIN = 0.5, 0.003, 0.02, 0.03


@dataclass(frozen=True)
class Drift:
    shift_px: float  # of the whole picture
    changed: float  # the share of the picture that differs by more than noise
    room: float  # the black frame's change, over the light that the display gave
    gain: float  # the change of that light

    def faults(self) -> list[str]:
        if self.shift_px > MOST_SHIFT_PX:
            return [f"the picture moved by {self.shift_px:.1f} pixels"]
        if abs(self.room) > MOST_ROOM:
            return [f"the room's light changed by {self.room:+.0%} of the display's"]
        found = {
            f"something moved in {self.changed:.1%} of the picture": self.changed > MOST_CHANGED,
            f"the display's light changed by {self.gain:+.0%}": abs(self.gain) > MOST_GAIN,
        }
        return [text for text, happened in found.items() if happened]


def drift(
    first: np.ndarray, again: np.ndarray, black: np.ndarray, black_again: np.ndarray
) -> Drift:
    """From linear pictures (height, width, 3) at one exposure."""
    a, b = (first - black).mean(-1), (again - black_again).mean(-1)
    level = max(float(a.mean()), 1e-9)
    room, gain = float((black_again - black).mean()) / level, float(b.mean()) / level - 1
    sigma = max(1.0, max(a.shape) / 400)
    a, b = (cv2.GaussianBlur(x, (0, 0), sigma) for x in (a, b / max(1 + gain, 0.1)))
    difference = b - a

    # Lucas and Kanade's estimate, which falls short only for shifts far over the limit.
    slopes = np.stack(np.gradient((a + b) / 2), -1).reshape(-1, 2)
    shift = np.linalg.lstsq(slopes, difference.ravel(), rcond=None)[0]

    noise = 1.48 * float(np.median(abs(difference)))
    limit = 6 * noise * np.sqrt((a / level).clip(min=1)) + 0.04 * (a + level)
    return Drift(float(np.hypot(*shift)), float((abs(difference) > limit).mean()), room, gain)
