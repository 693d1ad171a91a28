"""Stacks from a Canon fake: from calibrating the lens to a fit, and through every fault."""

import json
import locale
import math
import shutil
import tempfile
from functools import cache
from pathlib import Path

import gphoto2 as gp
import numpy as np
import pytest
from canon_fake import NEAREST_MM, STEP_MM, Canon
from cards import Cards, pattern

from hardware.album import Album
from hardware.calibrate_lens import calibrate_lens
from hardware.camera import CameraError
from hardware.cameras.gphoto import GPhotoCamera
from hardware.capture_stack import capture_stack
from hardware.config import ExposureConfig, LensConfig, OpticsConfig, StackPlanConfig
from hardware.lens_file import LensFile, write_lens_file
from hardware.session import restore
from imaging.errors import InputError
from imaging.open_stack import open_stack
from imaging.optics import image_distance_mm
from imaging.pictures import read_photo
from imaging.tone import srgb_decode, srgb_encode
from learning.metrics import depth_errors, psnr
from learning.taf.evaluate import INNER, evaluate
from learning.taf.fit import fit

GREY = np.full((32, 48, 3), 0.2, np.float32)


def connected(canon, files="jpeg"):
    camera = GPhotoCamera(canon, files)
    camera.wait = lambda seconds: None
    return camera


def true_steps(focus_m):
    return (NEAREST_MM - image_distance_mm(50, focus_m)) / STEP_MM["2"]


@pytest.fixture
def lens(tmp_path):
    points = tuple((true_steps(m), m) for m in (0.4, 1.0))
    write_lens_file(tmp_path / "lens.json", LensFile(points, 50, 2, 5))
    return tmp_path / "lens.json"


@pytest.fixture
def canon(shared, monkeypatch):
    """Also what the command line finds."""
    canon = Canon(shared, lambda focus_m, f_number: GREY)
    stand_in = type(
        "Camera", (), {"__new__": lambda _: canon, "autodetect": lambda: {"EOS": "usb:"}}
    )
    monkeypatch.setattr(gp, "Camera", stand_in)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    return canon


def taf(out, lens, *options):
    plan = "--near", 0.36, "--far", 0.38, "--planes", 3
    return "capture", "taf", "--camera", "gphoto2", "--out", out, "--lens", lens, *plan, *options


def test_from_calibrating_the_lens_to_a_good_fit(shared, cards, tmp_path):
    canon, paper = (
        Canon(shared, None),
        pattern(np.random.default_rng(2), cards.cards[0][2].shape[:2]),
    )
    before = canon.settings()

    def stand_target(text):
        target = Cards([(float(text.split(" m ")[0].split()[-1]), paper, cards.cards[0][2])])
        canon.scene = cache(target.light)

    config = LensConfig((0.42, 0.8), home_steps=5)
    found, _ = calibrate_lens(tmp_path / "lens", connected(canon), stand_target, config)
    for focus_m in (0.4, 0.6, 2):
        assert 1 / found.focus_m(true_steps(focus_m)) == pytest.approx(1 / focus_m, abs=0.03)
    assert len(canon.card) < 8  # the sweeps were in live view

    canon.scene, out = cache(cards.light), tmp_path / "stack"
    plan = StackPlanConfig(0.4, 0.9, tmp_path / "lens", 5, novel=1)
    assert capture_stack(out, connected(canon), None, plan, None, ExposureConfig(2)) == []
    assert canon.settings() == before
    stack = open_stack(out)
    result = fit(stack)
    assert result.depth_kind == "metric"
    error = depth_errors(cards.depth()[INNER], result.framed(result.depth)[INNER])["abs_rel"]
    truth, light = cards.light()[INNER], result.framed(result.radiance)[INNER]
    sharp = psnr(srgb_encode(truth), srgb_encode(light * np.median(truth / light)))
    novel = evaluate(stack, result)["novel_psnr"]
    print(f"depth {error:.1%}, all in focus {sharp:.1f} dB, a frame left out {novel:.1f} dB")
    assert (error < 0.04, sharp > 33, novel > 35) == (True, True, True)


