"""The paper's comparison of methods A to E, with ours beside them, and its Figure 7."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from imaging.display import Display
from imaging.errors import InputError
from imaging.folders import new_file
from imaging.light_set import LightSet
from imaging.progress import Progress, part, silent
from imaging.rig import difference, rig_record
from imaging.tone import srgb_encode
from learning.relight import protocol
from learning.relight.apply import load_any
from learning.relight.config import Effort, TrainConfig
from learning.relight.evaluate import baselines, predict
from learning.relight.patterns import sheet
from learning.relight.set_examples import load_example
from learning.relight.train import train_model
from learning.training import claim_run

_TITLES = {
    "A": "A: linear,\npoint lights",
    "B": "B: U-Net,\npoint lights",
    "C": "C: U-Net,\nrandom mixtures",
    "D": "D: U-Net,\nlearned mixtures",
    "E": "E: U-Net,\nall 18 lights",
    "linear": "Linear map,\nwide Gaussians",
    "default": "Afterlens",
}
_TRAINED = ("B", "C", "D", "E", "default")


def compare(
    tests: Sequence[LightSet],
    training: Sequence[LightSet],
    out: Path,
    effort: Effort,
    progress: Progress = silent,
) -> dict[str, dict[str, float]]:
    """Train every method from random weights with the same effort, and return the mean scores.

    `out` gets the models, scores.json and figure7.png. A run that was stopped continues.
    """
    rig = tests[0].rig
    for light_set in tests:
        if reason := difference(rig, light_set.rig):
            raise InputError(f"{light_set.folder} does not share the first set's rig: {reason}")
        if isinstance(rig, Display) and not (
            light_set.having("basis") and light_set.having("tile")
        ):
            raise InputError(f"{light_set.folder} needs both the basis and the tiles")
        if any(light_set.folder.samefile(other.folder) for other in training):
            raise InputError(f"{light_set.folder} is among the training sets too")
    claim_run(out, "afterlens.relight-comparison", {"rig": rig_record(rig)})
    models = {}
    for index, method in enumerate(_TRAINED):
        config = TrainConfig(**dataclasses.asdict(effort), method=method, scratch=True)  # type: ignore[arg-type]
        share = part(progress, 0.18 * index, 0.18 * (index + 1))
        models[method] = load_any(train_model(training, out / method, config, rig, share))

    scores: dict[str, list[dict[str, float]]] = {name: [] for name in _TITLES}
    shown: dict[str, list[np.ndarray]] = {name: [] for name in ("truth", *_TITLES)}
    for index, light_set in enumerate(tests):
        progress(f"scoring {light_set.folder.name}", 0.9 + 0.1 * index / len(tests))
        example = load_example(light_set)
        found = {name: predict(model, example, effort.device) for name, model in models.items()}
        found["A"], found["linear"] = baselines(light_set, example).values()
        for name in scores:
            scores[name].append(protocol.scores(rig, example, found[name], ssim=True))
        # Lights far from the paper's six positions show the most.
        gaps = np.linalg.norm(example.places[:, None] - protocol.Layout.of(rig).anchors, axis=-1)
        lights = np.argsort(-gaps.min(1))[: -(-3 // len(tests))]
        for name, pictures in (found | {"truth": protocol.grey(example, "points")}).items():
            shown[name] += list(pictures[lights[: 3 - len(shown[name])]])

    means = {
        name: {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
        for name, rows in scores.items()
    }
    record = {"sets": [light_set.folder.name for light_set in tests], "mean": means, "each": scores}
    with new_file(out / "scores.json", overwrite=True) as path:
        path.write_text(json.dumps(record, indent=1), encoding="utf-8")
    sheets = {name: sheet(model, 6 if name == "E" else 3) for name, model in models.items()}
    with new_file(out / "figure7.png", overwrite=True) as path:
        _figure(shown, sheets | {"A": sheets["B"]}, means).savefig(path, dpi=100)
    progress("done", 1)
    return means


def _figure(
    shown: dict[str, list[np.ndarray]],
    sheets: dict[str, np.ndarray],
    means: dict[str, dict[str, float]],
) -> Figure:
    figure = Figure((14, 1.75 * len(shown)), layout="constrained")
    grid = figure.subplots(len(shown), 6, width_ratios=(0.6, 1, 1, 1, 1.2, 0.6))
    for (name, pictures), row in zip(shown.items(), grid, strict=True):
        for axes in row:
            axes.set_axis_off()
        row[0].text(0, 0.5, _TITLES.get(name, "Ground truth"), size=12, va="center")
        for axes, picture in zip(row[1:], pictures, strict=False):
            axes.imshow(srgb_encode(picture), cmap="gray", vmin=0, vmax=1)
        if name in sheets:
            row[4].imshow(sheets[name], cmap="gray", vmin=0, vmax=1)
        if name in means:
            text = f"PSNR {means[name]['psnr']:.2f} dB\nSSIM {means[name]['ssim']:.4f}"
            row[5].text(0, 0.5, text, size=12, va="center")
    return figure
