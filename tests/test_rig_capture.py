"""Calibration and capture on a simulated rig, against its hidden settings."""

import dataclasses
import json
import shutil
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.closed_loop import calibration_errors, relit_psnr, true_file
from hardware import screen
from hardware.album import Album
from hardware.calibrate import calibrate_display
from hardware.camera import CameraLostError
from hardware.capture_display import capture_display
from hardware.config import CalibrationConfig, LightsConfig, Placement
from hardware.drift import drift
from hardware.mirror import View, fit_pose
from hardware.simulated import SimulatedRig
from hardware.studio import Studio
from imaging.display import Display, gaussian
from imaging.errors import InputError
from imaging.open_lights import open_lights, open_rig, radiances
from imaging.pattern_photos import read_photographs
from imaging.rig import element_directions
from imaging.rig_file import read_rig_file
from imaging.tone import CODES
from learning.relight import warm_start
from learning.relight.model import Model
from learning.relight.patterns import display_light
from learning.relight.set_examples import load_example


@pytest.fixture(scope="module")
def built():
    return SimulatedRig()


@pytest.fixture
def rig(built):
    built.room_light, built.shift_px = SimulatedRig.room_light, 0
    built.reset()
    return built


@pytest.fixture(scope="module")
def rig_folder(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig") / "rig"
    built.reset()
    assert calibrate_display(folder, built.camera, built.screen, Placement(0.46, 0.45))[1] == []
    return folder


@pytest.fixture(scope="module")
def calibrated(rig_folder):
    return read_rig_file(rig_folder)


def patterns(size):
    return Display().mixed(np.random.default_rng(0).uniform(0, 1, (6, 32)) ** 3, size)


def at_shot(rig, number, happen):
    shoot, shots = rig.camera.shoot, []

    def counted(keep):
        shots.append(None)
        if len(shots) == number:
            happen()
        shoot(keep)

    rig.camera.shoot = counted
    return shots


def test_calibration_recovers_the_hidden_rig(calibrated, rig, rig_folder):
    response, degrees = calibration_errors(calibrated, rig)
    assert response < 0.002
    assert degrees < 0.5
    assert abs(Display().light(CODES) - rig.display.light(CODES)).max() > 0.03  # unlike the default
    assert calibrated.display.black_level == pytest.approx(0.0012, rel=0.05)
    assert calibrated.measured["room_light"] == pytest.approx(rig.room_light, rel=0.05)
    assert calibrated.view_deg == pytest.approx(rig.view_deg, abs=0.5)
    assert rig.delay_s + 6 * rig.fade_s < calibrated.settle_s < 1.5
    assert (calibrated.full_well_e, calibrated.read_noise_e) == pytest.approx((6000, 6), rel=0.2)
    assert calibrated.tone.linear == pytest.approx(rig.sensor.tone.linear, abs=0.01)
    assert (rig_folder / "plots.png").stat().st_size > 20_000
    assert open_rig(rig_folder) == open_rig(rig_folder / "rig.json") == calibrated.display


def test_relighting_is_as_good_as_with_the_true_rig(calibrated, rig, tmp_path):
    def score(name, believed):
        model = warm_start.adapted(Model.load(), believed.display, 6)
        return relit_psnr(rig, believed, model, tmp_path / name)

    true = score("true", true_file(rig))
    assert score("found", calibrated) > true - 1
    assert score("hasty", dataclasses.replace(calibrated, settle_s=0.1)) < true - 1


def test_a_training_capture_is_the_scene_under_each_light(calibrated, rig, tmp_path, monkeypatch):
    def radiance(light, plain=rig.radiance):  # one corner's tile flashes off the objects
        return plain(light + 20 * (light - light.min()) * (light[-1, 0] > 0.9))

    monkeypatch.setattr(rig, "radiance", radiance)
    config, before = LightsConfig("training", points=3, average=2), dict(rig.camera.controls)
    assert capture_display(tmp_path / "s", rig.camera, rig.screen, calibrated, None, config) == []
    assert rig.camera.controls == before
    assert list((tmp_path / "s" / "originals").glob("tile-024-retake*"))
    lights, display = open_lights(tmp_path / "s"), rig.display
    counts = [len(lights.having(role)) for role in ("basis", "point", "tile", "black")]
    assert (counts, load_example(lights).basis.shape[0]) == ([18, 3, 32, 1], 18)
    cells, listed = display.cells(*display.pixels), lights.pictures[:-1]
    shown = [gaussian(cells, lit.centre_px, lit.sigma_px) for lit in listed[:21]]
    shown += list(display.mixed(np.eye(32), display.pixels))
    truth = np.stack([rig.radiance(light) / light.mean() for light in shown])
    found = np.stack(list(radiances(lights, listed)))
    gains = found.mean((1, 2, 3)) / truth.mean((1, 2, 3))
    assert gains == pytest.approx(gains.mean(), rel=0.025)  # its stated times are up to 7% off
    errors = (found / gains.mean() - truth) / (truth + truth.mean((1, 2, 3), keepdims=True))
    blocks = errors.reshape(len(errors), 16, 4, 24, 4, 3).mean((2, 4))  # which leaves little noise
    assert abs(blocks).mean((1, 2, 3)).max() < 0.015


def test_patterns_fill_the_range_without_clipping_and_averaging_quiets_them(
    calibrated, rig, tmp_path
):
    errors = []
    for average in (1, 4):
        out, config = tmp_path / str(average), LightsConfig(average=average)
        capture_display(out, rig.camera, rig.screen, calibrated, patterns, config)
        photos = read_photographs(out / "photos", 6)
        assert photos.clipped.mean((1, 2)).max() < 0.001
        assert np.percentile(photos.light, 99.99) > 0.4
        assert (photos.view_deg, photos.notes) == (calibrated.view_deg, ())
        truth = np.stack([rig.radiance(light) for light in patterns(rig.display.pixels)])
        errors.append(np.std(photos.light / photos.light.mean() - truth / truth.mean()))
    assert errors[1] == pytest.approx(errors[0] / 2, rel=0.15)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"shift_px": 1.5}, "picture moved by 1"), ({"room_light": 0.02}, "room's light changed")],
)
def test_a_repeated_frame_finds_a_change(calibrated, rig, tmp_path, change, cause):
    shots = at_shot(rig, 25, lambda: vars(rig).update(change))
    capture = partial(capture_display, tmp_path / "s", rig.camera, rig.screen, calibrated, patterns)
    with pytest.raises(InputError, match=cause):
        capture()
    taken = len(shots)
    assert not (tmp_path / "s" / "lights.json").exists()
    assert cause in capture(LightsConfig(accept=True))[0]
    assert len(shots) == taken == len(list((tmp_path / "s" / "originals").iterdir()))


