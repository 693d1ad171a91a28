"""Linear pictures and depth from Cycles, through a thin lens, leaving the scene as it was."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from imaging.errors import InputError
from imaging.optics import Lens
from synthgen.borrowing import borrow
from synthgen.devices import has_denoiser, on_gpu
from synthgen.image_files import read_passes
from synthgen.quiet import quiet
from synthgen.truth import Truth, View

_NOTHING_HIT = 1e9  # Cycles writes 1e10 where a ray leaves the scene
_MOST_OBJECTS = 32767  # Blender's largest pass index


@dataclass(frozen=True)
class Studio:
    """A private copy of a scene's settings and camera. It shares the scene's objects."""

    scene: bpy.types.Scene
    lens: Lens
    metres_per_unit: float
    scratch: Path

    def sharp(self, view_mm: float) -> Truth:
        """All that a pinhole at `view_mm` sees."""
        layer = next(layer for layer in self.scene.view_layers if layer.use)
        things = [thing for thing in bpy.data.objects if thing.type not in ("CAMERA", "LIGHT")]
        self.scene.camera.data.dof.use_dof = False
        with ExitStack() as cleanup:
            borrow(cleanup, layer, use_pass_normal=True, use_pass_object_index=True)
            for number, thing in enumerate(things[:_MOST_OBJECTS], 1):
                borrow(cleanup, thing, pass_index=number)
            passes = self._render(view_mm)
        camera, depth = self.scene.camera, self._depth_m(passes)
        pose = np.array(camera.matrix_world)
        pose[:3, 3] *= self.metres_per_unit
        normals = np.stack([passes[f"Normal.{axis}"] for axis in "XYZ"], -1) @ pose[:3, :3]
        normals /= np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-6)
        numbers = passes.get("IndexOB.X", passes.get("Object Index.X"))  # renamed in Blender 5
        assert numbers is not None
        seen = np.unique(np.append(numbers.astype(int), 0))
        height, width = depth.shape
        unit_px = _fitted_side(camera.data, (width, height))
        centre = (
            width / 2 - camera.data.shift_x * unit_px,
            height / 2 + camera.data.shift_y * unit_px,
        )
        return Truth(
            View(view_mm / self.lens.pixel_mm, centre, pose),
            depth,
            radiance(passes),
            normals,
            np.searchsorted(seen, numbers).astype(np.uint16),
            tuple(things[number - 1].name for number in seen[1:]),
        )

    def _depth_m(self, passes: dict[str, np.ndarray]) -> np.ndarray:
        depth = passes["Depth.Z"]
        return np.where(depth < _NOTHING_HIT, depth * self.metres_per_unit, np.inf)

    def survey(self) -> np.ndarray:
        """Depth alone, quickly."""
        self.scene.camera.data.dof.use_dof = False
        with ExitStack() as cleanup:
            borrow(cleanup, self.scene.cycles, samples=1, use_denoising=False)
            return self._depth_m(self._render(self.lens.focal_length_mm))

    def defocused(self, view_mm: float, focus_m: float, f_number: float) -> np.ndarray:
        """Radiance with the field of view of `view_mm` and the blur of the thin lens."""
        # Cycles blurs by L² / N' a dioptre for lens L, and takes L for scene units, not metres.
        blur_mm = self.lens.blur_px_per_dioptre(1 / focus_m, f_number) * self.lens.pixel_mm
        dof = self.scene.camera.data.dof
        dof.use_dof = True
        dof.aperture_fstop = view_mm**2 / 1000 / blur_mm * self.metres_per_unit
        dof.focus_distance = min(focus_m, 1e5) / self.metres_per_unit
        return radiance(self._render(view_mm))

    def _render(self, view_mm: float) -> dict[str, np.ndarray]:
        self.scene.camera.data.lens = view_mm
        self.scene.cycles.seed += 1  # frames must not share their noise
        return self.passes()

    def passes(self) -> dict[str, np.ndarray]:
        """Render the scene as it stands."""
        self.scene.update_tag()  # with persistent data, new settings are otherwise ignored
        path = self.scratch / "render.exr"
        path.unlink(missing_ok=True)
        self.scene.render.filepath = str(path)
        try:
            with quiet():
                bpy.ops.render.render(write_still=True, scene=self.scene.name)
        except RuntimeError as error:
            if "cannot save" not in str(error):  # which reading the file then reports
                raise
        return read_passes(path)


def _fitted_side(camera: bpy.types.Camera, size: tuple[int, int]) -> int:
    """The pixels that span the sensor, and that a lens shift of 1 moves by."""
    return {"AUTO": max(size), "HORIZONTAL": size[0], "VERTICAL": size[1]}[camera.sensor_fit]


def radiance(passes: dict[str, np.ndarray], name: str = "Combined") -> np.ndarray:
    return np.nan_to_num(np.stack([passes[f"{name}.{c}"] for c in "RGB"], -1)).clip(min=0)


def picture_size(scene: bpy.types.Scene) -> tuple[int, int]:
    """The scene's output size in square pixels."""
    render = scene.render
    share = render.resolution_percentage / 100
    height = render.resolution_y * render.pixel_aspect_y / render.pixel_aspect_x
    return math.floor(render.resolution_x * share), math.floor(height * share)


