import cv2
import numpy as np
import pytest
import torch
from cards import FOCUS_M, HEIGHT, WIDTH, Cards

from benchmarks.strips import write_strips
from imaging.errors import InputError
from imaging.open_stack import open_stack
from imaging.optics import image_distance_mm
from imaging.stack import StackOptions
from imaging.tone import ToneCurve, reinhard, srgb_encode
from learning.metrics import psnr
from learning.taf.config import FitConfig
from learning.taf.evaluate import INNER, evaluate
from learning.taf.fit import fit
from learning.taf.ops.warps import shrink
from learning.taf.upsample import detail

HDR = (1, -1.5, 0, -3, 0.5)


def sharpness_db(result, cards, white=1):
    truth, found = cards.light()[INNER], result.framed(result.radiance)[INNER]
    found = found * np.median(truth / found.clip(1e-6))
    return psnr(*(srgb_encode(reinhard(picture, white)) for picture in (truth, found)))


def depth_error(result, cards):
    return np.mean(abs(result.framed(result.depth) / cards.depth() - 1)[INNER])


def depth_agreement(result, cards):
    return np.corrcoef(
        1 / result.framed(result.depth)[INNER].ravel(), 1 / cards.depth()[INNER].ravel()
    )[0, 1]


def curve_error(result, name):
    """In codes, over the levels that the cards show, after one scale."""
    codes = np.linspace(0.25, 0.7, 20)[:, None].repeat(3, 1)
    truth = ToneCurve.named(name)
    found = result.camera.tone.decode(codes)
    return 255 * abs(truth.encode(found * np.median(truth.decode(codes) / found)) - codes).max()


def test_a_focus_stack(result, cards):
    assert (result.depth_kind, result.notes) == ("metric", ())
    assert sharpness_db(result, cards) > 38
    assert depth_error(result, cards) < 0.02
    scales = [image_distance_mm(50, focus) / image_distance_mm(50, FOCUS_M[0]) for focus in FOCUS_M]
    assert [frame.scale for frame in result.camera.frames] == pytest.approx(scales, abs=1e-3)


def test_confidence_is_lower_where_depth_is_wrong(result, cards):
    wrong = abs(result.framed(result.depth) / cards.depth() - 1) > 0.08
    assert result.confidence[~wrong].mean() > 0.85
    assert result.confidence[wrong].mean() < result.confidence[~wrong].mean() - 0.15


