"""Telling motion from blur, and what stays on the sensor from what belongs to the scene."""

import cv2
import numpy as np
import pytest
from cards import FOCUS_M, HEIGHT, WIDTH, Cards, disk, pattern
from hypothesis import given, settings
from hypothesis import strategies as st
from test_fit import sharpness_db
from test_real_stacks import write_codes

from imaging.errors import InputError
from imaging.open_stack import open_stack
from imaging.tone import srgb_encode
from learning.taf.calibrate.alignment import align, keeping_shapes, with_flow
from learning.taf.calibrate.defects import find_defects
from learning.taf.calibrate.motion import find_flow, find_similarity
from learning.taf.calibrate.reduced import read_reduced
from learning.taf.calibrate.registration import Registration
from learning.taf.config import FitConfig
from learning.taf.fit import fit
from learning.taf.ops.edge_aware import edge_aware
from learning.taf.ops.warps import displaced, enlargement, pixel_grid, shrink, similarity, warp

EVERYWHERE = np.ones((HEIGHT, WIDTH), bool)


def grey(light, diameter_px=0):
    return np.float32(srgb_encode(cv2.filter2D(light, -1, disk(diameter_px))))[..., 1]


@settings(max_examples=15)
@given(st.floats(0.97, 1.03), st.floats(-2, 2), st.floats(-2, 2), st.floats(0, 7))
def test_a_similarity_is_found_whatever_the_change_of_blur(scale, x, y, diameter_px):
    light, truth = pattern(np.random.default_rng(0), (HEIGHT, WIDTH)), similarity(scale, 0, x, y)
    moved = warp(grey(light * 1.1, diameter_px), np.linalg.inv(truth), (WIDTH, HEIGHT), 4)
    found = find_similarity(grey(light), moved, (EVERYWHERE, EVERYWHERE), np.eye(3))
    assert abs((found - truth) @ [[0, WIDTH], [0, HEIGHT], [1, 1]]).max() < 0.2


