"""Keeping what decoders print about a damaged file off the terminal."""

import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from typing import TextIO

_lock, _undo, _users = threading.Lock(), ExitStack(), 0


@contextmanager
def muted() -> Iterator[None]:
    """Drop what C code writes to standard error, and what its bindings print.

    Threads may overlap in here, and Python's own standard error, with the progress, goes on.
    """
    global _users
    with _lock:
        if not _users:
            _mute()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()


@cache
def _spare_stream() -> TextIO:
    """Never closed, since another thread may be in the middle of a line when muting ends."""
    return open(os.dup(2), "w", buffering=1, errors="backslashreplace", closefd=False)


def _mute() -> None:
    spare = _spare_stream()
    os.dup2(2, spare.fileno(), inheritable=False)
    _undo.enter_context(redirect_stdout(io.StringIO()))
    if sys.stderr is sys.__stderr__:
        _undo.enter_context(redirect_stderr(spare))
    _undo.callback(os.dup2, spare.fileno(), 2)
    with open(os.devnull, "wb") as sink:
        os.dup2(sink.fileno(), 2)
