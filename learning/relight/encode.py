"""From the photographs to a relightable picture, a tile at a time."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from imaging.errors import InputError
from imaging.progress import Progress, silent
from imaging.reflectance import MATTE, PLANES
from imaging.relit import Relit
from learning.devices import choose_device
from learning.relight.model import Model
from learning.relight.network import REACH_PX, level

_TILE_PX, _PIXELS_AT_ONCE = 512, 4096


@dataclass(frozen=True)
class Encoded:
    relit: Relit
    normals: np.ndarray  # (height, width, 3), in the camera's space
    albedo: np.ndarray  # (height, width, 3): the matte picture, lit head-on


def encode(
    model: Model,
    photos: np.ndarray,
    rays: np.ndarray,
    clipped: np.ndarray | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Encoded:
    """Linear photographs (N, height, width, 3) less the black frame, in the patterns' order.

    `rays` are from `view_rays`, and `clipped` (N, height, width) marks where the sensor was full.
    """
    planes = np.empty((PLANES, *photos.shape[1:3]), np.float32)

    def keep(top: int, band: np.ndarray) -> None:
        planes[:, top : top + band.shape[1]] = band

    surface = encode_bands(model, photos, rays, clipped, device, progress, keep)
    return Encoded(Relit(model.rig, model.span, planes, model.pattern_share), *surface)


@torch.inference_mode()
def encode_bands(
    model: Model,
    photos: np.ndarray,
    rays: np.ndarray,
    clipped: np.ndarray | None,
    device: str,
    progress: Progress,
    keep: Callable[[int, np.ndarray], None],
) -> tuple[np.ndarray, np.ndarray]:
    """The normals and the albedo. `keep` gets each band of the field, with its first row."""
    count, height, width, _ = photos.shape
    if count != len(model.patterns):
        raise InputError(f"the model needs {len(model.patterns)} photographs, not {count}")
    where = choose_device(device)
    encoder = model.encoder.to(where)
    pictures = torch.from_numpy(photos).permute(0, 3, 1, 2)
    brightness = float(level(pictures))
    if not brightness > 0:
        raise InputError("the photographs are black, or no brighter than the black frame")
    full = (
        torch.zeros(1).expand(count, height, width) if clipped is None else torch.as_tensor(clipped)
    )
    view = torch.from_numpy(rays)
    band = np.empty((PLANES, min(height, _TILE_PX), width), np.float32)
    surface = np.empty((height, width, 6), np.float16)

    corners = list(itertools.product(range(0, height, _TILE_PX), range(0, width, _TILE_PX)))
    for done, (y, x) in enumerate(corners):
        progress("encoding", done / len(corners))
        top, left = max(0, y - REACH_PX), max(0, x - REACH_PX)
        around = np.s_[..., top : y + _TILE_PX + REACH_PX, left : x + _TILE_PX + REACH_PX]
        inputs = [maps[around].float().to(where) for maps in (pictures, full, view)]
        rows, columns = inputs[0].shape[-2:]
        even = [functional.pad(t, (0, columns % 2, 0, rows % 2), "replicate")[None] for t in inputs]
        seen = encoder.survey(even[0] / brightness, even[1], even[2], even[0].new_ones(1))
        kept = np.s_[
            y - top : min(y - top + _TILE_PX, rows), x - left : min(x - left + _TILE_PX, columns)
        ]
        cut = seen[0][kept]
        parts = [encoder.describe(part[None]) for part in cut.flatten(0, 1).split(_PIXELS_AT_ONCE)]
        field, extra = (
            torch.cat(p, 2)[0].unflatten(1, cut.shape[:2]) for p in zip(*parts, strict=True)
        )
        colour = field[MATTE] / field[MATTE].mean(0) * extra[3].clamp(min=0)
        field[MATTE.start :] *= brightness
        band[:, : len(cut), x : x + _TILE_PX] = field.cpu()
        both = torch.cat([extra[:3], colour.clamp(0, 1e4)]).permute(1, 2, 0)
        surface[y : y + _TILE_PX, x : x + _TILE_PX] = both.half().cpu()
        if x + _TILE_PX >= width:
            keep(y, band[:, : len(cut)])
    return surface[..., :3], np.multiply(surface[..., 3:], brightness, dtype=np.float32)
