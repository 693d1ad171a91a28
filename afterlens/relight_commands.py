"""The `afterlens relight` commands. Each imports its heavy libraries when it runs."""

import argparse
import dataclasses
import json
from pathlib import Path

from afterlens.commands import Group, command, print_notes
from hardware.config import JOURNAL
from imaging.display import MAX_SIDE_PX, Display
from imaging.errors import InputError
from imaging.folders import check_free
from imaging.options import from_arguments
from imaging.progress import ProgressConfig, reporter
from imaging.relight_shots import LightPath, Scenery, parse_lamp
from learning.relight.config import Effort, ModelConfig, PhotoConfig, TrainConfig
from learning.relight.model_header import FILE


def _train(arguments: argparse.Namespace) -> None:
    from imaging.open_lights import open_many, open_rig

    config, display = from_arguments(TrainConfig, arguments), from_arguments(Display, arguments)
    sets = open_many(arguments.sets)
    if display != Display() and (sets or config.rig):
        raise InputError("a light set or --rig brings its own rig: leave out the display's options")
    rig = open_rig(config.rig) if config.rig else None if sets else display
    from learning.relight.train import train_model

    print(train_model(sets, arguments.out, config, rig, reporter(arguments.progress)))


def _patterns(arguments: argparse.Namespace) -> None:
    check_free(arguments.out)
    if not all(0 < side <= MAX_SIDE_PX for side in arguments.size or ()):
        raise InputError(f"--size must be from 1 to {MAX_SIDE_PX} pixels a side")
    from learning.relight.apply import load_any
    from learning.relight.patterns import write_patterns

    write_patterns(load_any(arguments.model), arguments.out, arguments.size)


def _apply(arguments: argparse.Namespace) -> None:
    config, reading = from_arguments(ModelConfig, arguments), from_arguments(PhotoConfig, arguments)
    # A capture keeps the model whose patterns it shows.
    folder = arguments.photos.parent if arguments.photos.name == "photos" else arguments.photos
    if not config.model and (folder / JOURNAL).is_file() and (folder / FILE).is_file():
        config = dataclasses.replace(config, model=folder / FILE)
    from learning.relight.apply import apply

    print_notes(
        apply(arguments.photos, arguments.out, config, reading, reporter(arguments.progress))
    )


def _render(arguments: argparse.Namespace) -> None:
    from imaging.relight_render import render_file, render_frames
    from imaging.relit_files import load_relit

    scenery, path = from_arguments(Scenery, arguments), from_arguments(LightPath, arguments)
    lamps, relit = list(map(parse_lamp, arguments.light)), load_relit(arguments.result)
    if path.frames == 1:
        print_notes(render_file(relit, lamps, scenery, arguments.out, arguments.overwrite))
    elif arguments.out.suffix[1:].isalpha():
        raise InputError(f"with --frames, --out is a folder, not {arguments.out.name}")
    else:
        progress = reporter(arguments.progress)
        print_notes(render_frames(relit, lamps, scenery, path, arguments.out, progress))


def _evaluate(arguments: argparse.Namespace) -> None:
    from imaging.open_lights import open_lights, open_many

    config, light_set = from_arguments(ModelConfig, arguments), open_lights(arguments.set)
    others = open_many(arguments.linear_from)
    from learning.relight.apply import load_any, model_for
    from learning.relight.evaluate import evaluate

    if config.model:
        model = load_any(config.model)
    else:
        model = model_for(light_set.rig, config.device, reporter(arguments.progress))
    figures = evaluate(light_set, model, others, config.device)
    if arguments.json:
        print(json.dumps({**figures, "notes": light_set.notes}))
        return
    for name, value in figures.items():
        print(f"{name:<13} {value:.4g}")
    print_notes(light_set.notes)


def _compare(arguments: argparse.Namespace) -> None:
    from imaging.open_lights import open_many

    effort = from_arguments(Effort, arguments)
    tests, training = open_many(arguments.tests), open_many(arguments.train)
    from learning.relight.compare import compare

    scores = compare(tests, training, arguments.out, effort, reporter(arguments.progress))
    for method, figures in scores.items():
        print(f"{method:<8} {figures['psnr']:.2f} dB, SSIM {figures['ssim']:.4f}")


def add_commands(group: Group) -> None:
    run, new = {"--out": "a folder for the run"}, {"--out": "a new folder"}
    text = "learn patterns and a model for a rig; continues where it stopped"
    train = command(group, _train, text, run, TrainConfig, Display, ProgressConfig)
    train.add_argument("sets", type=Path, nargs="*", metavar="SET", help="light sets to learn from")

    patterns = command(
        group, _patterns, "write the pictures to show on the display", new, ProgressConfig
    )
    patterns.add_argument(
        "--model", type=Path, help="what `train` wrote (default: the shipped one)"
    )
    patterns.add_argument("--size", type=int, nargs=2, metavar="PX", help="default: the display's")

    photos = {"photos": "a folder with a photograph for each pattern, or a light set"}
    text = "make the photographs relightable"
    command(group, _apply, text, photos | new, ModelConfig, PhotoConfig, ProgressConfig)

    paths = {"result": "a folder that `apply` wrote", "--out": "a picture, or a folder for frames"}
    text = "show a result under any light"
    render = command(group, _render, text, paths, Scenery, LightPath, ProgressConfig)
    render.add_argument(
        "--light",
        nargs="+",
        action="append",
        default=[],
        metavar=("X Y", "NAME=VALUE"),
        help="a light, at -1 to 1 across the rig; takes size=DEGREES, strength=NUMBER and "
        "colour=RRGGBB; may be repeated",
    )
    render.add_argument("--overwrite", action="store_true", help="replace the picture --out")

    text = "score a model on a light set, beside the baselines"
    evaluate = command(group, _evaluate, text, {"set": "a light set"}, ModelConfig, ProgressConfig)
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    text = "fit the linear baseline on these sets, and not on simulated scenes"
    evaluate.add_argument(
        "--linear-from", type=Path, nargs="+", default=[], metavar="SET", help=text
    )

    text = "train the paper's methods A to E and ours for as long, and draw its Figure 7"
    compare = command(group, _compare, text, run, Effort, ProgressConfig)
    compare.add_argument(
        "tests", type=Path, nargs="+", metavar="SET", help="light sets to score on"
    )
    text = "light sets to learn from, besides simulated scenes"
    compare.add_argument("--train", type=Path, nargs="+", default=[], metavar="SET", help=text)
