"""The `afterlens validate` command. It imports its heavy libraries when it runs."""

import argparse
from pathlib import Path

from afterlens.commands import Group, command
from imaging.folders import read_text
from imaging.options import from_arguments
from imaging.progress import ProgressConfig, reporter
from imaging.stack import StackOptions
from learning.validation import FIGURES, PAGE, ValidateConfig


def _validate(arguments: argparse.Namespace) -> None:
    config, options = (
        from_arguments(ValidateConfig, arguments),
        from_arguments(StackOptions, arguments),
    )
    from afterlens.validate import validate

    validate(arguments.data, arguments.out, config, options, reporter(arguments.progress))
    print(read_text(arguments.out / FIGURES) if arguments.json else f"Open {arguments.out / PAGE}")


def add_command(group: Group) -> None:
    text = "report how the models, trained in simulation, do on real data"
    added = command(
        group,
        _validate,
        text,
        {"--out": "a new folder"},
        ValidateConfig,
        StackOptions,
        ProgressConfig,
    )
    text = "light sets, stacks, or folders of them"
    added.add_argument("data", type=Path, nargs="+", metavar="DATA", help=text)
    added.add_argument("--json", action="store_true", help="print the figures as one JSON object")
