"""The `afterlens taf` commands. Each imports its heavy libraries when it runs."""

import argparse
import dataclasses
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from afterlens.commands import Group, command, print_notes
from imaging.errors import InputError
from imaging.finish import Finish
from imaging.folders import check_free, new_file
from imaging.options import from_arguments
from imaging.progress import ProgressConfig, part, reporter
from imaging.stack import StackOptions
from learning.config import DeviceConfig
from learning.taf.config import FitConfig, Shot, Sweep, TrainConfig


def _fit(arguments: argparse.Namespace) -> None:
    from imaging.open_stack import least_result_bytes, open_stack

    config, progress = from_arguments(FitConfig, arguments), reporter(arguments.progress)
    stack = open_stack(arguments.stack, from_arguments(StackOptions, arguments))
    check_free(arguments.out, least_result_bytes(stack))
    if arguments.preview:
        check_free(arguments.preview)
    from imaging.pictures import write_picture
    from imaging.previews import depth_colours
    from imaging.refocus_files import save_result
    from learning.taf.fit import fit

    def show(dioptres: np.ndarray) -> None:
        with new_file(arguments.preview, overwrite=True) as path:
            write_picture(path, depth_colours(1 / dioptres.clip(min=1e-4)), data=True)

    saved = None
    if config.method == "siren" and not config.checkpoint:
        saved = Path(f"{arguments.out.resolve()}.checkpoint")
        config = dataclasses.replace(config, checkpoint=saved)
    result = fit(stack, config, part(progress, 0, 0.95), show if arguments.preview else None)
    progress("saving", 0.95)
    save_result(result, arguments.out)
    if saved:
        shutil.rmtree(saved)
    progress("done", 1)
    print_notes(result.notes)


def _merge(arguments: argparse.Namespace) -> None:
    from imaging.open_stack import open_stack

    config, finish = from_arguments(FitConfig, arguments), from_arguments(Finish, arguments)
    stack = open_stack(arguments.stack, from_arguments(StackOptions, arguments))
    from learning.taf.merge import merge

    progress = reporter(arguments.progress)
    print_notes(merge(stack, arguments.out, finish, config, progress, arguments.overwrite).notes)


def _invert(arguments: argparse.Namespace) -> None:
    from imaging.inversion import inverted
    from imaging.refocus_files import load_result, save_result

    check_free(arguments.out)
    progress = reporter(arguments.progress)
    progress("loading", 0)
    result = load_result(arguments.result)
    turned = inverted(result)
    progress("saving", 0.4)
    save_result(turned, arguments.out)
    progress("done", 1)
    if result.fields:
        print_notes(["The networks hold the depth as it was, so the new result is without them."])


def _render_sharp(arguments: argparse.Namespace, shot: Shot, sweep: Sweep, finish: Finish) -> None:
    from imaging.refocus_files import load_result
    from imaging.sharp_picture import write_sharp

    if dataclasses.replace(shot, ev=None, breathing=True) != Shot() or sweep.frames > 1:
        raise InputError(
            "--sharp is one picture with all in focus: of a shot's settings it takes --ev"
        )
    result = load_result(arguments.result)
    if arguments.width is not None:
        from learning.taf.resize import resized

        result = resized(result, arguments.width)
    write_sharp(result, arguments.out, finish, shot.ev, arguments.overwrite)
    if finish.depth_out and result.depth_kind == "none":
        print_notes([f"This result has no depth, so {finish.depth_out.name} is plain."])


