"""Training a relighting model for a rig, from simulated scenes and any light sets."""

import dataclasses
import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from imaging.dataset import split_of
from imaging.display import Display
from imaging.errors import InputError
from imaging.folders import new_file
from imaging.light_set import LightSet, Role
from imaging.pictures import write_picture
from imaging.progress import Progress, part, silent
from imaging.rig import Rig, difference, rig_record
from learning.devices import choose_device
from learning.relight import objective, protocol, warm_start
from learning.relight.batches import Scenes
from learning.relight.config import TrainConfig
from learning.relight.evaluate import predict
from learning.relight.examples import Example, simulate
from learning.relight.model import Model
from learning.relight.model_header import FILE, shipped
from learning.relight.network import Encoder, Patterns
from learning.relight.paper import PaperModel
from learning.relight.patterns import sheet
from learning.relight.set_examples import MAX_VALUES, load_example
from learning.training import Schedule, claim_run, train

CHECKPOINT, LOG, SHEET = "checkpoint.safetensors", "log.jsonl", "patterns.png"
_SET_SHARE = 0.3
_BATCH, _SIDE = 12, 32
_RATE_NEW, _RATE_CARRIED, _PAPER_RATE = 0.012, 0.003, 1e-3
_ALL_SETS = 3 * MAX_VALUES  # 2.7 GB; more than this is averaged down


@dataclasses.dataclass(frozen=True)
class _Data:
    rig: Rig
    training: list[Example]
    validation: list[Example]


def train_model(
    sets: Sequence[LightSet],
    out: Path,
    config: TrainConfig | None = None,
    rig: Rig | None = None,
    progress: Progress = silent,
) -> Path:
    """Train in the folder `out`, or continue there, and return the model's file.

    The rig is the sets' own; without sets it is `rig`, or the default display.
    """
    config, rig = config or TrainConfig(), rig or (sets[0].rig if sets else Display())
    device = choose_device(config.device)
    if sets and not (sets := [s for s in sets if split_of(s.folder) != "test"]):
        raise InputError("all these sets are in a dataset's test split, which is never trained on")
    for light_set in sets:
        if reason := difference(light_set.rig, rig):
            raise InputError(f"{light_set.folder} does not suit the model's rig: {reason}")
        role: Role = "tile" if config.method == "default" else "basis"
        if isinstance(rig, Display) and not light_set.having(role):
            raise InputError(f"{light_set.folder} has no {role} pictures, which this method needs")
    if config.search and config.method == "default":
        raise InputError("--search is over the widths of the paper's methods: pass --method")
    start = (
        None
        if config.scratch or config.method != "default"
        else Model.load(config.start or shipped(rig))
    )
    settings = {k: str(v) for k, v in dataclasses.asdict(config).items() if k != "device"}
    names = [light_set.folder.resolve().name for light_set in sets]
    claim_run(out, "afterlens.relight-training", settings | {"rig": rig_record(rig), "sets": names})
    if (out / FILE).exists():
        return out / FILE

    data = _load(sets, rig, config, part(progress, 0, 0.02))
    rest = part(progress, 0.02, 0.999)
    if config.method == "default":
        _default(data, start, config, device, out, rest).save(out / FILE)
    else:
        if config.search:
            widths = _search(data, config, device, out, part(rest, 0, 0.5))
            config, rest = dataclasses.replace(config, widths=widths), part(rest, 0.5, 1)
        _paper(data, config, device, out, rest).save(out / FILE)
    (out / CHECKPOINT).unlink()
    progress("done", 1)
    return out / FILE


