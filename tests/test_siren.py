import dataclasses
import json

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from test_fit import depth_error, sharpness_db
from torch import nn

from imaging.errors import InputError
from imaging.open_stack import open_stack
from imaging.pictures import read_header
from imaging.refocus_files import load_result, save_result
from imaging.tone import CODES, ToneCurve, srgb_encode
from learning.metrics import psnr
from learning.taf.calibrate.first_look import first_calibration
from learning.taf.calibrate.reduced import read_reduced
from learning.taf.config import FitConfig
from learning.taf.fit import fit
from learning.taf.ops.warps import shrink
from learning.taf.physics.disk import disk_taps
from learning.taf.resize import resized
from learning.taf.siren import objective, presets, sines
from learning.taf.siren.fields import Fields
from learning.taf.siren.files import from_bytes
from learning.taf.siren.perceptual import BLOCKS, Perceptual
from learning.taf.siren.presets import PRESETS, Shape, Shapes
from learning.taf.siren.sines import Siren
from learning.taf.siren.solve import starting_fields
from learning.taf.siren.tone_mapper import ToneMapper, srgb_codes

TINY = Shapes(Shape(24, 1), Shape(16, 1), Shape(8, 1))


@pytest.fixture
def tiny(monkeypatch):
    """The paper's schedule on small networks."""
    monkeypatch.setitem(
        presets.PRESETS, "paper", dataclasses.replace(PRESETS["paper"], shapes=TINY)
    )
    return FitConfig(method="siren", preset="paper", iterations=2, depth_megapixels=0.01)


@pytest.fixture(scope="module")
def calibration(stack_folder):
    stack = open_stack(stack_folder)
    frames = read_reduced([frame.path for frame in stack.frames], 2)
    return first_calibration(stack, frames, 192, FitConfig())


@pytest.fixture(scope="module")
def fitted(stack_folder):
    small = Shapes(Shape(96, 2, 60), Shape(48, 2), Shape(8, 1, 3))
    with pytest.MonkeyPatch.context() as patch:
        preset = dataclasses.replace(PRESETS["practical"], shapes=small, patch_px=24)
        patch.setitem(presets.PRESETS, "practical", preset)
        return fit(open_stack(stack_folder), FitConfig(method="siren", iterations=160))


def test_the_papers_networks_have_the_releases_sizes():
    fields = Fields(PRESETS["paper"].shapes, 5)
    counts = [sum(p.numel() for p in part.parameters()) for part in fields.children()]
    hidden = 256 * 257
    assert counts == [
        3 * 256 + 4 * hidden + 3 * 257,
        3 * 256 + 4 * hidden + 257,
        4 * 256 + 2 * hidden + 2 * 257,
        2 * 256 + 257,
    ]


def test_a_siren_is_its_formula_and_its_jacobian_is_autograds():
    torch.manual_seed(0)
    siren, points = Siren(3, 2, Shape(16, 2)).double(), torch.rand(2100, 3).double()
    plain = points
    for layer in siren.layers[:-1]:
        plain = (30 * layer(plain)).sin()
    torch.testing.assert_close(siren(points), siren.layers[-1](plain))
    automatic = torch.autograd.functional.jacobian(lambda p: siren(p).sum(0), points[:9])
    torch.testing.assert_close(siren.jacobian(points[:9]), automatic.permute(1, 2, 0))
    rough = siren.float()(points.float(), torch.bfloat16)
    assert 0 < (rough - siren(points.float())).std() < 0.03 * rough.std()


def test_the_tone_mapper_is_a_plain_two_layer_network():
    torch.manual_seed(0)
    mapper, light = ToneMapper().double(), (3 * torch.randn(500).double()).requires_grad_()
    units = nn.functional.leaky_relu(light[:, None] * mapper.w + mapper.b)
    plain = (1 + (2 * (units @ mapper.v + mapper.c)).tanh()) / 2
    torch.testing.assert_close(mapper(light), plain)
    wrt = [light, *mapper.parameters()]
    torch.testing.assert_close(
        *(torch.autograd.grad(x.square().sum(), wrt) for x in (mapper(light), plain)),
        rtol=1e-5,
        atol=1e-6,
    )


