"""Rendering TAF stacks, with true depth and radiance."""

import dataclasses
import math
from pathlib import Path

import bpy
import numpy as np

from imaging import stack as stack_format
from imaging.errors import InputError
from imaging.folders import check_free, new_folder
from imaging.optics import breathing_focal_length_mm
from imaging.progress import Progress, part, silent
from imaging.sensor import Sensor
from imaging.stack import Frame, Stack
from imaging.tone import ToneCurve
from synthgen import cycles, scenes
from synthgen.config import SceneConfig, StackConfig
from synthgen.image_files import write_picture
from synthgen.planning import Shot, plan_stack


def generate(
    out: Path, source: SceneConfig, config: StackConfig, progress: Progress = silent
) -> list[Path]:
    """Render `source.count` stacks and return their folders. Replaces the file open in Blender."""
    check_free(out)
    folders = source.folders(out)
    for index, folder in enumerate(folders):
        rng = np.random.default_rng([source.seed, index])
        if source.blend:
            scene = scenes.open_blend(source.blend)
        else:
            scene = scenes.still_life(rng, source.lighting)
        share = part(progress, index / source.count, (index + 1) / source.count)
        render_stack(scene, folder, config, rng, hdr=source.lighting == "hdr", progress=share)
    return folders


def render_stack(
    scene: bpy.types.Scene,
    out: Path,
    config: StackConfig,
    rng: np.random.Generator,
    hdr: bool = False,
    progress: Progress = silent,
) -> None:
    """Photograph a scene through its camera into a new stack folder. The scene is not changed.

    Frames that differ only in exposure share one render. `hdr` sweeps the exposure where `config`
    gives none.
    """
    size = config.size or cycles.picture_size(scene)
    sensor = Sensor(ToneCurve.named(config.tone), config.full_well_e, config.read_noise_e)
    with (
        new_folder(out) as folder,
        cycles.studio(scene, size, config.samples, config.focal_length_mm) as studio,
    ):
        progress("measuring the scene", 0)
        plan = plan_stack(config, studio.lens, studio.survey(), hdr)
        distances = [shot.focus_m for shot in plan.shots]
        if config.breathing == "paper" and math.isinf(max(distances)):
            raise InputError("equation 1 needs finite distances: pass --breathing thin-lens")

        def view_mm(focus_m: float) -> float:
            view = breathing_focal_length_mm(
                config.breathing, studio.lens.focal_length_mm, focus_m, max(distances), config.alpha
            )
            if view < 1:
                raise InputError(
                    f"--alpha {config.alpha:g} leaves no focal length at {focus_m:g} m"
                )
            return view

        def frames(name: str, shots: tuple[Shot, ...]) -> dict[Frame, Shot]:
            return {
                Frame(
                    folder / name / f"{i:03d}.png",
                    s.focus_m,
                    s.f_number,
                    plan.shutter_s(s),
                    100,
                    s.ev,
                ): s
                for i, s in enumerate(shots)
            }

        inputs, novel = frames("frames", plan.shots), frames("novel", plan.novel)
        by_optics: dict[tuple[float, float], list[tuple[Path, float]]] = {}
        for frame, shot in (inputs | novel).items():
            by_optics.setdefault((shot.focus_m, shot.f_number), []).append((frame.path, shot.ev))
        for done, ((focus_m, f_number), exposures) in enumerate(by_optics.items()):
            progress(f"rendering {focus_m:.3g} m at f/{f_number:g}", done / (len(by_optics) + 1))
            radiance = studio.defocused(view_mm(focus_m), focus_m, f_number)
            for path, ev in exposures:
                write_picture(path, sensor.capture(radiance, ev, rng))

        progress("rendering the truth", len(by_optics) / (len(by_optics) + 1))
        radiance, depth = studio.sharp(view_mm(min(distances)))
        write_picture(folder / stack_format.TRUE_RADIANCE, radiance)
        write_picture(folder / stack_format.TRUE_DEPTH, depth)
        settings = dataclasses.asdict(config)
        kept = ("breathing", "alpha", "samples", "tone", "full_well_e", "read_noise_e")
        stack_format.write_stack_manifest(
            Stack(
                folder,
                tuple(inputs),
                studio.lens.focal_length_mm,
                studio.lens.pixel_mm * max(size),
                plan.ev_offset,
                tuple(novel),
                {"blender": bpy.app.version_string, **{name: settings[name] for name in kept}},
            )
        )
    progress("done", 1)
