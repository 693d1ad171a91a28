"""What the groups of commands share."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeAlias

from imaging.options import add_options

Group: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def command(
    group: Group,
    run: Callable[[argparse.Namespace], None],
    text: str,
    paths: dict[str, str],
    *configs: type,
) -> argparse.ArgumentParser:
    """Add a command named after its function, with required paths and the configs' options."""
    added = group.add_parser(run.__name__.lstrip("_"), help=text, description=text)
    for name, meaning in paths.items():
        if name.startswith("--"):
            added.add_argument(name, type=Path, required=True, help=meaning)
        else:
            added.add_argument(name, type=Path, metavar=name.upper(), help=meaning)
    for config in configs:
        add_options(added, config)
    added.set_defaults(run=run)
    return added


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {note}")
