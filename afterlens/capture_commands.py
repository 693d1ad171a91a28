"""The `afterlens capture` commands. Each imports its heavy libraries when it runs."""

import argparse
import dataclasses
from contextlib import closing
from functools import partial
from pathlib import Path

from afterlens.commands import Group, command, print_notes
from afterlens.devices import OUT, USUAL, ask, camera_of, display_rig
from hardware.config import (
    PHOTOS,
    RESULT,
    CameraConfig,
    ExposureConfig,
    LightsConfig,
    OpticsConfig,
    Placement,
    ScreenConfig,
    StackPlanConfig,
)
from imaging.errors import InputError
from imaging.folders import check_free
from imaging.options import from_arguments
from imaging.progress import ProgressConfig, part, reporter
from imaging.rig import difference
from imaging.rig_file import read_rig_file
from learning.relight.config import ModelConfig
from learning.relight.model_header import FILE as MODEL


def _display(arguments: argparse.Namespace) -> None:
    from hardware.album import check_can_capture
    from hardware.capture_display import capture_display
    from imaging.light_set import MANIFEST

    config, exposure = (
        from_arguments(LightsConfig, arguments),
        from_arguments(ExposureConfig, arguments),
    )
    placement, screen = (
        from_arguments(Placement, arguments),
        from_arguments(ScreenConfig, arguments),
    )
    chosen, progress = from_arguments(ModelConfig, arguments), reporter(arguments.progress)
    rig, out = read_rig_file(arguments.rig) if arguments.rig else None, arguments.out
    if rig and (placement != Placement() or screen.area_px):
        raise InputError("a rig file has the display's area and place: leave out those options")
    if rig:
        monitor = rig.monitor if screen.monitor is None else screen.monitor
        screen = ScreenConfig(monitor, (*rig.corner_px, *rig.display.pixels))
    check_can_capture(out, MANIFEST)
    check_free(out / RESULT)
    with display_rig(arguments, screen, None if rig else placement) as (size, camera, window):
        display, model, patterns = rig.display if rig else placement.display(size), None, None
        if config.lights == "patterns":
            from learning.relight.apply import apply, load_any, model_for
            from learning.relight.model import Model
            from learning.relight.patterns import display_light

            if chosen.model:
                model = load_any(chosen.model)
            else:
                model = model_for(display, chosen.device, part(progress, 0, 0.5))
            if reason := difference(model.rig, display):
                raise InputError(f"the model was made for another rig: {reason}")
            patterns, progress = partial(display_light, model), part(progress, 0.5, 1)
        with closing(window()) as shown:
            share = part(progress, 0, 0.9 if model else 1)
            notes = capture_display(
                out, camera, shown, rig or placement, patterns, config, exposure, share
            )
    print_notes(notes)
    if model and isinstance(model, Model):
        model.save(out / MODEL)  # the photographs are of its patterns, and no other's
        kept = dataclasses.replace(chosen, model=out / MODEL)
        print_notes(apply(out / PHOTOS, out / RESULT, kept, progress=part(progress, 0.9, 1)))
        out /= RESULT
    print(out)


def _taf(arguments: argparse.Namespace) -> None:
    config, optics = (
        from_arguments(StackPlanConfig, arguments),
        from_arguments(OpticsConfig, arguments),
    )
    exposure = from_arguments(ExposureConfig, arguments)
    from hardware.capture_stack import capture_stack, describe_plan

    if arguments.plan:
        print(*describe_plan(config, optics, exposure), sep="\n")
        return
    if not arguments.out:
        raise InputError("name a folder with --out, or see the frames with --plan")
    with camera_of(arguments) as camera:
        progress = reporter(arguments.progress)
        print_notes(capture_stack(arguments.out, camera, ask, config, optics, exposure, progress))
    print(arguments.out)


def _restore(arguments: argparse.Namespace) -> None:
    from hardware.album import Album
    from hardware.session import restore

    if not Album.open(arguments.capture).to_restore:
        print("The camera's settings were put back already.")
        return
    with camera_of(arguments) as camera:
        print(f"Put back {restore(arguments.capture, camera)} settings.")


def _devices(arguments: argparse.Namespace) -> None:
    from afterlens.doctor import device_findings

    print_notes(f"{name}: {text}" for name, _, text in device_findings())


def add_commands(group: Group) -> None:
    text = "photograph objects under a display, and make them relightable"
    configs = LightsConfig, ModelConfig, Placement, ScreenConfig, *USUAL
    display = command(group, _display, text, OUT, *configs)
    text = "what `calibrate display` wrote (default: a quick calibration first)"
    display.add_argument("--rig", type=Path, help=text)

    text = "plan and photograph a time-aperture-focus stack"
    taf = command(group, _taf, text, {}, StackPlanConfig, OpticsConfig, *USUAL)
    taf.add_argument("--out", type=Path, help=OUT["--out"])
    taf.add_argument("--plan", action="store_true", help="only list the frames; needs no camera")

    text = "put back the camera's settings after a capture that was cut off"
    command(
        group, _restore, text, {"capture": "that capture's folder"}, CameraConfig, ProgressConfig
    )
    command(group, _devices, "list the monitors and cameras", {}, ProgressConfig)
