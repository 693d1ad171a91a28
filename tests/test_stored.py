"""What a released version wrote must open whole. Add to `stored`, and never change it."""

from pathlib import Path

import numpy as np
import pytest

from imaging.open_stack import open_stack
from imaging.refocus_files import load_result, save_result
from learning.taf.evaluate import evaluate

STORED = Path(__file__).parent / "stored"


def test_stack_version_1():
    stack = open_stack(STORED / "stack-1")
    assert (stack.focal_length_mm, stack.sensor_width_mm) == pytest.approx((50, 36))
    assert stack.known("focus_m") == [0.5, 1, np.inf]
    assert stack.known("ev") == pytest.approx([0, -2, 1])
    assert len(stack.novel) == 1


def test_result_version_1_still_predicts_its_stack():
    result = load_result(STORED / "result-1")
    assert (result.depth_kind, result.window[2:]) == ("metric", (72, 48))
    assert result.depth.size > 72 * 48
    assert evaluate(open_stack(STORED / "stack-1"), result)["novel_psnr"] > 30


def test_a_result_survives_saving(result, tmp_path):
    save_result(result, tmp_path / "r")
    loaded = load_result(tmp_path / "r")
    assert loaded.radiance == pytest.approx(result.radiance, rel=1e-3, abs=1e-6)
    assert (loaded.depth == result.depth).all()
    assert loaded.confidence == pytest.approx(result.confidence, abs=0.003)
    assert loaded.camera.tone.linear == pytest.approx(result.camera.tone.linear, abs=1e-8)
    assert (loaded.window, loaded.camera.frames, loaded.camera.breathing) == (
        result.window,
        result.camera.frames,
        result.camera.breathing,
    )
