"""The motion between two frames that differ in blur: a similarity, and a flow on top of it."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from learning.taf.calibrate.mismatch import TILE_PX, Mismatch, mismatch
from learning.taf.ops.warps import displaced, enlargement, similarity, warp

_COARSEST_PX = 4 * TILE_PX
_SETTLED_PX = 0.08
_LEAP, _FIRM, _THING_TILES = (
    4.0,
    1.5,
    16,
)  # a proof: a fall in mismatch, in 1 / pixels², and its reach
_STILL, _EVEN = 0.15, 1.0  # what a pixel of flow costs, and of its change between tiles


def _levels(*pictures: np.ndarray) -> Iterator[tuple[int, list[np.ndarray]]]:
    """From coarse to fine: the step in pixels, and the pictures."""
    pyramid = [[picture.astype(np.float32, copy=False) for picture in pictures]]
    while min(pyramid[-1][0].shape) >= 2 * _COARSEST_PX:
        pyramid.append([cv2.pyrDown(picture) for picture in pyramid[-1]])
    for level in reversed(range(len(pyramid))):
        yield 2**level, pyramid[level]


def _weights(found: Mismatch, residual: np.ndarray) -> np.ndarray:
    """Each tile counts by its own residual, so what does not follow has little say."""
    return found.seen / (residual + found.floor)


def find_similarity(
    first: np.ndarray, second: np.ndarray, valid: Sequence[np.ndarray], guess: np.ndarray
) -> np.ndarray:
    """The matrix from the first's pixels to the second's. Blur can mislead a guess, so it competes
    with no motion at all."""
    matrix = guess
    for step, pictures in _levels(first, second, *valid):
        grow = similarity(step, 0, 0, 0)
        starts = [np.linalg.inv(grow) @ matrix @ grow] + [np.eye(3)] * (step > 2)
        tried = [(start, _under(start, *pictures)) for start in starts]
        local, found = min(tried, key=lambda pair: pair[1].misfit)
        for _ in range(2 if step == 1 and min(first.shape) > 2 * _COARSEST_PX else 6):
            change, moved_px = _similarity_step(found)
            local = local @ change
            if moved_px < _SETTLED_PX:
                break
            found = _under(local, *pictures)
        matrix = grow @ local @ np.linalg.inv(grow)
    return matrix


def _under(matrix: np.ndarray, *pictures: np.ndarray) -> Mismatch:
    """The pictures are two greys, and then where each has data."""
    a, b, in_a, in_b = pictures
    inside = cv2.warpAffine(in_b, matrix[:2], a.shape[::-1], flags=cv2.WARP_INVERSE_MAP)
    # A cubic kernel exaggerates small shifts. A linear one errs only on the finest detail.
    moved = warp(b, matrix, a.shape[::-1], cv2.INTER_LINEAR)
    return mismatch(a, moved, (inside > 0.9) & (in_a > 0.9))


def _similarity_step(found: Mismatch) -> tuple[np.ndarray, float]:
    x, y = found.centres.transpose(2, 0, 1)
    basis = np.stack([np.dstack([x, -y, x * 0 + 1, x * 0]), np.dstack([y, x, x * 0, x * 0 + 1])], 2)
    information = (basis.swapaxes(2, 3) @ found.information @ basis).reshape(-1, 16)
    pull = np.einsum("rcik,rci->rck", basis, found.pull).reshape(-1, 4)
    damping = 1e-4 * np.einsum("rcik,rcil->kl", basis, basis)
    residual = found.residual
    for _ in range(4):
        weights = _weights(found, residual).ravel()
        state = -np.linalg.solve((weights @ information).reshape(4, 4) + damping, weights @ pull)
        residual = found.after(basis @ state)
    return similarity(1 + state[0], *state[1:]), float(abs(basis @ state).max())


def find_flow(first: np.ndarray, second: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Where the second shows the first's pixels. It is zero except where tiles prove motion."""
    flow = np.zeros((*first.shape, 2), np.float32)
    for step, (a, b, inside) in _levels(first, second, seen):
        flow = cv2.resize(flow, a.shape[::-1]) * (a.shape[1] / flow.shape[1])
        for _ in range(1 if step == 1 else 2):
            found = mismatch(a, displaced(b, flow), inside > 0.9)
            covered = np.multiply(found.residual.shape, TILE_PX)
            cells = cv2.resize(
                flow[: covered[0], : covered[1]],
                found.residual.shape[::-1],
                interpolation=cv2.INTER_AREA,
            )
            cells = _flow_step(found, cells).astype(np.float32)
            flow = _per_pixel(cells, a.shape)
    return _with_leaps(flow, found, first, second, seen)


