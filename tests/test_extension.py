"""Build the zip, and run tests/in_blender on it: on the bpy wheel, and in a real Blender."""

import os
import subprocess
import sys
import time
from pathlib import Path

import bpy
import numpy as np
import pytest

from imaging.display import Display
from imaging.options import from_arguments, to_arguments
from learning.metrics import psnr
from learning.taf.config import Shot
from learning.taf.render import render
from learning.taf.rendering.preview import reduced, render_preview
from synthgen.config import LightSetConfig

ROOT = Path(__file__).parents[1]


def run_inside(zip_file, home, python, *options):
    settings = {
        "AFTERLENS_ZIP": zip_file,
        "AFTERLENS_PYTHON": sys.executable,
        "BLENDER_USER_RESOURCES": home,  # never the user's own preferences
        "BLENDER_BINDS": f"{ROOT}:{sys.prefix}:{sys.base_prefix}",
        "PYTHONPATH": "",
    }
    command = [python, "-m", "pytest", ROOT / "tests" / "in_blender", "-q", "--tb=short", *options]
    command.append("--show-capture=no")
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
    assert (done.returncode, " passed" in done.stdout) == (0, True), (
        done.stdout[-8000:] + done.stderr
    )


def test_blenders_validator_accepts_the_zip(zip_file):
    (validator,) = Path(bpy.utils.system_resource("SCRIPTS")).rglob("blender_ext.py")
    done = subprocess.run([sys.executable, validator, "validate", zip_file], capture_output=True)
    assert (done.returncode, b"Success" in done.stdout) == (0, True), done.stdout


def test_on_the_wheel(zip_file, tmp_path):
    python = os.environ.get("BPY_PYTHON", sys.executable)  # one with another version of bpy
    run_inside(zip_file, tmp_path, python, "-p", "no:pytest-blender")


@pytest.mark.skipif("BLENDER" not in os.environ, reason="set BLENDER to a Blender executable")
def test_in_a_real_blender(zip_file, tmp_path):
    run_inside(zip_file, tmp_path, sys.executable, "--blender-executable", os.environ["BLENDER"])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_job_ends_when_blender_is_killed():
    job = [sys.executable, "-c", "import os, time; print(os.getpid(), flush=True); time.sleep(99)"]
    blender = (
        "import subprocess, sys, time; p = subprocess.Popen(sys.argv[1:], stdin=-1); time.sleep(99)"
    )
    supervised = [sys.executable, "-P", ROOT / "blender_addon" / "supervisor.py", *job]
    with subprocess.Popen([sys.executable, "-c", blender, *supervised], stdout=-1) as parent:
        process = Path("/proc", parent.stdout.readline().decode().strip())
        assert process.exists()
        parent.kill()
        for _ in range(100):
            time.sleep(0.05 * process.exists())
    assert not process.exists()


@pytest.mark.parametrize("shot", [Shot(), Shot(focus_at=(20, 20), f_number=0.7, ev=-1)])
def test_the_quick_preview_is_close_to_the_full_render(result, shot):
    full, quick = (result.camera.tone.encode(f(result, shot)) for f in (render, render_preview))
    sharp = result.camera.tone.encode(render(result, Shot(f_number=99, ev=shot.ev)))
    assert psnr(full, quick) > max(31, psnr(full, sharp) + 6)


def test_a_reduced_result_blurs_as_the_whole_one_does(result):
    shot, (width, height) = Shot(f_number=0.7), result.window[2:]
    small = render(reduced(result, width // 2), shot)
    whole = render(result, shot).reshape(height // 2, 2, width // 2, 2, 3).mean((1, 3))
    assert psnr(np.sqrt(whole), np.sqrt(small)) > 30


def test_configurations_survive_the_command_line():
    from afterlens.cli import build_parser

    configs = (
        Display(centre_m=(-1e-5, 0.1, 0), response=(0, 0.2, 1)),
        LightSetConfig(0, False, mono=True, patterns=(Path("a b"),)),
    )
    arguments = build_parser().parse_args(
        ["synth", "display", "--out", "x", *to_arguments(*configs)]
    )
    assert tuple(from_arguments(type(config), arguments) for config in configs) == configs