def test_one_thing_that_moves_is_found_and_noise_is_not(rig):
    rng, scene = np.random.default_rng(0), rig.radiance(np.ones((270, 480)))
    moved = scene.copy()
    moved[35:55, 65:90] = scene[35:55, 67:92]
    for again, faults in ((scene, ""), (moved, "something moved"), (0.9 * scene, "by -10%")):
        noisy = [x + rng.normal(0, 0.01, x.shape) for x in (scene, again, 0 * scene, 0 * scene)]
        found = " ".join(drift(*noisy).faults())
        assert (faults in found, bool(found)) == (True, bool(faults))


@pytest.mark.parametrize("number", [2, 17, 44])
def test_an_interrupted_capture_continues(calibrated, rig, tmp_path, number):
    def unplug():
        raise CameraLostError("gone")

    shots, out = at_shot(rig, number, unplug), tmp_path / "s"
    with pytest.raises(CameraLostError, match=f"{number - 1} photographs are safe"):
        capture_display(out, rig.camera, rig.screen, calibrated, patterns)
    with pytest.raises(InputError, match="another model"):
        capture_display(out, rig.camera, rig.screen, calibrated, lambda size: 1 - patterns(size))
    assert capture_display(out, rig.camera, rig.screen, calibrated, patterns) == []
    assert len(shots) == len(Album.open(out).shots) + 1


def test_a_rig_file_is_for_one_camera_and_one_area(calibrated, rig, tmp_path):
    smaller = dataclasses.replace(calibrated.display, pixels=(400, 200))
    for change, cause in (
        ({"camera": "EOS"}, "calibrated with EOS"),
        ({"display": smaller}, "400"),
    ):
        other = dataclasses.replace(calibrated, **change)
        with pytest.raises(InputError, match=cause):
            capture_display(tmp_path / cause, rig.camera, rig.screen, other, patterns)


@pytest.mark.parametrize("fault", ["automatic exposure", "flicker", "knock"])
def test_calibration_refuses_what_it_cannot_explain(rig, tmp_path, fault):
    if fault == "automatic exposure":
        rig.camera.lock = lambda: None
    else:
        at_shot(
            rig,
            6 if fault == "flicker" else 22,
            lambda: vars(rig).update(
                {"room_light": 0.1} if fault == "flicker" else {"shift_px": 6}
            ),
        )
    causes = {"automatic exposure": "hardly lights", "flicker": "one brightness", "knock": "moved"}
    with pytest.raises(InputError, match=causes[fault]):
        calibrate_display(
            tmp_path / "r", rig.camera, rig.screen, Placement(), CalibrationConfig(False)
        )
    assert not (tmp_path / "r" / "rig.json").exists()


