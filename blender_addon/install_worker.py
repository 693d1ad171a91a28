"""Create the worker's environment. A script for Blender's Python, with the standard library alone.

install_worker.py FOLDER WHEEL CPU|GPU
"""

import json
import subprocess
import sys
import venv
from pathlib import Path

_PINS = Path(__file__).with_name("requirements.txt")


def python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def _step(text: str, fraction: float, *command: object) -> None:
    print(json.dumps({"step": text, "fraction": fraction}), flush=True)
    if subprocess.run([str(word) for word in command]).returncode:
        sys.exit(f"error: set-up failed while {text}: check the connection and the free disk space")


def main() -> None:
    folder, wheel, gpu = Path(sys.argv[1]), sys.argv[2], sys.argv[3] == "GPU"
    try:
        venv.create(folder, clear=True, with_pip=True)
    except (subprocess.CalledProcessError, SystemExit):
        sys.exit(
            "error: this Blender's Python has no pip: install python3-venv, or choose a Python"
        )
    python = python_in(folder)
    pip = (python, "-m", "pip", "install", "--no-cache-dir", "--disable-pip-version-check")
    torch = next(line for line in _PINS.read_text().splitlines() if line.startswith("torch=="))

    # pip's torch has CUDA on Linux and none on Windows. uv knows where the other builds are.
    report = folder / "torch.json"
    _step("finding torch", 0.05, *pip, "--dry-run", "--no-deps", "--report", report, torch)
    needs = json.loads(report.read_text("utf-8"))["install"][0]["metadata"].get("requires_dist", [])
    cuda = sys.platform == "linux" and any(n.startswith(("nvidia", "cuda")) for n in needs)
    if cuda == gpu or sys.platform == "darwin":
        _step("downloading torch", 0.15, *pip, torch)
    else:
        _step("downloading an installer", 0.1, *pip, "uv")
        uv = (python, "-m", "uv", "pip", "install", "--no-cache", "--python", python)
        _step("downloading torch", 0.15, *uv, "--torch-backend", "auto" if gpu else "cpu", torch)
    pinned = ("--constraint", _PINS)
    _step("downloading the other packages", 0.6, *pip, *pinned, wheel)
    # Some platforms have no build of a camera's library. The rest must work there too.
    for extra in ("screen", "gphoto2"):
        words = (*pip, "--only-binary", ":all:", *pinned, f"{wheel}[{extra}]")
        subprocess.run([str(word) for word in words])
    (folder / "complete").touch()


if __name__ == "__main__":
    main()
