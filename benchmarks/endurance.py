"""Memory over 200 small scenes, and whether disturbed runs end in the same bytes. Linux.

python -m benchmarks.endurance [SMALL_DISK]      a folder on a disk of a few megabytes, to fill
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import row, table
from imaging.dataset import SEAL, open_dataset
from synthgen.audit import check

_COUNT, _DISTURBED = 200, 24
_RECIPE = "synthgen taf --varied --lighting mixed --size 48 32 --samples 1 --frames 2"


def _start(out: Path, count: int, workers: int = 1) -> subprocess.Popen[str]:
    words = ["--out", str(out), "--count", str(count), "--workers", str(workers)]
    command = [sys.executable, "-m", *_RECIPE.split(), *words]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def _megabytes(pid: int) -> float:
    """Of a process and its children."""
    with contextlib.suppress(OSError):
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = " ".join(
            path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")
        )
        return pages * os.sysconf("SC_PAGESIZE") / 1e6 + sum(
            _megabytes(int(c)) for c in children.split()
        )
    return 0


def _resumed(out: Path, whole: Path) -> str:
    run = _start(out, _DISTURBED, 2)
    run.communicate()
    names = [f"{index:05d}/{SEAL}" for index in range(_DISTURBED)]
    same = all((out / name).read_bytes() == (whole / name).read_bytes() for name in names)
    clean = len(list(out.glob("*"))) == _DISTURBED + 1 and not check(out).damaged
    return "The same bytes" if same and clean and not run.returncode else "DIFFERENT"


def _kill(out: Path, whole: Path) -> None:
    """Every third kill leaves the workers alive."""
    kills = 0
    for seconds in np.random.default_rng(0).uniform(0.1, 7, 12):
        run = _start(out, _DISTURBED, 2)
        with contextlib.suppress(subprocess.TimeoutExpired):
            run.wait(seconds)
            break
        (os.killpg if kills % 3 else os.kill)(run.pid, signal.SIGKILL)
        kills += 1
    row(f"`kill -9` at {kills} random moments", _resumed(out, whole))


def _fill(disk: Path, whole: Path) -> None:
    if shutil.disk_usage(disk).total > 100e6:
        sys.exit(f"{disk} is on a disk of over 100 MB, which this will not fill")
    with tempfile.TemporaryDirectory(dir=disk) as scratch:
        ballast, out, stops = Path(scratch, "ballast"), Path(scratch, "full"), 0
        for room in range(20_000, 200_000, 37_000):
            ballast.write_bytes(bytes(shutil.disk_usage(disk).free - room))
            stops += "No space left" in _start(out, _DISTURBED).communicate()[1]
            ballast.unlink()
        row(f"A full disk, {stops} times", _resumed(out, whole))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        whole, killed = Path(scratch, "whole"), Path(scratch, "killed")
        run, start, peaks = _start(whole, _COUNT), time.perf_counter(), np.zeros(4)
        while run.poll() is None:
            quarter = min(3, 4 * len(list(whole.glob("0*"))) // _COUNT)
            peaks[quarter] = max(peaks[quarter], _megabytes(run.pid))
            time.sleep(0.1)
        table("Run", "Result")
        seconds, memory = time.perf_counter() - start, ", ".join(f"{peak:.0f}" for peak in peaks)
        row(
            f"{len(open_dataset(whole).present())} scenes",
            f"{seconds:.0f} s; by quarter {memory} MB",
        )

        _kill(killed, whole)
        if len(sys.argv) > 1:
            _fill(Path(sys.argv[1]), whole)


if __name__ == "__main__":
    main()
