"""The command line of `afterlens synth` and `python -m synthgen`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from imaging.display import Display
from imaging.errors import InputError, exit_status
from imaging.options import add_options, from_arguments
from imaging.progress import ProgressConfig, reporter
from synthgen.config import LightSetConfig, RgbdConfig, SceneConfig, SourceConfig, StackConfig

SYSTEM_LIBRARIES = (
    "libx11-6 libxrender1 libxfixes3 libxi6 libxext6 libxkbcommon0 libsm6 libice6 libgl1"
)


def require_blender() -> str:
    """Load bpy and return its version, or say what is missing."""
    try:
        import bpy
    except ModuleNotFoundError:
        raise InputError('rendering needs Blender: pip install ".[synth]" on Python 3.11') from None
    except ImportError as error:
        raise InputError(
            f"Blender cannot load ({error}). On Debian or Ubuntu: "
            f"sudo apt-get install {SYSTEM_LIBRARIES}"
        ) from None
    return bpy.app.version_string


def add_commands(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="KIND")
    for name, text, configs, run in (
        ("taf", "render time-aperture-focus stacks", (SceneConfig, StackConfig), _taf),
        ("display", "render light sets", (SourceConfig, LightSetConfig, Display), _display),
        ("rgbd", "render scenes for `afterlens taf train`", (RgbdConfig,), _rgbd),
    ):
        command = commands.add_parser(name, help=text, description=text)
        command.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
        for config in (*configs, ProgressConfig):
            add_options(command, config)
        command.set_defaults(run=run)


def _taf(arguments: argparse.Namespace) -> None:
    source, config = from_arguments(SceneConfig, arguments), from_arguments(StackConfig, arguments)
    require_blender()
    from synthgen.taf import generate

    generate(arguments.out, source, config, reporter(arguments.progress))


def _display(arguments: argparse.Namespace) -> None:
    source, display = from_arguments(SourceConfig, arguments), from_arguments(Display, arguments)
    config = from_arguments(LightSetConfig, arguments)
    require_blender()
    from synthgen.light_sets import generate

    generate(arguments.out, source, config, display, reporter(arguments.progress))


def _rgbd(arguments: argparse.Namespace) -> None:
    require_blender()
    from synthgen.rgbd import generate

    generate(arguments.out, from_arguments(RgbdConfig, arguments), reporter(arguments.progress))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("synthgen", description="Render data with Blender's Cycles.")
    add_commands(parser)
    arguments = parser.parse_args(argv)
    sys.exit(exit_status(lambda: arguments.run(arguments)))
