"""Where each frame lies: breathing and shake as a similarity, and parallax as a flow field."""

import dataclasses
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from imaging.errors import InputError
from imaging.tone import LUMINANCE

_COARSEST_PX = 48
_PARALLAX_PX = 0.6  # smaller flow is what a change of blur alone can fake
_ECC_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 1e-5)


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def similarity(a: float, b: float, x: float, y: float) -> np.ndarray:
    """Scale |a + ib|, rotation arg(a + ib), then a shift."""
    return np.array([[a, -b, x], [b, a, y], [0, 0, 1]], float)


def enlargement(factor: int) -> np.ndarray:
    """From pixels to those of a picture `factor` times as large."""
    return similarity(factor, 0, (factor - 1) / 2, (factor - 1) / 2)


def warp(picture: np.ndarray, matrix: np.ndarray, size: tuple[int, int], kernel: int) -> np.ndarray:
    """The picture's value at matrix · x, for each x of a grid of this width and height."""
    flags = kernel | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, matrix[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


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
            return warp(picture, to_picture @ np.linalg.inv(enlargement(factor)), (width, height), kernel)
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

    def around(self, reference: int) -> "Registration":
        """On the reference frame's pixel grid, widened to hold every frame. For no flows yet."""
        matrices = self.matrices @ np.linalg.inv(self.matrices[reference])
        width, height = self.size
        corners = np.array([(x, y, 1) for x in (0, width - 1) for y in (0, height - 1)]).T
        points = (np.linalg.inv(matrices) @ corners)[:, :2]
        low, high = np.floor(points.min((0, 2)) + 0.25), np.ceil(points.max((0, 2)) - 0.25)
        columns, rows = (high - low + 1).astype(int).tolist()
        return Registration(matrices @ translation(*low), (columns, rows))


def register(codes: Sequence[np.ndarray], valid: Sequence[np.ndarray], order: Sequence[int], names: Sequence[str]) -> Registration:
    """Align each frame with the one before it in `order`, on the first one's grid."""
    height, width = valid[0].shape
    matrices = np.tile(np.eye(3), (len(codes), 1, 1))
    for before, frame in itertools.pairwise(order):
        pair = _alike(codes[before], codes[frame], valid[before] & valid[frame])
        step = _align(*pair, valid[before] & valid[frame])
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
    levels = [np.sort(grey[::3, ::3][valid[::3, ::3]]) for grey in greys]
    levels = [level[np.linspace(0, len(level) - 1, 128).astype(int)] for level in levels]
    # Each step of the shared scale is the smaller of the two, so what one clips, both lose.
    shared = np.r_[0, np.minimum(*map(np.diff, levels)).cumsum()]
    matched = [np.interp(g, level, shared) for g, level in zip(greys, levels, strict=True)]
    return [np.where(valid, grey, shared[64]).astype(np.float32) for grey in matched]


def _align(a: np.ndarray, b: np.ndarray, valid: np.ndarray) -> np.ndarray | None:
    """The similarity from a's pixels to b's, or None where they do not match."""
    if a.std() < 1.5 / 255:  # nothing to align by, as at the dark end of a bracket
        return np.eye(3)
    pyramid = [(a, b, valid.view(np.uint8))]
    while min(pyramid[-1][0].shape) >= 2 * _COARSEST_PX:
        finer = pyramid[-1]
        pyramid.append((cv2.pyrDown(finer[0]), cv2.pyrDown(finer[1]), finer[2][::2, ::2].copy()))
    matrix, best = np.eye(2, 3, dtype=np.float32), 0.0
    for level in reversed(range(len(pyramid))):
        if level or len(pyramid) == 1:  # half size is enough: `refine` finishes the job
            try:
                match, matrix = cv2.findTransformECC(
                    *pyramid[level][:2], matrix.copy(), cv2.MOTION_AFFINE, _ECC_STOP, pyramid[level][2], 5
                )
                best = max(best, match)
            except cv2.error:
                break
        matrix[:, 2] *= 2 if level else 1
    else:
        centre = np.array([a.shape[1] - 1, a.shape[0] - 1, 2]) / 2
        turn = similarity((matrix[0, 0] + matrix[1, 1]) / 2, (matrix[1, 0] - matrix[0, 1]) / 2, 0, 0)
        rigid = translation(*(matrix @ centre - turn[:2] @ centre)) @ turn
        if best > 0.7 and abs(matrix[:, :2] - turn[:2, :2]).max() < 0.05:
            return rigid
    return np.eye(3) if a.std() < 5 / 255 else None


def with_parallax(
    registration: Registration, codes: Sequence[np.ndarray], seen: np.ndarray, order: Sequence[int]
) -> Registration:
    """Add flow fields where a hand-held camera has moved. `order` starts at the reference."""
    engine = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    engine.setPatchSize(12)
    engine.setPatchStride(6)

    def flow_between(first: int, second: int) -> tuple[np.ndarray, float]:
        both = seen[first] & seen[second]
        a, b = (cv2.convertScaleAbs(g, alpha=255) for g in _alike(codes[first], codes[second], both))
        flow = engine.calc(a, b, None)
        corners = cv2.cornerMinEigenVal(cv2.GaussianBlur(a, (0, 0), 1.5), 9) * both
        trust = (corners / (corners + np.percentile(corners, 60) + 1e-9) + 1e-3)[..., None]
        flow = cv2.GaussianBlur(flow * trust, (0, 0), 4) / cv2.GaussianBlur(trust, (0, 0), 4)[..., None]
        return flow, float(np.median(np.linalg.norm(flow, axis=-1)[corners >= np.percentile(corners, 70)]))

    if flow_between(order[0], order[len(order) // 2])[1] < _PARALLAX_PX:
        return registration
    width, height = registration.size
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    flows = np.zeros((len(codes), height, width, 2), np.float32)
    for before, frame in itertools.pairwise(order):
        step = flow_between(before, frame)[0]
        points = grid + flows[before]
        flows[frame] = flows[before] + cv2.remap(step, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return dataclasses.replace(registration, flows=flows)