def test_calibration_continues_without_asking_again(rig_folder, rig, tmp_path):
    shutil.copytree(
        rig_folder, tmp_path / "r", ignore=shutil.ignore_patterns("rig.json", "mirror-4*")
    )
    asked, ask = [], rig.screen.ask
    rig.screen.ask = lambda text, behind: asked.append(text) or ask(text)
    found = calibrate_display(tmp_path / "r", rig.camera, rig.screen, Placement(0.46, 0.45))[0]
    assert asked == [f"View 5. {screen.MIRROR}"]
    assert found.display.response == read_rig_file(rig_folder).display.response


def mirror_views(display, mirrors, rng, focal=1.2, distortion=-0.1):
    """By the closed form of a reflection, with a tenth of a pixel of noise."""
    at = display.cells(7, 4).reshape(-1, 2)
    points, views = display.surface(at)[0] - (0, 0, display.distance_m), []
    for mirror in mirrors:
        normal = mirror / np.linalg.norm(mirror)
        image = points @ (np.eye(3) - 2 * np.outer(normal, normal)) + 2 * mirror
        rays = image[:, :2] / -image[:, 2:]
        seen = focal * rays * (1 + distortion * (rays**2).sum(1, keepdims=True))
        views.append(View(at, seen + rng.normal(0, 0.1 / 2000, seen.shape), 2000))
    return views


@settings(max_examples=5)
@given(st.floats(-0.2, 0.2), st.floats(-15, 15), st.floats(-180, 180), st.floats(0, 0.6))
def test_the_mirror_finds_any_pose(height, pitch, roll, curvature):
    display = Display((1920, 1080), 0.5, (0.05, height, 0.02), (pitch, 4, roll), curvature)
    rig = SimulatedRig(display)
    views = mirror_views(display, [rig.held_mirror() for _ in range(6)], rig.rng)
    pose = fit_pose(Display((1920, 1080), 0.5), views)
    error = np.linalg.norm(element_directions(pose.display) - element_directions(display), axis=1)
    assert np.degrees(error.max()) < min(0.3, 4 * pose.doubt_deg)


def test_a_mirror_that_is_not_tilted_leaves_doubt(rig):
    mirror = rig.held_mirror()
    views = mirror_views(rig.display, [mirror * (1 + 0.02 * n) for n in range(6)], rig.rng)
    assert fit_pose(rig.display, views).doubt_deg > 2


@given(st.integers(0, 64), st.sampled_from([(480, 270), (1366, 768)]))
def test_a_halftone_has_its_share_of_white(level, size):
    panel = SimulatedRig(Display(size)).screen
    codes = Studio(None, panel, None, 0).halftone(level)
    assert codes.mean() / 255 == pytest.approx(level / 64, rel=0.01)


def test_the_commands_hand_a_rig_to_training_and_capture(afterlens, rig_folder, tmp_path):
    model, out = tmp_path / "model", tmp_path / "mug"
    assert afterlens("relight", "train", "--rig", rig_folder, "--steps", 1, "--out", model)[0] == 0
    assert Model.load(model).rig == read_rig_file(rig_folder).display
    capture = "capture", "display", "--camera", "simulated", "--out", out
    for wrong, cause in (
        (("--model", model), "made for another rig"),
        (("--rig", rig_folder, "--distance", 1), "leave out those options"),
        (("--rig", tmp_path), "calibrate display"),
        (("--average", 99), "from 1 to 64"),
    ):
        status, _, error = afterlens(*capture, *wrong)
        assert (status, cause in error, out.exists()) == (1, True, False), error
    assert afterlens(*capture, "--rig", rig_folder, "--model", model)[:2] == (
        0,
        f"{out / 'result'}\n",
    )
    shown = display_light(Model.load(out), (8, 4)).round(3).tolist()
    assert json.loads((out / "capture.json").read_text())["settings"]["model"] == shown
    assert afterlens("relight", "apply", out, "--out", tmp_path / "again")[0] == 0  # by that model
    status, _, error = afterlens("calibrate", "display", "--camera", "simulated", "--out", out)
    assert (status, "--no-mirror" in error) == (1, True)
