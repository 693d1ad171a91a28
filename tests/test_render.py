import dataclasses

import numpy as np
import pytest
import torch
from cards import FOCUS_M, Cards

from imaging.errors import InputError
from imaging.optics import Lens
from imaging.refocus import Camera, FittedFrame, Result, View
from imaging.tone import ToneCurve, srgb_encode
from learning.metrics import psnr
from learning.taf.config import Shot, Sweep
from learning.taf.render import render, settings_for, sweep_shots
from learning.taf.rendering import tiled
from learning.taf.rendering.disocclusion import Hidden
from learning.taf.rendering.matting import split_sheets
from learning.taf.rendering.tiled import defocus

CPU = torch.device("cpu")


def made(radiance, depth):
    frames = tuple(
        FittedFrame("", focus, 4.0, 0.0, (1, 1, 1), 1, 0, (0, 0)) for focus in (1, 0.5, 0.25)
    )
    camera = Camera(
        Lens(50, 0.05), 1.0, ToneCurve.named("srgb"), 10.0, 100, frames, (View(1, 1, (0, 0)),)
    )
    depth = np.full(radiance.shape[:2], depth, np.float32)
    return Result(
        radiance.astype(np.float32),
        depth,
        depth * 0,
        (0, 0, *depth.shape[::-1]),
        "metric",
        camera,
        (),
    )


def test_a_highlight_becomes_a_bright_disk_of_the_lens_formulas_size():
    radiance = np.zeros((81, 81, 3))
    radiance[40, 40] = 1000
    light = render(made(radiance, 4.0), Shot(1.0, f_number=2.0))[..., 0]
    diameter = 50**2 / (2 * 950) * 3 / 4 / 0.05
    assert light.sum() == pytest.approx(1000, rel=0.01)
    assert light[40, 40] == pytest.approx(1000 / (np.pi * diameter**2 / 4), rel=0.03)
    assert (light > light[40, 40] / 2).sum() == pytest.approx(np.pi * diameter**2 / 4, rel=0.1)


@pytest.mark.parametrize(("front", "back"), [(20.0, 0.05), (0.05, 20.0)])
@pytest.mark.parametrize(("rim", "f_number"), [(0.3, 2.0), (0.7, 2.0), (0.5001, 0.4)])
def test_a_sharp_edge_has_no_halo(front, back, rim, f_number):
    """The edge's own pixel mixes both surfaces, as in a photograph."""
    share = np.tile(np.r_[np.ones(40), rim, np.zeros(39)], (48, 1))
    radiance = np.dstack([share * front + (1 - share) * back] * 3)
    light = render(made(radiance, np.where(share > 0.5, 1.0, 4.0)), Shot(1.0, f_number=f_number))
    assert srgb_encode(light[:, :39]) == pytest.approx(srgb_encode(radiance[:, :39]), abs=0.02)
    assert srgb_encode(light[:, 42:]) == pytest.approx(srgb_encode(radiance[:, 42:]), abs=0.02)


def test_a_blurred_edge_turns_transparent_over_a_sharp_background():
    front = np.tile(np.arange(80) < 40, (48, 1))
    light = render(made(np.dstack([front] * 3), np.where(front, 1.0, 4.0)), Shot(4.0, f_number=2.0))
    x = np.clip((np.arange(80) - 39.5) / (50**2 / (2 * 3950) * 3 / 0.05 / 2), -1, 1)
    assert light[24, :, 0] == pytest.approx(
        (np.arccos(x) - x * np.sqrt(1 - x**2)) / np.pi, abs=0.035
    )


def test_sheets_add_up_to_the_picture(cards):
    picture = cards.light()
    dioptres = 1 / cards.depth()
    hidden = Hidden(picture, dioptres, 0.2, 5).sheet(np.s_[0:128, 0:192])
    sheets = split_sheets(picture, dioptres, 0.2, *hidden)
    opacity = sheets.opacity[..., None]
    assert opacity * sheets.radiance + (1 - opacity) * sheets.hidden_radiance == pytest.approx(
        picture, abs=1e-5
    )


def test_tiles_leave_no_seams(cards, monkeypatch):
    blur_px = (1 / cards.depth() - 2) * 14
    whole = defocus(cards.light(), blur_px, CPU)
    monkeypatch.setattr(tiled, "_TILE_PX", 40)
    assert defocus(cards.light(), blur_px, CPU) == pytest.approx(whole, abs=1e-3)


@pytest.mark.parametrize(("focus_m", "f_number"), [(0.5, 1.4), (0.62, 4.0), (FOCUS_M[-1], 2.8)])
def test_new_settings_match_a_new_photograph_to_its_borders(result, focus_m, f_number):
    light = render(result, Shot(focus_m, f_number=f_number, ev=0.5))
    assert (
        psnr(srgb_encode(Cards.random().light(focus_m, f_number) * 2**0.5), srgb_encode(light)) > 38
    )


