"""Driving a lens that moves by steps and reports no position."""

from dataclasses import dataclass

from hardware.camera import Camera


@dataclass
class FocusDrive:
    """Counts from the near end, and arrives from that side always, so backlash is always alike."""

    camera: Camera
    step_size: int
    home_steps: int
    position: int | None = None

    def go(self, steps: int) -> None:
        if self.position is None or steps < self.position:
            for _ in range(self.home_steps):
                self.camera.step_focus(nearer=True, size=3)
            self.position = 0
        for _ in range(steps - self.position):
            self.camera.step_focus(nearer=False, size=self.step_size)
        self.position = steps
