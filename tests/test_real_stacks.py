"""Stacks as photographers bring them: linear files, coarse settings, clipping and mistakes."""

import cv2
import numpy as np
import OpenEXR
import pytest
from cards import FOCUS_M, Cards, disk
from linear_files import write_dng, write_linear
from PIL import ExifTags, Image, ImageCms
from test_fit import depth_error, sharpness_db

from imaging.errors import InputError
from imaging.open_stack import open_stack
from imaging.refocus_files import load_result
from imaging.stack import StackOptions
from imaging.tone import ToneCurve, srgb_encode
from learning.taf.config import FitConfig, Shot
from learning.taf.fit import fit
from learning.taf.render import render

THREE_M = FOCUS_M[::2]
HALVED = FitConfig(depth_megapixels=0.01)  # so that the full-size merge reads the files again


def fitted(folder, focus_m=THREE_M, config=None, **settings):
    lens = {"f_number": (2,), "focal_length_mm": 50, "sensor_width_mm": 36}
    return fit(open_stack(folder, StackOptions(focus_m=focus_m, **lens | settings)), config)


def write_codes(path, light):
    cv2.imwrite(str(path), np.uint8(srgb_encode(light)[..., ::-1] * 255 + 0.5))


@pytest.mark.parametrize(("suffix", "gain", "config"), [(".exr", 1, None), (".hdr", 200, HALVED)])
def test_float_frames_keep_their_units_and_their_highlights(tmp_path, suffix, gain, config):
    cards = Cards.random(highlight=30)
    for index, focus in enumerate(THREE_M):
        write_linear(tmp_path / f"{index}{suffix}", cards.light(focus, 2) * gain)
    result = fitted(tmp_path, config=config)
    found, truth = result.framed(result.radiance) / gain, cards.light()
    assert np.median(found / truth) == pytest.approx(1, abs=0.02)
    assert found[truth > 5].mean() == pytest.approx(truth[truth > 5].mean(), rel=0.03)
    assert sharpness_db(result, cards, white=25) > (34 if config else 39)
    assert (result.camera.tone.linear == ToneCurve.named("srgb").linear).all()
    assert result.camera.typical("ev") == pytest.approx(0, abs=0.01)


def test_a_raw_bracket_with_automatic_white_balance(tmp_path):
    cards, ev = Cards.random(highlight=8), (2, -3, 0)
    balances = [(0.4, 1, 0.8), (0.6, 1, 0.6), (0.5, 1, 0.7)]
    for index, (stops, neutral) in enumerate(zip(ev, balances, strict=True)):
        write_dng(tmp_path / f"{index}.dng", cards.light(0.5, 2) * 2.0**stops, neutral)
    result = fitted(tmp_path, (0.5,), ev=ev)
    ratios = result.framed(result.radiance) / cards.light(0.5, 2)
    assert np.median(ratios, (0, 1)) == pytest.approx(1, abs=0.01)
    assert (abs(ratios - 1) > 0.15).mean() < 0.02  # no specks where the bright frame clips
    assert [frame.balance for frame in result.camera.frames] == pytest.approx(
        np.ones((3, 3)), abs=0.01
    )


def test_coarse_distances_from_far_to_near(tmp_path, cards):
    stated = {"focus_m": [0.7, 0.7, 0.7, 0.43, 0.43]}
    result = fit(open_stack(cards.write(tmp_path / "s", FOCUS_M[::-1], stated=stated)))
    assert (result.depth_kind, "approximate" in result.notes[0]) == ("metric", True)
    assert sharpness_db(result, cards) > 38
    assert depth_error(result, cards) < 0.06


def test_clipped_highlights_stay_white_when_the_darkest_frame_is_tinted(tmp_path, cards):
    light = cv2.circle(cards.light(0.5, 2), (60, 40), 12, (60, 60, 60), -1)
    for name, gain in (("a", 2), ("b", 1), ("c", np.array([1.3, 1, 0.7]) / 4)):
        write_codes(tmp_path / f"{name}.png", light * gain)
    result = fitted(tmp_path, (0.5,), ev=(1, 0, -2))
    core = result.framed(result.radiance)[35:45, 55:65]
    assert core.min() > 3.8
    assert core.min(-1) == pytest.approx(core.max(-1), rel=0.02)


def test_clipped_lamps_do_not_make_a_bracket_look_like_a_sweep(tmp_path):
    cards = Cards.random()
    for (_, radiance, _), centre in zip(
        cards.cards, ((120, 90), (300, 150), (130, 230)), strict=True
    ):
        cv2.circle(radiance, centre, 22, (60, 60, 60), -1)
    shakes = [(0, 0, 0), (0.2, 1.5, 0.5), (-0.1, -0.5, 1.4), (0, 2.4, -1.5)]
    folder = cards.write(tmp_path / "s", 0.5, ev=(2, 0, -2, -4), shakes=shakes)
    assert fit(open_stack(folder)).depth_kind == "none"


