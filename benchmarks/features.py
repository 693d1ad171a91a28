"""Each feature through the command line, Python and the add-on, at a size and at ten times that.

python -m benchmarks.features SET      a light set with tiles, whose photographs are enlarged

Python's times leave out imports. The add-on's operators run in background mode on the bpy wheel.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.extension import enabled_addon, install
from benchmarks.measure import afterlens, row, table
from benchmarks.scale import strips
from benchmarks.strips import size_of

_PHOTO_MP, _RENDER_MP, _SAMPLES = 1.2, 0.03, 4
_FEATURES = {
    "Fit five frames": _PHOTO_MP,
    "Refocus a picture": _PHOTO_MP,
    "Encode six photographs": _PHOTO_MP,
    "Relight a picture": _PHOTO_MP,
    "Render a stack": _RENDER_MP,
    "Render a light set": _RENDER_MP,
}
Steps = list[Callable[[], object]]  # one for each feature


def _command_line(stack: Path, photos: Path, size: tuple[int, int], out: Path) -> Steps:
    rendering = ("--size", *size, "--samples", _SAMPLES)
    commands = (
        ("taf", "fit", stack, "--out", out / "fit"),
        ("taf", "render", out / "fit", "--out", out / "a.png"),
        ("relight", "apply", photos, "--out", out / "relit"),
        ("relight", "render", out / "relit", "--light", 0.3, 0.2, "--out", out / "b.png"),
        ("synth", "taf", *rendering, "--out", out / "stack"),
        ("synth", "display", *rendering, "--out", out / "set"),
    )
    return [lambda words=words: afterlens(*words) for words in commands]  # type: ignore[misc]


def _python(stack: Path, photos: Path, size: tuple[int, int], out: Path) -> Steps:
    import bpy  # noqa: F401

    from imaging import relight_render
    from imaging.open_stack import open_stack
    from imaging.refocus_files import load_result, save_result
    from imaging.relight_shots import Lamp, Scenery
    from imaging.relit_files import load_relit
    from learning.relight.apply import apply
    from learning.taf.config import Shot
    from learning.taf.fit import fit
    from learning.taf.render import render_file
    from synthgen import light_sets, taf
    from synthgen.config import LightSetConfig, SceneConfig, SourceConfig, StackConfig

    lit = [Lamp(0.3, 0.2)], Scenery()
    return [
        lambda: save_result(fit(open_stack(stack)), out / "fit"),
        lambda: render_file(load_result(out / "fit"), Shot(), out / "a.png"),
        lambda: apply(photos, out / "relit"),
        lambda: relight_render.render_file(load_relit(out / "relit"), *lit, out / "b.png"),
        lambda: taf.generate(
            out / "stack", SceneConfig(), StackConfig(size=size, samples=_SAMPLES)
        ),
        lambda: light_sets.generate(
            out / "set", SourceConfig(), LightSetConfig(size=size, samples=_SAMPLES)
        ),
    ]


def _addon(stack: Path, photos: Path, size: tuple[int, int], out: Path) -> Steps:
    import bpy

    _, scene = enabled_addon(out)
    scene.render.resolution_x, scene.render.resolution_y = size
    scene.afterlens.refocus.samples = scene.afterlens.relight.samples = _SAMPLES
    ops = bpy.ops.afterlens
    return [
        lambda: (ops.import_stack(directory=str(stack)), ops.fit()),
        ops.render_refocus,
        lambda: ops.import_photos(directory=str(photos)),
        ops.save_relit,
        ops.render_stack,
        lambda: (ops.add_rig(), ops.render_light_set()),
    ]


def _time(interface: str, stack: str, photos: str, times: str) -> None:
    """In a process of its own, which writes the seconds to standard error."""
    with tempfile.TemporaryDirectory() as out:
        size = size_of(_RENDER_MP * int(times))
        for step in globals()[interface](Path(stack), Path(photos), size, Path(out)):
            start = time.perf_counter()
            step()
            print(f"seconds {time.perf_counter() - start:.1f}", file=sys.stderr, flush=True)
    os._exit(0)


def main() -> None:
    from benchmarks.relight_speed import write_photographs

    columns = {}
    with tempfile.TemporaryDirectory() as scratch:
        install(Path(scratch))
        for times in (1, 10):
            stack, photos = (
                strips(Path(scratch), f"{_PHOTO_MP * times}x5"),
                Path(scratch, str(times)),
            )
            photos.mkdir()
            write_photographs(Path(sys.argv[1]), photos, size_of(_PHOTO_MP * times))
            for interface in ("_command_line", "_python", "_addon"):
                words = ["-m", "benchmarks.features", interface, stack, photos, times]
                child = subprocess.run(
                    [sys.executable, *map(str, words)], capture_output=True, text=True
                )
                if child.returncode:
                    sys.exit(child.stderr)
                lines = [line.split() for line in child.stderr.splitlines()]
                columns[times, interface] = [w[1] for w in lines if w[:1] == ["seconds"]]
    table("Feature", "MP", "Command line, s", "Python, s", "Add-on, s")
    for (index, (name, megapixels)), times in itertools.product(
        enumerate(_FEATURES.items()), (1, 10)
    ):
        row(
            name,
            f"{megapixels * times:g}",
            *(c[index] for k, c in columns.items() if k[0] == times),
        )


if __name__ == "__main__":
    _time(*sys.argv[1:]) if len(sys.argv) > 2 else main()
