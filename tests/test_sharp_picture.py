"""The finished all-in-focus picture, its colours and records, and turning a result inside out."""

import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import OpenEXR
import pytest
import tifffile
from linear_files import write_layers
from PIL import ExifTags, Image

from imaging import colour
from imaging.finish import Finish
from imaging.inversion import inverted
from imaging.open_stack import open_stack
from imaging.picture_files import read_linear
from imaging.pictures import common_development, read_header, read_photo, read_stored
from imaging.refocus_files import load_result, save_result
from imaging.sharp_picture import seen_by_all, sharp_light, write_sharp
from imaging.tone import ToneCurve, srgb_decode, srgb_encode
from imaging.tone_mapping import compressed
from learning.metrics import psnr
from learning.taf.config import Shot
from learning.taf.fit import fit
from learning.taf.render import blur_map, render, settings_for
from learning.taf.resize import resized

STORED = Path(__file__).parent / "stored"
ADOBE = imagecodecs.cms_profile("adobergb")
GREEN = (40, 200, 60)  # in Adobe RGB, and far outside sRGB
GREEN_709 = (-0.2096, 0.5861, 0.0181)  # by the matrix and the gamma of Adobe's specification
PATCH = np.s_[20:30, 20:30]
SECRETS = (b"my own garden", b"SN-8841", b"LENS-5517", b"Pat Owner", b"a maker's note")


def with_frames(result, **columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    frames = tuple(replace(result.camera.frames[0], **row) for row in rows)
    return replace(result, camera=replace(result.camera, frames=frames))


@pytest.fixture(scope="module")
def wide_folder(stack_folder, tmp_path_factory):
    folder = shutil.copytree(stack_folder, tmp_path_factory.mktemp("wide") / "stack")
    exif = Image.Exif()
    exif[ExifTags.Base.Model], exif[ExifTags.Base.Copyright] = "Camera 9", "© Zoë".encode()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSAreaInformation: SECRETS[0]}
    exif[ExifTags.IFD.Exif] = {
        ExifTags.Base.FNumber: 2.0,
        ExifTags.Base.BodySerialNumber: SECRETS[1].decode(),
        ExifTags.Base.LensSerialNumber: SECRETS[2].decode(),
        ExifTags.Base.CameraOwnerName: SECRETS[3].decode(),
        ExifTags.Base.MakerNote: SECRETS[4],
    }
    for path in folder.glob("*.png"):
        pixels = np.array(Image.open(path))
        pixels[:50, :50] = GREEN
        Image.fromarray(pixels).save(path, exif=exif, icc_profile=ADOBE)
    assert all(secret in path.read_bytes() for secret in SECRETS)
    return folder


@pytest.fixture(scope="module")
def wide(wide_folder):
    save_result(fit(open_stack(wide_folder)), wide_folder.with_name("result"))
    return wide_folder.with_name("result")


def test_merge_gives_the_sharp_picture_and_its_depth(afterlens, stack_folder, cards, tmp_path):
    out, depth = tmp_path / "a.tif", tmp_path / "depth.png"
    assert afterlens("taf", "merge", stack_folder, "--out", out, "--depth-out", depth)[0] == 0
    codes, truth = tifffile.imread(out), srgb_encode(cards.light())
    assert (codes.dtype, len(np.unique(codes)) > 2000) == (np.uint16, True)
    best = max(psnr(truth, read_photo(path).codes / 255) for path in stack_folder.glob("*.png"))
    assert psnr(truth, codes / 65535) > best + 3
    with Image.open(depth) as image:
        words = image.getexif()[ExifTags.Base.ImageDescription].split()
        found = np.interp(np.array(image), (0, 65535), (1 / float(words[-1]), 1 / float(words[4])))
    assert np.median(abs(found * cards.depth() - 1)) < 0.03


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "b.png", "a.tif", "a.webp"])
def test_the_picture_has_its_sources_profile_and_harmless_exif(afterlens, wide, tmp_path, name):
    out, bits = tmp_path / name, ["--bits", 16] * (name == "b.png")
    assert afterlens("taf", "render", wide, "--sharp", "--out", out, *bits)[0] == 0
    codes = read_stored(out)[1].rgb
    assert codes.dtype == (np.uint16 if name in ("b.png", "a.tif") else np.uint8)
    assert codes[PATCH].mean((0, 1)) / np.iinfo(codes.dtype).max * 255 == pytest.approx(
        GREEN, abs=2
    )
    with Image.open(out) as image:
        exif = image.getexif()
        assert (image.info["icc_profile"], exif[ExifTags.Base.Model]) == (ADOBE, "Camera 9")
        assert exif.get_ifd(ExifTags.IFD.Exif) == {ExifTags.Base.FNumber: 2}
        assert exif[ExifTags.Base.Copyright].encode("latin-1").decode() == "© Zoë"
        assert ExifTags.IFD.GPSInfo not in exif
    assert name != "a.png" or b"iCCPICC profile" in out.read_bytes()  # libpng needs a name
    for path in (out, *wide.iterdir()):
        assert not any(secret in path.read_bytes() for secret in SECRETS)


