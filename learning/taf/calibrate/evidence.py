"""Choosing among readings of a stack by how well each reproduces its frames."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

Value = TypeVar("Value")


@dataclass(frozen=True)
class Reading(Generic[Value]):
    value: Value
    misfit: float
    #: A reading with more freedom always fits a little better, and one that overrules the user
    #: needs more than that. Its misfit counts this many times.
    doubt: float = 1.0


def decide(readings: Iterable[Reading[Value]]) -> Value:
    """Of equals, the first."""
    return min(readings, key=lambda reading: reading.misfit * reading.doubt).value
