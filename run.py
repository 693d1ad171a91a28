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
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(*command: str | Path, failure: str) -> None:
    if subprocess.run(command, stdout=sys.stderr).returncode:
        sys.exit(f"error: {failure}")


def python_3_11() -> str:
    """Blender's wheel exists for this one version. Where it is missing, uv fetches it."""
    if sys.version_info[:2] == (3, 11):
        return sys.executable
    installed = shutil.which("python3.11")
    if installed and not subprocess.run([installed, "-V"], capture_output=True).returncode:
        return installed
    tools = ENVIRONMENT / "tools"
    failure = "Python 3.11 is not installed and could not be fetched: install it and run this again"
    run(sys.executable, "-m", "venv", tools, failure=failure)
    python = tools / PYTHON.relative_to(ENVIRONMENT)
    run(python, "-m", "pip", "install", "--quiet", "uv", failure=failure)
    os.environ["UV_PYTHON_INSTALL_DIR"] = str(ENVIRONMENT / "python")
    run(python, "-m", "uv", "python", "install", "--no-bin", "3.11", failure=failure)
    return subprocess.check_output(
        [python, "-m", "uv", "python", "find", "3.11"], text=True
    ).strip()


def set_up() -> None:
    pins = ROOT / "requirements.txt"
    inputs = pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)
    stamp, wanted = ENVIRONMENT / "installed.txt", hashlib.sha256(inputs).hexdigest()
    if stamp.is_file() and stamp.read_text() == wanted:
        return
    print(f"Setting up {ENVIRONMENT}, once. This takes a few minutes.", file=sys.stderr)
    run(
        python_3_11(),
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
