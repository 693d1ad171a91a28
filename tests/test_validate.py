"""The sim-to-real report, on data whose differences from the simulation are known."""

import dataclasses
import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hardware.config import StackPlanConfig
from hardware.plan import plan_stack
from imaging.open_lights import open_lights, radiances
from imaging.rig import Lamps
from imaging.stack import Frame
from learning.relight import realism, warm_start
from learning.relight.examples import simulate
from learning.relight.model import Model
from learning.relight.model_header import shipped
from learning.relight.sim_to_real import left_part
from learning.taf.validation import leave_out

GRID = np.array([(x, y, 1.6) for x in np.linspace(-1, 1, 5) for y in np.linspace(-1, 1, 5)])
LAMPS = Lamps(tuple(map(tuple, GRID / np.linalg.norm(GRID, axis=1, keepdims=True))))
NAME = "<b>a & b"


def matte_ball(side=48):
    x, y = np.meshgrid(*[np.linspace(-0.6, 0.6, side)] * 2)
    normals = np.dstack([x, -y, np.sqrt(1 - x**2 - y**2)])
    paint = np.random.default_rng(0).uniform(0.5, 0.9, x.shape)
    return (normals @ np.array(LAMPS.directions).T).clip(min=0).transpose(2, 0, 1) * paint


@pytest.fixture
def ball_set(tmp_path):
    (folder := tmp_path / "data" / NAME).mkdir(parents=True)
    for index, picture in enumerate(matte_ball()):
        cv2.imwrite(str(folder / f"{index}.png"), np.uint16(65535 * picture**1.5))
    np.savetxt(folder / "lights.lp", LAMPS.directions)
    return folder


def test_the_report_on_a_light_set_and_a_stack(afterlens, ball_set, cards, tmp_path):
    stops, focus_m = [0, -2, 1, -1], 1 / np.linspace(2.5, 1.1, 4)
    cards.write(tmp_path / "data" / "cards", focus_m, ev=stops, tone="contrast")
    warm_start.adapted(Model.load(shipped(LAMPS)), LAMPS, 6).save(
        model := tmp_path / "m.safetensors"
    )
    options = "--model", model, "--tune-steps", 2, "--folds", 1, "--side", 96, "--json"
    status, output, _ = afterlens("validate", tmp_path / "data", "--out", tmp_path / "r", *options)
    record = json.loads(output)
    assert (status, record) == (0, json.loads((tmp_path / "r" / "report.json").read_text()))

    (lights,), (stack,) = record["light_sets"], record["stacks"]
    scored = json.loads(afterlens("relight", "evaluate", ball_set, "--model", model, "--json")[1])
    same = {"model": scored["psnr"], "method_a": scored["method_a"], "linear": scored["linear"]}
    assert lights["real"] == pytest.approx(same)
    assert lights["simulated"]["model"] > lights["simulated"]["method_a"]
    assert lights["tuned_on"] == "its left half"
    assert lights["real"]["model"] != lights["held_out"]["model"] != lights["held_out"]["tuned"]
    assert lights["compared"]["response"]["verdict"] == "higher"

    section, compared = stack["sections"]["all"], stack["compared"]
    assert (len(section["inputs"][0]), section["predicted"]) == (3, 1)
    assert section["psnr"] > section["nearest_frame"] + 3
    assert compared["response"]["verdict"] == "higher"
    growth = (1 - 0.05 * 1.1) / (1 - 0.05 * 2.5) - 1  # of a thin lens
    assert compared["breathing"]["real"] == pytest.approx(100 * growth, abs=0.3)

    page = (tmp_path / "r" / "report.html").read_text()
    assert (NAME in page, "&lt;b&gt;a &amp; b" in page) == (False, True)
    assert f"{section['psnr']:.2f}" in page
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert page.count("<img") == 9 + 7
    stored = json.loads((Path(__file__).parent / "stored" / "validation-1.json").read_text())
    for kind, entry in (("light_sets", lights), ("stacks", stack)):  # no key of version 1 is lost
        assert set(stored[kind][0]) <= set(entry)


def test_fine_tuning_sees_nothing_of_the_right_half(ball_set, tmp_path):
    whole = open_lights(ball_set)
    half = left_part(whole, 0.5, tmp_path / "left")
    before, after = (np.stack(list(radiances(s, s.pictures))) for s in (whole, half))
    assert after[:, :, :24] == pytest.approx(before[:, :, :24], abs=1e-3)
    assert not after[:, :, 24:].any()


@pytest.mark.parametrize(("sigma", "power"), [(0.001, 1), (0.01, 0.7), (0.03, 1.0), (0.004, 1.6)])
def test_noise_and_response_are_measured(sigma, power):
    rng = np.random.default_rng(0)
    pictures = matte_ball(96) ** power + rng.normal(0, sigma, (25, 96, 96))
    points = torch.tensor(pictures)[:, None].float()
    example = dataclasses.replace(simulate(LAMPS, rng), points=points, view=points[:2, 0])
    assert realism.noise(example) == pytest.approx(sigma, rel=0.1)
    assert realism.exponent(example) == pytest.approx(power, rel=0.08)


def test_a_grid_has_the_papers_four_sections():
    plan = plan_stack(StackPlanConfig(0.5, 2, None, 5, "grid"), 50, 36, (), 4)
    frames = [
        Frame(Path(str(i)), f.focus_m, f.f_number, 2**f.longer, 100, f.ev)
        for i, f in enumerate(plan)
    ]
    sections = leave_out.sections(frames)
    apertures = {name: {f.f_number for f in section} for name, section in sections.items()}
    assert apertures == {"F_S": {2}, "F_M": {4}, "F_L": {8}, "F_V": {2, 4, 8}}
    assert len({frame.shutter_s for frame in sections["F_V"]}) == 1
    for section in sections.values():
        for inputs in leave_out.folds(section, 30, 3):
            assert (len({f.focus_m for f in inputs}), len({f.ev for f in inputs})) == (5, 3)


@given(st.integers(3, 60), st.sampled_from(["focus_m", "ev"]))
def test_folds_keep_the_ends_and_leave_something_out(count, setting):
    frames = [Frame(Path(str(i)), **{setting: 1.0 + i}) for i in range(count)]
    folds = leave_out.folds(frames[::-1], 0, 3)
    assert len(folds) >= min(count - 2, 2)
    for inputs in folds:
        assert (inputs[0], inputs[-1], len(set(inputs))) == (
            frames[0],
            frames[-1],
            min(5, count - 1),
        )


def test_bad_input_is_refused_before_any_work(afterlens, ball_set, stack_folder, tmp_path):
    for arguments, cause in (
        ((tmp_path / "none",), "does not exist"),
        ((ball_set, "--focus", 1), "exactly one stack"),
        ((stack_folder, "--folds", 9), "from 1 to 3"),
        ((stack_folder, "--out", ball_set), "already exists"),
    ):
        status, _, error = afterlens("validate", "--out", tmp_path / "r", *arguments)
        assert (status, cause in error, (tmp_path / "r").exists()) == (1, True, False)
