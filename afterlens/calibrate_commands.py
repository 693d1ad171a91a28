"""The `afterlens calibrate` commands. Each imports its heavy libraries when it runs."""

import argparse
from contextlib import closing

from afterlens.commands import Group, command, print_notes
from afterlens.devices import OUT, USUAL, ask, camera_of, display_rig
from hardware.config import (
    CalibrationConfig,
    ExposureConfig,
    LensConfig,
    OpticsConfig,
    Placement,
    ScreenConfig,
)
from imaging.options import from_arguments
from imaging.progress import reporter


def _display(arguments: argparse.Namespace) -> None:
    from hardware.album import check_can_capture
    from hardware.calibrate import calibrate_display, check_placement
    from imaging.rig_file import FILE

    placement, config, exposure, screen = (
        from_arguments(Placement, arguments),
        from_arguments(CalibrationConfig, arguments),
        from_arguments(ExposureConfig, arguments),
        from_arguments(ScreenConfig, arguments),
    )
    check_placement(placement, config)
    check_can_capture(arguments.out, FILE)
    with display_rig(arguments, screen) as (_, camera, window), closing(window()) as shown:
        progress = reporter(arguments.progress)
        notes = calibrate_display(
            arguments.out, camera, shown, placement, config, exposure, progress
        )[1]
    print(arguments.out / FILE)
    print_notes(notes)


def _lens(arguments: argparse.Namespace) -> None:
    from hardware.calibrate_lens import calibrate_lens
    from hardware.lens_file import FILE

    config, exposure = (
        from_arguments(LensConfig, arguments),
        from_arguments(ExposureConfig, arguments),
    )
    optics, progress = from_arguments(OpticsConfig, arguments), reporter(arguments.progress)
    with camera_of(arguments) as camera:
        notes = calibrate_lens(arguments.out, camera, ask, config, optics, exposure, progress)[1]
    print(arguments.out / FILE)
    print_notes(notes)


def add_commands(group: Group) -> None:
    text = "measure a display and its camera, into a rig file"
    command(group, _display, text, OUT, Placement, CalibrationConfig, ScreenConfig, *USUAL)
    text = "measure where a lens's focus steps lead, into a lens file"
    command(group, _lens, text, OUT, LensConfig, OpticsConfig, *USUAL)
