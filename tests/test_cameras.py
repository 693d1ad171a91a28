"""Each kind of camera, through its real library wherever that has an emulator."""

import ctypes
import ctypes.util
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import pytest
from canon_fake import jpeg
from webcam_fake import VideoCapture

from hardware.album import Album
from hardware.camera import CameraError, CameraLostError, Exposure
from hardware.cameras import iidc, open_camera
from hardware.cameras.folder import WatchedFolder
from hardware.cameras.webcam import Webcam
from hardware.capture_stack import capture_stack
from hardware.config import CameraConfig, StackPlanConfig
from imaging.open_stack import open_stack

os.environ["PYLON_CAMEMU"] = "1"  # pylon's emulator, and none of its other transport layers
NOISE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


def picture(camera):
    files = []
    camera.shoot(lambda suffix, content: files.append(content))
    (content,) = files
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)


def test_the_real_libgphoto2_captures_a_stack_from_its_virtual_camera(tmp_path):
    """In its own process, since the library chooses its USB driver when it is imported."""
    (tmp_path / "card").mkdir()
    (tmp_path / "card" / "a.jpg").write_bytes(content := jpeg(NOISE))
    script = """
import json, sys
from pathlib import Path
from afterlens.doctor import device_findings
from hardware.cameras import open_camera
from hardware.capture_stack import capture_stack
from hardware.config import *
camera, asked = open_camera(CameraConfig()), []
def state(): return [camera.read(name) for name in ("f-number", "shutterspeed", "capturetarget")]
before, plan = state(), StackPlanConfig(0.5, 2, None, 2, "aperture", 2, 0.05)
capture_stack(Path("stack"), camera, asked.append, plan, OpticsConfig(50, 36), ExposureConfig(8))
print(json.dumps([before, state(), asked, device_findings()]))
"""
    settings = {"VCAMERADIR": "card", "HOME": tmp_path, "XDG_CONFIG_HOME": tmp_path}
    settings["PYTHONPATH"] = Path(__file__).parents[1]
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    before, after, asked, findings = json.loads(printed)
    assert before == after == ["f/2.8", "0.0100s", "Internal RAM"]
    assert asked == ["Turn the lens to focus at 0.5 m.", "Turn the lens to focus at 2 m."]
    assert ["gphoto2", True, "--camera gphoto2:usb:001,001, Nikon DSC D750"] in findings
    stack = open_stack(tmp_path / "stack")
    assert sorted(stack.known("f_number")) == [5.6, 11]
    assert stack.known("shutter_s") == [0.05, 0.05]
    assert [frame.path.read_bytes() for frame in stack.frames] == [content] * 2


@pytest.fixture
def basler(tmp_path):
    with closing(open_camera(CameraConfig("pylon:0815-0000"))) as camera:
        device = camera.device
        device.Width.Value, device.Height.Value = 64, 48
        device.TestImageSelector.Value, device.ImageFileMode.Value = "Off", "On"
        device.ImageFilename.Value = str(tmp_path / "seen.png")
        yield camera


def test_pylons_emulator_is_locked_replays_exactly_and_is_put_back(basler, tmp_path):
    cv2.imwrite(str(tmp_path / "seen.png"), NOISE[..., 0])
    basler.device.Gain.Value, basler.device.GainAuto.Value = 6, "Continuous"
    controls = ("GainAuto", "PixelFormat", "ExposureTime")
    before = list(map(basler.read, controls))
    basler.lock()
    assert basler.expose(Exposure(1e-9)) == Exposure(1e-6)
    assert basler.expose(Exposure(0.004, 2.8, 100)) == Exposure(0.004)
    assert (basler.read("GainAuto"), basler.read("PixelFormat")) == ("Off", "Mono12")
    assert basler.device.Gain.Value == 0
    assert (picture(basler) >> 8 == NOISE[..., 0]).all()
    basler.restore()
    assert list(map(basler.read, controls)) == before


