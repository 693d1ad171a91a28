"""The network's depth, mended by where each frame is sharp and by the picture's own edges."""

import cv2
import numpy as np

from learning.taf.calibrate.calibration import Calibration
from learning.taf.calibrate.focus_plan import FocusPlan
from learning.taf.fast.solver import MOST_FRAMES, Scene
from learning.taf.ops.edge_aware import edge_aware
from learning.taf.upsample.stacking import Stacked, stack_frames

_NOISE = 0.1  # of detail's energy, as in `Stacked`
_FAINT_PX = 8
_GUESSED = 0.3  # the confidence in a depth that nothing measures
_TOE, _TREND = 0.01, 0.08
_HALO = 0.002  # of a sharp edge's energy lies in its blurred halo
_PLAIN, _SAME_COLOUR = 1.2 / 255, 8 / 255  # in the guide's codes


def _share(ratio: np.ndarray) -> np.ndarray:
    return ratio**2 / (1 + ratio**2)


def _box(reach_px: float) -> np.ndarray:
    return np.ones((2 * round(reach_px) + 1,) * 2, np.uint8)


def peak_strength(stacked: Stacked, plan: FocusPlan) -> np.ndarray:
    """From 0 where no frame is clearly the sharpest, towards 1."""
    halo = _HALO * cv2.dilate(stacked.strongest, _box(4 + plan.span_px / 4))
    return _share((stacked.strongest - stacked.usual).clip(0) / (2 * stacked.usual + _NOISE + halo))


