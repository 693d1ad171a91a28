import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from afterlens.demo import run_demo
from imaging.exr import read_exr
from imaging.pictures import read_photo
from imaging.refocus_files import load_result
from learning.taf.fast.networks import Networks
from synthgen.config import LightSetConfig, StackConfig


def test_help_loads_nothing_heavy():
    code = "import sys, afterlens.cli as c; c.build_parser().format_help(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "bpy", "cv2"} & set(loaded)


@pytest.mark.parametrize(
    "command",
    [
        "demo",
        "doctor",
        "synth taf",
        "synth rgbd",
        "synth run",
        "synth recipe",
        "synth check",
        "synth sheet",
        "extension",
        "calibrate display",
        "calibrate lens",
        "capture display",
        "capture taf",
        "validate",
        "synth display",
        "relight train",
        "relight patterns",
        "relight apply",
        "relight render",
        "relight evaluate",
        "relight compare",
        "taf fit",
        "taf render",
        "taf evaluate",
        "taf train",
    ],
)
def test_every_command_has_help(afterlens, command):
    status, output, _ = afterlens(*command.split(), "--help")
    assert status == 0
    assert output.startswith(f"usage: afterlens {command}")


def test_fit_then_predict_a_frame_left_out(afterlens, stack_folder, tmp_path):
    out = tmp_path / "résultat 1"
    status, _, progress = afterlens(
        "taf", "fit", stack_folder, "--out", out, "--leave-out", "img10.png", "--progress", "json"
    )
    fractions = [json.loads(line)["fraction"] for line in progress.splitlines()]
    assert (status, fractions[-1], fractions) == (0, 1, sorted(fractions))
    assert {path.name for path in out.iterdir()} == {
        "result.json",
        "all_in_focus.exr",
        "unexplained.png",
        "depth.exr",
        "surround.exr",
        "confidence.png",
        "preview.png",
        "depth.png",
    }
    figures = json.loads(afterlens("taf", "evaluate", stack_folder, out, "--json")[1])
    assert [frame["file"] for frame in figures["novel"]] == ["img10.png"]
    assert figures["novel_psnr"] > 37
    assert "img10.png: " in afterlens("taf", "evaluate", stack_folder, out)[1]


def test_evaluate_agrees_with_the_scorer(afterlens, shared, tmp_path):
    stack, out = shared / "data/stacks/room_hdr_19", tmp_path / "result"
    afterlens("taf", "fit", stack, "--out", out)
    for index, (focus, f_number, ev) in enumerate([(1.4286, 2, -0.5), (2, 4, 0.5)]):
        picture = tmp_path / f"frame_{index}.png"
        afterlens(
            "taf",
            "render",
            out,
            "--focus",
            focus,
            "--f-number",
            f_number,
            "--ev",
            ev,
            "--out",
            picture,
        )
    scored = json.loads(
        subprocess.check_output(
            [sys.executable, shared / "bench/score_stack.py", stack, out, tmp_path]
        )
    )
    figures = json.loads(afterlens("taf", "evaluate", stack, out, "--json")[1])
    assert {name: figures[name] for name in scored} == pytest.approx(scored, rel=1e-3, abs=1e-4)


def test_pictures_and_sweeps(afterlens, result_folder, tmp_path):
    for name, ev in (("a.exr", 0), ("b.exr", 3), ("c.png", 0), ("d.JPG", 0), ("e.tif", 0)):
        assert (
            afterlens(
                "taf",
                "render",
                result_folder,
                "--focus",
                "50cm",
                "--ev",
                ev,
                "--out",
                tmp_path / name,
            )[0]
            == 0
        )
    linear = read_exr(tmp_path / "a.exr", "RGB")
    assert read_exr(tmp_path / "b.exr", "RGB") == pytest.approx(8 * linear, rel=1e-3)
    codes = 255 * load_result(result_folder).camera.tone.encode(linear)
    for name, scale in (("c.png", 1), ("d.JPG", 1), ("e.tif", 257)):
        assert abs(read_photo(tmp_path / name).codes / scale - codes).mean() < 1.5
    afterlens(
        "taf",
        "render",
        result_folder,
        "--focus",
        0.5,
        "--to-focus-at",
        10,
        10,
        "--frames",
        3,
        "--out",
        tmp_path / "pull",
    )
    frames = sorted((tmp_path / "pull").iterdir())
    assert [path.name for path in frames] == ["0000.png", "0001.png", "0002.png"]
    assert (
        abs(read_photo(frames[0]).codes - read_photo(tmp_path / "c.png").codes.astype(int)).max()
        <= 1
    )