def test_frames_from_cycles_fit_as_well_through_the_camera(shared, lens, tmp_path):
    rendered = open_stack(shared / "data" / "stacks" / "table_16")

    def scene(focus_m, f_number):
        frame = min(rendered.frames, key=lambda frame: abs(1 / frame.focus_m - 1 / focus_m))
        return srgb_decode(read_photo(frame.path).codes / np.float32(255))

    plan, out = StackPlanConfig(0.4, 0.9, lens, 5, shutter_s=1 / 13), tmp_path / "s"
    capture_stack(out, connected(Canon(shared, scene)), None, plan, None, ExposureConfig(4))
    shutil.copytree(rendered.folder / "truth", out / "truth")
    stack = open_stack(out)
    figures = evaluate(stack, fit(stack))
    print(figures)
    assert (figures["psnr"] > 36, figures["abs_rel"] < 0.03) == (True, True)


@pytest.mark.parametrize(
    ("body", "library", "files", "suffixes"),
    [
        ("canon-eos6d-mark2", "2.5.33", "both", [".cr3", ".jpg"]),
        ("canon-eos-r6", "2.5.34", "jpeg", [".jpg"]),
        ("canon-eos-r8", "2.5.34", "raw", [".cr3"]),
        ("canon-eos-r8", "2.5.34", "both", [".cr3", ".jpg"]),
    ],
)
def test_each_frame_has_its_planned_settings(
    shared, lens, tmp_path, body, library, files, suffixes
):
    seen = []
    canon = Canon(shared, lambda *at: seen.append((*at, canon.settings())) or GREY, body, library)
    before, plan = canon.settings(), StackPlanConfig(0.4, math.inf, lens, 3, "aperture")
    capture_stack(tmp_path / "s", connected(canon, files), None, plan, OpticsConfig(50, 36))
    stack = open_stack(tmp_path / "s")
    assert canon.settings() == before
    assert 1 / np.array(stack.known("focus_m")) == pytest.approx([2.5, 1.25, 0], abs=0.035)
    assert np.ptp(stack.known("ev")) == pytest.approx(4, abs=0.35)
    assert len(set(stack.known("shutter_s"))) == 1
    for frame in stack.frames:
        focus_m, f_number, settings = [s for s in seen if s[1] == frame.f_number][-1]
        assert 1 / focus_m == pytest.approx(1 / frame.focus_m, abs=1e-6)
        assert (settings["iso"], settings["capturetarget"]) == ("100", "Memory card")
        assert "Auto" not in (settings["whitebalance"], settings["picturestyle"])
        photo = read_photo(frame.path)
        light = np.median(srgb_decode(photo.codes / photo.white))
        assert light == pytest.approx(0.2 * 200 * frame.shutter_s / f_number**2, rel=0.02)
    kept = Album.open(tmp_path / "s").shots["frame-002"].files
    assert [file.suffix for file in kept] == suffixes
    assert [file.read_bytes() for file in kept] == list(canon.card.values())[-len(kept) :]


