"""The plain way to render a stack: one render a picture, with Blender's default Cycles settings."""

from pathlib import Path

import bpy

from imaging.optics import Lens
from imaging.stack import Frame
from synthgen.quiet import quiet


def render_plainly(
    scene: bpy.types.Scene, lens: Lens, frame: Frame, samples: int, path: Path
) -> None:
    camera, render = scene.camera.data, scene.render
    assert frame.focus_m
    blur_mm = lens.blur_px_per_dioptre(1 / frame.focus_m, frame.f_number) * lens.pixel_mm
    camera.dof.use_dof, camera.dof.focus_distance = True, frame.focus_m
    camera.dof.aperture_fstop = camera.lens**2 / 1000 / blur_mm
    scene.view_settings.view_transform, scene.view_settings.exposure = "Standard", frame.ev
    render.engine, render.filepath, render.dither_intensity = "CYCLES", str(path), 0
    scene.view_settings.look, render.image_settings.file_format = "None", "PNG"
    scene.view_settings.gamma, scene.cycles.film_exposure = 1, 1
    scene.cycles.samples, scene.cycles.use_denoising = samples, True
    with quiet():
        bpy.ops.render.render(write_still=True)
