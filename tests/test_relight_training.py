"""Training our method and the paper's."""

import json

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from imaging.display import Display
from imaging.errors import InputError
from imaging.open_lights import open_many
from imaging.rig import Lamps
from learning import training
from learning.relight import apply, protocol, warm_start
from learning.relight.batches import Scenes
from learning.relight.config import TrainConfig
from learning.relight.evaluate import predict
from learning.relight.examples import simulate
from learning.relight.model import Model
from learning.relight.paper import Basis, Illumination, PaperModel
from learning.relight.patterns import display_light
from learning.relight.set_examples import load_example
from learning.relight.train import train_model
from synthgen.config import LightSetConfig, SourceConfig
from synthgen.light_sets import generate

RINGS = [
    (r * np.cos(a), r * np.sin(a), (1 - r * r) ** 0.5)
    for r in (0.4, 0.8)
    for a in np.arange(9) * 0.7
]
DOME = Lamps(tuple(RINGS))


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    generate(folder, SourceConfig(count=2, seed=7), LightSetConfig(6, size=(36, 32), samples=2))
    return folder


def score(model, examples):
    return np.mean([protocol.scores(model.rig, e, predict(model, e))["psnr"] for e in examples])


def test_training_for_another_rig_and_number_improves_on_its_start(tmp_path):
    unseen = [simulate(DOME, np.random.default_rng([i, 77])) for i in range(4)]
    start = warm_start.adapted(Model.load(), DOME, 4)
    before = score(start, unseen)
    model = Model.load(train_model([], tmp_path, TrainConfig(steps=50, photographs=4), DOME))
    assert score(model, unseen) > before + 1
    assert model.patterns.shape == (4, 18)
    assert model.patterns.min() >= 0
    assert model.patterns.sum(1) == pytest.approx(1)
    assert abs(model.patterns - start.patterns).max() > 1e-3
    assert json.loads((tmp_path / "log.jsonl").read_text().splitlines()[-1])["psnr"] > 20


def test_light_sets_are_learned_from(sets, tmp_path):
    light_sets, config = open_many([sets]), TrainConfig(steps=3)
    with_sets = Model.load(train_model(light_sets, tmp_path / "a", config))
    without = Model.load(train_model([], tmp_path / "b", config))
    assert not torch.equal(with_sets.encoder.head.weight, without.encoder.head.weight)
    examples = list(map(load_example, light_sets))
    patches = Scenes(Display(), examples, 0.5, 0).patches(0, np.random.default_rng(0), 12, 32, 0)
    assert 2 < sum(patch.example.surface is None for patch in patches) < 10