def test_the_field_beyond_the_nearest_frame_is_kept(result, cards):
    left, top, width, height = result.window
    assert (width, height) == (WIDTH, HEIGHT)
    assert left >= 6
    wall = cv2.resize(cards.cards[0][1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    assert (
        psnr(
            srgb_encode(wall[16:60, 10:16]),
            srgb_encode(result.radiance[top : top + 44, left - 6 : left]),
        )
        > 33
    )


@pytest.mark.parametrize("tone", ["srgb", "contrast", "gamma"])
def test_hdr_with_an_unknown_tone_curve(tmp_path, tone):
    cards = Cards.random(1, highlight=20)
    result = fit(open_stack(cards.write(tmp_path / "s", ev=HDR, tone=tone)))
    assert curve_error(result, tone) < 1.5
    assert sharpness_db(result, cards, white=8) > 33
    assert depth_error(result, cards) < 0.03


def test_blur_alone_shows_the_tone_curve(tmp_path, cards):
    result = fit(open_stack(cards.write(tmp_path / "s", tone="contrast")))
    assert curve_error(result, "contrast") < 4


def test_shake_and_wrong_settings_are_corrected(tmp_path, cards):
    shakes = [(0, 0, 0), (0.4, 1.3, -2), (-0.3, -2.6, 0.5), (0, 3, 3), (0.2, 0, -1.5)]
    stated = {
        "focus_m": np.multiply(FOCUS_M, [1, 1, 1.08, 1, 1]),
        "ev": np.add(HDR, [0, 0.4, 0, 0, 0]),
    }
    result = fit(open_stack(cards.write(tmp_path / "s", ev=HDR, shakes=shakes, stated=stated)))
    frames = result.camera.frames
    assert np.array([(-f.rotation_deg, *f.shift_px) for f in frames]) == pytest.approx(
        np.array(shakes), abs=0.15
    )
    assert [frame.ev for frame in frames] == pytest.approx(HDR, abs=0.04)
    assert [1 / frame.focus_dioptres for frame in frames] == pytest.approx(FOCUS_M, rel=0.025)


def test_a_frame_with_another_white_balance(tmp_path, cards):
    folder = cards.write(tmp_path / "s")
    srgb, path = ToneCurve.named("srgb"), str(folder / "img10.png")
    cv2.imwrite(
        path,
        np.rint(255 * srgb.encode(srgb.decode(cv2.imread(path) / 255) * (0.8, 1, 1.25))).astype(
            np.uint8
        ),
    )
    result = fit(open_stack(folder))
    assert result.camera.frames[2].balance == pytest.approx((1.25, 1, 0.8), rel=0.02)
    assert sharpness_db(result, cards) > 37


def test_uneven_flicker_leaves_no_patches(tmp_path, cards):
    folder = cards.write(tmp_path / "s")
    path = str(folder / "img8.png")
    flicker = np.linspace(0.85, 1.15, WIDTH)[:, None]
    cv2.imwrite(path, (cv2.imread(path) * flicker).clip(0, 255).round().astype(np.uint8))
    assert sharpness_db(fit(open_stack(folder)), cards) > 38


def test_the_parallax_of_a_hand_held_sweep(tmp_path, cards):
    folder = cards.write(tmp_path / "s")
    for index, focus_m in enumerate(FOCUS_M):
        codes = srgb_encode(cards.light(focus_m, 2.0, sideways=3 * index)) * 255
        cv2.imwrite(str(folder / f"img{index + 8}.png"), codes.round().astype(np.uint8)[..., ::-1])
    result = fit(open_stack(folder))
    assert depth_error(result, cards) < 0.04
    assert sharpness_db(result, cards) > 24


def test_two_frames(tmp_path, cards):
    result = fit(open_stack(cards.write(tmp_path / "s", FOCUS_M[::4], 2.8)))
    assert sharpness_db(result, cards) > 33
    assert depth_error(result, cards) < 0.04


def test_more_frames_than_the_solver_takes(tmp_path, cards):
    result = fit(open_stack(cards.write(tmp_path / "s", 1 / np.linspace(2.5, 1.1, 14))))
    assert len(result.camera.frames) == 14
    assert sharpness_db(result, cards) > 38


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [2, 0, 4, 1, 3]])
def test_no_metadata_gives_a_sharp_picture_and_relative_depth(tmp_path, cards, order):
    result = fit(open_stack(cards.write(tmp_path / "s", np.take(FOCUS_M, order), stated=False)))
    assert result.depth_kind == "relative"
    assert "not metres" in result.notes[0]
    assert sharpness_db(result, cards) > 37
    assert depth_agreement(result, cards) > 0.95


def test_the_order_can_be_stated(tmp_path, cards):
    result = fit(
        open_stack(cards.write(tmp_path / "s", stated=False)), FitConfig(order="far-to-near")
    )
    assert np.diff([frame.focus_dioptres for frame in result.camera.frames]).min() > 0


def test_one_stated_distance_for_a_sweep_is_not_believed(tmp_path, cards):
    result = fit(open_stack(cards.write(tmp_path / "s", stated={"focus_m": [0.5] * 5})))
    assert result.depth_kind == "relative"
    assert "state one focus distance" in result.notes[0]


def test_distances_without_the_lens_still_give_metres(tmp_path, cards):
    result = fit(
        open_stack(cards.write(tmp_path / "s", stated=False), StackOptions(focus_m=FOCUS_M))
    )
    assert result.depth_kind == "metric"
    assert depth_error(result, cards) < 0.025