def test_pylons_colours_come_in_order(basler, tmp_path):
    cv2.imwrite(str(tmp_path / "seen.png"), np.full((48, 64, 3), (30, 100, 220), np.uint8))
    basler.device.PixelFormat.Value = "BayerRG8"
    basler.lock()
    assert basler.read("PixelFormat") == "BayerRG12"
    assert (picture(basler)[8:-8, 8:-8] >> 8 == (30, 100, 220)).all()


def test_pylons_removal_is_named(basler, tmp_path):
    cv2.imwrite(str(tmp_path / "seen.png"), NOISE[..., 0])
    basler.device.FirePnPCallback.Execute()
    with pytest.raises(CameraLostError, match="unplugged"):
        picture(basler)


def test_the_real_libdc1394_loads_and_searches():
    if not ctypes.util.find_library("dc1394"):
        pytest.skip("libdc1394 is not installed")
    library = iidc.load()
    assert all(address.startswith("dc1394:") for address in iidc.found())
    with pytest.raises(CameraError, match="opens no camera 123"):
        iidc.IidcCamera(library, "123")


@pytest.fixture
def chameleon(tmp_path):
    source, built = Path(__file__).with_name("fake_dc1394.c"), tmp_path / "fake.so"
    if not (shutil.which("cc") and Path("/usr/include/dc1394").is_dir()):
        pytest.skip("needs a C compiler and libdc1394-dev")
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-Werror", "-Wmissing-prototypes", source, "-o", built],
        check=True,
    )
    return iidc.load(str(built))


def test_the_chameleon_through_libdc1394s_own_headers(chameleon):
    camera = iidc.IidcCamera(chameleon, "B09D0100A1B2C3")
    controls = ("mode", "framerate", "shutter.mode", "shutter.absolute_value", "gamma.power")
    before = list(map(camera.read, controls))
    camera.lock()
    assert camera.name == "Chameleon CMLN-13S2M"
    assert camera.expose(Exposure(9)) == Exposure(2)
    assert camera.expose(Exposure(0.5)) == Exposure(0.5)
    for ctypes.c_int.in_dll(chameleon, "corrupt_frames").value in (0, 2):
        assert (picture(camera) == 16 * 500 * np.arange(8)).all()
    camera.restore()
    assert list(map(camera.read, controls)) == before
    ctypes.c_int.in_dll(chameleon, "unplugged").value = 1
    with pytest.raises(CameraLostError, match="cable"):
        picture(camera)


@pytest.mark.parametrize("backend", ["V4L2", "MSMF"])
def test_a_webcam_is_locked_gives_no_stale_frame_and_is_put_back(backend):
    room = [0.1]
    device = VideoCapture(lambda: lambda level=room[0]: np.full((8, 8, 3), level), backend)
    camera, before = Webcam(device, "Cam"), dict(device.controls)
    camera.lock()
    assert device.get(cv2.CAP_PROP_AUTO_WB) == 0
    assert camera.expose(Exposure(9)).shutter_s == pytest.approx(0.23, abs=0.03)
    for room[0], shutter_s in ((0.4, 1 / 128), (0.05, 1 / 32), (0.2, 1 / 32)):
        camera.expose(Exposure(shutter_s))
        light = (picture(camera).mean() / 255) ** 1.8
        assert light == pytest.approx(100 * room[0] * shutter_s, rel=0.03)
    camera.restore()
    assert device.controls == before
    device.plugged = False
    with pytest.raises(CameraLostError):
        picture(camera)


def test_a_webcam_that_cannot_be_locked_is_refused():
    device = VideoCapture(lambda: None)
    del device.controls[cv2.CAP_PROP_AUTO_EXPOSURE]
    with pytest.raises(CameraError, match="cannot be switched off"):
        Webcam(device, "Cam").lock()


