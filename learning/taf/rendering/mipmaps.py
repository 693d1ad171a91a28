"""The widely blurred part of a scene, at half the size."""

import cv2
import numpy as np

from learning.taf.rendering.matting import Sheets


def _mean(planes: np.ndarray) -> np.ndarray:
    return cv2.resize(planes, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def outer_half(sheets: Sheets, inner_px: float, outer_px: float, jump: float) -> Sheets:
    """What is blurred by `outer_px` or more, fading to nothing at `inner_px`. Both have the sign
    of one side of the focus. Of each four pixels, the nearest surface is visible and the rest are
    hidden, so that no colour is blurred at another surface's depth."""
    below, right = (n % 2 for n in sheets.opacity.shape)
    parts = []
    for radiance, blur_px, opacity in sheets.present():
        share = ((blur_px - inner_px) / (outer_px - inner_px)).clip(0, 1) * opacity
        blur_px = np.where(share > 0, np.maximum(abs(blur_px), abs(outer_px)), 0) * np.sign(
            outer_px, dtype=np.float32
        )
        planes = radiance, blur_px, share
        parts.append(
            [cv2.copyMakeBorder(x, 0, below, 0, right, cv2.BORDER_REPLICATE) for x in planes]
        )
    nearest = np.max([np.where(share > 0, blur_px, -np.inf) for _, blur_px, share in parts], 0)
    nearest = np.maximum(nearest[::2], nearest[1::2])
    nearest = np.maximum(nearest[:, ::2], nearest[:, 1::2])
    limit = cv2.resize(nearest - jump, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)

    def gathered(front: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        colour = np.zeros((*nearest.shape, 3), np.float32)
        depth, cover = np.zeros_like(nearest), np.zeros_like(nearest)
        for radiance, blur_px, share in parts:
            weight = share * ((blur_px >= limit) == front)
            if weight.any():
                colour += _mean(radiance * cv2.merge([weight] * 3))
                depth += _mean(blur_px * weight)
                cover += _mean(weight)
        scale = 1 / np.maximum(cover, 1e-20)
        return colour * cv2.merge([scale] * 3), depth * scale / 2, cover

    (radiance, blur_px, cover), (hidden, hidden_px, hidden_cover) = gathered(True), gathered(False)
    hidden_px[hidden_cover == 0] = np.inf
    return Sheets(radiance, blur_px, np.minimum(cover, 1), hidden, hidden_px)
