"""The field's closed form, the lights put on it, and the simulator that it is learned from."""

import dataclasses

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from imaging import lighting, relit
from imaging.display import Display
from imaging.reflectance import EDGES, FILL, GLOSS, KNEE, LIT, LOBES, MATTE, PLANES, Span, shade
from imaging.relit import Light, Relit, render
from imaging.rig import Lamps
from learning.relight.examples import simulate
from learning.relight.relief import SIDE, Relief
from learning.relight.transport import Sources, Stage, pictures

SPAN = Span((0.0, 0.0, 1.0), 0.4)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def random_field(seed=0, shape=(40, 50)):
    rng = np.random.default_rng(seed)
    planes = rng.normal(0, 0.03, (PLANES, *shape))
    planes[LIT.start], planes[KNEE], planes[FILL.start] = 0.1, 1e-4, 0.3
    for edge in EDGES:
        planes[edge.start : edge.start + 3] = rng.normal(2, 6, (3, *shape))
    for first in LOBES:
        planes[first : first + 2] = rng.normal(0, 0.5, (2, *shape))
        planes[first + 2], planes[first + 3] = rng.uniform(0.01, 0.1, shape), 0.01
    planes[MATTE.start :] = rng.random((6, *shape))
    return Relit(Display(), SPAN, planes.astype(np.float32), 0.25)


def matte_card():
    """A white surface that faces the camera: `lit` is twice z / 8, and both edges give 2."""
    planes = np.zeros((PLANES, 1, 1), np.float32)
    planes[LIT.start], planes[LIT.start + 3] = (1 - 0.16 / 2) / 8, -0.16 / 8
    planes[EDGES[0].start] = planes[EDGES[1].start] = 1e4
    planes[LOBES[0] + 2] = planes[LOBES[1] + 2] = planes[MATTE] = 1
    return Relit(Display(), SPAN, planes)


def test_rendering_in_pieces_matches_the_formula_that_training_uses(monkeypatch):
    monkeypatch.setattr(relit, "_CHUNK", 700)
    field, rng = random_field(), np.random.default_rng(0)
    for count in (1, 11):
        directions, colours = unit(rng.normal((0, 0, 1), 0.2, (count, 3))), rng.random((count, 3))
        sizes = rng.uniform(0, 0.05, count)
        planes = torch.from_numpy(field.planes).flatten(1)
        factors = shade(planes, torch.from_numpy(SPAN.describe(directions, sizes)))
        matte, gloss = (f.numpy()[:, None] for f in factors)
        each = (matte * planes[MATTE].numpy() + gloss * planes[GLOSS].numpy()).clip(min=0)
        plain = (each * colours[..., None]).sum(0)
        found = render(
            field, [Light(*light) for light in zip(directions, colours, sizes, strict=True)]
        )
        assert pytest.approx(plain, abs=1e-4) == found.reshape(-1, 3).T


@pytest.mark.parametrize("size", [0.08, 0.3])
def test_a_sized_light_is_the_mean_of_the_points_in_it(size):
    field, rng = random_field(), np.random.default_rng(1)
    offsets = rng.normal(0, size, (1500, 2))
    angles = np.linalg.norm(offsets, axis=1, keepdims=True)
    points = np.hstack([offsets / angles * np.sin(angles), np.cos(angles)])
    truth = render(field, [Light(d, (1 / 1500,) * 3) for d in points])
    sized, point = (
        abs(render(field, [Light((0, 0, 1), size=s)]) - truth).mean() for s in (size, 0)
    )
    assert sized < 0.04 * truth.mean()
    assert sized < point / 2.5


@given(st.integers(0, 999), st.integers(1, 40))
def test_gathering_keeps_all_the_light_and_its_mean_direction(seed, count):
    rng = np.random.default_rng(seed)
    directions, colours = unit(rng.normal((0, 0, 1), 0.1, (60, 3))), rng.random((60, 3)) ** 4
    lights = lighting.gathered(directions, colours, 0, count)
    assert len(lights) == count
    assert np.sum([light.colour for light in lights], 0) == pytest.approx(colours.sum(0))
    mean = sum(np.multiply(light.direction, sum(light.colour)) for light in lights)
    assert unit(mean) == pytest.approx(unit(colours.sum(1) @ directions), abs=0.005)


