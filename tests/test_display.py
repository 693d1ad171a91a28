"""The virtual display: its geometry, and what Cycles renders under it."""

import bpy
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.textured_plane import under_texture
from imaging.display import Display, gaussian
from imaging.errors import InputError
from imaging.exr import read_exr
from imaging.lighting import light_at
from imaging.open_lights import open_lights, radiances
from imaging.pattern_photos import read_photographs
from synthgen import materials, scenes, screen, shapes, shelves
from synthgen.config import LightSetConfig
from synthgen.darkroom import darkroom
from synthgen.light_sets import render_light_set

DISPLAY = Display()
RNG = np.random.default_rng(0)


def card(distance_m=0.4, kind="plane", size=1.0):
    scene = scenes.empty_scene()
    scene.camera.data.lens, scene.cycles.max_bounces = 100, 0
    material, shader = materials.principled("white")
    shader.inputs["Base Color"].default_value = (1, 1, 1, 1)
    shader.inputs["Specular IOR Level"].default_value = 0
    shapes.add(
        scene, shapes.shape(kind, RNG), (0, distance_m, 0), (np.pi / 2, 0, 0), size, material
    )
    return scene


def test_a_curved_display_lies_on_its_cylinder():
    positions, normals = DISPLAY.surface(DISPLAY.cells(9, 3).reshape(-1, 2))
    axis = positions + 1.8 * normals
    assert axis[:, [0, 2]] == pytest.approx(np.tile((0, 0.4 - 1.8), (27, 1)))
    arc = DISPLAY.surface(np.column_stack([np.linspace(0, 1800, 999), np.zeros(999)]))[0]
    assert np.linalg.norm(np.diff(arc, axis=0), axis=1).sum() == pytest.approx(0.493)


@given(st.floats(-1, 1), st.floats(-1, 1), st.floats(-25, 25))
def test_light_places_are_continuous_and_run_as_the_camera_sees_them(x, y, turn):
    display = Display(turn_deg=(turn, turn / 2, 0))
    here, right, above = (light_at(display, x + dx, y + dy)[0] for dx, dy in np.eye(3, 2, -1) / 20)
    assert right[0] > here[0]
    assert above[1] > here[1]
    assert np.linalg.norm(right - here) < 0.06


@pytest.mark.parametrize("response", [(2.2,), (0.01, 0.1, 0.3, 0.7, 1.2)])
def test_codes_invert_the_response(response):
    display, light = Display(response=response), np.linspace(0, 1, 50)
    assert display.light(display.code(light)) == pytest.approx(light)


def test_tiles_add_up_to_white():
    levels = RNG.random(32)
    assert DISPLAY.tiles(RNG.uniform(0, DISPLAY.pixels, (99, 2))).sum(1) == pytest.approx(1)
    assert DISPLAY.mixed(levels, (30, 20)) == pytest.approx(
        DISPLAY.tiles(DISPLAY.cells(30, 20)) @ levels
    )


@pytest.mark.parametrize(
    "wrong",
    [{"turn_deg": (0, 150, 0)}, {"response": (1, 0.5)}, {"black_level": -1}, {"pixels": (0, 9)}],
)
def test_impossible_displays_are_refused(wrong):
    with pytest.raises(InputError):
        Display(**wrong)


@pytest.mark.parametrize("distance_m", [0.4, 7.0])
def test_a_white_card_follows_the_inverse_square_law_at_any_scale(distance_m):
    with darkroom(card(distance_m, size=9), DISPLAY, (8, 8), 16, None) as room:
        for centre in DISPLAY.anchors()[[0, 4]]:
            dots, (direction, gain) = screen.blob(DISPLAY, centre, 20), DISPLAY.seen(centre)
            assert dots.share(DISPLAY) == pytest.approx(2 * np.pi * 400 / 1800 / 950, rel=1e-3)
            found = room.under(dots)[3:5, 3:5].mean() / dots.share(DISPLAY)
            assert found == pytest.approx(gain * direction[2], rel=0.01)


def test_the_halftone_lights_a_scene_as_a_textured_plane_does():
    light = cv2.resize(RNG.random((3, 5)) ** 2, (128, 64))
    with darkroom(
        shelves.shelf(np.random.default_rng(1), 0.4), DISPLAY, (24, 16), 256, 0.4
    ) as room:
        ours = room.under(screen.picture(DISPLAY, np.dstack([light] * 3)))
        plain = under_texture(room, light, np.zeros(2), np.array(DISPLAY.pixels))
    assert ours.mean() == pytest.approx(plain.mean(), rel=0.01)
    assert abs(ours - plain).mean() < 0.05 * plain.mean()


