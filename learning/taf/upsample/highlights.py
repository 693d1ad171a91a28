"""Keeping white what all the frames clipped."""

import cv2
import numpy as np

from learning.taf.calibrate.response import Response

_LEAST_TINT = 0.02  # stops between a frame's channels
_FROM, _FULLY = 0.88, 0.95  # of the level at which the darkest frame clips
_BAND_ROWS = 256


def whiten(radiance: np.ndarray, response: Response) -> None:
    """In place. Undoing a frame's colour balance tints the white at which it clipped, so a pixel
    that is there in all three channels takes the largest of them."""
    darkest = response.stops[response.ev < response.ev.min() + 0.5]
    if np.ptp(darkest, axis=1).max() < _LEAST_TINT:
        return
    clips_at = response.tone.linear[-1] * 2 ** -darkest.max(0)
    for top in range(0, len(radiance), _BAND_ROWS):
        band = radiance[top : top + _BAND_ROWS]
        near = cv2.inRange(band, _FROM * clips_at, np.full(3, np.inf)) > 0
        light = band[near]
        share = ((light / clips_at).min(1, keepdims=True) - _FROM) / (_FULLY - _FROM)
        band[near] = light + share.clip(0, 1) * (light.max(1, keepdims=True) - light)
