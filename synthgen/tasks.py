"""One sample as work for a Blender, in this process or in another. Loads without bpy."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from imaging.errors import InputError
from imaging.progress import Progress, silent

MARK = "afterlens-reply "  # Blender prints to standard output too
IN_WORKER = "AFTERLENS_WORKER"
_SAMPLES_A_PROCESS = 25  # Blender grows with each scene
_LOG_TAIL = 4000


@dataclass(frozen=True)
class Task:
    kind: str
    settings: dict[str, Any]
    folder: str  # the dataset's
    key: str
    index: int
    device: str
    threads: int  # 0 for all


@dataclass(frozen=True)
class Outcome:
    """A refused sample would be refused again. What is fatal holds for every sample."""

    state: Literal["done", "refused", "crashed", "fatal"]
    cause: str = ""
    log: str = ""
    seconds: float = 0.0


def blender_command(source: str, executable: Path | str | None = None) -> list[str]:
    """Run Python source in a fresh Blender: this executable, the running one, or the bpy wheel."""
    executable = executable or getattr(
        getattr(sys.modules.get("bpy"), "app", None), "binary_path", ""
    )
    if not executable:
        return [sys.executable, "-P", "-c", source]
    quiet = ["--background", "--factory-startup", "--disable-autoexec", "--python-exit-code", "1"]
    return [str(executable), *quiet, "--python-expr", source]


def module_source(code: Path, module: str, arguments: Sequence[object] = ()) -> str:
    """Python source that runs a module from the folder or wheel `code`."""
    return (
        f"import runpy, sys; sys.path.insert(0, {str(code)!a}); "
        f"sys.argv[1:] = {[str(word) for word in arguments]!a}; "
        f"runpy.run_module({module!r}, run_name='__main__')"
    )


@contextmanager
def pipes_may_break() -> Iterator[None]:
    """Blender's executable, unlike Python's, dies when it writes to a process that has gone."""
    with ExitStack() as cleanup:
        if hasattr(signal, "SIGPIPE") and signal.getsignal(signal.SIGPIPE) == signal.SIG_DFL:
            signal.signal(signal.SIGPIPE, signal.SIG_IGN)
            cleanup.callback(signal.signal, signal.SIGPIPE, signal.SIG_DFL)
        yield


class Renderer:
    """A Blender that renders tasks one at a time, and is replaced when it dies or grows old."""

    def __init__(self, executable: Path | None, timeout_s: float | None) -> None:
        if os.environ.get(IN_WORKER):
            raise InputError(
                'a builder\'s script must start its run under `if __name__ == "__main__":`'
            )
        source = module_source(Path(__file__).parents[1], "synthgen.worker")
        self._command, self._timeout_s = blender_command(source, executable), timeout_s
        self._scratch = tempfile.TemporaryDirectory(prefix="afterlens-", ignore_cleanup_errors=True)
        self._log = Path(self._scratch.name, "log.txt")
        self._process: subprocess.Popen[bytes] | None = None
        self._served, self._closed, self._lock = 0, False, threading.Lock()

    def render(self, task: Task, progress: Progress = silent) -> Outcome:
        with self._lock:
            if self._closed:
                return Outcome("fatal", "the run was stopped")
            process = self._process = self._process or self._start()
        assert process.stdin
        assert process.stdout
        timer = threading.Timer(self._timeout_s or threading.TIMEOUT_MAX, process.kill)
        timer.start()
        outcome = None
        with suppress(OSError):  # it is dead already
            process.stdin.write(json.dumps(dataclasses.asdict(task)).encode() + b"\n")
            for line in process.stdout:
                _, marked, text = line.decode(errors="replace").partition(MARK)
                reply = json.loads(text) if marked and text.endswith("\n") else {}
                if "state" in reply:
                    outcome = Outcome(**reply)
                    break
                if reply:
                    progress(reply["step"], reply["fraction"])
        late = timer.finished.is_set()
        timer.cancel()
        timer.join()
        self._served += 1
        if not outcome or outcome.state == "crashed" or self._served >= _SAMPLES_A_PROCESS:
            self._stop()
        if outcome:
            return outcome
        cause = "it ran out of time" if late else f"Blender died with status {process.returncode}"
        return Outcome("crashed", cause, self._log.read_text("utf-8", "replace")[-_LOG_TAIL:])

    def _start(self) -> subprocess.Popen[bytes]:
        self._served = 0
        scratch = dict.fromkeys(("TMPDIR", "TEMP"), self._scratch.name)  # goes even after a crash
        with self._log.open("wb") as log:
            return subprocess.Popen(
                self._command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | scratch | {IN_WORKER: "1"},
            )

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()

    def close(self) -> None:
        """From any thread. A task that is running ends as crashed."""
        with self._lock:
            self._closed = True
            self._stop()
        self._scratch.cleanup()