def with_peaks(
    dioptres: np.ndarray,
    confidence: np.ndarray,
    stacked: Stacked,
    plan: FocusPlan,
    guide: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Depth and confidence. A clear peak bounds the depth to about a step between frames, except
    beyond the ends of the sweep. What is still unsure is filled from surer pixels of its colour."""
    focus, strength = np.sort(plan.focus), peak_strength(stacked, plan)
    # With little blur, frames differ as much by noise and compression.
    strength *= (1 - stacked.veiling) * np.float32(_share(np.array(plan.span_px / _FAINT_PX)))
    step = np.interp(stacked.dioptres, focus[1:] - np.diff(focus) / 2, np.diff(focus))
    reach = np.float32(stacked.spread / 2 + step / 2)
    far, near = stacked.dioptres - reach, stacked.dioptres + reach
    bounded = dioptres.clip(
        np.where(far < focus[0], 0, far), np.where(near > focus[-1], np.inf, near)
    )
    moved_px = abs(bounded - dioptres) * np.float32(np.median(plan.slopes))
    agreement = 1 - strength * _share(moved_px / max(1, plan.span_px / 16))
    dioptres = np.where(strength > 0.5, bounded, dioptres)
    weight = (confidence * agreement) ** 2 * (0.05 + strength) + strength**2 / 4 + 1e-4
    sums = edge_aware(
        np.dstack([weight * dioptres, weight]), guide, min(guide.shape[:2]) / 16, 0.25
    )
    kept = _share(2 * confidence**2 * agreement**2) / 0.8
    return kept * dioptres + (1 - kept) * sums[..., 0] / sums[..., 1], confidence * agreement


def _folded(dioptres: np.ndarray, stacked: Stacked, plan: FocusPlan) -> np.ndarray:
    """What may be foreground that no frame has in focus, which the network tends to put behind.
    It borders the nearest things, and unlike a background it clears towards the near end."""
    share = (dioptres - plan.focus.min()) / np.ptp(plan.focus)
    box = _box(min(dioptres.shape) / 80)
    far = cv2.morphologyEx(np.uint8(share < 0.3), cv2.MORPH_OPEN, box)
    # What clearly blurs towards the near end is background, and parts the rest from it.
    far &= cv2.blur(stacked.trend, box.shape) > -_TREND
    count, labels = cv2.connectedComponents(cv2.morphologyEx(far, cv2.MORPH_OPEN, box))
    rims = cv2.dilate(labels.astype(np.uint16), box, iterations=2) * (labels == 0)

    def means(plane: np.ndarray, regions: np.ndarray) -> np.ndarray:
        totals, areas = (np.bincount(regions.ravel(), x, count) for x in (plane.ravel(), None))
        return totals / areas.clip(1)

    beside_near = means(cv2.dilate(share, box) > 0.9, rims)
    folded = (beside_near > 0.6) & (means(stacked.trend, labels) > _TREND)
    folded[0] = False
    return cv2.dilate(np.uint8(folded[labels]), box) & (share < 0.9) > 0


def _plain(guide: np.ndarray) -> np.ndarray:
    """Without fine detail, or the broad detail of something blurred."""
    low = [cv2.GaussianBlur(guide, (0, 0), sigma) for sigma in (1, 2.5, 6)]
    energy = ((low[0] - low[1]) ** 2 + (low[1] - low[2]) ** 2 / 2).mean(-1)
    return cv2.GaussianBlur(energy, (0, 0), 2) < _PLAIN**2


def backdrop(plain: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """What is plain and surrounds the subject, up to the subject's outline."""
    plain = cv2.morphologyEx(plain.view(np.uint8), cv2.MORPH_OPEN, _box(2))
    count, labels = cv2.connectedComponents(plain, connectivity=4)
    # A floor is plain and at the border too, but lies below.
    half, inset = len(labels) // 2, len(labels) // 12
    rim = np.r_[labels[inset:half, inset], labels[inset], labels[inset:half, -inset]]
    outer = np.bincount(rim, minlength=count) > len(rim) / 20
    outer[0] = False
    if outer[rim].mean() < 0.5:
        return np.zeros_like(plain, bool)

    # Gaps in the subject, and the rim that its edges spoil, have the nearest backdrop's colour.
    core = outer[labels]
    nearest = cv2.distanceTransformWithLabels(
        (~core).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    difference = abs(guide - guide[core][nearest - 1]).max(-1)
    like = difference < _SAME_COLOUR
    gaps = np.bincount(labels.ravel(), like.ravel()) > np.bincount(labels.ravel()) * 0.7
    gaps[0] = False
    found = (core | gaps[labels] & like).view(np.uint8)
    even = cv2.morphologyEx(difference, cv2.MORPH_GRADIENT, _box(1)) < _SAME_COLOUR
    between = (difference < 3 * _SAME_COLOUR) & even & (labels == 0) | like
    fringe = difference < cv2.dilate(difference, _box(2)) / 2.5
    for open_to, reach_px in ((between, 24), (fringe, 2)):
        for _ in range(reach_px):
            found |= cv2.dilate(found, _box(1)) & open_to
    return found > 0


def completed(calibration: Calibration, scene: Scene, coarseness: float) -> Scene:
    """The solver's scene with what all frames show. The solver counts as far as its camera model
    reproduces them: fully for a render, and little for a lens with faults of its own."""
    plan, response = calibration.plan, calibration.response
    radiance, dioptres, confidence = scene.radiance, scene.dioptres, scene.confidence

    def shown(light: np.ndarray) -> np.ndarray:
        return np.sqrt((light * np.float32(2 ** np.median(response.ev))).clip(0, 2) + _TOE)

    if plan.span_px == 0:
        return scene
    stacked, guide = stack_frames(calibration, scene), shown(radiance)
    if scene.trust < 1 or coarseness > 1 or len(plan.focus) > MOST_FRAMES:
        roots = np.sqrt(stacked.radiance)
        change = np.sqrt(radiance) - roots
        if coarseness > 1:  # then it has only the broad light, under the frames' detail
            change = cv2.GaussianBlur(change, (0, 0), 1.5 * coarseness)
        radiance = (roots + scene.trust * change).clip(0) ** 2
        guide = shown(radiance)
        dioptres, confidence = with_peaks(dioptres, confidence, stacked, plan, guide)
    plain = _plain(guide) & (peak_strength(stacked, plan) < 0.5)
    # Far from any detail, depth is the network's habit and not a measurement.
    guessed = cv2.blur(np.float32(plain), _box(len(plain) / 16).shape) ** 4
    guessed[_folded(scene.dioptres, stacked, plan)] = 1
    confidence = np.minimum(confidence, 1 - guessed * np.float32(1 - _GUESSED))
    behind = backdrop(plain, guide)
    if behind.any() and not behind.all():
        far = min(np.median(scene.dioptres[behind]), np.percentile(dioptres[~behind], 1))
        dioptres = np.where(behind, np.float32(far), dioptres)
        confidence = np.where(behind, np.float32(_GUESSED), confidence)
    return Scene(radiance, dioptres, confidence, trust=scene.trust)
