import contextlib
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imaging import values
from imaging.errors import InputError
from imaging.optics import Lens, breathing_focal_length_mm, exposure_stops
from imaging.sensor import Sensor
from imaging.tone import ToneCurve


@given(st.floats(10, 200), st.floats(1, 22), st.floats(0.3, 50), st.floats(0.3, 50))
def test_blur_is_the_cone_of_light_cut_by_the_sensor(f, f_number, focus_m, depth_m):
    sensor, image = (1 / (1 / f - 1 / (1000 * distance)) for distance in (focus_m, depth_m))
    expected_mm = f / f_number * abs(image - sensor) / image
    found = Lens(f, 0.01).blur_px(1 / depth_m, 1 / focus_m, f_number)
    assert found == pytest.approx(expected_mm / 0.01, abs=1e-6)


def test_breathing():
    assert breathing_focal_length_mm("paper", 50, 1, 5, 0.0001) == pytest.approx(50.4)
    assert breathing_focal_length_mm("thin-lens", 50, 0.1, 5, 0) == pytest.approx(100)
    assert breathing_focal_length_mm("thin-lens", 50, math.inf, 5, 0) == 50
    assert breathing_focal_length_mm("none", 50, 0.1, 5, 1) == 50


def test_exposure_is_reciprocal():
    assert exposure_stops(4, 2) == 0
    assert exposure_stops(1 / 100, 8, 400) == pytest.approx(exposure_stops(1 / 100, 4, 100))


@pytest.mark.parametrize("name", ["srgb", "gamma", "contrast", "linear"])
def test_tone_curves_invert(name):
    curve, codes = ToneCurve.named(name), np.random.default_rng(0).random((500, 3))
    assert curve.encode(curve.decode(codes)) == pytest.approx(codes, abs=2e-4)
    assert curve.encode(np.array([[-1.0, 1.0, 9.0]])).tolist() == [[0, 1, 1]]


def test_sensor_applies_the_exposure_and_then_srgb():
    sensor = Sensor(ToneCurve.named("srgb"), full_well_e=0)
    codes = sensor.capture(np.array([[[0.09, 0.001, 1e30]]]), 1, np.random.default_rng(0))
    assert codes.tolist() == [[[118, 7, 255]]]


def test_sensor_noise_is_shot_plus_read():
    sensor = Sensor(ToneCurve.named("linear"), full_well_e=400, read_noise_e=6)
    electrons = (
        sensor.capture(np.full((200, 200, 3), 0.25), 0, np.random.default_rng(0)) / 255 * 400
    )
    assert electrons.mean() == pytest.approx(100, rel=0.005)
    assert electrons.var() == pytest.approx(100 + 36, rel=0.03)


@pytest.mark.parametrize(
    ("parse", "text", "expected"),
    [
        (values.distance_m, "40cm", 0.4),
        (values.distance_m, " 350 MM", 0.35),
        (values.distance_m, "1,5 m", 1.5),
        (values.distance_m, "0,350", 0.35),
        (values.distance_m, "Inf", math.inf),
        (values.f_number, "f/2.8", 2.8),
        (values.f_number, "F8", 8),
        (values.shutter_s, "1/250", 0.004),
        (values.shutter_s, "1/4 s", 0.25),
        (values.shutter_s, "20ms", 0.02),
        (values.number, "−1.5", -1.5),
    ],
)
def test_settings_as_people_type_them(parse, text, expected):
    assert parse(text) == pytest.approx(expected)


@pytest.mark.parametrize("text", ["", "0", "-2", "nan", "1/0", "1,250", "far", "1e999"])
def test_bad_distances(text):
    with pytest.raises(InputError):
        values.distance_m(text)


@given(
    st.text("0123456789.,/-efmins "),
    st.sampled_from([values.distance_m, values.f_number, values.shutter_s]),
)
def test_any_text_is_a_positive_value_or_an_input_error(text, parse):
    with contextlib.suppress(InputError):
        assert parse(text) > 0