def test_a_watched_folder_gives_a_stack_and_keeps_its_files(tmp_path):
    """A program writes each photograph in two parts, into a folder for the day."""
    (day := tmp_path / "tether" / "2024-05-01").mkdir(parents=True)
    (day / "old.JPG").write_bytes(b"from yesterday")
    camera, told, writes = WatchedFolder(str(tmp_path / "tether")), [], []

    def photographer(step, fraction):
        told.append(step)
        tags = {"FocalLength": 50.0, "FocalLengthIn35mmFilm": 50, "FNumber": 8.0}
        content = jpeg(NOISE + len(told), ExposureTime=1 / 30, ISOSpeedRatings=200, **tags)
        path = day / f"IMG_{len(told)}.JPG"
        writes.extend([(path, b""), (path, content[:900]), (path, content[:900]), (path, content)])

    camera.wait = lambda seconds: writes and Path.write_bytes(*writes.pop(0))
    capture_stack(
        tmp_path / "s", camera, None, StackPlanConfig(1, 2, planes=2), progress=photographer
    )
    assert told[1].startswith("take frame 1: focus at 1 m, f/")
    stack = open_stack(tmp_path / "s")
    assert [(f.focus_m, f.f_number, f.iso) for f in stack.frames] == [(1, 8, 200), (2, 8, 200)]
    assert stack.frames[1].path.read_bytes() == (day / "IMG_3.JPG").read_bytes()
    assert (len(list(day.iterdir())), len(Album.open(tmp_path / "s").shots)) == (4, 3)


@pytest.mark.parametrize(
    ("names", "cause"),
    [("a.jpg a.cr3", None), ("a.jpg b.jpg", "came together"), ("a.txt", "no photograph came")],
)
def test_a_watched_folders_trigger(tmp_path, names, cause):
    script = "import sys; [open(sys.argv[1] + '/' + n, 'w').write(n) for n in sys.argv[2:]]"
    camera = WatchedFolder(
        str(tmp_path), f'"{sys.executable}" -c "{script}" "{tmp_path}" {names}', 20
    )
    camera.wait, kept = lambda seconds: None, {}
    if cause:
        with pytest.raises(CameraError, match=cause):
            camera.shoot(kept.__setitem__)
    else:
        camera.shoot(kept.__setitem__)
        assert kept == {".cr3": b"a.cr3", ".jpg": b"a.jpg"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nikon", "is no camera"),
        ("webcam:917", "does not open"),
        ("webcam:front", "has a number"),
        ("pylon:1", "finds no camera 1"),
        ("gphoto2:usb:999,999", "finds no camera"),
        ("folder:nowhere", "is not a folder"),
    ],
)
def test_a_camera_that_is_not_there(afterlens, tmp_path, name, cause):
    command = "capture", "taf", "--near", 1, "--far", 2, "--out", tmp_path / "s"
    status, _, error = afterlens(*command, "--camera", name)
    assert (status, error.count("\n"), cause in error) == (1, 1, True), error
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize("fault", ["nothing", "raises"])
def test_a_pylon_driver_that_does_not_start_is_named(afterlens, monkeypatch, tmp_path, fault):
    from hardware.cameras import pylon as driver

    factory = mock.Mock()
    factory.GetInstance().CreateTl.return_value = None
    if fault == "raises":
        factory.GetInstance().CreateTl.side_effect = driver.pylon.RuntimeException("no libusb")
    monkeypatch.setattr(driver.pylon, "TlFactory", factory)
    monkeypatch.setattr("hardware.cameras.KINDS", {"pylon": "pylon"})
    status, output, _ = afterlens("doctor")
    assert (status, "none    pylon: pylon cannot start its USB driver" in output) == (0, True)
    command = "capture", "taf", "--near", 1, "--far", 2, "--out", tmp_path / "s"
    status, _, error = afterlens(*command, "--camera", "pylon")
    assert (status, "cannot start its USB driver" in error) == (1, True)


def test_doctor_lists_cameras_and_says_how_to_get_a_missing_library(afterlens, monkeypatch):
    monkeypatch.delitem(sys.modules, "hardware.cameras.gphoto", raising=False)
    monkeypatch.setitem(sys.modules, "gphoto2", None)
    status, output, _ = afterlens("doctor")
    assert status == 0
    assert "--camera pylon:0815-0000" in output
    assert 'pip install ".[gphoto2]"' in output