def _render(arguments: argparse.Namespace) -> None:
    from imaging.refocus_files import load_result

    shot, sweep = from_arguments(Shot, arguments), from_arguments(Sweep, arguments)
    finish = from_arguments(Finish, arguments)
    if arguments.sharp:
        _render_sharp(arguments, shot, sweep, finish)
        return
    if finish != Finish(bits=finish.bits):
        raise InputError("--tones, --crop and --depth-out need --sharp")
    if sweep.frames > 1 and arguments.out.suffix[1:].isalpha():
        raise InputError(f"a sweep's --out is a folder, not {arguments.out.name}: see --format")
    with ThreadPoolExecutor(1) as pool:  # on the other core, while torch loads
        loading = pool.submit(load_result, arguments.result)
        from learning.taf.render import at_distance, render_file, render_frames, sweep_shots
        from learning.taf.resize import resized
    result = loading.result()
    shots = sweep_shots(result, shot, sweep) if sweep.frames > 1 else [at_distance(result, shot)]
    if arguments.width is not None:
        result = resized(result, arguments.width)
    if sweep.frames > 1:
        progress = reporter(arguments.progress)
        render_frames(
            result,
            shots,
            arguments.out,
            f".{sweep.format}",
            arguments.device,
            progress,
            bits=finish.bits,
        )
    else:
        render_file(
            result, shots[0], arguments.out, arguments.device, arguments.overwrite, finish.bits
        )
    if result.depth_kind == "none":
        print("note: This result has no depth, so focus and aperture do not change its blur.")
    elif result.depth_kind == "relative" and (shot.focus_m or sweep.to_focus_m):
        print("note: This result's distances are relative, not metres; --focus-at picks a pixel.")


def _evaluate(arguments: argparse.Namespace) -> None:
    from imaging.open_stack import open_stack
    from imaging.refocus_files import load_result

    stack = open_stack(arguments.stack, from_arguments(StackOptions, arguments))
    result = load_result(arguments.result)
    from learning.taf.evaluate import evaluate

    figures = evaluate(stack, result, arguments.device, arguments.cvvdp, arguments.hdr_vdp)
    if arguments.json:
        print(json.dumps(figures))
        return
    for frame in figures.pop("novel", ()):
        print(f"{frame['file']}: {frame['psnr']:.2f} dB, SSIM {frame['ssim']:.4f}")
    for name, value in figures.items():
        print(f"{name:<11}", value if isinstance(value, str) else f"{value:.4g}")


def _train(arguments: argparse.Namespace) -> None:
    from learning.taf.training.train import train_networks

    config = from_arguments(TrainConfig, arguments)
    train_networks(arguments.scenes, arguments.out, config, reporter(arguments.progress))


def add_commands(group: Group) -> None:
    stack, result = (
        {"stack": "a folder of pictures, a video clip or a TIFF of many pages"},
        {"result": "a folder that `fit` wrote"},
    )
    command(
        group,
        _merge,
        "make one finished picture with everything in focus",
        stack | {"--out": "a picture"},
        Finish,
        StackOptions,
        FitConfig,
        ProgressConfig,
    ).add_argument("--overwrite", action="store_true", help="replace the picture --out")
    command(
        group,
        _fit,
        "recover depth, radiance and the camera",
        stack | {"--out": "a new folder"},
        StackOptions,
        FitConfig,
        ProgressConfig,
    ).add_argument("--preview", type=Path, metavar="PNG", help="a new picture of the depth so far")
    render = command(
        group,
        _render,
        "take a picture, or a sweep of them, at any settings",
        result | {"--out": "a picture, or a new folder for a sweep"},
        Shot,
        Sweep,
        Finish,
        DeviceConfig,
        ProgressConfig,
    )
    render.add_argument("--sharp", action="store_true", help="the picture that `merge` gives")
    render.add_argument("--width", type=int, help="pixels (default: the photographs')")
    render.add_argument("--overwrite", action="store_true", help="replace the picture --out")
    command(
        group,
        _invert,
        "exchange near and far in a result of relative depth, with no new fit",
        result | {"--out": "a new folder"},
        ProgressConfig,
    )
    evaluate = command(
        group,
        _evaluate,
        "score a result against the truth and frames left out",
        stack | result,
        StackOptions,
        DeviceConfig,
    )
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    evaluate.add_argument("--cvvdp", action="store_true", help="add ColorVideoVDP, an extra")
    text = "write what HDR-VDP-3 needs into this new folder"
    evaluate.add_argument("--hdr-vdp", type=Path, metavar="DIR", help=text)
    command(
        group,
        _train,
        "train the solver's networks; continues where it stopped",
        {"scenes": "the output of `afterlens synth rgbd`", "--out": "a folder for the run"},
        TrainConfig,
        ProgressConfig,
    )
