"""Keeping what decoders print about a damaged file off the terminal."""

import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout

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


def _mute() -> None:
    saved = os.dup(2)
    _undo.callback(os.close, saved)
    _undo.enter_context(redirect_stdout(io.StringIO()))
    if sys.stderr is sys.__stderr__:
        # Never closed, since another thread may be in the middle of a line when we are done.
        stream = open(saved, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
        _undo.enter_context(redirect_stderr(stream))
    _undo.callback(os.dup2, saved, 2)
    with open(os.devnull, "wb") as sink:
        os.dup2(sink.fileno(), 2)
