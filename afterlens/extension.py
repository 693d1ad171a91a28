"""Building the Blender extension's zip from a checkout."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from imaging.errors import InputError
from imaging.folders import new_file

_ROOT = Path(__file__).parents[1]
_PACKAGES = ("afterlens", "hardware", "imaging", "learning", "synthgen")
_NOT_SOURCE = shutil.ignore_patterns("__pycache__", ".*")


def build_extension(out: Path, overwrite: bool = False) -> Path:
    """Write afterlens-VERSION.zip and the launcher into the folder `out`, and return the zip."""
    manifest = _ROOT / "blender_manifest.toml"
    if not manifest.is_file():
        raise InputError("the extension is built from a checkout of Afterlens, not an installation")
    settings = tomllib.loads(manifest.read_text(encoding="utf-8"))
    target = out / f"{settings['id']}-{settings['version']}.zip"
    with new_file(target, overwrite) as path, tempfile.TemporaryDirectory() as scratch:
        source, stage = Path(scratch, "source"), Path(scratch, "stage")
        for package in _PACKAGES:
            shutil.copytree(_ROOT / package, source / package, ignore=_NOT_SOURCE)
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(_ROOT / name, source)
        shutil.copytree(_ROOT / "blender_addon", stage, ignore=_NOT_SOURCE)
        for file in (manifest, _ROOT / "LICENSE", _ROOT / "requirements.txt"):
            shutil.copy(file, stage)
        build = "import sys, setuptools.build_meta as b; b.build_wheel(sys.argv[1])"
        command = [sys.executable, "-c", build, str(stage / "wheels")]
        built = subprocess.run(command, cwd=source, capture_output=True, text=True)
        if not (stage / settings["wheels"][0]).is_file():
            raise InputError(f"{settings['wheels'][0]} was not built: {built.stderr[-500:]}")
        shutil.make_archive(str(path.with_suffix("")), "zip", stage)
        launcher = (_ROOT / "synthgen" / "launcher.py").read_text(encoding="utf-8")
        with new_file(out / "synthgen", overwrite) as script:
            script.write_text(launcher.replace("VERSION", settings["version"]), encoding="utf-8")
    return target
