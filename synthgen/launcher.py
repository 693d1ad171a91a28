"""blender -b -P synthgen -- --help

Blender's -P takes no folder, so the build puts this file, named synthgen, beside the extension's
zip. It runs the generator in that zip, and installs nothing.
"""

import sys
import tempfile
import traceback
import zipfile
from pathlib import Path

ZIP = "afterlens-VERSION.zip"


def launch() -> int:
    path = Path(__file__).resolve().with_name(ZIP)
    if not path.is_file():
        print(f"error: {path} must be beside this file", file=sys.stderr)
        return 1
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(path) as archive:
        wheel = next(name for name in archive.namelist() if name.endswith(".whl"))
        sys.path.insert(0, archive.extract(wheel, scratch))
        from synthgen.cli import main_in_blender

        return main_in_blender()


if __name__ == "__main__":
    try:
        sys.exit(launch())
    except Exception:  # Blender would exit with 0
        traceback.print_exc()
        sys.exit(1)