def test_a_wide_gamut_survives_in_the_exr_and_in_renders(afterlens, wide, tmp_path):
    shot = ("--f-number", 1.4, "--focus", 0.5)
    for name, options in (("a.exr", ["--sharp"]), ("b.exr", shot), ("c.exr", ["--width", 150])):
        assert afterlens("taf", "render", wide, *options, "--out", tmp_path / name)[0] == 0
    for path in (wide / "all_in_focus.exr", *tmp_path.iterdir()):
        assert read_linear(path)[PATCH].mean((0, 1)) == pytest.approx(GREEN_709, abs=0.01)
    assert OpenEXR.File(str(tmp_path / "a.exr")).header()["cameraModel"] == "Camera 9"
    for name in ("a.png", "a.bmp"):
        assert afterlens("taf", "render", wide, *shot, "--out", tmp_path / name)[0] == 0
        seen = read_photo(tmp_path / name).codes[PATCH].mean((0, 1))
        assert seen == pytest.approx(255 * srgb_encode(np.array(GREEN_709)), abs=3)
    assert read_header(tmp_path / "a.png").profile == ADOBE


def test_frames_of_other_spaces_join_those_of_the_most(tmp_path):
    grey, paths = np.full((32, 32, 3), (150, 120, 90), np.uint8), []
    for index, profile in enumerate((ADOBE, ADOBE, None)):
        paths.append(tmp_path / f"{index}.png")
        Image.fromarray(grey).save(paths[-1], icc_profile=profile)
    aces = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, 0.32168, 0.33767)
    light = np.full((32, 32, 3), (0.05, 0.6, 0.02), np.float32)
    write_layers(exr := tmp_path / "a.exr", {"RGB": light}, chromaticities=aces)
    for stack in (paths, [exr]):
        development = common_development(stack)
        for path in stack:
            own = srgb_decode(read_photo(path, development).codes / np.float32(65535))
            expected = read_linear(path)
            assert development.gamut.to_rec709(own) == pytest.approx(expected, abs=2e-3)
    assert expected.min() < -0.2


def test_a_linear_profile_is_kept_for_16_bits_only(result, tmp_path):
    linear = colour.rgb_profile(colour.P3, 1.0)
    result = replace(result, source=replace(result.source, profile=linear))
    for name in ("a.tif", "a.png"):
        write_sharp(result, tmp_path / name)
        assert (read_header(tmp_path / name).profile == linear) == (name == "a.tif")
    assert read_linear(tmp_path / "a.png") == pytest.approx(
        read_linear(tmp_path / "a.tif"), abs=0.01
    )


def test_compression_shows_a_dark_room_and_its_bright_window():
    texture = np.random.default_rng(0).uniform(0.7, 1.3, (192, 256, 1)).astype(np.float32)
    light = texture * np.float32([1.2, 1, 0.7])
    light[60:130, 90:170] *= 500
    codes = srgb_encode(shown := compressed(light * np.float32(1e-5), ToneCurve.named("srgb")))
    room, window = codes[:30, :40, 1], codes[80:110, 110:150, 1]
    assert 0.3 < room.mean() < window.mean() < 0.93
    assert min(room.std(), window.std()) > 0.015
    assert shown.max() < 1.001
    assert shown[:30, :40, 0] / shown[:30, :40, 2] == pytest.approx(1.2 / 0.7, rel=1e-3)


def test_only_hdr_is_compressed_and_an_exr_keeps_its_range(result, tmp_path):
    bright = replace(result, radiance=result.radiance * 8)
    assert sharp_light(bright).max() > 2
    bracket = with_frames(bright, ev=(-3, 0, 3))
    floats = replace(bright, source=replace(result.source, floats=True))
    assert max(sharp_light(bracket).max(), sharp_light(floats).max()) < 1.001
    assert sharp_light(bracket, ev=1).mean() > 1.15 * sharp_light(bracket).mean()
    assert (sharp_light(bracket, Finish("camera")) == bright.framed(bright.radiance)).all()
    write_sharp(bracket, tmp_path / "a.exr")
    assert read_linear(tmp_path / "a.exr").max() > 2


