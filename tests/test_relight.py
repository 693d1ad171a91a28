"""The default method, from photographs to pictures, with the shipped model."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from imaging.display import Display
from imaging.exr import read_exr, write_exr
from imaging.open_lights import open_lights
from imaging.pattern_photos import mix_photographs
from imaging.pictures import read_photo
from imaging.relight_render import relight
from imaging.relight_shots import Lamp
from imaging.relit_files import load_relit
from learning.relight import encode as encoding
from learning.relight.apply import apply
from learning.relight.encode import encode
from learning.relight.examples import view_rays
from learning.relight.model import Model
from learning.relight.model_header import shipped
from learning.relight.patterns import write_patterns
from synthgen import materials, scenes, shapes
from synthgen.config import LightSetConfig
from synthgen.light_sets import render_light_set

MODEL = Model.load()


@pytest.fixture(scope="module")
def ball(tmp_path_factory):
    """A glossy red ball: its light set, with photographs of the display-ready patterns."""
    folder, rng = tmp_path_factory.mktemp("ball"), np.random.default_rng(0)
    scene = scenes.empty_scene()
    scene.camera.data.lens = 70
    material, shader = materials.principled("glaze")
    shader.inputs["Base Color"].default_value = (0.4, 0.05, 0.03, 1)
    shader.inputs["Roughness"].default_value = 0.25
    shapes.add(scene, shapes.shape("ball", rng), (0, 0.45, 0), size=0.1, material=material)
    write_patterns(MODEL, folder / "patterns")
    patterns = tuple(sorted((folder / "patterns").glob("[0-9].png")))
    config = LightSetConfig(8, patterns=patterns, size=(65, 63), samples=24)
    render_light_set(scene, folder / "set", config, Display(), rng, 0.4)
    apply(folder / "set" / "photos", folder / "result")
    return folder


def test_the_shipped_weights_are_small():
    assert (
        sum(path.stat().st_size for path in shipped(Display()).parent.glob("*.safetensors")) < 5e6
    )


def test_the_default_beats_interpolation_and_any_linear_map(afterlens, ball):
    status, output, _ = afterlens("relight", "evaluate", ball / "set", "--json")
    figures = json.loads(output)
    assert status == 0
    assert figures["psnr"] > max(figures["method_a"] + 6, figures["linear_best"] + 3)
    assert figures["psnr_colour"] > figures["method_a"] + 6


def test_one_white_highlight_moves_with_the_light(ball):
    relit, columns = load_relit(ball / "result"), []
    for x in (-0.6, -0.3, 0, 0.3, 0.6):
        picture = relight(relit, [Lamp(x, 0)])
        blue = picture[..., 2]
        assert cv2.connectedComponents(np.uint8(blue > blue.max() / 3))[0] == 2  # and the rest
        assert blue.max() > 0.6 * picture[..., 0].max()
        columns.append(np.average(np.arange(65), weights=(blue**4).sum(0)))
    assert (np.diff(columns) > 1).all()


def test_normals_and_albedo(ball):
    truth, found = (
        read_exr(p, "RGB") for p in (ball / "set/truth/normals.exr", ball / "result/normals.exr")
    )
    inside = truth[..., 2] > 0.5
    assert np.median(np.degrees(np.arccos((truth * found).sum(-1)[inside].clip(max=1)))) < 8
    albedo = read_exr(ball / "result/albedo.exr", "RGB")[inside]
    assert np.median(albedo[:, 1] / albedo[:, 0]) == pytest.approx(0.125, abs=0.04)
    assert np.ptp(np.percentile(albedo[:, 0], [15, 85])) < 0.35 * np.median(albedo[:, 0])


def test_showing_a_pattern_gives_its_photograph_back(afterlens, ball, tmp_path):
    for number in (1, 4):
        out, pattern = tmp_path / f"{number}.exr", ball / "patterns" / f"{number}.png"
        assert (
            afterlens("relight", "render", ball / "result", "--pattern", pattern, "--out", out)[0]
            == 0
        )
        photo = read_exr(ball / "set" / "photos" / f"{number - 1:03d}.exr", "RGB")
        assert abs(read_exr(out, "RGB") - photo).mean() < 0.08 * photo.mean()


def test_exposure_scales_the_result_and_tiles_leave_no_seam(ball, monkeypatch):
    photos = mix_photographs(open_lights(ball / "set"), MODEL.patterns).light
    photos = np.stack([cv2.resize(photo, (301, 141)) for photo in photos])
    rays, lamps = view_rays(141, 301, 29).numpy(), [Lamp(0.3, -0.2)]
    whole = relight(encode(MODEL, photos, rays).relit, lamps)
    for gain in (1e-6, 3e4):
        scaled = relight(encode(MODEL, photos * np.float32(gain), rays).relit, lamps)
        assert scaled / gain == pytest.approx(whole, rel=2e-3, abs=1e-4)
    monkeypatch.setattr(encoding, "_TILE_PX", 80)
    assert relight(encode(MODEL, photos, rays).relit, lamps) == pytest.approx(
        whole, rel=0.01, abs=1e-3
    )


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_other_devices_agree_with_the_cpu(ball, device):
    if not getattr(torch, device).is_available():
        pytest.skip(f"no {device} device")
    photos = mix_photographs(open_lights(ball / "set"), MODEL.patterns).light
    found = [
        encode(Model.load(), photos, view_rays(63, 65, 29).numpy(), device=d)
        for d in ("cpu", device)
    ]
    assert relight(found[1].relit, [Lamp(0, 0)]) == pytest.approx(
        relight(found[0].relit, [Lamp(0, 0)]), abs=0.02
    )


def test_lights_add_up_and_take_colour_strength_and_exposure(afterlens, ball, tmp_path):
    def rendered(*options):
        arguments = (ball / "result", "--out", tmp_path / "a.exr", "--overwrite", *options)
        assert afterlens("relight", "render", *arguments)[0] == 0
        return read_exr(tmp_path / "a.exr", "RGB")

    left, right = rendered("--light", -0.5, 0), rendered("--light", 2, "0,5", "size=3")
    both = rendered(
        "--light", -0.5, 0, "colour=#FF0000", "--light", 2, 0.5, "strength=2", "size=3", "--ev", -1
    )
    assert both == pytest.approx(left * (0.5, 0, 0) + right, rel=0.01, abs=0.003)


def test_an_hdri_says_how_much_the_rig_covers(afterlens, ball, tmp_path):
    sky = np.zeros((32, 64, 3), np.float32)
    sky[12, 0] = sky[12, 32] = 100  # above and behind the camera, and behind the ball
    write_exr(tmp_path / "sky.exr", "RGB", sky)
    status, output, _ = afterlens(
        "relight",
        "render",
        ball / "result",
        "--hdri",
        tmp_path / "sky.exr",
        "--out",
        tmp_path / "a.png",
    )
    assert (status, "covers 50.0%" in output) == (0, True)
    assert read_photo(tmp_path / "a.png").codes.mean() > 10


def test_a_light_path_is_a_folder_of_frames(afterlens, ball, tmp_path):
    path = ("--frames", 3, "--path", -1, 0, 1, 0, "--format", "exr")
    assert afterlens("relight", "render", ball / "result", *path, "--out", tmp_path / "f")[0] == 0
    middle = relight(load_relit(ball / "result"), [Lamp(0, 0)])
    assert read_exr(tmp_path / "f" / "0001.exr", "RGB") == pytest.approx(middle, rel=2e-3, abs=1e-5)


def test_mistakes_name_their_cause_and_leave_nothing(afterlens, ball, tmp_path):
    out, result, photos = tmp_path / "out.png", ball / "result", ball / "set" / "photos"
    (tmp_path / "cut").write_bytes(shipped(Display()).read_bytes()[:-99])
    (tmp_path / "dark").mkdir()
    for index in range(6):
        cv2.imwrite(str(tmp_path / "dark" / f"{index}.png"), np.zeros((8, 8), np.uint8))
    lamps = shipped(Display()).with_stem("lamps")
    for arguments, cause in (
        (("render", result), "there is no light"),
        (("render", result, "--light", 0), "needs X and Y"),
        (("render", result, "--light", 0, 0, "red"), "colour=RRGGBB"),
        (("render", result, "--hdri", photos / "000.exr"), "twice as wide"),
        (("render", photos, "--light", 0, 0), "not the result of"),
        (("apply", ball / "set" / "point"), "holds 8 photographs"),
        (("apply", tmp_path / "dark"), "are black"),
        (("apply", photos, "--model", tmp_path / "cut"), "damaged"),
        (("apply", ball / "set", "--model", lamps), "another rig: it is for 80 lamps"),
        (("train", ball / "set", "--distance", 1), "its own rig"),
    ):
        status, _, error = afterlens("relight", *arguments, "--out", out)
        assert (status, cause in error, out.exists()) == (1, True, False), error
    assert "already exists" in afterlens("relight", "apply", photos, "--out", result)[2]


def test_the_manuals_python_runs(ball, tmp_path, monkeypatch):
    shutil.copytree(ball / "set" / "photos", tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    text, names = (Path(__file__).parents[1] / "docs" / "relight.md").read_text("utf-8"), {}
    exec(text.split("```python")[1].split("```")[0], names)
    assert names["picture"].shape == (63, 65, 3)


def test_the_encoder_gives_the_same_without_gradients():
    surveyed = torch.rand(2, 24, 31 + 32 + 7, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        quick = MODEL.encoder.describe(surveyed)
    torch.testing.assert_close(quick, MODEL.encoder.describe(surveyed), rtol=1e-3, atol=1e-4)