def test_an_even_sky_makes_a_white_card_one_and_the_rig_covers_its_solid_angle():
    ring = [(0.5 * np.cos(a), 0.5 * np.sin(a), 0.75**0.5) for a in np.linspace(0, 6.2, 40)]
    sky = np.ones((8, 16, 3))
    lights, share = lighting.environment_lights(
        Lamps(tuple(ring)), sky, lighting.level_camera(20), 64
    )
    assert render(matte_card(), lights)[0, 0] == pytest.approx(1, rel=0.04)
    assert share == pytest.approx((1 - 0.75**0.5) / 2, rel=0.03)


@pytest.mark.parametrize(
    ("column", "turn", "expected"), [(95, 0, (1, 0, 0)), (0, 0, (0, 0, 1)), (95, 90, (0, 0, 1))]
)
def test_the_camera_faces_the_middle_of_an_environment(column, turn, expected):
    sky = np.zeros((64, 128, 3))
    sky[31, column] = 1
    (light,), _ = lighting.environment_lights(Display(), sky, lighting.level_camera(turn), 1)
    assert light.direction == pytest.approx(expected, abs=0.04)


def flat_stage(height=0.0, albedo=1.0, specular=0.0, alpha=0.2):
    ones = np.ones((SIDE, SIDE), np.float32)
    y, x = np.mgrid[SIDE / 2 : -SIDE / 2 : -1, -SIDE / 2 : SIDE / 2].astype(np.float32)
    maps = [
        [x, y, height * ones],
        [0 * ones, 0 * ones, ones],
        [albedo * ones] * 3,
        [specular * ones] * 3,
    ]
    relief = Relief(*map(np.stack, [*maps, [alpha * ones] * 2]), 0 * ones)
    return Stage(relief, np.zeros(3), 1e-5)


def under(stage, direction, bounce=0.0):
    direction = unit(np.array([direction], float))
    sources = Sources(direction, -direction, np.zeros(1), np.zeros(1))
    return pictures(stage, sources, np.eye(1), bounce)[0, 0].numpy()


def test_the_simulator_follows_lambert_and_ggx():
    assert under(flat_stage(albedo=0.5), (0.6, 0, 0.8)) == pytest.approx(0.4, rel=0.01)
    mirror = flat_stage(albedo=0, specular=0.04)
    assert under(mirror, (0, 0, 1)) == pytest.approx(0.04 / 4 / 0.2**2, rel=0.01)
    off_peak = 0.2**2 / (np.cos(0.15) ** 2 * (0.2**2 - 1) + 1) ** 2
    assert under(mirror, (0, np.sin(0.3), np.cos(0.3))) == pytest.approx(0.01 * off_peak, rel=0.015)


def test_a_wall_casts_a_shadow_as_long_as_geometry_says_and_bounced_light_reaches_it():
    height = np.zeros((SIDE, SIDE), np.float32)
    height[:, 60:] = 24
    assert (under(flat_stage(height), (0.5, 0, 1))[48] < 0.4).sum() == pytest.approx(12, abs=1)
    assert (under(flat_stage(height.T), (0, -0.5, 1))[:, 48] < 0.4).sum() == pytest.approx(
        12, abs=1
    )
    x = np.arange(SIDE, dtype=np.float32) - SIDE / 2
    valley = flat_stage(np.tile(abs(x), (SIDE, 1)), 0.5)
    normal = np.tile(np.stack([-np.sign(x), 0 * x, 1 + 0 * x])[:, None] / 2**0.5, (1, SIDE, 1))
    valley = dataclasses.replace(valley, relief=dataclasses.replace(valley.relief, normal=normal))
    direct, both = (under(valley, (0, 0, 1), bounce)[48, 40] for bounce in (0, 1))
    assert (
        0.1 < both / direct - 1 < 0.25
    )  # albedo 0.5, and a slope that sees under half of the other


def test_simulated_scenes_depend_on_their_seed_alone():
    first, again, other = (simulate(Display(), np.random.default_rng(s)) for s in (5, 5, 6))
    assert torch.equal(first.points, again.points)
    assert not torch.equal(first.points, other.points)
