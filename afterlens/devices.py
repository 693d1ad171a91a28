"""The camera, the display and the user, as the capture commands' options name them."""

import argparse
import dataclasses
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from hardware.config import (
    CameraConfig,
    ExposureConfig,
    Placement,
    ScreenConfig,
)
from imaging.errors import InputError
from imaging.options import from_arguments
from imaging.progress import ProgressConfig

if TYPE_CHECKING:
    from hardware.camera import Camera
    from hardware.screen import Screen

SIMULATED = "simulated"
OUT = {"--out": "a new folder, or an unfinished one to continue"}
USUAL = CameraConfig, ExposureConfig, ProgressConfig


def ask(text: str) -> None:
    """At the terminal or, where there is none, as under Blender, in a window."""
    if sys.stdin and sys.stdin.isatty():
        print(f"\n{text} Then press Enter. ", end="", file=sys.stderr, flush=True)
        if not sys.stdin.readline():
            raise KeyboardInterrupt
        return
    try:
        from hardware.window import Window

        window = Window(ScreenConfig())
    except InputError:
        raise InputError(f"run this in a terminal, so that it can ask you: {text}") from None
    with closing(window):
        window.ask(f"{text} Then press Space.")


@contextmanager
def camera_of(arguments: argparse.Namespace) -> Iterator["Camera"]:
    from hardware.cameras import open_camera

    config = from_arguments(CameraConfig, arguments)
    if config.camera == SIMULATED:
        raise InputError("the simulated camera has no lens: it is for the display's commands")
    with ExitStack() as stack:
        # Being told to end is like Ctrl-C, so that the camera's settings are put back.
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, before)
        camera = stack.enter_context(closing(open_camera(config)))
        if config.camera == "auto":
            print(f"note: The camera is {camera.name}; --camera chooses another.", flush=True)
        yield camera


@contextmanager
def display_rig(
    arguments: argparse.Namespace, screen: ScreenConfig, typed: Placement | None = None
) -> Iterator[tuple[tuple[int, int], "Camera", Callable[[], "Screen"]]]:
    """The lit area's size, the camera, and what opens the window, which covers the terminal."""
    if arguments.camera == SIMULATED:
        from hardware.simulated import SimulatedRig

        rig = SimulatedRig()
        if typed:  # nothing will measure where it stands, so it stands as it is said to
            hidden = {name: getattr(rig.display, name) for name in ("response", "black_level")}
            rig = SimulatedRig(dataclasses.replace(typed.display(rig.screen.size), **hidden))
        yield rig.screen.size, rig.camera, lambda: rig.screen
        return
    with camera_of(arguments) as camera:
        from hardware.window import Window, lit_area

        yield lit_area(screen)[2:], camera, partial(Window, screen)
