"""Pictures of radiance and depth for the eye. Never loaded inside Blender."""

import cv2
import numpy as np

from imaging.refocus import Camera
from imaging.tone import reinhard

PREVIEW_PX = 1600


def shrunk(picture: np.ndarray) -> np.ndarray:
    factor = -(-max(picture.shape[:2]) // PREVIEW_PX)
    return cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def tone_mapped(radiance: np.ndarray, camera: Camera) -> np.ndarray:
    """Codes that hold all the stack's range. For one exposure, they are the camera's own.

    One curve serves the whole picture, so that two of them can be compared.
    """
    stops = [frame.ev for frame in camera.frames]
    ev = camera.typical("ev")
    if max(stops) - min(stops) > 1:  # bring the scene's geometric mean to middle grey
        key = np.log2(radiance.mean(-1).clip(min=2 ** (-max(stops) - 12))).mean()
        ev = float(np.clip(np.log2(0.22) - key, min(stops), max(stops)))
    return camera.tone.encode(reinhard(radiance * 2**ev, 2 ** (ev - min(stops))))


def depth_colours(depth: np.ndarray) -> np.ndarray:
    """Near in red and far in blue, evenly in inverse depth."""
    far, near = np.percentile(1 / depth, [0.2, 99.8])
    share = np.clip((1 / depth - far) / max(near - far, 1e-9), 0, 1)
    colours = cv2.applyColorMap(np.uint8(10 + 235 * share), cv2.COLORMAP_TURBO)
    return colours[..., ::-1] / np.float32(255)