def test_breathing_of_a_fraction_of_a_pixel_is_not_underrated():
    """A long sweep adds up many such steps, between frames that are mostly out of focus."""
    light = cv2.filter2D(pattern(np.random.default_rng(0), (4 * HEIGHT, 4 * WIDTH)), -1, disk(12))
    zoom = cv2.getRotationMatrix2D((2 * WIDTH, 2 * HEIGHT), 0, 1.003)
    moved = cv2.warpAffine(light, zoom, light.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    a, b = (grey(shrink(picture, 4)) for picture in (light, moved))
    found = find_similarity(a, b, (EVERYWHERE, EVERYWHERE), np.eye(3))
    assert found[0, 0] - 1 == pytest.approx(0.003, rel=0.06)


def test_a_flow_follows_what_moved_and_not_the_outlines_that_blur_widens():
    light = np.full((HEIGHT, WIDTH, 3), 0.7, np.float32)
    light[:, :90] = pattern(np.random.default_rng(0), (HEIGHT, 90))
    cv2.circle(light, (145, 64), 18, (0.03, 0.03, 0.03), -1)
    moved = light.copy()
    moved[:, :90] = np.roll(light[:, :90], 2, 0)
    flow = find_flow(grey(light, 1), grey(moved, 7), EVERYWHERE)
    assert np.median(flow[20:-20, 15:70], (0, 1)) == pytest.approx((0, 2), abs=0.2)
    assert abs(flow[40:88, 121:169]).max() < 0.5


@pytest.mark.parametrize(("sideways", "flows"), [(0, False), (2, True)])
def test_only_parallax_gets_a_flow(tmp_path, cards, sideways, flows):
    paths = [tmp_path / f"{index}.png" for index in range(5)]
    for index, (path, focus_m) in enumerate(zip(paths, FOCUS_M, strict=True)):
        write_codes(path, cards.light(focus_m, 1.2, sideways=sideways * index))
    frames, order, ev = read_reduced(paths, 1), range(5), np.zeros(5)
    found = with_flow(align(frames, order, ev).around(2, frames.size), frames, order, ev)
    assert (found.flows is not None) == flows


def test_another_reference_and_size_keep_which_pixels_correspond():
    grid = pixel_grid(40, 26)
    flows = np.stack([k * np.sin(grid[..., ::-1] / 9) for k in (0, 1.5, -1)])
    matrices = np.stack([similarity(1 + k / 40, k / 90, k, -k) for k in range(3)])
    old = Registration(matrices, (WIDTH, HEIGHT), flows)
    new = old.around(1, (WIDTH, HEIGHT)).around(1, (WIDTH // 2, HEIGHT // 2), 0.5)
    assert not new.flows[1].any()
    # Each frame holds the canvas's coordinates of its pixels, so aligned frames are equal.
    held = []
    for frame in range(3):
        points = cv2.transform(pixel_grid(WIDTH, HEIGHT), np.linalg.inv(matrices[frame])[:2])
        seen_at = points
        for _ in range(6):
            flow = cv2.resize(flows[frame], (WIDTH, HEIGHT))
            points = seen_at - cv2.remap(flow, points, None, 1, borderMode=cv2.BORDER_REPLICATE)
        small = warp(points, enlargement(2), (WIDTH // 2, HEIGHT // 2), cv2.INTER_LINEAR)
        held.append(new.resample(frame, small, cv2.INTER_LINEAR)[14:-14, 14:-14])
    assert np.ptp(held, axis=0).max() < 0.25
    assert displaced(grid, 0 * grid + np.float32((1, 0)))[5, 5] == pytest.approx((6, 5))


def test_a_rough_flow_does_not_bend_the_frame_that_is_sharp(tmp_path):
    light = pattern(np.random.default_rng(0), (HEIGHT, WIDTH))
    write_codes(tmp_path / "0.png", cv2.filter2D(light, -1, disk(9)))
    write_codes(tmp_path / "1.png", light)
    wobble = 2 * np.sin(pixel_grid(39, 26) / 1.5)
    flows = np.stack([0 * wobble, 3 + wobble])
    rough = Registration(np.stack([np.eye(3)] * 2), (WIDTH, HEIGHT), flows)
    found = keeping_shapes(rough, read_reduced(sorted(tmp_path.iterdir()), 1)).flows
    assert found[1] == pytest.approx(3, abs=0.4)
    assert found[1] - found[0] == pytest.approx(flows[1], abs=1e-5)


def test_a_first_frame_of_another_scene_is_the_one_named(tmp_path, cards):
    folder = cards.write(tmp_path / "s")
    write_codes(folder / "img8.png", Cards.random(5).light()[::-1, ::-1])
    with pytest.raises(InputError, match=r"img8\.png does not line up"):
        fit(open_stack(folder))


def test_no_flow_takes_the_frames_as_they_lie(tmp_path, cards):
    folder = cards.write(tmp_path / "s")
    cv2.imwrite(str(folder / "img10.png"), cv2.imread(str(folder / "img10.png"))[::-1, ::-1])
    result = fit(open_stack(folder), FitConfig(flow=False))
    assert {(f.scale, f.rotation_deg, f.shift_px) for f in result.camera.frames} == {(1, 0, (0, 0))}
    assert max(result.camera.frames, key=lambda frame: frame.unexplained).file == "img10.png"


def drifting_sweep(folder, cards, spoil):
    folder.mkdir(exist_ok=True)
    for index, dioptres in enumerate(np.linspace(2.5, 1.1, 8)):
        light = cards.light(1 / dioptres, 2, (0, 1.7 * index, 0))
        write_codes(folder / f"{index}.png", spoil(light))
    return sorted(folder.iterdir())


def test_dust_and_hot_pixels_leave_no_trails(tmp_path):
    cards = Cards.random()
    cards.cards[0][1][:] = 0.3
    distance = np.linalg.norm(pixel_grid(WIDTH, HEIGHT) - (50, 30), axis=-1)

    def spoil(light):
        light[20, 85] = 1, 0.1, 0.9
        return light * (1 - 0.4 * np.exp(-((distance / 2.5) ** 2)))[..., None]

    drifting_sweep(tmp_path, cards, spoil)
    result = fit(open_stack(tmp_path))
    wall = srgb_encode(result.framed(result.radiance))[12:45, 20:95] * 255
    assert np.ptp(wall) < 6
    assert sharpness_db(result, cards) > 33


@pytest.mark.parametrize("seed", range(3))
def test_a_scenes_own_spots_are_no_defects(tmp_path, seed):
    cards, rng = Cards.random(seed), np.random.default_rng(seed)
    for _ in range(60):
        centre, level = rng.integers(0, (448, 320)).tolist(), rng.choice([0.005, 0.9])
        cv2.circle(cards.cards[0][1], centre, int(rng.integers(1, 9)), (level,) * 3, -1)
    frames = read_reduced(drifting_sweep(tmp_path, cards, lambda light: light), 1)
    registration = align(frames, range(8), np.zeros(8))
    assert not len(find_defects(frames.extremes, frames.codes, registration, 1))


def test_edge_aware_smoothing_keeps_the_guides_step():
    guide = np.float32(pixel_grid(60, 40)[..., :1] >= 30)
    noisy = 5 * guide + np.random.default_rng(0).normal(size=guide.shape)
    assert abs(edge_aware(noisy, guide, 12, 0.05) - 5 * guide).max() < 0.5
