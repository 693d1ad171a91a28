"""What a released version wrote must open whole. Add to `stored`, and never change it."""

import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest

from afterlens.study.config import StudyConfig
from afterlens.study.run import run_studies
from afterlens.study.tables import tables
from afterlens.study.trials import Outcome, Trial
from imaging.display import Display
from imaging.folders import read_manifest
from imaging.open_lights import open_lights
from imaging.open_stack import open_stack
from imaging.photographs import shown
from imaging.refocus_files import load_result, save_result
from imaging.relight_render import relight
from imaging.relight_shots import Lamp
from imaging.relit_files import load_relit
from learning.datasets import LightSetDataset
from learning.relight import encode
from learning.relight.apply import apply, load_any
from learning.relight.config import ModelConfig, TrainConfig
from learning.relight.patterns import display_light
from learning.relight.train import train_model
from learning.taf.evaluate import evaluate
from learning.taf.resize import resized
from synthgen.audit import check
from synthgen.recipe import load_recipe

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
    assert (result.unexplained, result.camera.frames[0].psnr_db) == (None, None)
    assert evaluate(open_stack(STORED / "stack-1"), result)["novel_psnr"] > 30


def test_result_version_2_keeps_its_gamut_its_exif_and_its_misfit():
    result = load_result(STORED / "result-2")
    assert result.framed(result.radiance)[4, 4] == pytest.approx([0.612, -0.021, -0.01], abs=0.001)
    assert dict(result.source.exif) == {"Image.Model": "Stored", "Photo.FNumber": "28/10"}
    assert shown(result, result.framed(result.radiance))[4, 4] == pytest.approx(
        [0.8, 0, 0], abs=0.1
    )
    assert (result.camera.frames[1].psnr_db, result.camera.frames[1].unexplained) == (31, 0.25)
    assert (result.unexplained[:12].min(), result.unexplained[12:].max()) == (1, 0)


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


def test_dataset_and_light_set_version_1():
    found = check(STORED / "dataset-1")
    assert (found.splits["train"], found.damaged, found.missing) == (1, {}, [])
    item = LightSetDataset(STORED / "dataset-1")[0]
    assert (item["tile"].shape, item["intrinsics"][0, 2]) == ((32, 3, 12, 18), 9)
    assert open_lights(STORED / "dataset-1/00000").rig.width_m == 0.493


def test_relight_model_and_result_version_1(tmp_path):
    model = ModelConfig(model=STORED / "relight-model-1.safetensors")
    apply(STORED / "dataset-1/00000", tmp_path / "r", model)
    lamp = [Lamp(0.3, -0.2, 2)]
    stored, fresh = (
        relight(load_relit(p), lamp) for p in (STORED / "relight-result-1", tmp_path / "r")
    )
    assert fresh == pytest.approx(stored, rel=1e-3, abs=1e-4)
    assert (stored.mean(), stored.std()) == pytest.approx((0.15308, 0.11557), rel=1e-3)


def test_a_training_run_of_the_papers_method_version_1(tmp_path):
    run = shutil.copytree(STORED / "relight-training-1", tmp_path / "run")
    config = TrainConfig(steps=2, method="D", widths=(2, 4), patch_px=16)
    model = load_any(train_model([], run, config, Display()))
    assert (run / "log.jsonl").read_bytes() == (
        STORED / "relight-training-1/log.jsonl"
    ).read_bytes()
    assert display_light(model, (90, 48)).mean() == pytest.approx(0.068863, rel=1e-3)


def test_a_recipe():
    recipe = load_recipe(STORED / "recipe-1.toml")
    assert (recipe.kind, recipe.count, recipe.settings()["lighting"]) == ("taf", 10, "mixed")


def test_fields_version_1_still_enlarge_their_result():
    result = load_result(STORED / "result-fields-1")
    large = resized(dataclasses.replace(result, radiance=0 * result.radiance), 216)
    assert large.framed(large.radiance)[1::3, 1::3] == pytest.approx(
        result.framed(result.radiance), rel=2e-3
    )


def test_a_study_version_1_is_continued_and_tabulated(tmp_path):
    study = shutil.copytree(STORED / "study-1", tmp_path / "study")
    assert run_studies([], study, StudyConfig(size=(288, 192), samples=24)) == {}
    figures = read_manifest(next(study.glob("fits/*/figures.json")), "afterlens.study", 1)
    assert "| F_M | 31.48 |" in tables(
        "sampling", [Outcome(Trial("", "F_M", None), study, figures)]
    )


def test_a_field_written_in_bands_is_the_stored_one(tmp_path, monkeypatch):
    monkeypatch.setattr(encode, "_TILE_PX", 8)
    model = ModelConfig(model=STORED / "relight-model-1.safetensors")
    apply(STORED / "dataset-1/00000", tmp_path / "r", model)
    stored, fresh = (load_relit(p).planes for p in (STORED / "relight-result-1", tmp_path / "r"))
    assert fresh == pytest.approx(stored, rel=1e-3, abs=1e-3)
