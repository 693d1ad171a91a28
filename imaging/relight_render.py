"""Relit pictures as arrays and files. Never loaded inside Blender."""

import dataclasses
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from imaging.display import Display
from imaging.errors import InputError
from imaging.folders import new_file, new_folder
from imaging.lighting import display_lights, environment_lights, level_camera, light_at
from imaging.picture_files import (
    check_picture_name,
    picture_size,
    read_linear,
    read_shown,
    write_light,
)
from imaging.progress import Progress, silent
from imaging.relight_shots import Lamp, LightPath, Scenery
from imaging.relit import Light, Relit, render
from imaging.tone import ToneCurve

_SRGB = ToneCurve.named("srgb")


def scenery_lights(relit: Relit, scenery: Scenery) -> tuple[list[Light], list[str]]:
    """The lights of the pattern and the HDRI, and notes on them."""
    lights, notes = [], []
    if scenery.pattern:
        if not isinstance(relit.rig, Display):
            raise InputError("this result was photographed under lamps, so it has no display")
        lights += display_lights(relit, relit.rig.light(read_shown(scenery.pattern)), scenery.parts)
    if scenery.hdri:
        width, height = picture_size(scenery.hdri)
        if abs(width / height - 2) > 0.1:
            raise InputError(
                f"{scenery.hdri} is {width} × {height}: an equirectangular HDRI is twice as wide "
                "as high"
            )
        sky, to_camera = read_linear(scenery.hdri), level_camera(scenery.turn_deg)
        more, share = environment_lights(relit.rig, sky, to_camera, scenery.parts)
        lights += more
        notes.append(
            f"The rig covers {share:.1%} of this HDRI's light. The rest of the camera's side is "
            "extrapolated, and light from behind is left out."
        )
    return lights, notes


def lamp_light(relit: Relit, lamp: Lamp) -> Light:
    direction, gain = light_at(relit.rig, lamp.x, lamp.y)
    red, green, blue = (gain * channel for channel in lamp.colour)
    return Light(tuple(direction.tolist()), (red, green, blue), math.radians(lamp.size_deg))


def relight(relit: Relit, lights: Sequence[Lamp | Light]) -> np.ndarray:
    """Linear light (height, width, 3), on all cores."""
    placed = [lamp_light(relit, light) if isinstance(light, Lamp) else light for light in lights]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        return render(relit, placed, spread_work=pool.map)


def render_file(
    relit: Relit, lamps: Sequence[Lamp], scenery: Scenery, out: Path, overwrite: bool = False
) -> list[str]:
    """Write one picture, linear as .exr and sRGB otherwise, and return notes."""
    check_picture_name(out)
    if not (lamps or scenery.pattern or scenery.hdri):
        raise InputError("there is no light: pass --light X Y, --pattern or --hdri")
    lights, notes = scenery_lights(relit, scenery)
    with new_file(out, overwrite) as path:
        write_light(path, relight(relit, [*lamps, *lights]) * 2**scenery.ev, _SRGB)
    return notes


def render_frames(
    relit: Relit,
    lamps: Sequence[Lamp],
    scenery: Scenery,
    path: LightPath,
    out: Path,
    progress: Progress = silent,
) -> list[str]:
    """Write a new folder of pictures, numbered from 0000, in which the first lamp moves."""
    moving, *still = lamps or [Lamp(0, 0)]
    lights, notes = scenery_lights(relit, scenery)
    steps = [lamp_light(relit, dataclasses.replace(moving, x=x, y=y)) for x, y in path.places()]
    with new_folder(out) as folder:
        constant = relight(relit, [*still, *lights])
        for index, light in enumerate(steps):
            progress(f"rendering frame {index}", index / len(steps))
            picture = (constant + relight(relit, [light])) * 2**scenery.ev
            write_light(folder / f"{index:04d}.{path.format}", picture, _SRGB)
    progress("done", 1)
    return notes
