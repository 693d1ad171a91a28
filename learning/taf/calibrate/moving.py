"""Things that moved between frames. One frame, the anchor, says where each of them is.

Going outwards from the anchor, each frame is compared with the latest view of every pixel that
agreed with it. Where the two differ by more than blur, clipping and noise allow, that frame is left
out. So a thing appears once and whole, and one that the anchor does not show is left out.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from learning.taf.calibrate.calibration import Calibration
from learning.taf.calibrate.evidence import Reading, decide
from learning.taf.calibrate.views import CLIPPED

_TOLERANCE, _OF_CONTRAST = 0.025, 0.25  # in roots of light, and of the local range
_SURE = 2.5  # times the tolerance, somewhere in a thing that has moved
_SHADOWS = 0.008  # of the darker frame's white: below this, noise and flare rule
_WELL_EXPOSED = (
    (0.03, 0.2, 0.85, CLIPPED),
    (0, 1, 1, -1.2),
)  # by code: noise is better than clipping
_TONE_STEPS = 24
_SIGMAS_PX = (0.8, 1.6, 3.2, 6.4, 12.8)


@dataclass(frozen=True)
class _View:
    """Each is (height, width, 3 or 1)."""

    light: np.ndarray
    white: np.ndarray  # where its frame clips
    blur_px: np.ndarray  # that frame's blur at the far and near ends of the scene
    seen: np.ndarray

    def updated(self, other: "_View", where: np.ndarray) -> "_View":
        pairs = zip(vars(other).values(), vars(self).values(), strict=True)
        return _View(*(np.where(where[..., None], new, old) for new, old in pairs))


def _disk(reach_px: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach_px + 1,) * 2)


def _view(calibration: Calibration, index: int, factor: int) -> _View:
    response, plan = calibration.response, calibration.plan
    codes, seen = calibration.shrunk(index, factor)
    gain, ones = np.float32(2 ** -response.stops[index]), np.ones_like(codes[..., :1])
    white = response.tone.decode(np.full(3, CLIPPED - 0.03)) * gain
    blur_px = plan.slopes[index] * (np.array(plan.depth_range) - plan.focus[index]) / factor
    return _View(
        response.tone.decode(codes).clip(0) * gain,
        ones * white,
        ones * np.float32(blur_px * (plan.kind != "none")),
        seen[..., None],
    )


def _usual_difference(roots: np.ndarray) -> np.ndarray:
    """Between two exposures (2, height, width, 3), at each level: the error of the tone curve."""
    levels = (roots.mean(0) * _TONE_STEPS).astype(int).clip(max=_TONE_STEPS)
    labels = levels * 3 + np.arange(3)
    sample = np.s_[::4, ::4]
    medians = ndimage.median(
        (roots[0] - roots[1])[sample], labels[sample], np.arange(labels.max() + 1)
    )
    return np.nan_to_num(medians).clip(-3 * _TOLERANCE, 3 * _TOLERANCE).astype(np.float32)[labels]


def _excess(known: _View, new: _View) -> np.ndarray:
    """How far the two differ, over what a still scene would allow.

    Under ever wider blur a pixel passes through a range of values. In a still scene the two frames'
    ranges meet, by the time that the blur is as wide as their focus can account for.
    """
    white = np.minimum(known.white, new.white)
    shadows = _SHADOWS * np.maximum(known.white, new.white) / white
    both = (known.seen & new.seen).astype(np.float32)
    shares = np.stack([np.minimum(view.light / white, 1) * both for view in (known, new)])
    needed_px = np.sqrt(abs(known.blur_px**2 - new.blur_px**2).max(-1, keepdims=True)) / 4
    levels = np.searchsorted(_SIGMAS_PX[:-1], needed_px + _SIGMAS_PX[0] * (needed_px > 0))
    excess, clipped = np.zeros_like(white), np.uint8(shares.max(0) >= 1)
    tone_error = np.zeros_like(white)
    for level, sigma in enumerate(_SIGMAS_PX[: levels.max() + 1]):
        cover = cv2.GaussianBlur(both, (0, 0), sigma)[..., None] + 1e-6
        roots = np.sqrt(
            [cv2.GaussianBlur(share, (0, 0), sigma) / cover + shadows for share in shares]
        )
        if level == 0 and shadows.max() > 1.4 * _SHADOWS:
            tone_error = _usual_difference(roots)
        roots[0] -= tone_error
        if level == 0:
            low = high = roots
            edges = (cv2.morphologyEx(root, cv2.MORPH_GRADIENT, np.ones((5, 5))) for root in roots)
            allowed = _TOLERANCE * (0.5 + roots.sum(0)) + _OF_CONTRAST * np.minimum(*edges)
        low, high = np.minimum(low, roots), np.maximum(high, roots)
        gap = (low.max(0) - high.min(0)) / allowed
        if level:  # blur does not keep the sum of what is clipped
            gap *= 1 - cv2.dilate(clipped, np.ones((2 * math.ceil(2 * sigma) + 1,) * 2))
        np.copyto(excess, gap, where=levels == level)
    return excess.max(-1) * both[..., 0]


def _things(excess: np.ndarray) -> np.ndarray:
    """Whole regions that differ, where some part of them surely does."""
    count, labels = cv2.connectedComponents(np.uint8(excess > 1))
    sure = np.bincount(labels[excess > _SURE], minlength=count) >= 4
    return cv2.morphologyEx(np.uint8(sure[labels]), cv2.MORPH_CLOSE, _disk(4))


def _left_out(
    calibration: Calibration, order: Sequence[int], factor: int
) -> Iterator[tuple[int, np.ndarray]]:
    """For each frame after the first, which is the anchor."""
    known = _view(calibration, order[0], factor)
    for index in order[1:]:
        new = _view(calibration, index, factor)
        excess = _excess(known, new)
        moved = cv2.dilate(_things(excess), _disk(3)) > 0
        # A margin would be a grey patch where only this frame holds the highlights.
        needed = ((known.light >= known.white) & (new.white > known.white)).any(-1)
        moved &= ~needed | (cv2.dilate(excess, _disk(1)) > 1)
        known = known.updated(new, new.seen[..., 0] & ~moved)
        yield index, moved


def _anchor(calibration: Calibration, order: list[int], factor: int) -> int | None:
    """Of a bracket, the frame that is best exposed where things move. Of a sweep, the reference or
    one with far fewer things of its own. None if nothing moves."""
    views = (_view(calibration, index, factor) for index in order)
    changes, anywhere = [], np.zeros((), bool)
    for pair in itertools.pairwise(views):
        changes.append((things := _things(_excess(*pair)) > 0).mean())
        anywhere = anywhere | things
    if not any(changes):
        return None
    if calibration.plan.kind == "none":
        aligned = (calibration.frames.aligned(calibration.registration, [i])[0][0] for i in order)
        worths = [np.interp(codes[anywhere].max(-1), *_WELL_EXPOSED).mean() for codes in aligned]
        return order[int(np.argmax(worths))]
    own = np.convolve(np.pad(changes, 1, "edge"), (1, 1), "valid") + 1e-4
    reference = order.index(calibration.reference)
    ranked = sorted(range(len(order)), key=lambda place: abs(place - reference))
    return decide(Reading(order[at], own[at], 1 if at == reference else 4) for at in ranked)


def without_moving_things(calibration: Calibration) -> tuple[Calibration, int | None]:
    """Also returns the anchor, unless nothing moved."""
    frames, plan, registration = calibration.frames, calibration.plan, calibration.registration
    order = np.lexsort((calibration.response.ev, plan.focus)).tolist()
    factor = 1 if plan.kind == "none" else math.ceil(max(frames.size) / 400)
    anchor = _anchor(calibration, order, factor)
    if anchor is None:
        return calibration, None
    valid, place, any_moved = list(frames.valid), order.index(anchor), False
    for chain in (order[place:], order[place::-1]):
        for index, moved in _left_out(calibration, chain, factor):
            if moved.any():
                mask = cv2.resize(np.float32(moved), None, fx=factor, fy=factor)
                mask = mask[: registration.size[1], : registration.size[0]]
                valid[index] = valid[index] & (registration.back(index, mask, frames.size) < 0.5)
                any_moved = True
    frames = dataclasses.replace(frames, valid=valid)
    return dataclasses.replace(calibration, frames=frames), anchor if any_moved else None
