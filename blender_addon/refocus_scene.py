"""A fitted photograph as a mesh at its own depth, with the camera that took it."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from imaging.folders import read_json
from imaging.optics import Lens

from . import scenery
from .refocus_preview import metres_per_unit

_MOST_CELLS = 720  # along the longer side
_FARTHEST = 200  # times the nearest depth; beyond it nothing changes but the mesh's size


def _drive(owner: Any, name: str, scene: bpy.types.Scene, expression: str) -> None:
    """Blender evaluates such simple expressions itself, with Python scripts off."""
    driver = owner.driver_add(name).driver
    for slider in ("focus", "f_number", "ev"):
        if slider in expression:
            variable = driver.variables.new()
            variable.name, target = slider, variable.targets[0]
            target.id_type, target.id = "SCENE", scene
            target.data_path = f"afterlens.refocus.{slider}"
    driver.expression = expression


def add_photograph(context: bpy.types.Context, result: Path) -> bpy.types.Object:
    """Add the mesh where the scene's camera would see it, and return its own camera."""
    from synthgen.image_files import read_passes

    scene, camera = context.scene, read_json(result / "result.json")["camera"]
    lens, metres = Lens(**camera["lens"]), metres_per_unit(scene)
    depth = read_passes(result / "depth.exr")["Z"] / metres
    depth = depth.clip(max=_FARTHEST * depth.min())
    step = max(1, max(depth.shape) / _MOST_CELLS)
    height, width = depth.shape
    # A blurred border gathers light from outside the frame, so the mesh goes on past it.
    rows, columns = (
        np.r_[
            -0.15 * max(height, width),
            np.linspace(0, n, round(n / step) + 1),
            n + 0.15 * max(height, width),
        ]
        for n in depth.shape
    )
    z = depth[np.ix_(rows.astype(int).clip(0, height - 1), columns.astype(int).clip(0, width - 1))]
    x, y = np.meshgrid(columns - width / 2, height / 2 - rows)
    slope = lens.pixel_mm / lens.focal_length_mm

    data = bpy.data.cameras.new("Afterlens Camera")
    data.lens, data.sensor_width = lens.focal_length_mm, lens.pixel_mm * max(depth.shape)
    data.clip_start, data.clip_end = z.min() / 20, 2 * z.max()
    data.dof.use_dof, data.display_size = True, z.min() / 4
    _drive(data.dof, "focus_distance", scene, "focus")
    # Cycles has no (S - f) in its blur, and takes the focal length for scene units.
    shortening = f"(1 - {lens.focal_length_mm / 1000 / metres:.9f} / focus)"
    gain = metres / camera["blur_gain"]
    _drive(data.dof, "aperture_fstop", scene, f"f_number * {shortening} * {gain:.9f}")
    eye = scenery.add(context, data.name, data, scenery.view_pose(scene))

    image = bpy.data.images.load(str(result / "all_in_focus.exr"))
    if bpy.data.filepath and result.is_relative_to(Path(bpy.data.filepath).parent):
        image.filepath = bpy.path.relpath(image.filepath)
    points = np.stack([x * slope * z, y * slope * z, -z], -1)
    mesh = scenery.glowing_sheet(
        "Afterlens Photograph", points, image, np.dstack([x / width, y / height]) + 0.5
    )
    mesh.materials[0].cycles.emission_sampling = "NONE"  # bounces find it; sampling it is slow
    sheet = scenery.add(context, mesh.name, mesh, Matrix(), eye)
    sheet.visible_shadow = False
    _drive(scenery.node(sheet, "Glow").inputs["Strength"], "default_value", scene, "pow(2, ev)")  # type: ignore[union-attr]
    scenery.select(context, eye)
    return eye
