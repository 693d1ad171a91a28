"""The images that hold live pictures, and the Image Editor that shows them."""

from typing import Any

import bpy
import numpy as np


def image_of(settings: Any, name: str, title: str, linear: bool) -> bpy.types.Image:
    """The image that a pointer property holds, made where it is missing."""
    if getattr(settings, name) is None:
        setattr(settings, name, bpy.data.images.new(title, 16, 9, float_buffer=linear))
    return getattr(settings, name)


def fill(image: bpy.types.Image, rgba: np.ndarray) -> None:
    """From float32 (height, width, 4), bottom row first."""
    if tuple(image.size) != rgba.shape[1::-1]:
        image.scale(*rgba.shape[1::-1])
    image.pixels.foreach_set(rgba.reshape(-1))
    image.update_tag()
    for area in _editors(image):
        area.tag_redraw()


def as_rgba(picture: np.ndarray, gain: float = 1.0) -> np.ndarray:
    """A picture (height, width, 3), top row first, as `fill` takes it."""
    rgba = np.empty((*picture.shape[:2], 4), np.float32)
    for channel in range(3):
        np.multiply(picture[::-1, :, channel], gain, out=rgba[..., channel])
    rgba[..., 3] = 1
    return rgba


def _areas(kind: str) -> list[tuple[bpy.types.Window, bpy.types.Area]]:
    windows = [] if bpy.app.background else bpy.context.window_manager.windows
    return [(w, area) for w in windows for area in w.screen.areas if area.type == kind]


def _editors(image: bpy.types.Image) -> list[bpy.types.Area]:
    return [area for _, area in _areas("IMAGE_EDITOR") if area.spaces.active.image == image]


def _main_region(area: bpy.types.Area) -> bpy.types.Region:
    return next(region for region in area.regions if region.type == "WINDOW")


def reveal(image: bpy.types.Image) -> None:
    """Show an image in an Image Editor that is free or ours, or else in one beside the 3D view."""

    def spare(area: bpy.types.Area) -> bool:
        shown = area.spaces.active.image
        return shown is None or shown.name.startswith("Afterlens")

    found = [pair for pair in _areas("IMAGE_EDITOR") if spare(pair[1])]
    if not found and _areas("VIEW_3D"):
        window, view = max(_areas("VIEW_3D"), key=lambda pair: pair[1].width)
        with bpy.context.temp_override(window=window, area=view):
            bpy.ops.screen.area_split(direction="VERTICAL", factor=0.45)
        window.screen.areas[-1].ui_type = "IMAGE_EDITOR"
        found = [(window, window.screen.areas[-1])]
    if found:
        found[0][1].spaces.active.image = image
        name = image.name
        bpy.app.timers.register(lambda: frame(bpy.data.images.get(name)), first_interval=0.1)


def frame(image: bpy.types.Image | None) -> None:
    """Zoom to the whole picture."""
    for window, area in _areas("IMAGE_EDITOR"):
        if image and area.spaces.active.image == image:
            with bpy.context.temp_override(window=window, area=area, region=_main_region(area)):
                bpy.ops.image.view_all(fit_view=True)


def place_under(
    image: bpy.types.Image, screen: bpy.types.Screen, event: bpy.types.Event
) -> tuple[float, float] | None:
    """Across and up the image, on 0..1, where the pointer is over it."""
    for area in set(_editors(image)) & set(screen.areas):
        region = _main_region(area)
        x, y = event.mouse_x - region.x, event.mouse_y - region.y
        across, up = region.view2d.region_to_view(x, y)
        if 0 <= x < region.width and 0 <= y < region.height and 0 <= across <= 1 and 0 <= up <= 1:
            return across, up
    return None