@pytest.mark.parametrize("stated", [True, False])
def test_an_exposure_bracket_gives_hdr_and_no_depth(tmp_path, stated):
    cards = Cards.random(1, highlight=20)
    result = fit(
        open_stack(cards.write(tmp_path / "s", FOCUS_M[0], 22.0, (-4, -2, 0, 2), stated=stated))
    )
    assert result.depth_kind == "none"
    assert "no depth" in result.notes[0]
    assert not result.confidence.any()
    assert sharpness_db(result, cards, white=16) > 38


def test_apertures_alone(tmp_path, cards):
    result = fit(open_stack(cards.write(tmp_path / "s", FOCUS_M[0], (2.0, 4.0, 11.0))))
    assert result.depth_kind == "metric"
    assert "behind the focus" in result.notes[0]
    assert sharpness_db(result, cards) > 33
    assert depth_error(result, cards) < 0.06


def test_depth_at_a_reduced_size_keeps_the_pictures_detail(stack_folder, cards):
    result = fit(open_stack(stack_folder), FitConfig(depth_megapixels=0.01))
    assert result.framed(result.radiance).shape == (HEIGHT, WIDTH, 3)
    truth = srgb_encode(cards.light())
    enlarged = cv2.resize(shrink(truth, 2), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    assert sharpness_db(result, cards) > max(34, psnr(truth, enlarged) + 3)
    assert depth_error(result, cards) < 0.04


def test_different_scenes_are_refused(tmp_path, cards):
    folder = cards.write(tmp_path / "s")
    other = Cards.random(5).write(tmp_path / "other") / "img10.png"
    cv2.imwrite(str(folder / "img10.png"), cv2.imread(str(other))[::-1, ::-1])
    with pytest.raises(InputError, match=r"img10\.png does not line up"):
        fit(open_stack(folder))


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("focus_m", [(), (1, 2)])
def test_blank_frames_give_a_blank_result(tmp_path, level, focus_m):
    for name in "ab":
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.full((33, 47, 3), level, np.uint8))
    result = fit(open_stack(tmp_path, StackOptions(focus_m=focus_m)))
    assert result.camera.tone.encode(result.radiance) * 255 == pytest.approx(level, abs=4)
    assert result.depth_kind == "none"


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_an_accelerator_agrees_with_the_cpu(stack_folder, device):
    if not getattr(torch, device).is_available():
        pytest.skip(f"no {device} device")
    cpu, other = (fit(open_stack(stack_folder), FitConfig(device=name)) for name in ("cpu", device))
    assert psnr(srgb_encode(cpu.radiance), srgb_encode(other.radiance)) > 45


@pytest.mark.parametrize(
    ("name", "least_db", "most_error"), [("table_16", 40, 0.025), ("table_hdr_22", 35, 0.05)]
)
def test_cycles_stacks(shared, name, least_db, most_error):
    stack = open_stack(shared / "data/stacks" / name)
    figures = evaluate(stack, fit(stack))
    assert figures["psnr"] > least_db
    assert figures["abs_rel"] < most_error


def test_bands_of_the_full_size_merge_leave_no_seams(tmp_path, monkeypatch):
    write_strips(tmp_path / "s", 0.4, 3)
    stack, config = open_stack(tmp_path / "s"), FitConfig(depth_megapixels=0.05)
    banded = fit(stack, config)
    assert len(banded.depth) > 2 * detail._BAND_ROWS
    monkeypatch.setattr(detail, "_BAND_ROWS", 4096)
    whole = fit(stack, config)
    assert abs(srgb_encode(banded.radiance) - srgb_encode(whole.radiance)).max() < 0.5 / 255
    assert evaluate(stack, banded)["abs_rel"] < 0.05


def test_a_plain_walls_noise_is_not_taken_for_blur(tmp_path):
    cards = Cards.random(3)
    depth, wall, mask = cards.cards[0]
    cards.cards[0] = depth, np.full_like(wall, 0.05), mask
    cards.cards[1:] = [(d, 6 * light, mask) for d, light, mask in cards.cards[1:]]
    result = fit(
        open_stack(cards.write(tmp_path / "s", f_number=4.0, ev=(-4, -2.3, -0.6, 1.1, 2.7)))
    )
    assert result.camera.blur_gain == pytest.approx(1, abs=0.2)
