"""A relighting model on simulated scenes and on a real light set, before and after fine-tuning."""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from imaging.errors import InputError
from imaging.exr import write_exr
from imaging.light_set import LightSet, Lit
from imaging.open_lights import radiances, read_mask
from imaging.picture_files import picture_size
from imaging.pictures import write_picture
from imaging.progress import Progress, part, silent
from imaging.rig import Rig, describe, difference
from imaging.tone import srgb_encode
from learning.relight import protocol, realism
from learning.relight.apply import suited
from learning.relight.config import TrainConfig
from learning.relight.evaluate import baselines, check_rig, predict
from learning.relight.examples import Example, simulate
from learning.relight.model import Model
from learning.relight.set_examples import load_example
from learning.relight.train import train_model
from learning.validation import ValidateConfig, Validation

_SCENES, _SCENE_SEED = 16, 6  # training draws its scenes with 3 and 4, and the linear map with 5
_GAP = 0.03  # between the halves, over the width


def _scores(rig: Rig, example: Example, found: dict[str, np.ndarray]) -> dict[str, float]:
    return {
        name: protocol.scores(rig, example, pictures)["psnr"] for name, pictures in found.items()
    }


def _on_simulated(model: Model, rig: Rig, scenes: list[Example], device: str) -> dict[str, float]:
    """Mean scores. Each half of the scenes has its linear map fitted on the other."""
    patterns, rows = protocol.Layout.of(rig).wide_patterns(), []
    for index, scene in enumerate(scenes):
        found = {
            "model": predict(model, scene, device),
            "method_a": protocol.method_a(rig, scene),
            "linear": protocol.linear_map(scene, patterns, scenes[1 - index % 2 :: 2]),
        }
        rows.append(_scores(rig, scene, found))
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def left_part(light_set: LightSet, share: float, folder: Path) -> LightSet:
    """A copy in which all but this share of the width is black, so that none of it is learned."""
    width, height = picture_size(light_set.pictures[0].path)
    kept = np.broadcast_to(np.arange(width) < share * width, (height, width))
    mask = read_mask(light_set)
    pictures: list[Lit] = []
    folder.mkdir()
    write_picture(folder / "mask.png", np.float32(1) * (kept if mask is None else kept & mask))
    lights = [lit for lit in light_set.pictures if lit.role != "black"]
    for lit, radiance in zip(lights, radiances(light_set, lights), strict=True):
        path = folder / f"{len(pictures)}.exr"
        write_exr(path, "RGB", radiance * kept[..., None])
        pictures.append(dataclasses.replace(lit, path=path, exposure=1.0, share=1.0))
    return dataclasses.replace(
        light_set, folder=folder, pictures=tuple(pictures), mask=folder / "mask.png"
    )


def _fine_tuned(
    model: Model,
    light_set: LightSet,
    example: Example,
    others: Sequence[LightSet],
    config: ValidateConfig,
    progress: Progress,
) -> tuple[Model, Example, str]:
    """The model, the example masked to what it has not seen, and what it was tuned on."""
    sets = [other for other in others if not difference(other.rig, light_set.rig)]
    with tempfile.TemporaryDirectory() as name:
        scratch, tuned_on = Path(name), ", ".join(other.folder.resolve().name for other in sets)
        if not sets:
            inside = protocol.inside(example)
            middle = float(np.median(np.nonzero(inside)[1])) / inside.shape[1]
            right = inside & (np.arange(inside.shape[1]) > (middle + _GAP) * inside.shape[1])
            sets, tuned_on = [left_part(light_set, middle, scratch / "left")], "its left half"
            example = dataclasses.replace(example, mask=torch.from_numpy(right))
        model.save(start := scratch / "start.safetensors")
        count = len(model.patterns)
        effort = TrainConfig(config.device, steps=config.tune_steps, photographs=count, start=start)
        tuned = Model.load(train_model(sets, scratch / "run", effort, light_set.rig, progress))
    return tuned, example, tuned_on


def _pictures(
    rig: Rig, example: Example, found: dict[str, np.ndarray], held_out: Example
) -> list[dict[str, np.ndarray]]:
    """The light with the model's median error, and then each method's error over all lights."""
    truth, inside = protocol.grey(example, "points").clip(0, 1), protocol.inside(example)
    scored = np.delete(np.arange(len(truth)), protocol.Layout.of(rig).six)
    squares = {name: (f.clip(0, 1) - truth)[scored] ** 2 * inside for name, f in found.items()}
    light = scored[np.argsort(squares["model"].mean((1, 2)))[len(scored) // 2]]
    shown = {"truth": truth} | found
    errors = {name: np.sqrt(square.mean(0)) for name, square in squares.items()}
    if "tuned" in errors:
        errors["tuned"] *= protocol.inside(held_out)
    return [
        {name: np.dstack([srgb_encode(f[light] * inside)] * 3) for name, f in shown.items()},
        errors,
    ]


def check_lights(light_set: LightSet, config: ValidateConfig) -> None:
    if not (light_set.having("lamp") or (light_set.having("point") and light_set.having("tile"))):
        raise InputError(
            f"{light_set.folder} has no point lights and tiles to test against: capture it with "
            "--lights training"
        )
    if config.model:
        check_rig(Model.load(config.model), light_set)


def validate_lights(
    light_set: LightSet,
    others: Sequence[LightSet] = (),
    config: ValidateConfig | None = None,
    progress: Progress = silent,
) -> Validation:
    """Fine-tuning uses the `others` that have this set's rig, or else the set's left half."""
    config, rig = config or ValidateConfig(), light_set.rig
    check_lights(light_set, config)
    model = suited(light_set, config, part(progress, 0, 0.3))
    progress("scoring", 0.3)
    example = load_example(light_set)
    seeds = (np.random.default_rng([index, _SCENE_SEED]) for index in range(_SCENES))
    scenes = [simulate(rig, rng, True, example.places) for rng in seeds]
    found = {"model": predict(model, example, config.device)} | baselines(light_set, example)
    figures: dict[str, Any] = {
        "rig": describe(rig),
        "simulated": _on_simulated(model, rig, scenes, config.device),
        "real": _scores(rig, example, found),
    }
    held_out = example
    if config.tune_steps:
        tuned, held_out, tuned_on = _fine_tuned(
            model, light_set, example, others, config, part(progress, 0.4, 0.95)
        )
        found["tuned"] = predict(tuned, example, config.device)
        figures["simulated"]["tuned"] = _on_simulated(tuned, rig, scenes, config.device)["model"]
        figures |= {"held_out": _scores(rig, held_out, found), "tuned_on": tuned_on}
    pictures = _pictures(rig, example, found, held_out)
    return Validation(
        figures, realism.compare(rig, example, scenes), pictures, list(light_set.notes)
    )
