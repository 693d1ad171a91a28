"""Rendering light sets under a virtual display."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np

from imaging.display import Display
from imaging.folders import new_folder
from imaging.light_set import LightSet, Lit, Role, write_light_set_manifest
from imaging.progress import Progress, silent
from imaging.tone import LUMINANCE
from synthgen import screen
from synthgen.config import LightSetConfig, SourceConfig
from synthgen.darkroom import darkroom
from synthgen.image_files import read_codes, write_picture
from synthgen.recipe import Recipe
from synthgen.runs import render_here
from synthgen.truth import write_truth


def generate(
    out: Path,
    source: SourceConfig,
    config: LightSetConfig,
    display: Display | None = None,
    progress: Progress = silent,
) -> list[Path]:
    """Render `source.count` light sets and return their folders. Replaces Blender's open file."""
    return render_here(out, Recipe("display", (source, config, display or Display())), progress)


def _lights(
    folder: Path, display: Display, config: LightSetConfig, rng: np.random.Generator
) -> dict[Lit, screen.Dots]:
    lights: dict[Lit, screen.Dots] = {}

    def add(role: Role, index: int, dots: screen.Dots, *blob: Any) -> None:
        # As a camera would, expose each picture for its light; half floats then hold it well.
        path = folder / role / f"{index:03d}.exr"
        share = dots.share(display)
        lights[Lit(path, role, 1 / share, share, *blob)] = dots

    anchors, sigmas = display.anchors(), display.sigmas_px()
    points = rng.uniform(anchors.min(0), anchors.max(0), (config.points, 2)).round(1)
    blobs: dict[Role, list[tuple[np.ndarray, float]]] = {
        "basis": display.basis() if config.basis else [],
        "point": [(centre, sigmas[0]) for centre in points],
    }
    for role, places in blobs.items():
        for index, (centre, sigma) in enumerate(places):
            add(role, index, screen.blob(display, centre, sigma), tuple(centre.tolist()), sigma)
    for index in range(len(display.nodes()) if config.tiles else 0):
        add("tile", index, screen.tile(display, index))
    return lights


def render_light_set(
    scene: bpy.types.Scene,
    out: Path,
    config: LightSetConfig,
    display: Display,
    rng: np.random.Generator,
    subject_m: float | None = None,
    progress: Progress = silent,
) -> None:
    """Photograph a scene under a display into a new light set. The scene is left as it was."""
    with new_folder(out) as folder:
        write_light_set(scene, folder, config, config.display(display), rng, subject_m, progress)
    progress("done", 1)


def write_light_set(
    scene: bpy.types.Scene,
    folder: Path,
    config: LightSetConfig,
    display: Display,
    rng: np.random.Generator,
    subject_m: float | None,
    progress: Progress,
) -> None:
    patterns = [screen.picture(display, display.light(read_codes(p))) for p in config.patterns]
    with darkroom(scene, display, config.size, config.samples, subject_m) as room:
        lights = _lights(folder, display, config, rng)
        total = len(lights) + len(patterns) + 1
        glow = display.black_level * room.under(screen.picture(display, np.ones((32, 64, 3))))

        def photograph(path: Path, radiance: np.ndarray, exposure: float) -> None:
            seen = exposure * ((1 - display.black_level) * radiance + glow)
            if config.mono:
                seen = np.repeat(seen @ LUMINANCE[:, None], 3, -1)
            write_picture(path, seen.clip(max=np.finfo(np.float16).max).astype(np.float16))

        for done, (lit, dots) in enumerate(lights.items(), 1):
            progress(f"rendering {lit.role} {lit.path.stem}", done / total)
            photograph(lit.path, room.under(dots), float(np.mean(lit.exposure)))
        black = Lit(folder / "black.exr", "black", 1 / max(display.black_level, 1e-6))
        photograph(black.path, 0 * glow, float(np.mean(black.exposure)))

        exposure = 1 / max([1e-6, *(dots.share(display) for dots in patterns)])
        for index, dots in enumerate(patterns):
            progress(f"rendering pattern {index}", (len(lights) + 1 + index) / total)
            photograph(folder / "photos" / f"{index:03d}.exr", room.under(dots), exposure)
        if patterns:
            photograph(folder / "photos" / "black.exr", 0 * glow, exposure)

        write_truth(folder, room.truth)
        made_with = {"blender": bpy.app.version_string, "samples": config.samples}
        write_light_set_manifest(
            LightSet(folder, display, (*lights, black), room.view_deg), made_with
        )
