"""One generator behind each way in. Those through Blender's executable need BLENDER."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from imaging.dataset import open_dataset
from synthgen.audit import check

ROOT = Path(__file__).parents[1]
SMALL = ["--count", 2, "--size", 16, 12, "--samples", 1]
BLENDER = os.environ.get("BLENDER")
pytestmark = pytest.mark.skipif(not BLENDER, reason="set BLENDER to a Blender executable")


@pytest.fixture(scope="module")
def blender(tmp_path_factory):
    home = tmp_path_factory.mktemp("profile")
    settings = {"BLENDER_USER_RESOURCES": str(home), "BLENDER_BINDS": str(ROOT), "PYTHONPATH": ""}

    def run(*words, program=BLENDER):
        command, environment = [program, *map(str, words)], os.environ | settings
        done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


def test_every_entrance_adds_to_one_dataset_and_fails_aloud(blender, zip_file, tmp_path):
    assert blender("-c", "extension", "install-file", "-r", "user_default", "-e", zip_file)[0] == 0
    entrances = [
        ("-b", "--factory-startup", "-P", ROOT / "synthgen/__main__.py", "--"),
        ("-b", "--factory-startup", "-P", zip_file.with_name("synthgen"), "--"),
        ("-c", "synthgen"),
    ]
    words = ["rgbd", "--out", tmp_path / "d", *SMALL, "--count", 4, "--varied", "--shard"]
    for shard, entrance in enumerate(entrances):
        status, text = blender(*entrance, *words, f"{shard}/4")
        assert status == 0, text
        status, text = blender(*entrance, *words, "0/4", "--seed", 1)
        assert (status, "another recipe" in text) == (1, True)
        assert blender(*entrance, "nonsense")[0] == 2
    own = ("-m", "synthgen", *words, "3/4", "--blender", BLENDER)
    assert blender(*own, program=sys.executable) == (0, "")
    found = check(tmp_path / "d")
    assert (found.missing, found.damaged, list(found.renderers.values())) == ([], {}, [4])


def test_the_file_that_blender_opened_is_the_scene(blender, tmp_path):
    blend = tmp_path / "a.blend"
    save = f"import bpy; bpy.ops.wm.save_mainfile(filepath={str(blend)!r})"
    assert blender("-b", "--python-expr", save)[0] == 0
    script = ("-P", ROOT / "synthgen/__main__.py", "--")
    assert blender("-b", blend, *script, "rgbd", "--out", tmp_path / "d", *SMALL)[0] == 0
    assert "blend" in open_dataset(tmp_path / "d").recipe