def _load(sets: Sequence[LightSet], rig: Rig, config: TrainConfig, progress: Progress) -> _Data:
    examples = []
    for index, light_set in enumerate(sets):
        progress(f"reading {light_set.folder.name}", index / len(sets))
        examples.append(load_example(light_set, min(MAX_VALUES, _ALL_SETS // len(sets))))
    held = [index for index, one in enumerate(sets) if split_of(one.folder) == "val"]
    held = held or list(range(len(sets) - min(len(sets) // 4, 3), len(sets)))
    validation = [examples[index] for index in held] or [
        simulate(rig, np.random.default_rng([config.seed, i, 4]), config.method != "default")
        for i in range(6)
    ]
    return _Data(rig, [e for index, e in enumerate(examples) if index not in held], validation)


def _validation(data: _Data, model: Model | PaperModel, device: str) -> dict[str, float]:
    paper = isinstance(model, PaperModel)
    scores = [
        protocol.scores(data.rig, example, predict(model, example, device), ssim=paper)
        for example in data.validation
    ]
    return {name: float(np.mean([s[name] for s in scores])) for name in scores[0]}


def _reporter(
    data: _Data, model: Callable[[], Model | PaperModel], device: str, out: Path
) -> Callable[[int, float], str]:
    def report(step: int, loss: float) -> str:
        figures = _validation(data, model(), device)
        with (out / LOG).open("a", encoding="utf-8") as log:
            print(json.dumps({"step": step, "loss": loss, **figures}), file=log)
        with new_file(out / SHEET, overwrite=True) as path:
            write_picture(path, sheet(model()))
        return f", validation {figures['psnr']:.2f} dB"

    return report


def _default(
    data: _Data,
    start: Model | None,
    config: TrainConfig,
    device: torch.device,
    out: Path,
    progress: Progress,
) -> Model:
    rig, count = data.rig, config.photographs
    with torch.random.fork_rng([]):
        torch.manual_seed(config.seed)
        if start:
            first = warm_start.adapted(start, rig, count)
        else:
            first = Model(rig, warm_start.blobs(rig, count), Encoder(count))
    patterns, span = Patterns(first.patterns, warm_start.spread_places(rig)), first.span
    network = nn.ModuleDict({"patterns": patterns, "encoder": first.encoder}).to(device)
    scenes = Scenes(rig, data.training, _SET_SHARE, config.seed)

    def loss(step: int) -> Tensor:
        rng = np.random.default_rng([config.seed, step])
        patches = scenes.patches(step, rng, _BATCH, _SIDE, grey_share=0.5)
        return objective.loss(patterns, first.encoder, rig, span, patches, rng)

    def model() -> Model:
        weights = patterns().detach().cpu().double()
        return Model(rig, (weights / weights.sum(1, keepdim=True)).numpy(), first.encoder)

    schedule = Schedule(config.steps, config.seconds, _RATE_CARRIED if start else _RATE_NEW)
    train(
        network,
        loss,
        schedule,
        out / CHECKPOINT,
        progress,
        _reporter(data, model, device.type, out),
    )
    return model()


def _paper(
    data: _Data, config: TrainConfig, device: torch.device, out: Path, progress: Progress
) -> PaperModel:
    assert config.method != "default"
    size = config.paper_size
    with torch.random.fork_rng([]):
        torch.manual_seed(config.seed)
        model = PaperModel(data.rig, config.method, config.photographs, size.patch_px, size.widths)
    fixed = (size.patches_a_scene or 0) * len(data.training)
    scenes = Scenes(data.rig, data.training, 1 if fixed else _SET_SHARE, config.seed, True)

    def loss(step: int) -> Tensor:
        rng = np.random.default_rng([config.seed, step])
        if fixed:
            patches = scenes.fixed_patches(rng.integers(fixed, size=size.batch), size.patch_px)
        else:
            patches = scenes.patches(step, rng, size.batch, size.patch_px, grey_share=1)
        return model.loss(patches, rng)

    schedule = Schedule(_paper_steps(data, config), config.seconds, _PAPER_RATE, "adam")
    report = _reporter(data, lambda: model, device.type, out)
    train(model.to(device), loss, schedule, out / CHECKPOINT, progress, report)
    return model


def _paper_steps(data: _Data, config: TrainConfig) -> int | None:
    size = config.paper_size
    if config.steps or config.minutes or not (size.passes and size.patches_a_scene):
        return config.steps
    return size.passes * size.patches_a_scene * (len(data.training) or 9) // size.batch


def _search(
    data: _Data, config: TrainConfig, device: torch.device, out: Path, progress: Progress
) -> tuple[int, ...]:
    """The widths whose short run validates best. Finished trials are read back, not rerun."""
    import optuna

    steps = _paper_steps(data, config)
    length = {"steps": math.ceil(steps / 5)} if steps else {"minutes": config.seconds / 300}

    def validation(trial: optuna.Trial) -> float:
        widths = tuple(
            trial.suggest_int(f"width {level}", max(1, width // 2), 2 * width, log=True)
            for level, width in enumerate(config.paper_size.widths)
        )
        folder = out / "trials" / "-".join(map(str, widths))
        folder.mkdir(parents=True, exist_ok=True)
        share = part(progress, trial.number / config.search, (trial.number + 1) / config.search)
        short = dataclasses.replace(config, widths=widths, **length)
        return _validation(data, _paper(data, short, device, folder, share), device.type)["psnr"]

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=config.seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(validation, config.search)
    return tuple(study.best_params.values())
