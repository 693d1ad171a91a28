"""The camera model on pictures of any size, a tile at a time so that memory stays small."""

import itertools
import math

import numpy as np
import torch

from learning.taf.camera import Defocus, Optics
from learning.taf.disk import Margin, reach_px
from learning.taf.matting import Sheets, split_sheets

_TILE_PX = 256
_EDGE_PX = 1.5  # the least step in blur that counts as a depth edge
_STEP_PX, _STEP_SHARE = 0.8, 0.15  # layers differ by this much blur, or this share of it

Tile = tuple[slice, ...]


def defocus(radiance: np.ndarray, blur_px: np.ndarray, device: torch.device) -> np.ndarray:
    """Blur radiance (height, width, 3) by signed diameters, which are larger for nearer."""
    far, near = float(blur_px.min()), float(blur_px.max())
    widest = max(-far, near)
    steps = [0.0, _STEP_PX]
    while steps[-2] <= widest:
        steps.append(steps[-1] + max(_STEP_PX, _STEP_SHARE * steps[-1]))
    layers = np.array([-step for step in steps[:0:-1]] + steps, np.float32)  # the same in all tiles
    sheets = split_sheets(radiance, blur_px, max(_EDGE_PX, (near - far) / 12), reach_px(widest))
    picture, side = np.empty_like(radiance), max(_TILE_PX, 3 * round(widest))
    edges = [np.linspace(0, n, math.ceil(n / side) + 1).astype(int) for n in blur_px.shape]
    for tile in itertools.product(
        *(itertools.starmap(slice, itertools.pairwise(e)) for e in edges)
    ):
        picture[tile] = _blur_tile(sheets, tile, layers, device)
    return picture


def _around(tile: Tile, reach: int) -> Tile:
    return tuple(slice(max(s.start - reach, 0), s.stop + reach) for s in tile)


def _layers_in(sheets: Sheets, region: Tile, layers: np.ndarray) -> np.ndarray:
    """The layers that a region occupies, and one more at each end."""
    far = min(sheets.dioptres[region].min(), sheets.hidden_dioptres[region].min())
    first, last = np.searchsorted(layers, [far, sheets.dioptres[region].max()])
    return layers[max(first - 2, 0) : last + 2]


def _blur_tile(sheets: Sheets, tile: Tile, layers: np.ndarray, device: torch.device) -> np.ndarray:
    nearby = _layers_in(sheets, _around(tile, reach_px(float(layers[-2]))), layers)
    reach = reach_px(float(abs(nearby[1:-1]).max()))
    region, shape = _around(tile, reach), sheets.dioptres.shape
    at_border = any(r.start == 0 or r.stop > n for r, n in zip(region, shape, strict=True))
    margin = Margin(sheets.dioptres[region].shape, reach * at_border)

    def padded(array: np.ndarray) -> torch.Tensor:
        planes = torch.from_numpy(array[region]).to(device)
        return margin.pad(planes.permute(2, 0, 1) if array.ndim == 3 else planes).contiguous()

    camera = Defocus(
        padded(sheets.dioptres),
        Optics(torch.zeros(1, device=device), torch.ones(1, device=device)),
        torch.from_numpy(_layers_in(sheets, region, layers)).to(device),
        padded(sheets.hidden_dioptres)
        if np.isfinite(sheets.hidden_dioptres[region]).any()
        else None,
        padded(sheets.opacity),
    )
    blurred = margin.crop(camera(padded(sheets.radiance), padded(sheets.hidden_radiance))[0])
    rows, columns = (
        slice(t.start - r.start, t.stop - r.start) for t, r in zip(tile, region, strict=True)
    )
    return blurred[:, rows, columns].clamp(min=0).permute(1, 2, 0).cpu().numpy()