def test_the_left_of_a_pattern_lights_the_right_of_the_picture_in_its_colour():
    light = np.zeros((2, 4, 3))
    light[:, 0] = (1, 0.5, 0)
    with darkroom(card(kind="ball", size=0.06), DISPLAY, (16, 16), 64, 0.4) as room:
        picture = room.under(screen.picture(DISPLAY, light))
        assert room.truth.normals[8, 12, 0] > 0.4
        assert room.truth.normals[3, 8, 1] > 0.4
    assert picture[:, 8:].sum() > 1.5 * picture[:, :8].sum()
    assert picture.sum((0, 1)) / picture[..., 0].sum() == pytest.approx((1, 0.5, 0), abs=0.02)


def test_a_patterns_render_is_the_weighted_sum_of_the_basis_and_of_the_tiles(tmp_path):
    display = Display(black_level=0.002, response=(2.4,))
    weights, levels = RNG.random(18) / 3, RNG.random(32) ** 2
    cells = display.cells(900, 475)
    blobs = sum(
        w * gaussian(cells, *blob) for w, blob in zip(weights, display.basis(), strict=True)
    )
    for name, light in (("a.png", blobs), ("b.png", display.mixed(levels, (256, 128)))):
        cv2.imwrite(str(tmp_path / name), np.uint16(np.rint(display.code(light) * 65535)))
    config = LightSetConfig(
        0, patterns=(tmp_path / "a.png", tmp_path / "b.png"), size=(15, 10), samples=96
    )
    scene = card(0.5)
    scene.cycles.max_bounces, (gloss, shader) = 2, materials.principled("gloss")
    shader.inputs["Roughness"].default_value = 0.35
    shapes.add(scene, shapes.shape("ball", RNG), (0, 0.42, 0), size=0.04, material=gloss)
    render_light_set(scene, tmp_path / "s", config, display, RNG, 0.4)
    light_set = open_lights(tmp_path / "s")
    photos = read_photographs(tmp_path / "s" / "photos", 2).light * (levels @ display.tile_shares())
    for photo, role, amounts in zip(photos, ("basis", "tile"), (weights, levels), strict=True):
        lights = light_set.having(role)
        parts = zip(amounts, lights, radiances(light_set, lights), strict=True)
        total = sum(amount * lit.share * picture for amount, lit, picture in parts)
        assert photo.mean() == pytest.approx(total.mean(), rel=0.01)
        assert abs(photo - total).mean() < 0.03 * total.mean()


def test_black_level_and_a_mono_camera(tmp_path):
    scene, config = card(), LightSetConfig(1, False, False, mono=True, size=(8, 8))
    materials.shader_of(bpy.data.materials["white"]).inputs["Base Color"].default_value = (
        1,
        0,
        0,
        1,
    )
    for name, black in (("ideal", 0), ("lcd", 0.0004)):
        display = Display(black_level=black)
        render_light_set(scene, tmp_path / name, config, display, np.random.default_rng(0))
    ideal, lcd = (read_exr(tmp_path / n / "point" / "000.exr", "RGB") for n in ("ideal", "lcd"))
    assert 1.15 < lcd.mean() / ideal.mean() < 1.5  # an LCD's black is a quarter of a point light
    assert (lcd[..., 0] == lcd[..., 2]).all()
    light_set = open_lights(tmp_path / "lcd")
    assert next(radiances(light_set, light_set.having("point"))) == pytest.approx(ideal, rel=0.004)


def test_a_scenes_own_light_stays_out_and_the_scene_is_left_as_it_was():
    def state():
        counts = [
            len(getattr(bpy.data, kind)) for kind in ("objects", "meshes", "materials", "scenes")
        ]
        return counts, lamp.hide_render, glow.cycles.emission_sampling, scene.world.name

    scene, dots = card(), screen.blob(DISPLAY, DISPLAY.anchors()[1], 40)
    with darkroom(scene, DISPLAY, (8, 8), 16, None) as room:
        dark = room.under(dots)
    lamp, glow = (
        shapes.add(scene, bpy.data.lights.new("lamp", "POINT"), (0, 0, 0)),
        materials.glowing(np.ones(3), 50),
    )
    shapes.add(scene, shapes.shape("ball", RNG), (0.4, 0.2, 0), size=0.05, material=glow)
    scene.world = bpy.data.worlds.new("sky")
    before = state()
    with darkroom(scene, DISPLAY, (8, 8), 16, None) as room:
        assert room.under(dots) == pytest.approx(dark, rel=1e-3)
    assert state() == before


def test_a_grey_picture_has_white_dots_and_so_no_colour_noise():
    light = np.repeat(RNG.random((950, 1800, 1), np.float32), 3, -1)
    assert screen.picture(Display(), light).light.ndim == 1
    light[:9, :9, 0] = 0
    assert screen.picture(Display(), light).light.ndim == 2
