"""Command lines made from configuration dataclasses, with the standard library alone.

Blender has no third-party parser, so every command uses this one and each option is defined once.
"""

import argparse
import dataclasses
import functools
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from imaging import values
from imaging.errors import InputError

Config = TypeVar("Config")
_hints: Callable[[type], dict[str, Any]] = functools.cache(get_type_hints)


def option(
    default: Any,
    text: str,
    *,
    parse: Callable[[str], Any] | None = None,
    flag: str | None = None,
    named: bool = False,
) -> Any:
    """A dataclass field with its help text, its parser, and a flag where that is not its name.

    A `named` one is given to the class by keyword only.
    """
    metadata = {"help": text, "parse": parse, "flag": flag}
    return dataclasses.field(default=default, metadata=metadata, kw_only=named)


def key_of(field: dataclasses.Field[Any]) -> str:
    """An option's name in a file."""
    return (field.metadata["flag"] or field.name).replace("-", "_")


def _flag(field: dataclasses.Field[Any]) -> str:
    return "--" + key_of(field).replace("_", "-")


def _shape(config: type, field: dataclasses.Field[Any]) -> tuple[Any, Any]:
    """The type of an option's values, and argparse's `nargs` for it."""
    kind = _hints(config)[field.name]
    if get_origin(kind) in (Union, types.UnionType):
        kind = get_args(kind)[0]
    if get_origin(kind) is not tuple:
        return kind, None
    members = get_args(kind)
    return members[0], "+" if Ellipsis in members else len(members)


def _parser(kind: Any, field: dataclasses.Field[Any]) -> Callable[[str], Any]:
    return field.metadata["parse"] or (values.number if kind is float else kind)


def typed_value(config: type, field: dataclasses.Field[Any], given: Any, folder: Path) -> Any:
    """An option's value from TOML, JSON or Python. Paths start at `folder`."""
    kind, count = _shape(config, field)

    def one(item: Any) -> Any:
        if get_origin(kind) is Literal:
            if str(item) not in get_args(kind):
                raise InputError(f"{item!r} is not one of {', '.join(get_args(kind))}")
            return str(item)
        if (kind is bool) != isinstance(item, bool) or isinstance(item, list | tuple | dict):
            wanted = "true or false" if kind is bool else "one number or text"
            raise InputError(f"it takes {wanted}, not {item!r}")
        if kind is Path:
            return folder / Path(str(item).replace("\\", "/")).expanduser()
        if kind is int and not str(item).removeprefix("-").isdecimal():
            raise InputError(f"{item!r} is not a whole number")
        return item if kind is bool else _parser(kind, field)(str(item))

    if given is None and field.default is None:
        return None
    if count is None:
        return one(given)
    items = given if isinstance(given, list | tuple) else [given]
    if count not in ("+", len(items)):
        raise InputError(f"it takes a list of {count} values")
    return tuple(map(one, items))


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


def add_options(parser: Any, config: type, hidden: bool = False) -> None:
    """`hidden` options are not in the help, and are in the arguments only where they were given."""
    for field in dataclasses.fields(config):
        (kind, count), text = _shape(config, field), field.metadata["help"]
        if field.default not in (None, ()) and kind is not bool:
            text += " (default: %(default)s)"
        details: dict[str, Any] = {"dest": field.name, "default": field.default, "help": text}
        if hidden:
            details["default"] = details["help"] = argparse.SUPPRESS
        if kind is bool:
            both = field.default or hidden
            details["action"] = argparse.BooleanOptionalAction if both else "store_true"
        elif get_origin(kind) is Literal:
            details["choices"] = get_args(kind)
        else:
            details["type"], details["nargs"] = _explaining(_parser(kind, field)), count
            details["metavar"] = field.name.rpartition("_")[2].upper()
        parser.add_argument(_flag(field), **details)


def from_arguments(config: type[Config], arguments: argparse.Namespace) -> Config:
    given = {name: getattr(arguments, name) for name in _hints(config)}
    return config(**{k: tuple(v) if isinstance(v, list) else v for k, v in given.items()})


def _explaining(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    def parse_argument(text: str) -> Any:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    parse_argument.__name__ = parse.__name__
    return parse_argument