@pytest.mark.parametrize("name", ["srgb", "contrast", "gamma", "linear"])
def test_a_tone_mapper_takes_a_curve_and_gives_it_back(name):
    mapper, tone = ToneMapper(), ToneCurve.named(name)
    mapper.match(tone)
    codes = mapper(torch.from_numpy(tone.linear[:, 0].copy()).float()).detach().numpy()
    assert codes == pytest.approx(CODES, abs=0.6 / 255)
    found, white = mapper.curve(3.0)
    assert white == pytest.approx(1, abs=0.01)
    assert found.encode(tone.linear) == pytest.approx(tone.encode(tone.linear), abs=1 / 255)


@pytest.mark.parametrize("seed", range(6))
def test_any_tone_mapper_gives_a_rising_curve_up_to_white(seed):
    torch.manual_seed(seed)
    mapper = ToneMapper()
    mapper.make_rising()
    linear = mapper.curve(0.7)[0].linear
    assert mapper(torch.tensor([0.0, 1.0])).diff() > 0
    assert (np.diff(linear, axis=0) >= 0).all()
    assert linear[-1] == pytest.approx(1)


def test_the_explicit_tone_mapper_is_equation_3():
    light = torch.linspace(0, 1.5, 999)
    assert srgb_codes(light).numpy() == pytest.approx(srgb_encode(light.numpy()), abs=2e-4)


@pytest.mark.parametrize("middle", [-7.0, 0.0, 4.0])
def test_the_layered_blur_is_a_disk_at_each_pixel_of_a_smooth_surface(middle):
    rng = np.random.default_rng(0)
    radiance = cv2.GaussianBlur(rng.random((40, 56, 3), np.float32), (0, 0), 1)
    blur_px = np.float32(middle + np.linspace(-3, 3, 56) + np.linspace(-1, 1, 40)[:, None])
    wide, plain = np.pad(radiance, ((6, 6), (6, 6), (0, 0)), "edge"), np.empty_like(radiance)
    for y, x in np.ndindex(blur_px.shape):
        taps = disk_taps(torch.tensor(blur_px[y, x]), 6).numpy()
        plain[y, x] = np.tensordot(taps, wide[y : y + 13, x : x + 13])
    fast = objective.blurred(torch.from_numpy(radiance).movedim(-1, 0), torch.from_numpy(blur_px))
    assert (fast.movedim(0, -1).numpy() - plain).std() < 0.04 * (radiance - plain).std() + 1e-3


@pytest.mark.parametrize("windows", [[(1, 0, 0, 16, 24)], [(0, 2, 3, 12, 12), (4, 1, 9, 12, 12)]])
def test_the_whole_losss_gradients_match_finite_differences(calibration, tiny, windows):
    """Through flow, fields, focus, blur, exposure and the tone mapper."""
    fields = starting_fields(calibration, tiny, None).double()
    fields.depth.start_at(0.1, 8)
    loss = objective.Objective(fields, calibration, 2, None, True, None)

    def value():
        return loss.loss(windows, np.random.default_rng(0))

    value().backward()
    generator = torch.Generator().manual_seed(0)
    for name, weight in fields.named_parameters():
        step = 1e-3 if name.startswith("focus") else 1e-7
        nudge = step * torch.randn(weight.shape, generator=generator, dtype=torch.float64)
        with torch.no_grad():
            weight += nudge
            above = value()
            weight -= 2 * nudge
            change = (above - value()) / 2
            weight += nudge
        assert change != 0, name
        assert float((weight.grad * nudge).sum()) == pytest.approx(float(change), rel=2e-3), name


def test_the_papers_schedule_lowers_its_loss(stack_folder, tiny):
    losses = []

    def watch(step, _):
        if step.startswith("loss"):
            losses.append(float(step.split()[1]))

    fit(open_stack(stack_folder), dataclasses.replace(tiny, iterations=20), watch)
    assert len(losses) == 20 * 5
    assert losses[-1] < 0.8 * losses[4]