@pytest.fixture
def quick_folder():
    """In memory where that is possible: thousands of synchronous writes take long on a disk."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as name:
        yield Path(name)


def test_a_fault_at_any_step_loses_no_finished_frame(shared, lens, quick_folder):
    plan = StackPlanConfig(0.345, 0.355, lens, 2, shutter_s=1 / 2)

    def run(out, canon):
        capture_stack(out, connected(canon, "both"), None, plan)

    def fresh():
        return Canon(shared, lambda *_: GREY)

    clean = fresh()
    before = clean.settings()
    run(quick_folder / "clean", clean)
    faults, interrupted = (gp.GP_ERROR_IO, KeyboardInterrupt(), gp.GP_ERROR), 0
    print(f"{clean.calls} calls")
    for call in range(1, clean.calls + 1):
        canon, out = fresh(), quick_folder / str(call)
        canon.faults[call] = faults[call % 3]
        try:
            run(out, canon)
        except (CameraError, KeyboardInterrupt):
            interrupted += 1
        files = {path: path.read_bytes() for path in out.glob("originals/*")}
        assert set(canon.sent) <= set(files.values())
        finished = Album.open(out).shots if files else {}
        canon.unplugged = False
        if (out / "stack.json").exists():
            restore(out, connected(canon))
        else:
            run(out, canon)
        assert {path: path.read_bytes() for path in files} == files
        assert finished.items() <= Album.open(out).shots.items()
        assert len(canon.card) <= len(clean.card) + 2  # at most one is taken again
        assert canon.settings() == before
        text = (out / "stack.json").read_text().replace("~2", "")
        assert text == (quick_folder / "clean" / "stack.json").read_text()
    assert interrupted > 0.7 * clean.calls


def test_a_full_disk_loses_nothing_either(canon, lens, tmp_path, afterlens, monkeypatch):
    def fsync(descriptor):
        if len(canon.card) > 4:
            raise OSError(28, "No space left on device")

    before = canon.settings()
    with monkeypatch.context() as patched:
        patched.setattr("os.fsync", fsync)
        status, _, error = afterlens(*taf(tmp_path / "s", lens))
    assert (status, error.count("\n")) == (1, 1)
    assert error.endswith(": No space left on device\n")
    assert canon.settings() == before
    assert (
        "no finished stack" in afterlens("taf", "fit", tmp_path / "s", "--out", tmp_path / "r")[2]
    )
    assert "another planes" in afterlens(*taf(tmp_path / "s", lens, "--planes", 4))[2]
    assert afterlens(*taf(tmp_path / "s", lens))[0] == 0
    assert len(canon.card) == len(Album.open(tmp_path / "s").shots) + 1
    assert "finished already" in afterlens(*taf(tmp_path / "s", lens))[2]


def test_after_a_pulled_cable_the_settings_can_be_put_back(canon, lens, tmp_path, afterlens):
    before, canon.faults[200] = canon.settings(), gp.GP_ERROR_IO
    status, _, error = afterlens(*taf(tmp_path / "s", lens))
    assert (status, error.count("\n")) == (1, 1)
    assert all(words in error for words in ("cable", "same command continues", "capture restore"))
    assert canon.settings() != before
    canon.unplugged = False
    assert afterlens("capture", "restore", tmp_path / "s", "--camera", "gphoto2")[0] == 0
    assert canon.settings() == before


def test_a_busy_forgetful_camera_in_german_is_waited_for(canon, lens, tmp_path, afterlens):
    canon.faults = dict.fromkeys(range(3, 2000, 7), gp.GP_ERROR_CAMERA_BUSY)
    canon.ignores = {"iso": 2, "aperture": 1}
    locale.setlocale(locale.LC_MESSAGES, "C.UTF-8")  # any but "C" makes the fake translate
    assert afterlens(*taf(tmp_path / "s", lens, "--f-number", "f/6,3", "--iso", 400))[0] == 0
    frames = json.loads((tmp_path / "s" / "stack.json").read_text())["frames"]
    assert {(frame["f_number"], frame["iso"]) for frame in frames} == {(6.3, 400)}


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"claimed": True}, "gio mount"),
        ({"card_full": True}, "card may be full"),
        ({"ignores": {"iso": 4}}, "keeps iso at Auto"),
        ({"faults": dict.fromkeys(range(9, 999), gp.GP_ERROR_CAMERA_BUSY)}, "too busy"),
        ({}, "mode dial is at P: turn it to M"),
    ],
)
def test_trouble_is_named_and_changes_nothing(canon, lens, tmp_path, afterlens, trouble, cause):
    vars(canon).update(trouble)
    canon.widgets["autoexposuremode"].value = "Manual" if trouble else "P"
    before = canon.settings()
    status, _, error = afterlens(*taf(tmp_path / "s", lens))
    assert (status, error.count("\n"), cause in error) == (1, 1, True), error
    assert canon.settings() == before


def test_another_lens_or_an_unreachable_focus_is_refused(canon, tmp_path):
    for name, lens, near_m, cause in (
        ("zoomed", LensFile(((0, 0.4), (50, 2)), 85), 0.5, "at 85 mm"),
        ("other", LensFile(((0, 0.4), (50, 2)), 50, name="RF50mm F1.2"), 0.5, "EF50mm f/1.8"),
        ("near", LensFile(((0, 0.4), (50, 2)), 50), 0.3, "no nearer than 0.4 m"),
        ("coarse", LensFile(((0, 0.4), (1, 2)), 50), 0.4, "too coarse"),
    ):
        write_lens_file(tmp_path / f"{name}.json", lens)
        plan = StackPlanConfig(near_m, 2, tmp_path / f"{name}.json")
        with pytest.raises(InputError, match=cause):
            capture_stack(tmp_path / name, connected(canon), None, plan)


def test_a_lens_that_does_not_move_is_found_out(canon, tmp_path):
    canon.scene = lambda *_: pattern(np.random.default_rng(0), (32, 48))
    with pytest.raises(InputError, match="switch to AF"):
        calibrate_lens(tmp_path / "l", connected(canon), print, LensConfig((0.5, 1), 2, 5, 12))
