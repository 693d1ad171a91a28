"""The display as a real window on a virtual X server, seen from outside the process."""

import os
import shutil
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ImageGrab
from webcam_fake import VideoCapture

from hardware import photometry
from hardware.config import Placement, ScreenConfig
from hardware.simulated import SimulatedRig
from hardware.window import Window, monitors, pygame
from imaging.errors import InputError
from imaging.relit import Light, render
from imaging.relit_files import load_relit
from imaging.rig_file import read_rig_file
from imaging.tone import CODES
from learning.relight import warm_start
from learning.relight.model import Model

SIZE = (320, 180)
DUMMY = """
Section "Device"
  Identifier "card"
  Driver "dummy"
  VideoRam 16000
EndSection
Section "ServerFlags"
  Option "AutoAddDevices" "false"
EndSection
"""


@pytest.fixture
def start(monkeypatch):
    """Starts an X server, and returns what photographs its screen."""
    servers = []

    def started(*command):
        options = "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-wr"
        servers.append(subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True))
        name = ":" + servers[0].stdout.readline().strip()
        monkeypatch.setenv("DISPLAY", name)
        monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
        return lambda: np.array(ImageGrab.grab(xdisplay=name))

    yield started
    pygame.quit()
    for server in servers:
        server.terminate()
        server.communicate()


@pytest.fixture
def desktop(start):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    return start("Xvfb", "-screen", "0", "{}x{}x24".format(*SIZE))


def check_shown(window, desktop, expected, left, top):
    width, height = window.size
    for seed in range(3):
        codes = np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)
        window.show(codes)
        window.wait(0.05)
        expected[top : top + height, left : left + width] = codes[..., None]
        assert (desktop() == expected).all()


@pytest.mark.parametrize("area", [None, (31, 7, 101, 53)])
def test_each_code_reaches_its_own_pixel(desktop, area):
    with closing(Window(ScreenConfig(1, area))) as window:
        assert window.size == (area[2:] if area else SIZE)
        check_shown(window, desktop, np.zeros((*SIZE[::-1], 3)), *(area or (0, 0))[:2])


def test_the_second_monitor_is_lit_and_the_first_is_left_alone(start, tmp_path):
    """Xvfb has one monitor only."""
    driver = Path("/usr/lib/xorg/modules/drivers/dummy_drv.so")
    if not (driver.exists() and shutil.which("xrandr") and os.geteuid() == 0):
        pytest.skip("needs root, xserver-xorg-video-dummy and xrandr")
    (tmp_path / "xorg.conf").write_text(DUMMY)
    files = "-config", tmp_path / "xorg.conf", "-logfile", tmp_path / "log"
    desktop = start("Xorg", *files, "-novtswitch", "-sharevts")
    for arguments in (
        "--addmode DUMMY1 800x600",
        "--output DUMMY0 --primary --mode 640x480 --output DUMMY1 --mode 800x600 --pos 640x0",
        "--query",  # which makes the server see that it is connected
    ):
        subprocess.run(["xrandr", *arguments.split()], check=True)
    assert monitors() == [(640, 480), (800, 600)]
    with closing(Window(ScreenConfig(2))) as window:
        assert window.monitor == 2
        check_shown(window, desktop, np.full((600, 1440, 3), 255), 640, 0)


def test_space_answers_and_escape_interrupts(desktop):
    seen = []

    def press(key):
        seen.append(desktop())
        subprocess.run(["xdotool", "mousemove", "99", "99", "key", key], check=True)

    with closing(Window(ScreenConfig())) as window:
        threading.Timer(0.3, press, ["space"]).start()
        window.ask("Hold it", np.full(window.size[::-1], 77, np.uint8))
        assert (seen[0][0, 0].tolist(), seen[0].max()) == ([77] * 3, 255)
        press("Escape")
        with pytest.raises(KeyboardInterrupt):
            window.wait(20)


def test_a_monitor_or_area_that_is_not_there(desktop, monkeypatch):
    for config, cause in (
        (ScreenConfig(2), "they are 1 to 1"),
        (ScreenConfig(1, (300, 0, 21, 9)), "does not fit"),
    ):
        with pytest.raises(InputError, match=cause):
            Window(config)
    pygame.quit()
    for name in {"DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"} & set(os.environ):
        monkeypatch.delenv(name)
    with pytest.raises(InputError, match="desktop session"):
        monitors()


def test_one_command_on_a_laptop(desktop, afterlens, monkeypatch, tmp_path):
    """The webcam sees balls that are lit by what the X server shows, through a gamma of 2.5."""
    laptop = Placement().display(SIZE)
    rig = SimulatedRig(laptop, size=(72, 48), view_deg=32)

    def look():
        codes = desktop()[..., 0]
        return lambda: rig.radiance(0.001 + (CODES**2.5)[codes])

    device = VideoCapture(look)
    before = dict(device.controls)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: device)
    monkeypatch.setattr(photometry, "SURE_S", 0.1)
    monkeypatch.setattr(photometry, "WAITS_S", (0.02, 0.05, 0.1))
    warm_start.adapted(Model.load(), laptop, 6).save(model := tmp_path / "model.safetensors")
    command = "capture", "display", "--out", tmp_path / "mug", "--camera", "webcam"
    status, output, error = afterlens(*command, "--model", model)
    assert (status, error, device.controls) == (0, "", before)
    assert "taken to be a laptop's" in output
    assert read_rig_file(tmp_path / "mug").display.light(CODES) == pytest.approx(
        CODES**2.5, abs=0.01
    )

    # What a light on the left shows that one on the right does not.
    relit, halves = load_relit(tmp_path / "mug" / "result"), np.zeros((2, 180, 320))
    halves[0, :, :80] = halves[1, :, -80:] = 1
    directions = laptop.seen(np.array([(40, 90), (280, 90)]))[0]
    found = np.subtract(*(render(relit, [Light(tuple(towards))]) for towards in directions))
    truth = np.subtract(*map(rig.radiance, halves))
    assert np.corrcoef(found.ravel(), truth.ravel())[0, 1] > 0.8