@contextmanager
def studio(
    original: bpy.types.Scene,
    size: tuple[int, int] | None,
    samples: int,
    focal_length_mm: float | None,
) -> Iterator[Studio]:
    size = size or picture_size(original)
    if original.camera is None or original.camera.type != "CAMERA":
        raise InputError(f"the scene {original.name!r} has no camera")
    graph = original.view_layers[0].depsgraph
    graph.update()
    seen = original.camera.evaluated_get(graph)  # with its parents, constraints and animation
    if seen.data.type != "PERSP":
        raise InputError(f"the camera {seen.name!r} is not a perspective camera")

    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        camera = bpy.data.cameras.new("afterlens")
        cleanup.callback(bpy.data.cameras.remove, camera)  # removes its object too
        scene = original.copy()
        cleanup.callback(bpy.data.scenes.remove, scene)
        for name in ("sensor_fit", "sensor_width", "sensor_height", "shift_x", "shift_y"):
            setattr(camera, name, getattr(seen.data, name))
        camera.clip_start, camera.clip_end = seen.data.clip_start, seen.data.clip_end
        scene.camera = bpy.data.objects.new("afterlens", camera)
        location, rotation, _ = seen.matrix_world.decompose()
        scene.camera.matrix_world = Matrix.LocRotScale(location, rotation, None)
        scene.collection.objects.link(scene.camera)
        _configure(scene, size, samples)

        sensor_mm = camera.sensor_height if camera.sensor_fit == "VERTICAL" else camera.sensor_width
        pixel_mm = sensor_mm / _fitted_side(camera, size)
        units = scene.unit_settings
        metres_per_unit = 1.0 if units.system == "NONE" else units.scale_length
        lens = Lens(focal_length_mm or seen.data.lens, pixel_mm)
        yield Studio(scene, lens, metres_per_unit, scratch)


def _configure(scene: bpy.types.Scene, size: tuple[int, int], samples: int) -> None:
    scene.animation_data_clear()
    scene.timeline_markers.clear()  # a marker would switch back to the user's camera
    render, cycles = scene.render, scene.cycles
    render.engine = "CYCLES"
    render.resolution_x, render.resolution_y, render.resolution_percentage = *size, 100
    render.pixel_aspect_x = render.pixel_aspect_y = 1
    render.use_compositing = render.use_sequencer = render.use_border = False
    render.use_motion_blur = render.use_multiview = render.use_freestyle = False
    render.film_transparent, render.use_persistent_data = False, True
    if hasattr(render.image_settings, "media_type"):  # Blender 5
        render.image_settings.media_type = "MULTI_LAYER_IMAGE"
    render.image_settings.file_format = "OPEN_EXR_MULTILAYER"
    render.image_settings.color_depth, render.image_settings.exr_codec = "32", "NONE"
    cycles.device, cycles.denoising_use_gpu = ("GPU", True) if on_gpu() else ("CPU", False)
    cycles.samples, cycles.time_limit, cycles.film_exposure = samples, 0, 1
    cycles.use_adaptive_sampling, cycles.use_layer_samples = False, "IGNORE"
    cycles.use_denoising = has_denoiser()
    if cycles.use_denoising:
        # Below this many samples, more of them do more good than a careful denoiser's time.
        effort = ("ACCURATE", "HIGH") if samples >= 16 else ("FAST", "BALANCED")
        cycles.denoiser = "OPENIMAGEDENOISE"
        cycles.denoising_prefilter, cycles.denoising_quality = effort
    shown = next((layer for layer in scene.view_layers if layer.use), scene.view_layers[0])
    for layer in scene.view_layers:
        layer.use = layer == shown
    shown.use_pass_z = shown.use_pass_combined = True
