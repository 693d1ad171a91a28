"""Rendering TAF stacks, with true depth and radiance."""

import dataclasses
import math
from pathlib import Path

import bpy
import numpy as np

from imaging.errors import InputError
from imaging.folders import new_folder
from imaging.optics import breathing_focal_length_mm
from imaging.progress import Progress, silent
from imaging.sensor import Sensor
from imaging.stack import SECTIONS, Frame, Stack, write_stack_manifest
from imaging.tone import ToneCurve
from synthgen import cycles
from synthgen.config import SceneConfig, StackConfig
from synthgen.image_files import write_picture
from synthgen.planning import Shot, focus_distances, plan_in_grid, plan_sweep
from synthgen.recipe import Recipe
from synthgen.rgbd_studio import RgbdStudio
from synthgen.runs import render_here
from synthgen.truth import write_truth

_RECORDED = ("breathing", "alpha", "samples", "tone", "full_well_e", "read_noise_e")


def generate(
    out: Path, source: SceneConfig, config: StackConfig, progress: Progress = silent
) -> list[Path]:
    """Render `source.count` stacks and return their folders. Replaces the file open in Blender."""
    return render_here(out, Recipe("taf", (source, config)), progress)


def render_stack(
    scene: bpy.types.Scene,
    out: Path,
    config: StackConfig,
    rng: np.random.Generator,
    hdr: bool = False,
    progress: Progress = silent,
) -> None:
    """Photograph a scene through its camera into a new stack folder. The scene is not changed.

    `hdr` sweeps the exposure where `config` gives none.
    """
    with (
        new_folder(out) as folder,
        cycles.studio(scene, config.size, config.samples, config.focal_length_mm) as studio,
    ):
        write_stack(studio, folder, config, rng, hdr, progress)
    progress("done", 1)


def write_stack(
    studio: cycles.Studio | RgbdStudio,
    folder: Path,
    config: StackConfig,
    rng: np.random.Generator,
    hdr: bool,
    progress: Progress,
) -> None:
    """Frames that differ only in exposure share one render."""
    progress("measuring the scene", 0)
    focus, f_number = focus_distances(config, studio.lens, studio.survey())
    if config.breathing == "paper" and math.isinf(max(focus)):
        raise InputError("equation 1 needs finite distances: pass --breathing thin-lens")

    def view_mm(focus_m: float) -> float:
        view = breathing_focal_length_mm(
            config.breathing, studio.lens.focal_length_mm, focus_m, max(focus), config.alpha
        )
        if view < 1:
            raise InputError(f"--alpha {config.alpha:g} leaves no focal length at {focus_m:g} m")
        return view

    progress("rendering the truth", 0.01)
    truth = studio.sharp(view_mm(min(focus)))
    assert truth.radiance is not None
    if config.sampling == "sweep":
        plan = plan_sweep(config, focus, f_number, hdr)
    else:
        plan = plan_in_grid(config, focus, f_number, truth.radiance, rng)

    def frames(name: str, shots: tuple[Shot, ...]) -> dict[Frame, Shot]:
        return {
            Frame(
                folder / name / f"{i:03d}.png", s.focus_m, s.f_number, plan.shutter_s(s), 100, s.ev
            ): s
            for i, s in enumerate(shots)
        }

    inputs, novel = frames("frames", plan.shots), frames("novel", plan.novel)
    sensor = Sensor(ToneCurve.named(config.tone), config.full_well_e, config.read_noise_e)
    by_optics: dict[tuple[float, float], list[tuple[Path, float]]] = {}
    zooms = {}
    for frame, shot in (inputs | novel).items():
        by_optics.setdefault((shot.focus_m, shot.f_number), []).append((frame.path, shot.ev))
        zooms[frame.path.relative_to(folder).as_posix()] = view_mm(shot.focus_m) / view_mm(
            min(focus)
        )
    for done, ((focus_m, f_number), exposures) in enumerate(by_optics.items(), 1):
        progress(f"rendering {focus_m:.3g} m at f/{f_number:.3g}", done / (len(by_optics) + 1))
        radiance = studio.defocused(view_mm(focus_m), focus_m, f_number)
        for path, ev in exposures:
            write_picture(path, sensor.capture(radiance, ev, rng))

    write_truth(folder, truth, zooms)
    stack = Stack(
        folder,
        tuple(inputs),
        studio.lens.focal_length_mm,
        studio.lens.pixel_mm * max(truth.depth_m.shape),
        plan.ev_offset,
        tuple(novel),
        {"blender": bpy.app.version_string, **{name: getattr(config, name) for name in _RECORDED}},
    )
    write_stack_manifest(stack)
    for name, places in plan.sections.items():
        (folder / SECTIONS).mkdir(exist_ok=True)
        section = dataclasses.replace(stack, frames=tuple(stack.frames[i] for i in places))
        write_stack_manifest(section, f"{SECTIONS}/{name}.json")
