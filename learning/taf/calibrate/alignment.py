"""Aligning a stack: each frame with one before it, rigidly or with a flow."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from imaging.errors import InputError
from imaging.tone import LUMINANCE
from learning.taf.calibrate.evidence import Reading, decide
from learning.taf.calibrate.matching import alike, rough_match
from learning.taf.calibrate.mismatch import mismatch
from learning.taf.calibrate.motion import find_flow, find_similarity
from learning.taf.calibrate.reduced import Reduced
from learning.taf.calibrate.registration import FLOW_STEP_PX, Registration
from learning.taf.ops.tiles import each
from learning.taf.ops.warps import displaced, enlargement, shrink

_LINKS = 24  # in a chain of frames; each adds its error
_LONG, _LEGS, _BROAD_PX, _BROAD_ERROR_PX = 12, 6, 48, 0.7
_SMOOTH_PX = 50
_PROBES, _FLOW_DOUBT = 2, 1.22  # on still scenes, a flow takes a tenth off the misfit


def _links(order: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each frame after the first, with the one that it is aligned to."""
    stride = math.ceil(len(order) / _LINKS)
    for place in range(1, len(order)):
        yield order[(place - 1) // stride * stride], order[place]


def _greys(a: np.ndarray, b: np.ndarray, valid: np.ndarray, stops: float) -> list[np.ndarray]:
    """Blur changes a histogram too, so histograms are matched only across exposures."""
    return alike(a, b, valid) if abs(stops) > 0.5 else [a @ LUMINANCE, b @ LUMINANCE]


def align(frames: Reduced, order: Sequence[int], ev: np.ndarray) -> Registration:
    """Breathing and shake, on the grid of the first in `order`."""

    def step(link: tuple[int, int]) -> np.ndarray | None:
        (a, b), (in_a, in_b) = ([part[i] for i in link] for part in (frames.codes, frames.valid))
        if (start := rough_match(a, b, in_a & in_b)) is None:
            return None
        first, second = _greys(a, b, in_a & in_b, ev[link[1]] - ev[link[0]])
        return find_similarity(first, second, (in_a, in_b), start)

    still, links = Registration.still(len(order), frames.size), list(_links(order))
    for (before, frame), matrix in zip(links, each(step, links), strict=True):
        if matrix is None:
            if len(order) > 2 and frame == order[1] and step((frame, order[2])) is not None:
                before, frame = frame, before  # the first is the odd one
            raise InputError(
                f"{frames.paths[frame]} does not line up with {frames.paths[before]}: they show "
                "different scenes, or the camera moved too far"
            )
        still.matrices[frame] = matrix @ still.matrices[before]
    return _without_drift(still, frames, order, ev) if len(order) > _LONG else still


def _without_drift(
    chain: Registration, frames: Reduced, order: Sequence[int], ev: np.ndarray
) -> Registration:
    """On a steep surface, detail slides a little as it comes into focus. A long chain adds that up
    to breathing that is not there, which the broad shapes of frames far apart then contradict."""
    factor = max(1, min(frames.size) // _BROAD_PX)
    grow, ends = enlargement(factor), np.linspace(0, len(order) - 1, _LEGS + 1).round().astype(int)
    drifts = [np.eye(3)]
    for link in itertools.pairwise(order[end] for end in ends):
        a, b, both = (
            shrink(p.astype(np.float32), factor) for p in aligned_pair(frames, chain, ev, link)
        )
        found = find_similarity(a, b, (both, both), np.eye(3))
        drifts.append(grow @ found @ np.linalg.inv(grow) @ drifts[-1])
    # Broad shapes are inexact too, so they count as far as the drift stands above their error.
    corners = chain.corners(np.array(drifts) - np.eye(3))
    excess = (np.linalg.norm(corners, axis=1).mean(1).max() / factor / _BROAD_ERROR_PX) ** 4
    between = np.apply_along_axis(partial(np.interp, np.argsort(order), ends), 0, drifts)
    between = np.eye(3) + (between - np.eye(3)) * excess / (1 + excess)
    return dataclasses.replace(chain, matrices=chain.matrices @ between)


def aligned_pair(
    frames: Reduced, registration: Registration, ev: np.ndarray, link: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two frames on the canvas in comparable greys, and where both have data."""
    both = np.logical_and(*(registration.field(i, frames.valid[i]) for i in link))
    a, b = (registration.resample(i, frames.codes[i], cv2.INTER_LINEAR) for i in link)
    first, second = _greys(a, b, both, ev[link[1]] - ev[link[0]])
    return first, second, both


def with_flow(
    rigid: Registration, frames: Reduced, order: Sequence[int], ev: np.ndarray
) -> Registration:
    """With a flow for parallax and distortion, if that reproduces the frames clearly better."""

    def probe(link: np.ndarray) -> tuple[float, float]:
        a, b, both = aligned_pair(frames, rigid, ev, link.tolist())
        flowed = displaced(b, find_flow(a, b, both))
        # The first factor shows a little motion everywhere, and the second much of it in one place.
        still, flowing = (
            m.misfit * m.residual.mean() for m in (mismatch(a, c, both) for c in (b, flowed))
        )
        return math.sqrt(still), math.sqrt(flowing)

    # Motion adds up from frame to frame, so it shows best a few frames apart.
    gap = math.ceil(len(order) / 5)
    starts = np.unique(np.linspace(0, len(order) - 1 - gap, _PROBES + 2)[1:-1].round().astype(int))
    still, flowing = np.mean(each(probe, np.take(order, np.c_[starts, starts + gap])), 0)
    if not decide([Reading(False, still), Reading(True, flowing, _FLOW_DOUBT)]):
        return rigid

    cells = tuple(math.ceil(n / FLOW_STEP_PX) for n in rigid.size)

    def step(link: tuple[int, int]) -> np.ndarray:
        flow = find_flow(*aligned_pair(frames, rigid, ev, link))
        return cv2.resize(flow, cells, interpolation=cv2.INTER_AREA)

    middle, flows = len(order) // 2, np.zeros((len(order), *cells[::-1], 2), np.float32)
    links = list(itertools.chain(_links(order[middle:]), _links(order[middle::-1])))
    for (before, frame), flow in zip(links, each(step, links), strict=True):
        flows[frame] = flows[before] + displaced(flow, flows[before] / FLOW_STEP_PX)
    return dataclasses.replace(rigid, flows=flows)


def keeping_shapes(registration: Registration, frames: Reduced) -> Registration:
    """The same correspondence, on a canvas that bends no frame where it is the sharpest.

    The reference is blurred there, so the flow from it is rough, and would melt straight lines.
    """
    if registration.flows is None:
        return registration
    cells = registration.flows.shape[2:0:-1]

    def sharpness(index: int) -> np.ndarray:
        grey = registration.resample(index, frames.codes[index] @ LUMINANCE, cv2.INTER_CUBIC)
        energy = cv2.Laplacian(cv2.GaussianBlur(grey, (0, 0), 0.8), -1) ** 2
        energy *= registration.field(index, frames.valid[index])
        return cv2.GaussianBlur(cv2.resize(energy, cells, interpolation=cv2.INTER_AREA), (0, 0), 2)

    shares = np.stack(each(sharpness, range(len(frames.codes))))[..., None] + 1e-7
    shares = (shares / shares.max(0)) ** 4 + 1e-4
    shares /= shares.sum(0)
    bends = np.zeros_like(registration.flows[0])
    for flow, share in zip(registration.flows, shares, strict=True):
        total = cv2.GaussianBlur(
            np.dstack([flow * share, share]), (0, 0), _SMOOTH_PX / FLOW_STEP_PX
        )
        bends += share * (flow - total[..., :2] / total[..., 2:])
    return dataclasses.replace(registration, flows=registration.flows - bends)