def _per_pixel(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return warp(cells, enlargement(1 / TILE_PX), (shape[1], shape[0]), cv2.INTER_LINEAR)


def _with_leaps(
    flow: np.ndarray, found: Mismatch, first: np.ndarray, second: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    """Small things that move far escape a pyramid of tiles. A search of patches finds them, but
    also takes blur for motion, so it is followed only where it leaves far less mismatch."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setPatchStride(4)
    proposed = search.calc(
        *(cv2.convertScaleAbs(grey, alpha=255) for grey in (first, second)), None
    )
    rival = mismatch(first, displaced(second, proposed), seen)
    kept, leapt = (
        cv2.GaussianBlur(m.residual + 4 * found.floor, (0, 0), 0.8) for m in (found, rival)
    )
    firmness = np.linalg.eigvalsh(rival.information)[..., 0].clip(0) / (
        rival.residual + rival.floor
    )
    proved = (firmness > _FIRM) & (found.residual > _LEAP * (rival.residual + rival.floor))
    proved = cv2.blur(np.float32(proved), (3, 3)) > 0.3
    # The rest of the thing, whose tiles hold some background too, is what the search suits at all.
    labels = cv2.connectedComponents(np.uint8(kept > 1.1 * leapt))[1]
    near = cv2.dilate(np.uint8(proved), None, iterations=_THING_TILES) > 0
    followed = np.isin(labels, labels[proved]) & (labels > 0) & near
    return flow + _per_pixel(cv2.dilate(np.float32(followed), None), first.shape)[..., None] * (
        proposed - flow
    )


def _flow_step(found: Mismatch, start: np.ndarray) -> np.ndarray:
    """Reweighted least squares, with the flow's size and its total variation as priors."""
    tiles = np.arange(found.residual.size).reshape(found.residual.shape)
    one, other = (
        np.r_[tiles[:-1].ravel(), tiles[:, :-1].ravel()],
        np.r_[tiles[1:].ravel(), tiles[:, 1:].ravel()],
    )
    own = 2 * tiles.reshape(-1, 1, 1) + np.indices((2, 2))[:, None]
    linked = 2 * np.stack([np.r_[one, other, one, other], np.r_[one, other, other, one]])[
        ..., None
    ] + (0, 1)
    places = tuple(np.c_[own.reshape(2, -1), linked.reshape(2, -1)])
    flow = start
    for softness_px in (0.5, 0.1, 0.05):
        weights = _weights(found, found.after(flow - start))[..., None]
        size, flat = np.linalg.norm(flow, axis=-1), flow.reshape(-1, 2)
        stillness = _STILL / (size + softness_px) / (1 + size)
        evenness = _EVEN / (np.linalg.norm(flat[one] - flat[other], axis=-1) + softness_px)
        information = found.information * weights[..., None]
        blocks = information + stillness[..., None, None] * np.eye(2)
        links = np.r_[evenness, evenness, -evenness, -evenness].repeat(2)
        normal = sparse.csc_matrix((np.r_[blocks.ravel(), links], places))
        wanted = np.einsum("rcij,rcj->rci", information, start) - found.pull * weights
        flow = spsolve(normal, wanted.ravel(), "MMD_AT_PLUS_A").reshape(start.shape)
    return start + (flow - start).clip(-2, 2)
