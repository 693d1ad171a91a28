"""Command lines made from configuration dataclasses, with the standard library alone.

Blender has no third-party parser, so every command uses this one and each option is defined once.
"""

import argparse
import dataclasses
import types
from collections.abc import Callable
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from imaging import values
from imaging.errors import InputError

Config = TypeVar("Config")


def option(
    default: Any, text: str, *, parse: Callable[[str], Any] | None = None, flag: str | None = None
) -> Any:
    """A dataclass field with its help text, its parser, and a flag where that is not its name."""
    return dataclasses.field(default=default, metadata={"help": text, "parse": parse, "flag": flag})


def _flag(field: dataclasses.Field[Any]) -> str:
    return "--" + (field.metadata["flag"] or field.name.replace("_", "-"))


def to_arguments(*configs: Any) -> list[str]:
    """The words that `from_arguments` reads as these configurations."""
    words = []
    for config in configs:
        for field in dataclasses.fields(config):
            value = getattr(config, field.name)
            if value == field.default:
                continue
            words.append(_flag(field) if value is not False else f"--no-{_flag(field)[2:]}")
            for item in value if isinstance(value, tuple) else [value] * (type(value) is not bool):
                words.append(f"{item:.12f}" if isinstance(item, float) else str(item))
    return words


def add_options(parser: argparse.ArgumentParser, config: type) -> None:
    hints = get_type_hints(config)
    for field in dataclasses.fields(config):
        kind = hints[field.name]
        if get_origin(kind) in (Union, types.UnionType):
            kind = get_args(kind)[0]
        text = field.metadata["help"]
        if field.default not in (None, ()) and kind is not bool:
            text += " (default: %(default)s)"
        details: dict[str, Any] = {"dest": field.name, "default": field.default, "help": text}
        if get_origin(kind) is tuple:
            members = get_args(kind)
            kind, details["nargs"] = members[0], "+" if Ellipsis in members else len(members)
        if kind is bool:
            details["action"] = argparse.BooleanOptionalAction if field.default else "store_true"
        elif get_origin(kind) is Literal:
            details["choices"] = get_args(kind)
        else:
            parse = field.metadata["parse"] or (values.number if kind is float else kind)
            details["type"] = _explaining(parse)
            details["metavar"] = field.name.rpartition("_")[2].upper()
        parser.add_argument(_flag(field), **details)


def from_arguments(config: type[Config], arguments: argparse.Namespace) -> Config:
    given = {name: getattr(arguments, name) for name in get_type_hints(config)}
    return config(**{k: tuple(v) if isinstance(v, list) else v for k, v in given.items()})


def _explaining(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    def parse_argument(text: str) -> Any:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    parse_argument.__name__ = parse.__name__
    return parse_argument
