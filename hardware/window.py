"""A monitor as a light: a full-screen window whose pixels are the monitor's own."""

import contextlib
import os
import sys
import time

import numpy as np

from hardware.config import ScreenConfig
from imaging.errors import InputError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_WINDOWS_DPI_AWARENESS", "permonitorv2")  # or Windows scales the picture
os.environ.setdefault("SDL_VIDEO_MINIMIZE_ON_FOCUS_LOSS", "0")  # a tethering program may take it
try:
    import pygame
except ImportError:
    raise InputError('the display needs pygame-ce: `pip install ".[screen]"`') from None

_POLL_S = 0.01


def monitors() -> list[tuple[int, int]]:
    """The size of each."""
    desktop = {"DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"} & set(os.environ)
    if desktop or sys.platform != "linux":
        with contextlib.suppress(pygame.error):
            pygame.display.init()
            # Where it reaches no desktop, SDL falls back on a window that nobody can see.
            if pygame.display.get_driver() != "offscreen":
                return pygame.display.get_desktop_sizes()
    raise InputError("there is no monitor to show patterns on: run this in a desktop session")


def lit_area(config: ScreenConfig) -> tuple[int, int, int, int]:
    """Left, top, width and height, without opening a window."""
    sizes = monitors()
    if not 1 <= config.number <= len(sizes):
        raise InputError(f"there is no monitor {config.number}: they are 1 to {len(sizes)}")
    width, height = sizes[config.number - 1]
    left, top, across, down = area = config.area_px or (0, 0, width, height)
    if min(left, top, across - 1, down - 1) < 0 or left + across > width or top + down > height:
        raise InputError(
            f"an area of {across} × {down} pixels from {left}, {top} does not fit monitor "
            f"{config.number}, which has {width} × {height}"
        )
    return area


class Window:
    """Esc interrupts whatever is waiting on it."""

    def __init__(self, config: ScreenConfig) -> None:
        area, index = lit_area(config), config.number - 1
        self.corner, self.size, whole = area[:2], area[2:], monitors()[index]
        self.monitor = config.number
        self._surface = pygame.display.set_mode(whole, pygame.FULLSCREEN, display=index)
        pygame.display.set_caption("Afterlens")
        pygame.mouse.set_visible(False)
        pygame.font.init()
        self.wait(0)
        if pygame.display.get_window_size() != whole or self._surface.get_size() != whole:
            self.close()
            raise InputError(f"the desktop does not let a window fill monitor {config.number}")

    def show(self, codes: np.ndarray) -> None:
        picture = np.repeat(codes[..., None], 3, -1)
        self._surface.fill("black")
        self._surface.blit(pygame.image.frombytes(picture.tobytes(), self.size, "RGB"), self.corner)
        pygame.display.flip()

    def _space_pressed(self) -> bool:
        pressed = False
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                raise KeyboardInterrupt
            if event.type == pygame.WINDOWEXPOSED:
                pygame.display.flip()
            pressed |= key in (pygame.K_SPACE, pygame.K_RETURN)
        return pressed

    def wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._space_pressed()
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_S))
            self._space_pressed()

    def ask(self, text: str, behind: np.ndarray | None = None) -> None:
        self.wait(0)  # an earlier press is no answer
        self.show(np.zeros(self.size[::-1], np.uint8) if behind is None else behind)
        width, height = self._surface.get_size()
        font = pygame.font.Font(None, max(16, height // 24))
        words = font.render(f"{text} Esc stops.", True, "white", "navy", width * 4 // 5)
        self._surface.blit(words, words.get_rect(center=(width // 2, height // 2)))
        pygame.display.flip()
        while not self._space_pressed():
            time.sleep(_POLL_S)

    def close(self) -> None:
        pygame.quit()
