"""The `afterlens` command. Each subcommand imports its heavy libraries when it runs."""

import argparse
import sys
from collections.abc import Sequence

from afterlens.startup import tune_process
from imaging.errors import InputError, exit_status
from imaging.folders import check_free
from imaging.progress import ProgressConfig, reporter


def _demo(arguments: argparse.Namespace) -> None:
    from synthgen.cli import require_blender

    check_free(arguments.out)
    require_blender()
    from afterlens.demo import run_demo

    print(f"Open {run_demo(arguments.out, progress=reporter(arguments.progress))}")


def _extension(arguments: argparse.Namespace) -> None:
    from afterlens.extension import build_extension

    print(build_extension(arguments.out, arguments.overwrite))


def _doctor(arguments: argparse.Namespace) -> None:
    from afterlens.doctor import device_findings, findings

    found = findings()
    for name, works, text in found:
        print(f"{'ok' if works else 'MISSING':<8}{name}: {text}")
    print("\nFor capture, which the rest does not need:")
    for name, works, text in device_findings():
        print(f"{'ok' if works else 'none':<8}{name}: {text}")
    if not all(works for _, works, _ in found):
        raise InputError("some of Afterlens cannot run here")


def build_parser() -> argparse.ArgumentParser:
    """Its imports take long enough for a Ctrl-C, so they are where `main` can catch one."""
    import synthgen.cli
    from afterlens import (
        calibrate_commands,
        capture_commands,
        relight_commands,
        study_command,
        taf_commands,
        validate_command,
    )
    from afterlens.commands import command

    description = "Change focus, aperture, exposure and light after the shot."
    parser = argparse.ArgumentParser("afterlens", description=description)
    top = parser.add_subparsers(required=True, metavar="COMMAND")
    command(
        top,
        _demo,
        "refocus and relight rendered scenes, and write a page of pictures",
        {"out": "a new folder"},
        ProgressConfig,
    )
    command(top, _doctor, "check what is installed, and list cameras and monitors", {})
    extension = command(top, _extension, "build the Blender extension's zip", {"out": "a folder"})
    extension.add_argument("--overwrite", action="store_true", help="replace a zip that is there")
    synthgen.cli.add_commands(top.add_parser("synth", help="render data with Blender"))
    for name, text, module in (
        ("taf", "merge, fit, render and evaluate time-aperture-focus stacks", taf_commands),
        ("relight", "learn display patterns, and relight their photographs", relight_commands),
        ("calibrate", "measure a real display, camera or lens", calibrate_commands),
        ("capture", "photograph stacks and light sets with a real camera", capture_commands),
    ):
        group = top.add_parser(name, help=text).add_subparsers(required=True, metavar="COMMAND")
        module.add_commands(group)
    study_command.add_command(top)
    validate_command.add_command(top)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    def run() -> None:
        arguments = build_parser().parse_args(argv)
        tune_process()
        arguments.run(arguments)

    sys.exit(exit_status(run))
