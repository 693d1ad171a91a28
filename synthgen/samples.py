"""One sample of a recipe: its scene, and its pictures. Replaces the file open in Blender."""

import random
import runpy
import sys
from pathlib import Path

import bpy
import numpy as np

from imaging.errors import InputError
from imaging.progress import Progress
from synthgen import blend_files, cycles, devices, inputs, light_sets, scenes, shelves, taf, truth
from synthgen.recipe import Recipe
from synthgen.rgbd_pictures import read_rgbd
from synthgen.stock import stock_of

_KEYS = {"taf": [], "rgbd": [1], "display": [2]}  # so that the kinds never share a scene


def write_sample(
    recipe: Recipe, index: int, folder: Path, threads: int, progress: Progress
) -> dict[str, str]:
    """Fill an empty folder, and return what the sample's seal says of its origin."""
    source, config = recipe.source, recipe.configs[min(1, len(recipe.configs) - 1)]
    rng = np.random.default_rng([source.seed, index, *_KEYS[recipe.kind]])
    lighting, file = getattr(source, "lighting", "even"), recipe.scene(index)[0]
    hdr = lighting == "hdr" or (lighting == "mixed" and index % 2 == 1)
    origin = {"scene": file.name if file else f"generated {index}", "renderer": devices.renderer()}
    progress("building the scene", 0)
    if file and getattr(source, "rgbd", None):
        picture = read_rgbd(file, source.depth_unit_m, config.size, config.focal_length_mm)
        taf.write_stack(picture, folder, config, rng, hdr, progress)
        return origin

    scene = _scene(recipe, index, rng, hdr)
    scene.render.threads_mode, scene.render.threads = "FIXED" if threads else "AUTO", threads or 1
    if recipe.kind == "display":
        display = recipe.display
        subject_m = config.subject_m if file or source.builder else display.distance_m
        if config.camera and (file or source.builder):
            scene.camera = scene.objects.get(config.camera)
        light_sets.write_light_set(scene, folder, config, display, rng, subject_m, progress)
    elif recipe.kind == "taf":
        with cycles.studio(scene, config.size, config.samples, config.focal_length_mm) as studio:
            taf.write_stack(studio, folder, config, rng, hdr, progress)
    else:
        scene.cycles.filter_width = 0.01  # each pixel shows one surface, the one its depth names
        with cycles.studio(scene, config.size, config.samples, None) as studio:
            truth.write_truth(folder, studio.sharp(studio.lens.focal_length_mm))
    return origin


def _scene(recipe: Recipe, index: int, rng: np.random.Generator, hdr: bool) -> bpy.types.Scene:
    source, (file, turn) = recipe.source, recipe.scene(index)
    if file:
        scene = blend_files.open_blend(file)
        if source.frame_step:
            scene.frame_set(scene.frame_current + turn * source.frame_step)
    elif source.builder:
        scene = _built(source.builder, rng)
    elif recipe.kind == "display":
        scene = shelves.shelf(rng, recipe.display.distance_m, stock_of(source))
    else:
        scene = scenes.still_life(rng, "hdr" if hdr else "even", stock_of(source))
    blend_files.check_links(scene, source.allow_missing)
    return scene


def _built(builder: str, rng: np.random.Generator) -> bpy.types.Scene:
    script, name = inputs.builder_parts(builder)
    seed = int(rng.integers(2**32))
    random.seed(seed)  # a builder may well use these
    np.random.seed(seed)  # noqa: NPY002
    if str(script.parent) not in sys.path:
        sys.path.append(str(script.parent))
    scene = scenes.empty_scene()
    scene.render.resolution_x, scene.render.resolution_y = scenes.SIZE
    build = runpy.run_path(str(script), run_name="afterlens_builder").get(name)
    if not callable(build):
        raise InputError(f"{script} has no function {name}(scene, rng)")
    build(scene, rng)
    return bpy.context.scene
