"""Where each frame lies: breathing and shake as a similarity, and parallax as a flow field."""

import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from imaging.errors import InputError
from imaging.tone import LUMINANCE
from learning.taf.ops.warps import enlargement, pixel_grid, similarity, translation, warp

_COARSEST_PX = 48
_PARALLAX_PX = 0.6  # smaller flow is what a change of blur alone can fake
_MATCH = 0.6  # the least correlation of two frames of one scene
_BROAD_MATCH = 0.8  # and that of their broad shapes, where they have no detail
_FLAT, _LEAST_OVERLAP = 0.5 / 255, 0.05
_PERCENTILES = np.r_[np.linspace(0, 99, 100), 99.3, 99.6, 99.8, 99.9, 99.97, 100]
_ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)


@dataclass(frozen=True)
class Registration:
    """Frame i shows the canvas's pixel x at matrices[i] · (x + flows[i](x))."""

    matrices: np.ndarray  # (frames, 3, 3)
    size: tuple[int, int]  # the canvas's width and height
    flows: np.ndarray | None = None  # (frames, height, width, 2)

    @property
    def scales(self) -> np.ndarray:
        return np.hypot(self.matrices[:, 0, 0], self.matrices[:, 1, 0])

    def locate(self, frames: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Points (n, 2) in these frames, of the canvas's whole pixels x and y."""
        points = np.stack([x, y], -1) + (0.0 if self.flows is None else self.flows[frames, y, x])
        matrices = self.matrices[frames]
        return np.einsum("nij,nj->ni", matrices[:, :2, :2], points) + matrices[:, :2, 2]

    def resample(self, frame: int, picture: np.ndarray, kernel: int, factor: int = 1) -> np.ndarray:
        """A picture `factor` times the frames' size, on a canvas as many times as large."""
        width, height = self.size[0] * factor, self.size[1] * factor
        to_picture = enlargement(factor) @ self.matrices[frame]
        if self.flows is None:
            return warp(
                picture, to_picture @ np.linalg.inv(enlargement(factor)), (width, height), kernel
            )
        flow = cv2.resize(self.flows[frame], (width, height))
        flow[..., 0] += (np.arange(width) + 0.5) / factor - 0.5
        flow[..., 1] += (np.arange(height)[:, None] + 0.5) / factor - 0.5
        points = cv2.transform(flow, to_picture[:2])
        return cv2.remap(picture, points, None, kernel, borderMode=cv2.BORDER_REPLICATE)

    def field(self, frame: int, valid: np.ndarray) -> np.ndarray:
        """Where on the canvas the frame has data, given where it has in its own pixels."""
        framed = np.pad(valid.view(np.uint8), 1)
        shifted = dataclasses.replace(self, matrices=translation(1, 1) @ self.matrices)
        return shifted.resample(frame, framed, cv2.INTER_NEAREST) > 0

    def _corners(self, matrices: np.ndarray) -> np.ndarray:
        """The canvas's corners under each matrix, (frames, 2, 4)."""
        width, height = self.size
        return (
            matrices @ np.array([(x, y, 1) for x in (0, width - 1) for y in (0, height - 1)]).T
        )[:, :2]

    def most_central(self, candidates: np.ndarray, votes: np.ndarray) -> int:
        """The one of these frames that the camera's shake has moved least from all the others.

        Each frame counts by its `votes`.
        """
        corners = self._corners(self.matrices)
        distances = np.linalg.norm(corners[candidates, None] - corners, axis=2).mean(-1)
        return int(candidates[(distances @ votes).argmin()])

    def steadied(self, reference: int, centre: np.ndarray, tolerance_px: float) -> "Registration":
        """Breathing about `centre` alone, if no frame's shake is beyond the tolerance."""
        scales = self.scales / self.scales[reference]
        zooms = np.stack([similarity(s, 0, *((1 - s) * centre)) for s in scales])
        still = zooms @ self.matrices[reference]
        shake = np.linalg.norm(self._corners(still - self.matrices), axis=1).mean(1)
        return dataclasses.replace(self, matrices=still) if shake.max() < tolerance_px else self

    def around(self, reference: int) -> "Registration":
        """On the reference frame's pixel grid, widened to hold every frame.

        This is for a registration as `register` gives it: of the frames' size, and without flows.
        """
        matrices = self.matrices @ np.linalg.inv(self.matrices[reference])
        points = self._corners(np.linalg.inv(matrices))
        low, high = np.floor(points.min((0, 2)) + 0.25), np.ceil(points.max((0, 2)) - 0.25)
        columns, rows = (high - low + 1).astype(int).tolist()
        return Registration(matrices @ translation(*low), (columns, rows))


def register(
    codes: Sequence[np.ndarray],
    valid: Sequence[np.ndarray],
    order: Sequence[int],
    names: Sequence[str],
) -> Registration:
    """Align each frame with the one before it in `order`, on the first one's grid."""
    height, width = valid[0].shape
    matrices = np.tile(np.eye(3), (len(codes), 1, 1))
    for before, frame in itertools.pairwise(order):
        both, step = valid[before] & valid[frame], None
        if both.mean() > _LEAST_OVERLAP:
            a, b = _alike(codes[before], codes[frame], both)
            step = _align(a, b, both)
            if step is None and _vague_but_alike(codes[before], codes[frame], a, b, both):
                step = np.eye(3)
        if step is None:
            raise InputError(
                f"{names[frame]} does not line up with {names[before]}: they show different "
                "scenes, or the camera moved too far"
            )
        matrices[frame] = step @ matrices[before]
    return Registration(matrices, (width, height))


def _alike(a: np.ndarray, b: np.ndarray, valid: np.ndarray) -> list[np.ndarray]:
    """Two frames in grey with one histogram, whatever their exposures and the tone curve."""
    greys = [cv2.GaussianBlur(frame @ LUMINANCE, (0, 0), 1) for frame in (a, b)]
    levels = [np.percentile(grey[::3, ::3][valid[::3, ::3]], _PERCENTILES) for grey in greys]
    # Each step of the shared scale is the smaller of the two, so what one clips, both lose.
    shared = np.r_[0, np.minimum(*map(np.diff, levels)).cumsum()]
    codes = np.arange(256) / 255
    tables = [np.interp(codes, level, shared).astype(np.float32)[None] for level in levels]
    rows = np.zeros_like(greys[0])
    return [
        cv2.remap(t, g.clip(0, 1) * 255, rows, cv2.INTER_LINEAR)
        for t, g in zip(tables, greys, strict=True)
    ]


def _detail(grey: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Without the broad shading, which flare and vignetting change from frame to frame."""
    shading = cv2.GaussianBlur(grey * valid, (0, 0), 5) / (
        cv2.GaussianBlur(valid, (0, 0), 5) + 1e-6
    )
    return (grey - shading) * valid


def _align(a: np.ndarray, b: np.ndarray, valid: np.ndarray) -> np.ndarray | None:
    """The similarity from a's pixels to b's, or None where they do not match."""
    pyramid = [[a, b, valid.astype(np.float32)]]
    while min(pyramid[-1][0].shape) >= 2 * _COARSEST_PX:
        pyramid.append([cv2.pyrDown(picture) for picture in pyramid[-1]])
    matrix, best = np.eye(2, 3, dtype=np.float32), 0.0
    # Half size is enough, since `refine` finishes the job.
    for level in reversed(range(min(1, len(pyramid) - 1), len(pyramid))):
        *pair, mask = pyramid[level]
        pair = [_detail(grey, np.floor(mask + 1e-3)) for grey in pair]
        start = (matrix / [1, 1, 2**level]).astype(np.float32)
        if level == len(pyramid) - 1:
            shift, peak = cv2.phaseCorrelate(
                *(p.copy() for p in pair), cv2.createHanningWindow(mask.shape[::-1], cv2.CV_32F)
            )
            start[:, 2] = shift if peak > 0.3 and max(map(abs, shift)) > 2 else 0
        try:
            match, found = cv2.findTransformECC(*pair, start, cv2.MOTION_AFFINE, _ECC_STOP, None, 5)
        except cv2.error:
            continue
        if (
            match > _MATCH
            and abs(found[0, 0] - found[1, 1]) + abs(found[0, 1] + found[1, 0]) < 0.08
        ):
            matrix, best = found * [1, 1, 2**level], match
    if not best:
        return None
    centre = np.array([a.shape[1] - 1, a.shape[0] - 1, 2]) / 2
    turn = similarity((matrix[0, 0] + matrix[1, 1]) / 2, (matrix[1, 0] - matrix[0, 1]) / 2, 0, 0)
    return translation(*(matrix @ centre - turn[:2] @ centre)) @ turn


def _vague_but_alike(
    first: np.ndarray, second: np.ndarray, a: np.ndarray, b: np.ndarray, valid: np.ndarray
) -> bool:
    """Whether frames with too little to align by, as at the dark end of a bracket, agree in their
    broad shapes. `a` and `b` are their greys from `_alike`."""
    mask = valid.astype(np.float32)
    if _detail(a, mask).std() > 1.5 / 255:
        return False

    def broad(grey: np.ndarray) -> np.ndarray:
        total, area = (
            cv2.resize(x, (12, 12), interpolation=cv2.INTER_AREA) for x in (grey * mask, mask)
        )
        return total[area > 0] / area[area > 0]

    if min(broad(a).std(), broad(b).std()) > _FLAT:
        return bool(np.corrcoef(broad(a), broad(b))[0, 1] > _BROAD_MATCH)
    # Only too little or too much light can leave one frame of a scene blank.
    flatter, other = sorted((broad(frame @ LUMINANCE) for frame in (first, second)), key=np.std)
    return bool(other.std() < 8 * _FLAT or not 0.15 < flatter.mean() < 0.9)


def with_parallax(
    registration: Registration,
    codes: Sequence[np.ndarray],
    valid: Sequence[np.ndarray],
    order: Sequence[int],
) -> Registration:
    """Add flow fields where a hand-held camera has moved. `order` starts at the reference."""
    engine = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    engine.setPatchSize(12)
    engine.setPatchStride(6)

    def flow_between(first: int, second: int) -> tuple[np.ndarray, float]:
        both = registration.field(first, valid[first]) & registration.field(second, valid[second])
        pair = [registration.resample(i, codes[i], cv2.INTER_LINEAR) for i in (first, second)]
        a, b = (cv2.convertScaleAbs(grey, alpha=255) for grey in _alike(pair[0], pair[1], both))
        flow = engine.calc(a, b, None)
        corners = cv2.cornerMinEigenVal(cv2.GaussianBlur(a, (0, 0), 1.5), 9) * both
        trust = (corners / (corners + np.percentile(corners, 60) + 1e-9) + 1e-3)[..., None]
        flow = (
            cv2.GaussianBlur(flow * trust, (0, 0), 4)
            / cv2.GaussianBlur(trust, (0, 0), 4)[..., None]
        )
        return flow, float(
            np.median(np.linalg.norm(flow, axis=-1)[corners >= np.percentile(corners, 70)])
        )

    if flow_between(order[0], order[len(order) // 2])[1] < _PARALLAX_PX:
        return registration
    width, height = registration.size
    grid = pixel_grid(width, height)
    flows = np.zeros((len(codes), height, width, 2), np.float32)
    for before, frame in itertools.pairwise(order):
        step = flow_between(before, frame)[0]
        points = grid + flows[before]
        flows[frame] = flows[before] + cv2.remap(
            step, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
    return dataclasses.replace(registration, flows=flows)
