"""Things that move appear once, whole and in their own colour."""

import cv2
import numpy as np
import pytest
from cards import FOCUS_M
from test_fit import sharpness_db
from test_real_stacks import write_codes

from imaging.open_stack import open_stack
from imaging.stack import StackOptions
from learning.taf.config import FitConfig
from learning.taf.fit import fit

BLUE = np.array([0.01, 0.03, 0.2])


def with_walker(light, x):
    return cv2.ellipse(light.copy(), (x, 40), (7, 22), 0, 0, 360, BLUE.tolist(), -1)


def walkers(result):
    """The area of each blue thing, and their colour."""
    light = result.framed(result.radiance)
    blue = light[..., 2] > 4 * light[..., 1]
    return cv2.connectedComponentsWithStats(np.uint8(blue))[2][1:, 4], np.median(light[blue], 0)


@pytest.mark.parametrize("frame", [0, 2, 4])
@pytest.mark.parametrize("config", [None, FitConfig(depth_megapixels=0.01)])
def test_a_thing_in_one_frame_of_a_sweep_is_left_out(tmp_path, cards, frame, config):
    folder = cards.write(tmp_path / "s")
    write_codes(folder / f"img{frame + 8}.png", with_walker(cards.light(FOCUS_M[frame], 2), 60))
    result = fit(open_stack(folder), config)
    assert sharpness_db(result, cards) > (34 if config else 37)
    assert result.unexplained[30:50, 57:63].min() > 0.9 > 0.1 > result.unexplained[:, 100:].mean()


@pytest.mark.parametrize("step_px", [8, 25])
@pytest.mark.parametrize("bracket", [True, False])
def test_a_walker_in_every_frame_appears_once(tmp_path, cards, bracket, step_px):
    ev = np.linspace(-3, 1, 5) * bracket
    for index, focus_m in enumerate(FOCUS_M):
        light = cards.light() if bracket else cards.light(focus_m, 2)
        write_codes(
            tmp_path / f"{index}.png", with_walker(light, 25 + step_px * index) * 2 ** ev[index]
        )
    result = fit(open_stack(tmp_path, StackOptions(ev=tuple(ev))))
    areas, colour = walkers(result)
    assert areas == pytest.approx([np.pi * 7.5 * 22.5], rel=0.1)
    assert colour == pytest.approx(BLUE, rel=0.15)
    assert any("where things moved" in note for note in result.notes)