def test_nothing_is_overwritten_unasked(afterlens, stack_folder, result_folder, tmp_path):
    mine = tmp_path / "mine.png"
    mine.write_text("mine")
    for command in (
        ("taf", "render", result_folder, "--out", mine),
        ("taf", "render", result_folder, "--frames", 2, "--out", tmp_path),
        ("taf", "fit", stack_folder, "--out", tmp_path),
        ("synth", "taf", "--out", tmp_path),
        ("demo", tmp_path),
    ):
        status, _, error = afterlens(*command)
        assert status == 1
        assert "already exists" in error
    assert (
        afterlens("taf", "render", result_folder, "--out", mine, "--overwrite", "--focus", 0.01)[0]
        == 1
    )
    assert (list(tmp_path.iterdir()), mine.read_text()) == ([mine], "mine")
    assert afterlens("taf", "render", result_folder, "--out", mine, "--overwrite")[0] == 0
    assert read_photo(mine).codes.shape == (128, 192, 3)


@pytest.mark.parametrize("name", ["result.json", "depth.exr", "surround.exr", "confidence.png"])
def test_a_damaged_result_names_the_file(afterlens, result_folder, tmp_path, name):
    copy = shutil.copytree(result_folder, tmp_path / "r")
    (copy / name).write_bytes((copy / name).read_bytes()[:900])
    status, _, error = afterlens("taf", "render", copy, "--out", tmp_path / "a.png")
    assert status == 1
    assert name in error.splitlines()[-1]


def test_the_demo_leaves_a_page_of_pictures(tmp_path):
    page = run_demo(
        tmp_path / "demo",
        StackConfig(novel=1, size=(96, 64), samples=4),
        LightSetConfig(size=(96, 64), samples=2),
    )
    sources = re.findall(r'src="([^"]+)"', page.read_text(encoding="utf-8"))
    assert {
        "stack/frames/004.png",
        "result/depth.png",
        "result/preview.png",
        "pull.webp",
        "moving.webp",
    } < set(sources)
    for source in sources:
        with Image.open(page.parent / source) as image:
            assert np.std(image) > 2
            assert getattr(image, "n_frames", 1) > 20 or source != "pull.webp"


def test_training_makes_weights_and_continues(afterlens, tmp_path):
    scenes, run = tmp_path / "scenes", tmp_path / "run"
    assert (
        afterlens(
            "synth", "rgbd", "--out", scenes, "--count", 2, "--size", 160, 128, "--samples", 1
        )[0]
        == 0
    )
    command = (
        "taf",
        "train",
        scenes,
        "--out",
        run,
        "--examples",
        4,
        "--depth-steps",
        40,
        "--polish-steps",
        3,
    )
    status, _, progress = afterlens(*command, "--progress", "json")
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", progress)]
    assert status == 0
    assert losses[39] < 0.9 * losses[0]
    weights = Networks.load(run / "networks.safetensors").state_dict()
    assert "loss" not in afterlens(*command, "--progress", "json")[2]
    assert all(
        weights[k].equal(v)
        for k, v in Networks.load(run / "networks.safetensors").state_dict().items()
    )
    assert "other settings" in afterlens(*command, "--examples", 5)[2]


def test_the_manuals_python_runs(stack_folder, tmp_path, monkeypatch):
    shutil.copytree(stack_folder, tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    for page in ("refocus.md", "synth.md"):
        text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
        exec(text.split("```python")[1].split("```")[0], {})
    assert {path.name for path in tmp_path.iterdir()} == {
        "photos",
        "result",
        "shot.png",
        "sharp.tif",
        "cropped.jpg",
        "pull",
        "stack",
    }