def test_lamps_in_a_background_that_is_never_sharp_have_no_halo(tmp_path, cards):
    night = np.full((128, 192, 3), 0.03, np.float32)
    for centre in ((30, 30), (60, 95)):
        cv2.circle(night, centre, 2, (150, 120, 80), -1)
    focus_m, subject = 1 / np.linspace(2.5, 1.9, 3), cards.light()
    for index, focus in enumerate(focus_m):
        far = cv2.filter2D(night, -1, disk(8 * (1 / focus - 0.1)))
        far[:, 110:] = cv2.filter2D(subject, -1, disk(8 * abs(1 / focus - 2.2)))[:, 110:]
        write_codes(tmp_path / f"{index}.png", far)
    result = fit(open_stack(tmp_path, StackOptions(focus_m=tuple(focus_m))), HALVED)
    found = srgb_encode(result.framed(result.radiance))[:, :100] * 255
    beyond = cv2.dilate(far[:, :100, 1], np.ones((7, 7))) < 0.031  # of the smallest disks
    assert found.min() > 255 * srgb_encode(0.03) - 8
    assert np.percentile(found[beyond], 99) < 255 * srgb_encode(0.03) + 6


def test_strong_breathing_leaves_clean_borders(tmp_path, cards):
    def seen(focus_m, f_number, zoom):
        sharp = cards.light(focus_m, f_number)
        matrix = cv2.getRotationMatrix2D((95.5, 63.5), 0, zoom)
        return cv2.warpAffine(sharp, matrix, (192, 128), flags=cv2.INTER_CUBIC)

    for index, (focus, zoom) in enumerate(zip(THREE_M, (1.3, 1.15, 1), strict=True)):
        write_codes(tmp_path / f"{index}.png", seen(focus, 4, zoom))
    result, rim = (
        fit(open_stack(tmp_path, StackOptions(focus_m=THREE_M))),
        np.ones((128, 192), bool),
    )
    rim[6:-6, 6:-6] = False
    pairs = (
        (result.framed(result.radiance), seen(None, None, 1.3)),
        (render(result, Shot(THREE_M[-1])), seen(THREE_M[-1], 4, 1)),
    )
    for found, truth in pairs:
        assert abs(srgb_encode(found) - srgb_encode(truth))[rim].mean() < 5 / 255


@pytest.mark.parametrize(
    ("replace", "cause"),
    [
        (lambda frame: frame * 0, "black all over"),
        (lambda frame: frame * 0 + 255, "white all over"),
        (lambda frame: frame * 0 + 120, "does not line up"),
        (lambda frame: frame[::-1, ::-1] // 10 + 8, "does not line up"),
    ],
)
def test_a_frame_that_shows_something_else_is_refused(tmp_path, cards, replace, cause):
    for index, focus in enumerate(THREE_M):
        write_codes(tmp_path / f"{index}.png", cards.light(focus, 2))
    cv2.imwrite(str(tmp_path / "1.png"), replace(cv2.imread(str(tmp_path / "1.png"))))
    with pytest.raises(InputError, match=rf"1\.png .*{cause}"):
        fitted(tmp_path)


def test_outputs_are_tagged_and_hold_no_position(afterlens, tmp_path, cards):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSAreaInformation: b"my own garden"}
    (photos := tmp_path / "фото 1").mkdir()
    for index, gain in enumerate((1, 0.5)):
        codes = np.uint8(srgb_encode(cards.light() * gain) * 255)
        Image.fromarray(codes).save(photos / f"{index}.jpg", exif=exif)
    assert b"my own garden" in (photos / "0.jpg").read_bytes()
    out = tmp_path / "r"
    assert afterlens("taf", "fit", photos, "--out", out)[0] == 0
    assert load_result(out).window[2:] == (128, 192)
    for name in ("a.png", "a.jpg", "a.tif", "a.webp", "a.exr"):
        assert afterlens("taf", "render", out, "--out", out / name)[0] == 0
    for path in out.iterdir():
        assert b"my own garden" not in path.read_bytes()
        is_colour = path.stem in ("a", "preview", "all_in_focus", "surround")
        if path.suffix == ".exr":
            stated = OpenEXR.File(str(path), header_only=True).header().get("chromaticities", ())
            assert stated[:2] == pytest.approx((0.64, 0.33) if is_colour else ())
        elif path.suffix != ".json":
            with Image.open(path) as image:
                profile = image.info.get("icc_profile")
                assert ExifTags.IFD.GPSInfo not in image.getexif()
            assert bool(profile) == is_colour
            assert (
                not profile
                or "sRGB" in ImageCms.core.profile_frombytes(profile).profile_description
            )
