"""Rig files, lens files and plans."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from hardware.album import Album
from hardware.config import StackPlanConfig
from hardware.lens_file import LensFile, read_lens_file
from hardware.plan import plan_stack
from imaging.display import Display
from imaging.errors import InputError
from imaging.open_stack import open_stack
from imaging.rig_file import offset_m, read_rig_file, write_rig_file

STORED = Path(__file__).parent / "stored"
TYPED = {
    "pixels": [1920, 1080],
    "width_m": "34,5 cm",
    "centre_m": [0, "-11cm", 0],
    "distance_m": 0.4,
}
POINTS = [{"steps": 80, "focus_m": "inf"}, {"steps": 0, "focus_m": "35cm"}]
APERTURES = [round(2 ** (n / 6), 1) for n in range(6, 28)]


def saved(folder, content):
    (folder / "typed.json").write_text(json.dumps(content))
    return folder / "typed.json"


def test_rig_version_1(tmp_path):
    rig = read_rig_file(STORED / "rig-1")
    assert rig.display.centre_m == pytest.approx((0.05, 0.19, -0.03), abs=0.002)
    assert rig.display.light(np.array(0.5)) == pytest.approx(0.5**2.5, abs=0.002)
    assert (rig.settle_s, rig.camera, rig.tone.linear.shape) == (1.2, "Simulated camera", (256, 3))
    write_rig_file(tmp_path / "rig.json", rig)
    assert (tmp_path / "rig.json").read_text() == (STORED / "rig-1" / "rig.json").read_text()


def test_lens_version_1():
    lens = read_lens_file(STORED / "lens-1")
    assert (lens.name, lens.step_size, lens.steps(0.8)) == ("EF50mm f/1.8 STM", 2, 30)


def test_capture_version_1():
    album = Album.open(STORED / "capture-1")
    assert (album.camera, album.to_restore["iso"]) == ("Canon EOS 6D Mark II", "Auto")
    assert album.shots["frame-000"].path.is_file()
    assert album.shots["frame-000"].exposure.f_number == 2
    with pytest.raises(InputError, match="no finished stack"):
        open_stack(album.folder)


def test_a_typed_rig_takes_units_and_is_flat(tmp_path):
    display = read_rig_file(saved(tmp_path, {"display": TYPED | {"response": 2.4}})).display
    assert display == Display((1920, 1080), display.width_m, (0, -0.11, 0), (0, 0, 0), 0, (2.4,))
    assert display.width_m == pytest.approx(0.345)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({}, "needs a 'display'"),
        ({"display": TYPED, "version": 2}, "upgrade"),
        ({"display": TYPED, "format": "afterlens.lens"}, "afterlens.lens"),
        ({"display": TYPED, "setle_s": 1}, "did you mean 'settle_s'"),
        ({"display": TYPED, "settle_s": 500}, "from 0 to 30"),
        ({"display": TYPED, "tone": [0, 1]}, "256 rising"),
        ({"display": {"pixels": [9, 9]}}, "needs width_m"),
        ({"display": TYPED | {"pixels": [1920]}}, "list of 2"),
        ({"display": TYPED | {"pixels": [1.5, 9]}}, "whole number"),
        ({"display": TYPED | {"centre_m": [0, "up", 0]}}, "not a length"),
        ({"display": TYPED | {"turn_deg": [0, 180, 0]}}, "must face"),
        ({"display": TYPED | {"response": []}}, "must be a number"),
    ],
)
def test_a_bad_rig_file_is_explained(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"typed\.json.*{cause}"):
        read_rig_file(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"points": POINTS}, "needs focal_length_mm"),
        ({"points": POINTS[:1], "focal_length_mm": 50}, "two or more"),
        ({"points": [], "focal_length_mm": 50}, "two or more"),
        ({"points": [*POINTS, {"steps": 9, "focus_m": 0.3}], "focal_length_mm": 50}, "more metres"),
        ({"points": [*POINTS, [9, 1]], "focal_length_mm": 50}, "point 3 needs"),
        ({"points": POINTS, "focal_length_mm": 400}, "cannot focus at 0.35"),
        ({"points": POINTS, "focal_length_mm": 50, "step_size": 4}, "1, 2 or 3"),
    ],
)
def test_a_bad_lens_file_is_explained(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"typed\.json.*{cause}"):
        read_lens_file(saved(tmp_path, content))


@given(st.floats(-9, 9), st.sampled_from([("", 1), ("cm", 0.01), (" mm", 0.001), ("in", 0.0254)]))
def test_offsets_have_a_sign_and_a_unit(value, unit):
    assert offset_m(f"{value:.4f}{unit[0]}") == pytest.approx(round(value, 4) * unit[1])


@given(st.integers(0, 79))
def test_steps_follow_newtons_lens_equation(steps):
    """A lens that is x from its place for infinity is sharp at f + f² / x."""
    lens = LensFile(((0, 0.35), (80, math.inf)), 50)
    extension_m = 0.05**2 / (0.35 - 0.05) * (80 - steps) / 80
    assert lens.focus_m(steps) == pytest.approx(0.05 + 0.05**2 / extension_m)
    assert lens.steps(lens.focus_m(steps)) == steps


@given(
    st.floats(0.3, 3), st.floats(1.1, 50), st.sampled_from([24, 50, 85]), st.sampled_from([None, 4])
)
def test_a_plan_has_every_depth_sharp_in_some_frame(near_m, ratio, f_mm, f_number):
    try:
        plan = plan_stack(StackPlanConfig(near_m, near_m * ratio), f_mm, 36, APERTURES, f_number)
    except InputError as error:
        assume("close the aperture" not in str(error))
        raise
    depth, focus = (
        np.geomspace(near_m, near_m * ratio, 400)[:, None],
        np.array([f.focus_m for f in plan]),
    )
    f, aperture = f_mm / 1000, plan[0].f_number
    blur_m = f**2 / (aperture * (focus - f)) * abs(depth - focus) / depth
    assert blur_m.min(1).max() <= 0.036 / 500
    assert (focus[0], focus[-1]) == pytest.approx((near_m, near_m * ratio))
    assert aperture == (f_number or aperture) in APERTURES


@given(st.integers(3, 12), st.sampled_from(["exposure", "aperture"]))
def test_a_sweep_spans_its_stops_and_neighbours_differ(planes, sweep):
    plan = plan_stack(StackPlanConfig(0.5, 2, None, planes, sweep), 50, 36, APERTURES)
    stops = [frame.ev for frame in plan]
    assert np.ptp(stops) == pytest.approx(4, abs=0.2)
    assert abs(np.diff(stops)).mean() > 1.3
    assert len({frame.f_number if sweep == "exposure" else frame.longer for frame in plan}) == 1


def test_a_plan_is_printed_without_a_camera(afterlens):
    command = "capture", "taf", "--plan", "--focal-length", 50, "--sensor-width", 36
    status, output, _ = afterlens(*command, "--near", "1m", "--far", "inf", "--novel", 1)
    assert (status, len(output.splitlines())) == (0, 6)
    assert output.splitlines()[-1] == "  6  focus at infinity, f/4.7, +0.0 EV"
    for wrong, cause in (
        (("--near", 2, "--far", 1), "less than --far"),
        (("--near", "3cm", "--far", 1), "cannot focus"),
        (("--near", 0.2, "--far", 9, "--f-number", 1.4), "limit is 28"),
        ((), "--near and --far"),
    ):
        status, _, error = afterlens(*command, *wrong)
        assert (status, cause in error) == (1, True)
