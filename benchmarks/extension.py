"""The extension's response to a slider or a lamp at 960 × 540, beside Cycles' for the same change.

python -m benchmarks.extension

It installs the zip into a scratch Blender profile, on the bpy wheel. A time runs from setting the
property until the image holds the new pixels; it leaves out drawing them on the screen.
"""

import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.measure import afterlens, row, table

_PACKAGE = "bl_ext.user_default.afterlens"
_SAMPLES = 16
_ENABLE = f"""
import sys, time, bpy
bpy.ops.extensions.package_install_files(
    filepath=sys.argv[1], repo="user_default", enable_on_install=False)
start = time.perf_counter()
bpy.ops.preferences.addon_enable(module="{_PACKAGE}")
print(time.perf_counter() - start, file=sys.stderr)
"""


def _median_ms(change: Callable[[float], None], show: Callable[[], object], repeats: int) -> str:
    times = []
    for index in range(repeats + 1):
        start = time.perf_counter()
        change(index / repeats)
        show()
        times.append(time.perf_counter() - start)
    return f"{1000 * statistics.median(times[1:]):.0f} ms"


def install(scratch: Path) -> float:
    """Into a profile that this process and its children use. Returns the seconds to enable it."""
    os.environ["BLENDER_USER_RESOURCES"] = str(scratch)
    afterlens("extension", scratch)
    command = [sys.executable, "-P", "-c", _ENABLE, *map(str, scratch.glob("*.zip"))]
    enabled = subprocess.run(command, capture_output=True, text=True, check=True)
    return float(enabled.stderr.split()[-1])


def enabled_addon(folder: Path) -> tuple[Any, Any]:
    """Its module, and a shelf of selected objects with a lamp."""
    import bpy
    import numpy as np

    from synthgen import shapes, shelves

    bpy.ops.preferences.addon_enable(module=_PACKAGE)
    preferences = bpy.context.preferences.addons[_PACKAGE].preferences
    preferences.source, preferences.python = "EXISTING", sys.executable
    scene = shelves.shelf(np.random.default_rng(4), 0.4)
    lamp = shapes.add(scene, bpy.data.lights.new("lamp", "POINT"), (0, 0, 0.2))
    lamp.data.energy, lamp.data.shadow_soft_size = 8, 0.02
    scene.afterlens.folder = str(folder)
    for thing in scene.objects:
        thing.select_set(thing.type == "MESH" and not thing.name.startswith(("plane", "cube")))
    return importlib.import_module(_PACKAGE), scene


def _measure(scratch: Path) -> None:
    import bpy

    from synthgen.quiet import quiet

    addon, scene = enabled_addon(scratch)
    live, ops = addon.live, bpy.ops.afterlens
    lamp = next(thing for thing in scene.objects if thing.type == "LIGHT")
    scene.render.resolution_x, scene.render.resolution_y, scene.render.engine = 960, 540, "CYCLES"
    scene.cycles.samples, scene.cycles.use_denoising = _SAMPLES, False
    scene.render.use_persistent_data = True
    refocus, dof = scene.afterlens.refocus, scene.camera.data.dof
    refocus.samples = scene.afterlens.relight.samples = 2
    with quiet():
        for step in (ops.render_stack, ops.fit, ops.add_rig, ops.render_photos, ops.apply):
            step()

    def cycles() -> None:
        with quiet():
            bpy.ops.render.render()

    def focus(stops: float) -> Callable[[float], None]:
        f_number = refocus.f_number / 2**stops

        def change(share: float) -> None:
            refocus.focus = dof.focus_distance = 0.35 + 0.2 * share
            refocus.f_number = dof.aperture_fstop = f_number

        return change

    def move(share: float) -> None:
        lamp.location.x = 0.4 * share - 0.2

    def dim(share: float) -> None:
        lamp.data.energy = 4 + share

    changes: dict[str, tuple[Any, Any]] = {
        "Focus, at the stack's aperture": (focus(0), live.refocus.update),
        "Focus, four stops wider": (focus(2), live.refocus.update),
        "Moving a lamp": (move, live.relight.advance),
        "Dimming a lamp": (dim, live.relight.advance),
    }
    table("Change", "Afterlens", f"Cycles, {_SAMPLES} samples")
    for name, (change, show) in changes.items():
        dof.use_dof = name.startswith("Focus")
        row(name, _median_ms(change, lambda: show(scene), 30), _median_ms(change, cycles, 1))  # noqa: B023
    bpy.ops.preferences.addon_disable(module=_PACKAGE)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print(f"Enabling takes {install(Path(scratch)):.2f} s.")
        _measure(Path(scratch))


if __name__ == "__main__":
    main()