def test_an_interrupted_fit_resumes_exactly(stack_folder, tiny, tmp_path):
    stack, saved = open_stack(stack_folder), dataclasses.replace(tiny, checkpoint=tmp_path / "c")
    fit(stack, dataclasses.replace(saved, iterations=1))
    steps = []
    resumed, whole = fit(stack, saved, lambda step, _: steps.append(step)), fit(stack, tiny)
    assert sum(step.startswith("loss") for step in steps) == 5
    assert resumed.fields == whole.fields
    with pytest.raises(InputError, match="other settings"):
        fit(stack, dataclasses.replace(saved, flow=False))
    (tmp_path / "c/stage-0.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        fit(stack, saved)


def test_the_practical_preset_recovers_the_scene(fitted, result, cards):
    assert (fitted.depth_kind, fitted.window[2:]) == ("metric", (192, 128))
    assert sharpness_db(fitted, cards) > 33
    assert depth_error(fitted, cards) < 0.04
    for ours, theirs in zip(fitted.camera.frames, result.camera.frames, strict=True):
        assert (ours.scale, ours.ev) == pytest.approx((theirs.scale, theirs.ev), abs=0.01)
    assert fitted.confidence.mean() > 0.6


def test_saved_networks_render_at_any_size(fitted, tmp_path):
    save_result(fitted, tmp_path / "r")
    loaded = load_result(tmp_path / "r")
    large = resized(dataclasses.replace(loaded, radiance=loaded.radiance * 0), 3 * 192)
    middles = large.framed(large.radiance)[1::3, 1::3]
    assert middles == pytest.approx(fitted.framed(fitted.radiance), rel=2e-3)
    for damaged in (loaded.fields[:-9], loaded.fields.replace(b'version\\": 1', b'version\\": 2')):
        with pytest.raises(InputError, match="damaged, or from a newer"):
            from_bytes(damaged)


@pytest.mark.parametrize("width", [64, 96, 384])
def test_pictures_render_at_any_size_with_the_same_blur(afterlens, result_folder, tmp_path, width):
    pictures = []
    for name, size in (("own.png", []), ("other.png", ["--width", width])):
        shot = ["--focus-at", 135, 62, "--f-number", 1.4, "--out", tmp_path / name]
        assert afterlens("taf", "render", result_folder, *shot, *size)[0] == 0
        pictures.append(cv2.imread(str(tmp_path / name)) / np.float32(255))
    assert read_header(tmp_path / "other.png").size == (width, round(width / 1.5))
    small, large = sorted(pictures, key=len)
    assert psnr(small[:-1], shrink(large, large.shape[1] // small.shape[1])[: len(small) - 1]) > 37


@pytest.mark.parametrize("bracket", [False, True])
def test_the_command_gives_the_usual_result(afterlens, cards, tiny, tmp_path, bracket):
    stack = cards.write(tmp_path / "s", *((0.6, 8.0, (-1, 0, 1)) if bracket else ()))
    options = [
        "--method",
        "siren",
        "--preset",
        "paper",
        "--iterations",
        1,
        "--depth-megapixels",
        0.01,
    ]
    assert afterlens("taf", "fit", stack, "--out", tmp_path / "r", *options)[0] == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r", "s"]
    assert json.loads((tmp_path / "r/result.json").read_text())["window_px"][2:] == [192, 128]
    assert afterlens("taf", "render", tmp_path / "r", "--out", tmp_path / "p.png")[0] == 0
    status, _, error = afterlens("taf", "fit", stack, "--out", tmp_path / "x", "--preset", "paper")
    assert (status, "--method siren" in error) == (1, True)


def test_the_perceptual_term_is_vgg16s_first_layers(tmp_path):
    torch.manual_seed(0)
    layers = []
    for block in BLOCKS:
        for _ in block:
            layers += [nn.Conv2d(4 if layers else 3, 4, 3, padding=1), nn.ReLU()]
        layers.append(nn.MaxPool2d(2))
    features, path = nn.Sequential(*layers), tmp_path / "vgg.safetensors"
    save_file({f"features.{k}": v for k, v in features.state_dict().items()}, path)
    a, b = torch.rand(2, 3, 16, 16)
    plain = [
        (features[:n](2 * a - 1) - features[:n](2 * b - 1)).square().mean() for n in (5, 10, 16)
    ]
    torch.testing.assert_close(Perceptual(str(path))(a, b), sum(plain) / 3)
    save_file({"other": a}, path)
    with pytest.raises(InputError, match="does not hold a VGG16"):
        Perceptual(str(path))


def test_values_worked_out_again_give_the_same_gradients(monkeypatch):
    siren, points = Siren(2, 3, Shape(8, 2)), torch.rand(3000, 2, requires_grad=True)
    gradients = []
    for kept in (10**6, 0):
        monkeypatch.setattr(sines, "_KEPT_ROWS", kept)
        gradients.append(
            torch.autograd.grad(siren(points).square().sum(), [points, *siren.parameters()])
        )
    torch.testing.assert_close(*gradients)
