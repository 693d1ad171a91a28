"""Whether photographs under different lights show one scene. Never loaded inside Blender."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from imaging.errors import InputError

_SIDE_PX, _LEAST_PX = 192, 64
_PLAIN = 0.05  # a picture's edges over its level, below which they may be noise
_MATCH = 0.2  # wide lights on one scene give 0.4 and more, even on metal; other scenes 0.1


def _edges(light: np.ndarray) -> np.ndarray | None:
    """Where the picture has edges, whichever way and however bright, as a unit vector."""
    step = max(1, max(light.shape) // (4 * _SIDE_PX))
    grey = light[::step, ::step].mean(-1)
    scale = min(1, _SIDE_PX / max(grey.shape))
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    grey = cv2.GaussianBlur(np.sqrt(grey.clip(min=0)), (0, 0), 1)
    slope = np.hypot(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1))
    if np.std(slope - cv2.GaussianBlur(slope, (0, 0), 6)) <= _PLAIN * grey.mean():
        return None
    edges = np.sqrt(slope) - cv2.GaussianBlur(np.sqrt(slope), (0, 0), 6)
    return edges.ravel() / np.linalg.norm(edges)


def check_same_scene(paths: Sequence[Path], lights: np.ndarray) -> None:
    """Refuse a picture of (pictures, height, width, 3) that shares its edges with no other."""
    if min(lights.shape[1:3]) < max(_LEAST_PX, max(lights.shape[1:3]) / 20):
        return
    found = {p: e for p, e in zip(paths, map(_edges, lights), strict=True) if e is not None}
    for path, edges in found.items():
        matches = [edges @ other for other in found.values() if other is not edges]
        if matches and max(matches) < _MATCH:
            raise InputError(
                f"{path} does not line up with the other photographs: they show different "
                "scenes, or the camera moved"
            )
