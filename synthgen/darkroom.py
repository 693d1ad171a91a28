"""A scene lit by nothing but a display beside its camera."""

import dataclasses
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import bpy
import numpy as np
from mathutils import Matrix

from imaging.display import Display
from imaging.errors import InputError
from synthgen import cycles, screen
from synthgen.borrowing import borrow
from synthgen.truth import Truth

_GROUP = "afterlens"


@dataclass(frozen=True)
class Darkroom:
    studio: cycles.Studio
    display: Display
    glass: bpy.types.Object
    truth: Truth

    @property
    def view_deg(self) -> float:
        """The camera's field of view along the picture's longer side."""
        lens = self.studio.lens
        half_mm = max(self.truth.depth_m.shape) * lens.pixel_mm / 2
        return math.degrees(2 * math.atan(half_mm / lens.focal_length_mm))

    def under(self, dots: screen.Dots) -> np.ndarray:
        """Radiance under these dots alone. White on the display makes a white card about 1."""
        if not dots.light.any():
            return np.zeros((*self.truth.depth_m.shape, 3), np.float32)
        screen.show(self.glass.data, self.display, dots)
        return self.picture()

    def picture(self) -> np.ndarray:
        # Every picture has one seed, so that all see the same points within each pixel.
        return cycles.radiance(self.studio.passes(), f"Combined_{_GROUP}")


def white_radiance(display: Display) -> float:
    """The display's radiance, such that it would give π from the direction of its centre."""
    position, normal = display.surface(np.divide(display.pixels, 2))
    area = math.prod(display.pixels) * display.pitch_m**2
    return float(math.pi * np.linalg.norm(position) ** 3 / -(position @ normal) / area)


@contextmanager
def darkroom(
    original: bpy.types.Scene,
    display: Display,
    size: tuple[int, int] | None,
    samples: int,
    subject_m: float | None,
) -> Iterator[Darkroom]:
    """The rig is scaled to reach objects `subject_m` away; for None, to the middle of the view."""
    with cycles.studio(original, size, samples, None) as studio, ExitStack() as cleanup:
        scene = studio.scene
        for thing in bpy.data.objects:
            if thing.type == "LIGHT":
                borrow(cleanup, thing, hide_render=True)
        for material in bpy.data.materials:  # the light group drops their glow; this saves samples
            borrow(cleanup, material.cycles, emission_sampling="NONE")
        scene.world, scene.camera.data.lens = None, studio.lens.focal_length_mm
        scene.cycles.use_light_tree = scene.cycles.use_denoising = False
        scene.cycles.sample_clamp_direct = scene.cycles.sample_clamp_indirect = 0  # not linear
        scene.cycles.light_sampling_threshold = 0  # it would skip a small source as too faint
        layer = next(layer for layer in scene.view_layers if layer.use)

        seed, truth = scene.cycles.seed, studio.sharp(studio.lens.focal_length_mm)
        scene.cycles.seed, truth = seed, dataclasses.replace(truth, radiance=None)
        subject_m = subject_m or _middle_depth(truth.depth_m)
        scale = subject_m / display.distance_m / studio.metres_per_unit

        mesh = bpy.data.meshes.new("afterlens display")
        for material in screen.materials(white_radiance(display)):
            cleanup.callback(bpy.data.materials.remove, material)
            mesh.materials.append(material)
        cleanup.callback(bpy.data.meshes.remove, mesh)  # removes its object too
        glass = bpy.data.objects.new("afterlens display", mesh)
        to_objects = Matrix.Scale(scale, 4) @ Matrix.Translation((0, 0, -display.distance_m))
        glass.matrix_world = scene.camera.matrix_world @ to_objects
        glass.visible_camera = glass.visible_shadow = False
        glass.lightgroup = layer.lightgroups.add(name=_GROUP).name
        scene.collection.objects.link(glass)
        yield Darkroom(studio, display, glass, truth)


def _middle_depth(depth_m: np.ndarray) -> float:
    height, width = depth_m.shape
    for region in (depth_m[height // 4 : -height // 4, width // 4 : -width // 4], depth_m):
        if np.isfinite(region).any():
            return float(np.median(region[np.isfinite(region)]))
    raise InputError("the camera sees nothing to light: check the scene")
