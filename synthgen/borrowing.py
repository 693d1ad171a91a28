"""Changing Blender's settings for a while."""

from contextlib import ExitStack
from typing import Any


def borrow(cleanup: ExitStack, owner: Any, **settings: Any) -> None:
    """Set these until `cleanup` closes."""
    for name, value in settings.items():
        cleanup.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)
