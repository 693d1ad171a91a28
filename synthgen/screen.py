"""A display picture as a mesh that Cycles samples well.

Cycles picks a point on a mesh light by area and ignores its texture, so a blob on a textured plane
is found by luck. Here the picture is a halftone: dots of one radiance, each with an area in
proportion to its cell's light. Picking by area is then picking by light.
"""

from collections.abc import Callable
from dataclasses import dataclass

import bpy
import numpy as np

from imaging.display import Display, gaussian
from imaging.lighting import resampled

_CORNERS = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) / 2
_PICTURE_CELLS = 256  # along the longer side


@dataclass(frozen=True)
class Dots:
    centres_px: np.ndarray  # (dots, 2)
    light: np.ndarray  # (dots,) or (dots, 3), on 0..1
    cell_px: np.ndarray  # (2,)

    def share(self, display: Display) -> float:
        """The light given, over that of a white display."""
        return float(self.light.mean() * len(self.light) * (self.cell_px / display.pixels).prod())


def _sampled(
    display: Display,
    light: Callable[[np.ndarray], np.ndarray],
    centre_px: np.ndarray,
    reach_px: np.ndarray | float,
    cells: int,
) -> Dots:
    low, high = (
        np.maximum(centre_px - reach_px, 0),
        np.minimum(centre_px + reach_px, display.pixels),
    )
    centres = (low + display.cells(cells, cells) / display.pixels * (high - low)).reshape(-1, 2)
    return Dots(centres, light(centres), (high - low) / cells)


def blob(display: Display, centre_px: np.ndarray, sigma_px: float) -> Dots:
    return _sampled(
        display, lambda at: gaussian(at, centre_px, sigma_px), centre_px, 4 * sigma_px, 32
    )


def tile(display: Display, index: int) -> Dots:
    nodes = display.nodes()
    reach = np.array([np.diff(np.unique(axis))[0] for axis in nodes.T])
    return _sampled(display, lambda at: display.tiles(at)[:, index], nodes[index], reach, 32)


def picture(display: Display, light: np.ndarray) -> Dots:
    """Light (height, width, 3) of any size, stretched over the display."""
    step = max(1, max(light.shape[:2]) / _PICTURE_CELLS)
    rows, columns = (max(_PICTURE_CELLS // 8, round(side / step)) for side in light.shape[:2])
    light = resampled(light, rows, columns).reshape(-1, 3)
    grey = np.allclose(light, light[:, :1], 1e-4)  # resampling rounds each channel differently
    centres = display.cells(columns, rows).reshape(-1, 2)
    return Dots(centres, light[:, 0] if grey else light, np.divide(display.pixels, (columns, rows)))


def materials(radiance: float) -> list[bpy.types.Material]:
    """A white emitter, then red, green and blue ones that each fill a third of a cell."""
    made = []
    for colour in np.vstack([np.ones(3), 3 * np.eye(3)]):
        material = bpy.data.materials.new("afterlens display")
        material.use_nodes = True
        nodes = material.node_tree.nodes
        nodes.clear()
        emission = nodes.new("ShaderNodeEmission")
        emission.inputs["Color"].default_value = (*colour, 1)
        emission.inputs["Strength"].default_value = radiance
        output = nodes.new("ShaderNodeOutputMaterial")
        material.node_tree.links.new(emission.outputs[0], output.inputs["Surface"])
        material.cycles.emission_sampling = "FRONT"
        made.append(material)
    return made


def show(mesh: bpy.types.Mesh, display: Display, dots: Dots) -> None:
    """Make `mesh`, which has `materials`, these dots, with the objects at its origin."""
    centres, light, cell = dots.centres_px, dots.light, dots.cell_px
    slots = np.zeros(len(light), np.int32)
    if light.ndim == 2:
        cell = cell / (3, 1)
        centres = (centres[:, None] + np.outer((-1, 0, 1), (cell[0], 0))).reshape(-1, 2)
        slots, light = np.tile(np.arange(1, 4, dtype=np.int32), len(light)), light.ravel()
    # Cycles stratifies its samples along the order of the faces, so neighbours stay together.
    order = np.argsort(_z_order(((centres - centres.min(0)) / cell).round().astype(np.int64)))
    order = order[light[order] > 1e-4 * light.max()]
    corners = centres[order, None] + _CORNERS * cell * np.sqrt(light[order, None, None])
    count = len(order)
    mesh.clear_geometry()
    mesh.vertices.add(4 * count)
    mesh.loops.add(4 * count)
    mesh.polygons.add(count)
    mesh.vertices.foreach_set("co", display.surface(corners)[0].astype(np.float32).ravel())
    mesh.loops.foreach_set("vertex_index", np.arange(4 * count, dtype=np.int32))
    mesh.polygons.foreach_set("loop_start", np.arange(0, 4 * count, 4, dtype=np.int32))
    mesh.polygons.foreach_set("material_index", slots[order])
    mesh.update(calc_edges=True)


def _z_order(cells: np.ndarray) -> np.ndarray:
    bits = np.arange(12)
    return (((cells[..., None] >> bits) & 1) << (2 * bits + np.arange(2)[:, None])).sum((1, 2))
