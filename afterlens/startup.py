"""Settings of the whole process, which only a command or the worker may make."""

import atexit
import ctypes
import gc
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # glibc's malloc.h


def _leave_cycles() -> None:
    if "bpy" not in sys.modules:  # which hangs on exit unless its module is collected
        gc.freeze()


def tune_process() -> None:
    """Call this before torch loads."""
    # On a busy machine, torch's threads would spin for a core that another program holds.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    # Searching torch's many objects for cycles takes a fifth of its loading, and again on exit.
    gc.set_threshold(100_000)
    atexit.register(_leave_cycles)
    # glibc hands each large array back to the kernel, whose page faults then cost more than the
    # arithmetic on it. With one arena, threads reuse what others have freed.
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_M_ARENA_MAX, 1)
