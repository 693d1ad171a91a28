"""Dataclasses from JSON that may be damaged, checked against their annotations."""

import dataclasses
import reprlib
import types
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from imaging.errors import InputError
from imaging.values import LARGEST

Kind = TypeVar("Kind")


def from_record(kind: type[Kind], record: Any, name: str, **ready: Any) -> Kind:
    """`name` is the record's, for messages. Fields that are `ready` are not taken from it."""
    if not isinstance(record, dict):
        raise InputError(f"{name} must be an object")
    hints = get_type_hints(kind)
    if unknown := [key for key in record if key not in hints]:
        raise InputError(f"{name} has an unknown {unknown[0]!r}")
    given = {k: checked(hints[k], v, k) for k, v in record.items() if k not in ready} | ready
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name not in given and field.default is dataclasses.MISSING:
            raise InputError(f"{name} lacks {field.name}")
    return kind(**given)


def checked(kind: Any, value: Any, name: str) -> Any:
    """The value as this type. Numbers are finite, and lists become tuples."""
    origin, members = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        if value is None and type(None) in members:
            return None
        listed = [m for m in members if (get_origin(m) is tuple) == isinstance(value, list)]
        return checked([*listed, *members][0], value, name)
    if dataclasses.is_dataclass(kind):
        return from_record(kind, value, name)  # type: ignore[arg-type]
    if origin is tuple and isinstance(value, list):
        members = members[:1] * len(value) if Ellipsis in members else members
        if len(members) == len(value):
            return tuple(checked(m, item, name) for m, item in zip(members, value, strict=True))
    elif kind in (int, float) and type(value) in (int, float):
        if abs(value) <= LARGEST and (kind is float or value % 1 == 0):
            return kind(value)
    elif (origin is Literal and value in members) or (kind is str and isinstance(value, str)):
        return value
    choices = f": it is one of {', '.join(members)}" if origin is Literal else ""
    raise InputError(f"{name} cannot be {reprlib.repr(value)}{choices}")