def test_the_crop_is_what_every_frame_saw(result):
    (width, height), still = result.window[2:], {"scale": (1, 1), "rotation_deg": (0, 0)}
    shifted = with_frames(result, **still, shift_px=((0, 0), (5, -3)))
    assert seen_by_all(shifted) == np.s_[3:height, 0 : width - 5]
    assert seen_by_all(resized(shifted, 2 * width)) == np.s_[6 : 2 * height, 0 : 2 * width - 10]
    turned = with_frames(result, scale=(1, 1.1), rotation_deg=(0, 3), shift_px=((0, 0), (4, 2)))
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), -3, 1.1)
    matrix[:, 2] += 4, 2
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
    seen = cv2.warpAffine(np.ones((height, width), np.uint8), matrix, (width, height), flags=flags)
    kept = seen[seen_by_all(turned)]
    assert (kept.all(), kept.size > 0.85 * seen.sum()) == (True, True)
    assert sharp_light(turned, Finish(crop=True)).shape[:2] == kept.shape


@pytest.mark.parametrize("stops", [25, -25, 55])
def test_radiance_survives_at_any_scale_of_exposure(result, tmp_path, stops):
    frames = tuple(replace(frame, ev=frame.ev + stops) for frame in result.camera.frames)
    scaled = replace(result, radiance=result.radiance * np.float32(2.0**-stops))
    save_result(replace(scaled, camera=replace(result.camera, frames=frames)), tmp_path / "r")
    loaded, shot = load_result(tmp_path / "r"), Shot(f_number=1)
    assert loaded.radiance * 2.0**stops == pytest.approx(result.radiance, rel=1e-3, abs=1e-6)
    assert abs(render(loaded, shot) - render(result, shot)).max() < 1e-3


def test_deep_shadows_survive_beside_ordinary_light(result, tmp_path):
    radiance = result.radiance.copy()
    radiance[:20] *= 1e-7
    save_result(replace(result, radiance=radiance), tmp_path / "r")
    assert load_result(tmp_path / "r").radiance[:20] == pytest.approx(radiance[:20], rel=1e-3)


def test_inverting_exchanges_near_and_far_and_keeps_each_frames_picture(afterlens, tmp_path):
    before = load_result(STORED / "result-2")
    assert afterlens("taf", "invert", STORED / "result-2", "--out", tmp_path / "r")[0] == 0
    after = load_result(tmp_path / "r")
    assert np.corrcoef(1 / before.depth.ravel(), 1 / after.depth.ravel())[0, 1] < -0.9999
    for pair in zip(before.camera.frames, after.camera.frames, strict=True):
        old, new = (
            settings_for(result, Shot(1 / frame.focus_dioptres))
            for result, frame in zip((before, after), pair, strict=True)
        )
        assert blur_map(after, new) == pytest.approx(-blur_map(before, old), rel=0.03, abs=1e-3)
        assert new.view.scale == pytest.approx(old.view.scale)
        assert replace(pair[0], focus_dioptres=pair[1].focus_dioptres) == pair[1]
    assert (after.radiance == before.radiance).all()
    assert ((after.unexplained == before.unexplained).all(), after.source) == (True, before.source)
    assert ["exchanged" in note for note in after.notes if note.startswith("Near and")] == [True]
    assert inverted(after).depth == pytest.approx(before.depth, rel=1e-5)
    assert resized(after, 36).unexplained.mean(1).tolist() == [1] * 6 + [0] * 18


def test_what_is_very_near_does_not_pass_infinity():
    result = load_result(STORED / "result-2")
    result.depth[0, :3] = 0.2, 0.3, 0.4
    assert (np.diff(inverted(result).depth[0, :3]) < 0).all()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("invert RESULT --out new", "depth is in metres"),
        ("invert RESULT --out RESULT", "already exists"),
        ("merge STACK --out there.png", "pass --overwrite"),
        ("merge STACK --out FRAME --overwrite", "is one of the photographs"),
        ("merge STACK --out a.jpg --bits 16", "cannot hold 16 bits"),
        ("merge STACK --out a.png --depth-out d.jpg", "to hold depth in 16 bits"),
        ("merge STACK --out a.png --depth-out a.png", "both name"),
        ("merge STACK --out a.png --depth-out there.png", "pass --overwrite"),
        ("merge STACK --out a.gif", "must end in one of"),
        ("render RESULT --out a.png --sharp --focus 1", "it takes --ev"),
        ("render RESULT --out a.png --crop", "need --sharp"),
    ],
)
def test_refusals_come_before_the_work(afterlens, tmp_path, monkeypatch, command, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("learning.taf.merge.fit")
    Path("there.png").write_text("mine")
    stack = shutil.copytree(STORED / "stack-1", tmp_path / "stack")
    places = {"RESULT": STORED / "result-1", "STACK": stack, "FRAME": stack / "frames/000.png"}
    status, _, error = afterlens("taf", *(places.get(word, word) for word in command.split()))
    assert (status, cause in error) == (1, True), error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["stack", "there.png"]
    assert Path("there.png").read_text() == "mine"
