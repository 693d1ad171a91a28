"""The one exception that commands show as a message rather than a traceback."""

import sys
from collections.abc import Callable

_NO_MEMORY = ("can't allocate memory", "Insufficient memory", "out of memory")  # torch and OpenCV


class InputError(ValueError):
    """A file, option or scene cannot be used. The text names it and the cause."""


def exit_status(command: Callable[[], object]) -> int:
    """Run a command, and turn what a user can cause into one line and a non-zero status."""
    try:
        command()
    except InputError as error:
        return _stop(f"error: {error}", 1)
    except OSError as error:
        named = error.filename and error.strerror
        return _stop(
            f"error: {error.filename}: {error.strerror}" if named else f"error: {error}", 1
        )
    except KeyboardInterrupt:
        return _stop("interrupted", 130)
    except Exception as error:
        if isinstance(error, MemoryError) or any(text in str(error) for text in _NO_MEMORY):
            return _stop("error: there is not enough memory for pictures of this size", 1)
        raise
    return 0


def _stop(line: str, status: int) -> int:
    over_the_bar = f"\r{'':78}\r" if sys.stderr.isatty() else ""
    print(over_the_bar + line, file=sys.stderr)
    return status
