"""The one exception that commands show as a message rather than a traceback."""

import sys
from collections.abc import Callable


class InputError(ValueError):
    """A file, option or scene cannot be used. The text names it and the cause."""


def exit_status(command: Callable[[], object]) -> int:
    """Run a command, and turn what a user can cause into one line and a non-zero status."""
    try:
        command()
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0