def test_without_breathing_a_pinhole_gives_the_all_in_focus_picture(result):
    light = render(result, Shot(0.9, f_number=1000, ev=0, breathing=False))
    assert psnr(srgb_encode(result.framed(result.radiance)), srgb_encode(light)) > 55


def test_focus_by_pixel(result):
    assert 1 / settings_for(result, Shot(focus_at=(135, 62))).focus_dioptres == pytest.approx(
        0.58, rel=0.02
    )
    with pytest.raises(InputError, match="outside the picture"):
        settings_for(result, Shot(focus_at=(62, 135)))


def test_the_aperture_changes_brightness_only_with_a_shutter_time():
    grey = made(np.full((8, 8, 3), 0.1), 1.0)
    assert render(grey, Shot(f_number=8, ev=1)) == pytest.approx(0.2, rel=1e-4)
    assert render(grey, Shot(f_number=4, shutter_s=1 / 64)) == pytest.approx(0.1, rel=1e-4)
    assert render(grey, Shot(f_number=8, shutter_s=1 / 64, iso=200)) == pytest.approx(
        0.05, rel=1e-4
    )
    assert render(grey, Shot(f_number=8, iso=200)) == pytest.approx(0.05, rel=1e-4)
    untimed = dataclasses.replace(grey, camera=dataclasses.replace(grey.camera, ev_offset=None))
    with pytest.raises(InputError, match="use --ev"):
        render(untimed, Shot(shutter_s=1))


def test_impossible_shots():
    grey = made(np.ones((8, 8, 3)), 1.0)
    with pytest.raises(InputError, match="cannot focus"):
        render(grey, Shot(0.04))
    with pytest.raises(InputError, match="the limit is"):
        render(grey, Shot(0.06, f_number=1))


def test_sweeps_are_even_in_dioptres_and_stops():
    grey = made(np.ones((8, 8, 3)), 1.0)
    shots = sweep_shots(grey, Shot(0.5, f_number=2, ev=-1), Sweep(3, np.inf, None, 8, 2))
    assert [(s.focus_m, s.f_number, s.ev) for s in shots] == [
        (0.5, 2, -1),
        (1, pytest.approx(4), 0.5),
        (np.inf, 8, 2),
    ]
    assert [shot.focus_m for shot in sweep_shots(grey, Shot(), Sweep(2))] == [1, 4]


@pytest.mark.parametrize(
    ("focus", "slope"), [(1.2, 70), (1.72, 90), (2.38, 60), (0.3, 40), (3, 50)]
)
def test_wide_blur_at_smaller_sizes_equals_blur_at_full_size(monkeypatch, focus, slope):
    cards = Cards.random(2, highlight=20)
    picture, blur_px = cards.light()[:-1, :-3], (1 / cards.depth()[:-1, :-3] - focus) * slope
    fast = defocus(picture, blur_px, CPU)
    monkeypatch.setattr(tiled, "_TILE_PX", 40)
    assert defocus(picture, blur_px, CPU) == pytest.approx(fast, abs=4e-3, rel=4e-3)
    monkeypatch.setattr(tiled, "_TILE_PX", 200)
    monkeypatch.setattr(tiled, "_WIDEST_PX", 200)
    assert psnr(srgb_encode(defocus(picture, blur_px, CPU)), srgb_encode(fast)) > 42


@pytest.mark.parametrize("diameter", [-300.0, -110.0, 18.0, 45.0, 150.0])
def test_a_wide_disk_keeps_its_light_size_and_rim(diameter):
    radiance = np.zeros((621, 623, 3), np.float32)
    radiance[310, 311] = 1
    light = defocus(radiance, np.full((621, 623), diameter, np.float32), CPU)[..., 0]
    radius = np.hypot(*np.mgrid[-310:311, -311:312]) / abs(diameter)
    assert light.sum() == pytest.approx(1, rel=0.01)
    assert np.sqrt((light * radius**2).sum() * 8) == pytest.approx(1, rel=0.03)
    assert light[radius < 0.3] * np.pi * diameter**2 / 4 == pytest.approx(1, rel=0.08)
    assert light[radius > 0.65].sum() < 0.005


def test_a_lamp_beside_a_blurred_foreground_has_no_ghost_behind_it():
    radiance = np.full((96, 120, 3), 0.1, np.float32)
    radiance[47:50, 68:71] = 500
    light = defocus(radiance, np.tile(np.float32(np.arange(120) < 60) * 40, (96, 1)), CPU)
    assert light[:, :60] == pytest.approx(0.1, abs=0.01)
