"""The camera model on pictures of any size, in time and memory that do not grow with the blur.

Layers near the focus are blurred a tile at a time. Those in front of them and those behind them
are each blurred at half the size, in the same way, and the three are laid over one another.
"""

from collections.abc import Callable

import cv2
import numpy as np
import torch

from learning.taf.ops.tiles import Tile, around, each, halved, tiles, within
from learning.taf.physics.camera import Defocus, Optics, blur_layers
from learning.taf.physics.disk import Margin, reach_px
from learning.taf.rendering.disocclusion import Hidden
from learning.taf.rendering.matting import MATTING_PX, Sheets, split_sheets
from learning.taf.rendering.mipmaps import outer_half

_TILE_PX = 238  # even; with its margins, 256 at most
_EDGE_PX = 1.5  # the least step in blur that counts as a depth edge
_STEP_PX, _STEP_SHARE = 1.0, 0.15  # layers differ by this much blur, or this share of it
_WIDEST_PX = 16.0  # the layer at or just past this is the last at full size
_FAR, _NEAR = -1, 1


def defocus(radiance: np.ndarray, blur_px: np.ndarray, device: torch.device) -> np.ndarray:
    """Blur radiance (height, width, 3) by signed diameters, which are larger for nearer."""
    far, near = float(blur_px.min()), float(blur_px.max())
    jump = max(_EDGE_PX, (near - far) / 12)
    hidden = Hidden(radiance, blur_px, jump, reach_px(max(-far, near)))

    def sheets(region: Tile) -> Sheets:
        return split_sheets(radiance[region], blur_px[region], jump, *hidden.sheet(region))

    return _blurred(sheets, blur_px.shape, (far, near), jump, 0, device)[0]


def _blurred(
    sheets_in: Callable[[Tile], Sheets],
    shape: tuple[int, ...],
    span: tuple[float, float],
    jump: float,
    side: int,
    device: torch.device,
) -> tuple[np.ndarray, np.ndarray]:
    """Colour times cover, and cover, of one side of the focus. Side 0 is the whole picture."""
    outer_px = _ladder(0, _WIDEST_PX * (1 + _STEP_SHARE))[-1]
    inner_px = _ladder(0, _WIDEST_PX)[-1]
    half = tuple((n + 1) // 2 for n in shape)
    beyond = {_FAR: -span[0] > inner_px, _NEAR: span[1] > inner_px}
    outer = {way: Sheets.empty(half) for way, present in beyond.items() if present}
    colour, cover = np.zeros((*shape, 3), np.float32), np.zeros(shape, np.float32)

    def split(tile: Tile) -> None:
        region = around(tile, reach_px(inner_px) + MATTING_PX, shape)
        sheets, own = sheets_in(region), within(tile, region)
        far, near = sheets.span()
        for way, smaller in outer.items():
            if max(way * far, way * near) > inner_px:
                smaller[halved(tile)] = outer_half(
                    sheets[own], way * inner_px, way * outer_px, jump
                )
        if far < outer_px and near > -outer_px:
            layers = _ladder(max(far, -inner_px * 1.01), min(near, inner_px * 1.01))
            colour[tile], cover[tile] = _blur_tile(sheets, own, layers, inner_px, side, device)

    each(split, tiles(shape, _TILE_PX, _TILE_PX))
    blurred = {
        way: _blurred(sheets.__getitem__, half, sheets.span(), jump / 2, way, device)
        for way, sheets in outer.items()
    }

    def join(tile: Tile) -> None:
        light, covered = colour[tile], cover[tile]
        for way, planes in blurred.items():
            if not planes[1][around(halved(tile), 1, half)].any():
                continue
            pair = (light, covered), tuple(_doubled(plane, tile) for plane in planes)
            front, back = pair[::-way]
            clear = 1 - front[1]
            light, covered = front[0] + back[0] * cv2.merge([clear] * 3), front[1] + back[1] * clear
        if not side:  # as in Defocus, rays that meet nothing known take the others' colour
            light = light / cv2.merge([np.maximum(covered, 1e-3)] * 3)
        colour[tile], cover[tile] = light, covered

    each(join, tiles(shape, _TILE_PX, _TILE_PX))
    return colour, cover


def _ladder(far_px: float, near_px: float) -> np.ndarray:
    return blur_layers(far_px, near_px, _STEP_PX, _STEP_SHARE)


def _doubled(plane: np.ndarray, tile: Tile) -> np.ndarray:
    region = around(halved(tile), 1, plane.shape)
    doubled = tuple(slice(2 * s.start, 2 * s.stop) for s in region)
    return cv2.resize(plane[region], None, fx=2, fy=2)[within(tile, doubled)]


def _blur_tile(
    sheets: Sheets, own: Tile, layers: np.ndarray, inner_px: float, side: int, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """Only the layers up to `inner_px` are drawn. The rest hide them, or lie behind them."""
    drawn = abs(layers) <= inner_px
    reach = reach_px(float(abs(layers[drawn]).max()))
    region = around(own, reach, sheets.opacity.shape)
    at_border = any(
        r.stop - r.start < t.stop - t.start + 2 * reach for r, t in zip(region, own, strict=True)
    )
    sheets = sheets[region]
    margin = Margin(sheets.opacity.shape, reach * at_border)

    def padded(array: np.ndarray) -> torch.Tensor:
        """Past the picture there is nothing, so a disk that reaches there averages what is not."""
        planes = torch.from_numpy(array).to(device)
        return margin.pad(planes.permute(2, 0, 1) if array.ndim == 3 else planes, "constant")

    hides, blur_px = np.isfinite(sheets.hidden_dioptres), padded(sheets.dioptres)
    hidden = padded(sheets.hidden_radiance) if hides.any() else None
    camera = Defocus(
        blur_px,
        Optics.unit(blur_px),
        torch.from_numpy(layers).to(device),
        None if hidden is None else padded(sheets.hidden_dioptres).where(padded(hides), torch.inf),
        padded(sheets.opacity),
        padded((1 - sheets.opacity) * ~hides) if side == _NEAR else None,
        drawn.tolist(),
    )
    planes = camera.covering(padded(sheets.radiance), hidden)[0], 1 - camera.unseen[0]
    light, cover = (
        margin.crop(x)[:, *within(own, region)].clamp(min=0).cpu().numpy() for x in planes
    )
    return cv2.merge(list(light)), cover[0]
