"""What a stack is, decided from its pictures, and the check of the answer."""

import math

import cv2
import numpy as np
import pytest
from cards import FOCUS_M, WIDTH, Cards, disk
from test_fit import depth_agreement, depth_error, sharpness_db
from test_real_stacks import write_codes

from imaging.errors import InputError
from imaging.open_stack import open_stack
from imaging.stack import StackOptions
from imaging.tone import srgb_encode
from learning.metrics import psnr
from learning.taf.calibrate import reduced
from learning.taf.config import FitConfig, Shot
from learning.taf.fit import fit
from learning.taf.render import render

BRACKET = (-2, 0, 2)


def note(result, words):
    return next((note for note in result.notes if words in note), "")


@pytest.mark.parametrize("stated", [(2, 0, -2), (0, -2, 2), (0, 0, 0)])
def test_a_brackets_wrong_exposures_are_overruled(tmp_path, cards, stated):
    folder = cards.write(tmp_path / "s", FOCUS_M[0], 22.0, BRACKET, stated={"ev": stated})
    result = fit(open_stack(folder))
    assert [frame.ev for frame in result.camera.frames] == pytest.approx(BRACKET, abs=0.1)
    assert "img8.png" in note(result, "contradict the stated exposures")
    assert sharpness_db(result, cards) > 38


def test_equally_bright_frames_that_state_unequal_exposures(tmp_path, cards):
    result = fit(open_stack(cards.write(tmp_path / "s", stated={"ev": np.linspace(-1, 1, 5)})))
    assert np.ptp([frame.ev for frame in result.camera.frames]) < 0.03
    assert note(result, "contradict the stated exposures")
    assert sharpness_db(result, cards) > 38


@pytest.mark.parametrize(
    "stated",
    [FOCUS_M[::-1], np.roll(FOCUS_M, 2), np.multiply(FOCUS_M, [1, 1, 100, 1, 1])],
    ids=["reversed", "wrapped", "without its unit"],
)
def test_wrong_distances_are_put_right(tmp_path, cards, stated):
    result = fit(open_stack(cards.write(tmp_path / "s", stated={"focus_m": stated})))
    found = [1 / frame.focus_dioptres for frame in result.camera.frames]
    assert found == pytest.approx(FOCUS_M, rel=0.03)
    assert note(result, "corrected focus distances")
    assert depth_error(result, cards) < 0.025


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("seed", [0, 4])
def test_occluding_edges_tell_near_from_far_against_the_usual_layout(tmp_path, seed, way):
    cards = Cards.random(seed)
    cards.cards = [(depth, light[::-1], mask[::-1]) for depth, light, mask in cards.cards]
    result = fit(open_stack(cards.write(tmp_path / "s", FOCUS_M[::way], 1.4, stated=False)))
    assert depth_agreement(result, cards) > 0.9
    assert "occluding edges" in note(result, "Near and far")


def test_blur_that_the_reduction_hides_is_found_at_a_finer_size(tmp_path, cards):
    folder = cards.write(tmp_path / "s", FOCUS_M[::2], 8.0, stated=False)
    assert fit(open_stack(folder), FitConfig(depth_megapixels=0.01)).depth_kind == "relative"


def test_a_burst_at_one_focus_has_no_depth(tmp_path, cards):
    shakes = [(0, 0, 0), (0, 0.5, 1.5), (0.2, -1.4, 0.5), (0, 2, -0.3)]
    folder = cards.write(tmp_path / "s", [0.5] * 4, shakes=shakes, stated=False)
    assert fit(open_stack(folder)).depth_kind == "none"


@pytest.mark.parametrize("lens", [{"focal_length_mm": 4}, {"sensor_width_mm": 6}, {}])
def test_a_lens_that_is_not_fully_known_has_a_normal_view(tmp_path, cards, lens):
    folder = cards.write(tmp_path / "s", FOCUS_M[::4], stated=False)
    found = fit(open_stack(folder, StackOptions(**lens))).camera.lens
    view_deg = 2 * math.degrees(math.atan(WIDTH * found.pixel_mm / 2 / found.focal_length_mm))
    assert view_deg == pytest.approx(39.6, abs=0.1)


def test_the_recorded_agreement_is_that_of_a_render(stack_folder, result):
    frame = result.camera.frames[0]
    shown = result.camera.tone.encode(render(result, Shot(1 / frame.focus_dioptres)))
    photograph = cv2.imread(str(stack_folder / frame.file))[..., ::-1] / 255
    assert frame.psnr_db == pytest.approx(psnr(photograph, shown), abs=2)
    assert max(frame.unexplained for frame in result.camera.frames) < 0.01