def test_an_interrupted_run_continues_and_refuses_other_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_SAVE_EVERY_S", -1e9)
    monkeypatch.setattr(training, "_VALIDATION_SHARE", np.inf)
    config, fractions = TrainConfig(steps=4, method="B"), []

    def interrupt(step, fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model([], tmp_path, config, DOME, interrupt)
    with pytest.raises(InputError, match="other settings"):
        train_model([], tmp_path, TrainConfig(steps=5, method="B"), DOME)
    assert train_model([], tmp_path, config, DOME, lambda _, f: fractions.append(f)).exists()
    assert 0.5 < min(fractions) < 0.6


def test_an_rti_folder_is_trained_for_once_and_then_relit(afterlens, tmp_path, monkeypatch):
    example, folder = simulate(DOME, np.random.default_rng(3)), tmp_path / "rti"
    folder.mkdir()
    for index, picture in enumerate(example.points.float().permute(0, 2, 3, 1).clamp(0, 1).numpy()):
        cv2.imwrite(str(folder / f"{index}.png"), np.uint16(picture * 65535))
    np.savetxt(folder / "dome.lp", RINGS)
    monkeypatch.setenv("AFTERLENS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(apply, "TrainConfig", lambda device: TrainConfig(device, steps=2))
    status, output, progress = afterlens(
        "relight", "evaluate", folder, "--json", "--progress", "json"
    )
    assert (status, "training for this rig" in progress) == (0, True)
    assert {"psnr", "method_a", "linear"} < set(json.loads(output))
    status, _, progress = afterlens(
        "relight", "apply", folder, "--out", tmp_path / "r", "--progress", "json"
    )
    assert (status, "training" in progress) == (0, False)
    render = ("relight", "render", tmp_path / "r", "--out", tmp_path / "a.png", "--light")
    assert "unit circle" in afterlens(*render, 1, 1)[2]
    assert afterlens(*render, 0.3, 0.3)[0] == 0


def test_the_illumination_module_is_the_papers():
    module = Illumination("D", 6, Basis(Display()), 64)
    weights = torch.cat([w.flatten() for w in module.parameters()])
    assert len(weights) == (3 + 1) * 6 * 6  # (S + 1) P N
    assert 0.4 <= weights.min() < weights.max() <= 0.6
    module.sizes.data[0, 0], module.positions.data[0] = (
        torch.tensor([-1, 1, 3]),
        torch.tensor([2, 1, 0, 0, 0, -5]),
    )
    module.sizes.data[0, 1] = torch.tensor([0, 0, 9])
    assert module()[0, :6].tolist() == pytest.approx([0, 0.25, 0.75, 0, 0, 0.5], abs=0.03)
    assert module()[0, 6:].abs().max() == 0
    assert module.exposed(module()).sum(1).max().item() == pytest.approx(1)
    model = PaperModel(Display(), "D", 6, 256, (4, 4))
    assert display_light(model, (900, 475)).max((1, 2)) == pytest.approx(1, abs=0.03)


def test_the_papers_loss_reaches_the_patterns_of_d_alone_and_depends_on_the_light():
    example = simulate(DOME, np.random.default_rng(0))
    patches = Scenes(DOME, [example], 1, 0).patches(0, np.random.default_rng(0), 2, 32, 1)
    for method, count in (("B", 6), ("C", 5), ("D", 5), ("E", 18)):
        model = PaperModel(DOME, method, 5, 32, (8, 8, 8))
        model.loss(patches, np.random.default_rng(0)).backward()
        assert len(model.illumination()) == count
        assert (model.illumination.sizes.grad is not None) == (method == "D")
    found = model.predict(example)
    assert found.shape == (18, 96, 96)
    assert abs(found[0] - found[13]).mean() > 1e-3


def test_the_paper_preset_and_the_search_over_widths(afterlens, sets, tmp_path):
    options = (
        "--method",
        "D",
        "--preset",
        "paper",
        "--patch",
        32,
        "--widths",
        8,
        8,
        8,
        "--steps",
        5,
    )
    assert (
        afterlens(
            "relight", "train", sets / "00000", *options, "--search", 2, "--out", tmp_path / "m"
        )[0]
        == 0
    )
    trials = {
        folder.name: json.loads((folder / "log.jsonl").read_text())["psnr"]
        for folder in (tmp_path / "m" / "trials").iterdir()
    }
    widths = PaperModel.load(tmp_path / "m").settings["widths"]
    assert (len(trials), "-".join(map(str, widths))) == (2, max(trials, key=trials.get))
    assert (
        afterlens("relight", "patterns", "--model", tmp_path / "m", "--out", tmp_path / "p")[0] == 0
    )
    assert Image.open(tmp_path / "p" / "6.png").size == (1800, 950)


def test_one_command_compares_all_methods(afterlens, sets, tmp_path):
    command = (
        "relight",
        "compare",
        sets / "00001",
        "--steps",
        1,
        "--out",
        tmp_path / "c",
        "--train",
    )
    assert "among the training sets" in afterlens(*command, sets)[2]
    status, output, _ = afterlens(*command, sets / "00000")
    assert status == 0
    assert [line.split()[0] for line in output.splitlines()] == [*"ABCDE", "linear", "default"]
    assert np.std(Image.open(tmp_path / "c" / "figure7.png")) > 20
