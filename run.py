"""Run Afterlens from a checkout, setting up its environment first where needed.

    python3 run.py demo demo      any `afterlens` command
    python3 run.py test           the tests; further arguments go to pytest

The environment is the folder .venv beside this file, with the versions in requirements.txt.
This script runs on any Python 3 and needs nothing but the standard library.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BLENDERS_PYTHON = "3.13"  # the latest bpy exists for this one version
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*command: str | Path, failure: str) -> None:
    if subprocess.run(command, stdout=sys.stderr).returncode:
        sys.exit(f"error: {failure}")


def blenders_python() -> str:
    """Where it is missing, uv fetches it."""
    name = f"python{BLENDERS_PYTHON}"
    if sys.version.startswith(f"{BLENDERS_PYTHON}."):
        return sys.executable
    if installed := shutil.which(name):  # pyenv's runs only for the version that is selected
        asked = [installed, "-c", "import sys; print(sys.executable)"]
        selected = {**os.environ, "PYENV_VERSION": BLENDERS_PYTHON}
        if found := subprocess.run(asked, capture_output=True, text=True, env=selected).stdout:
            return found.strip()
    tools = ENVIRONMENT / "tools"
    failure = f"{name} is not installed and could not be fetched: install it and run this again"
    run(sys.executable, "-m", "venv", tools, failure=failure)
    python = tools / PYTHON.relative_to(ENVIRONMENT)
    run(python, "-m", "pip", "install", "--quiet", "uv", failure=failure)
    os.environ["UV_PYTHON_INSTALL_DIR"] = str(ENVIRONMENT / "python")
    run(python, "-m", "uv", "python", "install", "--no-bin", BLENDERS_PYTHON, failure=failure)
    return subprocess.check_output(
        [python, "-m", "uv", "python", "find", BLENDERS_PYTHON], text=True
    ).strip()


def set_up() -> None:
    pins = ROOT / "requirements.txt"
    inputs = pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)
    stamp, wanted = ENVIRONMENT / "installed.txt", hashlib.sha256(inputs).hexdigest()
    if stamp.is_file() and stamp.read_text() == wanted:
        return
    # Another Python's environment cannot be brought up to date. uv's Pythons live in it and stay.
    settings = ENVIRONMENT / "pyvenv.cfg"
    if settings.is_file() and f"version = {BLENDERS_PYTHON}." not in settings.read_text():
        for part in (PYTHON.parent, ENVIRONMENT / "lib", ENVIRONMENT / "Lib"):
            shutil.rmtree(part, ignore_errors=True)
    print(f"Setting up {ENVIRONMENT}, once. This takes a few minutes.", file=sys.stderr)
    run(
        blenders_python(),
        "-m",
        "venv",
        ENVIRONMENT,
        failure="Python has no venv module. On Debian or Ubuntu: sudo apt-get install python3-venv",
    )
    run(
        PYTHON,
        "-m",
        "pip",
        "install",
        "--requirement",
        pins,
        "--editable",
        ROOT,
        failure="the packages could not be installed: see above, then run this again",
    )
    stamp.write_text(wanted)


def main() -> None:
    set_up()
    arguments = sys.argv[1:] or ["--help"]
    if arguments[0] == "test":
        run(PYTHON, "-m", "afterlens", "doctor", failure="the tests need what is missing above")
        sys.exit(subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT))
    sys.exit(subprocess.call([PYTHON, "-m", "afterlens", *arguments]))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