def test_a_frame_under_another_light_is_refused_by_name(tmp_path, cards):
    folder = cards.write(tmp_path / "s")
    shadows = 2 ** (1.3 * np.sin(np.arange(WIDTH) / 14))[:, None]
    write_codes(folder / "img11.png", cards.light(FOCUS_M[3], 2) * shadows)
    with pytest.raises(InputError, match=r"not reproduce \d+% of img11\.png.*the light changed"):
        fit(open_stack(folder))


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("sideways", [0, 5])
def test_two_sweeps_merge_only_from_one_point_of_view(tmp_path, cards, way, sideways):
    for index, focus_m in enumerate([*FOCUS_M, *FOCUS_M[::way]]):
        write_codes(
            tmp_path / f"{index}.png", cards.light(focus_m, 2, sideways=sideways * (index > 4))
        )
    if sideways:
        with pytest.raises(InputError, match=r"second sweep starts at .*5\.png"):
            fit(open_stack(tmp_path))
    else:
        assert sharpness_db(fit(open_stack(tmp_path)), cards) > 37


def test_a_plain_backdrop_stays_plain_and_far(tmp_path):
    cards = Cards.random(2)
    cards.cards[0][1][:] = 0.6
    result = fit(open_stack(cards.write(tmp_path / "s", 1 / np.linspace(2.5, 1.6, 10), 1.4)))
    wall = cv2.erode(np.uint8(cards.depth() > 0.8), np.ones((9, 9))) > 0
    depth, codes = result.framed(result.depth), srgb_encode(result.framed(result.radiance)) * 255
    assert np.ptp(np.percentile(depth[wall], [0.5, 99.5])) == 0
    assert np.median(depth[wall]) >= 0.58
    assert result.confidence[wall].max() < 0.5 < np.median(result.confidence[cards.depth() < 0.8])
    assert np.percentile(abs(codes[wall] - np.median(codes[wall])), 99) < 4


def test_every_frame_of_a_long_sweep_gives_depth_and_detail(tmp_path, cards, monkeypatch):
    monkeypatch.setattr(reduced, "_IN_MEMORY_BYTES", 10**6)  # most frames go to disk
    ev = 0.15 * np.sin(np.arange(60))
    folder = cards.write(tmp_path / "s", 1 / np.linspace(2.5, 1.1, 60), 0.7, ev, stated=False)
    result = fit(open_stack(folder))
    assert np.ptp([frame.ev for frame in result.camera.frames] - ev) < 0.06
    assert np.diff([frame.focus_dioptres for frame in result.camera.frames][::6]).max() < 0
    assert depth_agreement(result, cards) > 0.95
    assert sharpness_db(result, cards) > 33


def test_a_bracket_gets_no_depth_from_distances_typed_by_mistake(tmp_path, cards):
    folder = cards.write(tmp_path / "s", 0.5, 22.0, BRACKET, stated={"focus_m": (0.4, 0.6, 0.9)})
    result = fit(open_stack(folder))
    assert result.depth_kind == "none"
    assert note(result, "state different distances")


def test_what_a_gap_in_a_bracket_misses_is_bright_and_noted(tmp_path):
    cards = Cards.random(highlight=400)
    result = fit(open_stack(cards.write(tmp_path / "s", 0.5, 22.0, (2, -8))), FitConfig(flow=False))
    clipped = cards.light(0.5, 22.0) > 0.3
    assert np.percentile(result.radiance[clipped], 0.1) > 0.2
    assert note(result, "10 stops apart")


def test_thin_lines_of_large_photographs_stay_even(tmp_path, cards):
    y, x = np.mgrid[:768, :1152]
    line = (abs(x - 0.13 * y - 760) / 3).clip(0, 1) ** 4
    light = cv2.resize(cards.light(), (1152, 768), interpolation=cv2.INTER_CUBIC).clip(0)
    light[:, 700:] = np.float32(0.02 + 0.6 * line)[:, 700:, None]
    for index in range(3):
        frame = np.roll(light, 3 * index, 1)
        frame[:, :700] = cv2.filter2D(frame, -1, disk(24 * index))[:, :700]
        frame[:, 700:] = cv2.filter2D(frame, -1, disk(24 * (2 - index)))[:, 700:]
        write_codes(tmp_path / f"{index}.png", frame)
    result = fit(open_stack(tmp_path), FitConfig(order="near-to-far", depth_megapixels=0.04))
    codes = 255 * srgb_encode(result.framed(result.radiance))[50:-50, 740:900, 1]
    assert codes.min(1).std() < 5
