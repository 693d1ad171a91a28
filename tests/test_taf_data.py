"""The TAF paper's grid and sections, and stacks from pictures with depth."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imaging.errors import InputError
from imaging.exr import read_exr
from imaging.open_stack import open_stack
from imaging.optics import Lens
from imaging.pictures import read_photo
from imaging.stack import TRUE_DEPTH, TRUE_RADIANCE, StackOptions
from imaging.tone import LUMINANCE, srgb_encode
from learning.datasets import StackDataset
from synthgen import cycles, sections
from synthgen.config import RunConfig
from synthgen.recipe import load_recipe, make_recipe
from synthgen.rgbd_pictures import read_rgbd
from synthgen.rgbd_studio import RgbdStudio, disk
from synthgen.runs import render_dataset, render_single
from synthgen.truth import View

LENS, VIEW = Lens(50, 0.1), View(500, (32, 32))


def test_the_grid_and_its_sections(tmp_path, monkeypatch):
    renders, defocused = [], cycles.Studio.defocused
    monkeypatch.setattr(cycles.Studio, "defocused", lambda *a: renders.append(a) or defocused(*a))
    recipe = load_recipe("taf-grid", count=1, size=(48, 32), samples=1)
    (folder,) = render_dataset(tmp_path / "d", recipe, RunConfig(workers=0))
    grid = open_stack(folder)
    assert (len({(f.focus_m, f.f_number, f.ev) for f in grid.frames}), len(renders)) == (125, 25)
    luminance = read_exr(folder / TRUE_RADIANCE, "RGB") @ LUMINANCE
    shown = np.percentile(luminance, [99.9, 50]) * 2 ** np.percentile(grid.known("ev"), [0, 100])
    assert srgb_encode(shown) == pytest.approx(0.85, abs=0.005)

    assert len(list(folder.glob("sections/*.json"))) == 20
    apertures = sorted(set(grid.known("f_number")))
    for path in folder.glob("sections/*.json"):
        stack = open_stack(folder, StackOptions(manifest=path))
        assert [len(set(stack.known(name))) for name in ("focus_m", "ev")] == [5, 5]
        section, found = path.stem.rpartition("-")[0], sorted(set(stack.known("f_number")))
        fixed = {"F_S": apertures[:1], "F_M": apertures[2:3], "F_L": apertures[4:]}
        assert found == fixed.get(section, apertures)
        if section == "F_V":
            assert stack.known("shutter_s") == pytest.approx([stack.frames[0].shutter_s] * 5)
    item = StackDataset(tmp_path / "d", section="F_M-rising")[0]
    assert item["frames"].shape == (5, 3, 32, 48)
    assert (item["frames"].mean((1, 2, 3)).diff() > 0).all()


def test_a_section_alone_at_given_apertures_keeps_one_time(tmp_path):
    recipe = make_recipe("taf", sampling="F_V", f_number=(2, 2.8, 8), size=(32, 32), samples=1)
    stack = open_stack(render_single(tmp_path / "s", recipe))
    assert stack.known("f_number") == [8, 2, 2.8]
    assert stack.known("shutter_s") == pytest.approx([stack.frames[0].shutter_s] * 3)


@given(st.integers(2, 6), st.integers(0, 99))
def test_every_section_takes_each_focus_and_exposure_once(side, seed):
    for name, points in sections.sections(side, np.random.default_rng(seed)).items():
        focus, apertures, exposures = map(sorted, zip(*points, strict=True))
        assert focus == exposures == list(range(side))
        assert len(set(apertures)) == (1 if name[:3] in ("F_S", "F_M", "F_L") else side)


@given(st.floats(0, 40))
def test_a_disk_has_its_variance(diameter):
    taps = disk(diameter)
    offsets = np.arange(len(taps)) - len(taps) // 2
    assert (taps.sum(), taps.sum(0) @ offsets**2) == pytest.approx((1, diameter**2 / 16), abs=1e-9)
    assert taps.min() >= 0


@pytest.mark.parametrize("view_mm", [50, 55])
def test_a_point_in_a_picture_blurs_and_breathes_as_through_a_lens(view_mm):
    y, x = np.indices((64, 64)) + 0.5
    spot = np.exp(-((x - 42) ** 2 + (y - 32) ** 2) / 8)
    studio = RgbdStudio(LENS, VIEW, np.dstack([spot] * 3).astype("f"), np.full((64, 64), 2.0))
    found = studio.defocused(view_mm, 1, 1.1)[..., 0]
    zoom, blur_px = view_mm / 50, 50**2 / (1.1 * 950) * 0.5 / 0.1
    assert np.average(x, weights=found) == pytest.approx(32 + 10 * zoom, abs=0.02)
    variance = np.average((y - 32) ** 2, weights=found)
    assert variance == pytest.approx(4 * zoom**2 + blur_px**2 / 16, rel=0.02)


def test_a_sharp_edge_hides_what_is_behind_it_and_a_blurred_one_does_not():
    near = np.indices((64, 64))[1] < 32
    studio = RgbdStudio(LENS, VIEW, np.dstack([near] * 3).astype("f"), np.where(near, 1.0, 2.0))
    assert studio.defocused(50, 1, 1)[..., 0] == pytest.approx(near.astype(float), abs=1e-3)
    along = np.clip((32 - np.arange(64) - 0.5) / (50**2 / 1950 / 0.1 / 2), -1, 1)
    covered = 0.5 + (along * np.sqrt(1 - along**2) + np.arcsin(along)) / np.pi
    assert studio.defocused(50, 2, 1)[20, :, 0] == pytest.approx(covered, abs=0.02)


def test_a_depth_cameras_files(tmp_path, afterlens):
    colours = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
    depth = np.tile(np.repeat(np.uint16([900, 0, 2500, 2500]), 8), (32, 1))
    (tmp_path / "k").mkdir()
    cv2.imwrite(str(tmp_path / "k/rgb.png"), colours)
    cv2.imwrite(str(tmp_path / "k/depth.png"), depth)
    words = ("synth", "taf", "--rgbd", tmp_path / "k", "--out", tmp_path / "s", "--full-well", 0)
    assert "pass --depth-unit" in afterlens(*words)[2]
    assert (
        afterlens(*words, "--depth-unit", "1mm", "--breathing", "none", "--f-number", 900)[0] == 0
    )
    truth = read_exr(tmp_path / "s" / TRUE_DEPTH, "Z")
    assert truth == pytest.approx(np.where(depth, depth / 1000, np.nan), nan_ok=True)
    for frame in open_stack(tmp_path / "s").frames:
        assert (read_photo(frame.path).codes == colours[..., ::-1]).all()
    cv2.imwrite(str(tmp_path / "k/depth.png"), colours)
    with pytest.raises(InputError, match="is in colour"):
        read_rgbd(tmp_path / "k", 0.001, None, None)


def test_middlebury(shared):
    folder = shared / "data/rgbd/Motorcycle"
    studio = read_rgbd(folder, None, None, 80)
    stored = (folder / "disp0GT.pfm").read_bytes()[-4 * 741 * 497 :]
    disparity = np.frombuffer(stored, "<f4").reshape(497, 741)[::-1]
    assert 7 < disparity.min() < disparity[np.isfinite(disparity)].max() < 65  # as calib.txt says
    expected = np.where(np.isfinite(disparity), 0.193001 * 999.421 / (disparity + 32.778), np.nan)
    np.testing.assert_allclose(studio.depth_m, expected, rtol=1e-5)
    assert studio.lens.focal_length_mm / studio.lens.pixel_mm == pytest.approx(999.421)
