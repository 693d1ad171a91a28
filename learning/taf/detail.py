"""Back to the photographs' full size, reading one frame at a time so that memory stays flat."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from imaging.pictures import Photo, read_photo
from imaging.progress import Progress
from imaging.tone import CODES
from learning.taf.calibration import Calibration
from learning.taf.reduced import shrink
from learning.taf.solver import Scene
from learning.taf.views import CLIPPED, code_slope

_NOISE = 2 / 255  # the unit of detail, in the square root of the brightest frame's light


def _aligned_photos(
    paths: Sequence[Path], calibration: Calibration, progress: Progress
) -> Iterator[tuple[Photo, np.ndarray]]:
    """Each photograph on the full-size canvas, and its field on the reduced one."""
    registration = calibration.registration

    def load(index: int) -> tuple[Photo, np.ndarray]:
        codes = read_photo(paths[index], calibration.frames.development).codes
        codes = registration.resample(index, codes, cv2.INTER_CUBIC, calibration.frames.factor)
        return Photo(codes, None), registration.field(index, calibration.frames.valid[index])

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(load, 0)
        for index, path in enumerate(paths):
            progress(f"merging {path.name}", index / len(paths))
            loaded = coming.result()
            if index + 1 < len(paths):
                coming = pool.submit(load, index + 1)
            yield loaded


def _resized(plane: np.ndarray, like: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, like.shape[1::-1])


def merge_exposures(
    paths: Sequence[Path], calibration: Calibration, progress: Progress
) -> np.ndarray:
    """Radiance from frames of equal blur: each pixel's inverse-variance mean."""
    tone, stops = calibration.response.tone, calibration.response.stops
    unclipped = np.clip((CLIPPED - CODES) / 0.06, 0, 1) ** 2
    total, weights = (
        np.zeros(
            (3, *np.multiply(calibration.registration.size[::-1], calibration.frames.factor)),
            np.float32,
        )
        for _ in range(2)
    )
    for index, (photo, seen) in enumerate(_aligned_photos(paths, calibration, progress)):
        inside = _resized(seen.astype(np.float32), photo.codes) + 1e-12
        # Where all frames are clipped, the darkest gives the best lower bound.
        last_resort = 1e-7 * 16 ** (stops.min(0) - stops[index])
        precision = (
            4 ** (stops[index] - stops.min(0)) * unclipped[:, None] / code_slope(tone) ** 2
            + last_resort
        )
        for channel, codes in enumerate(cv2.split(photo.codes)):
            # Judged by smoothed codes, a weight does not follow its own pixel's noise.
            weight = photo.through(precision[:, channel], cv2.GaussianBlur(codes, (3, 3), 0))
            weight = (
                np.minimum(
                    weight,
                    photo.through(np.maximum.accumulate(precision[::-1, channel])[::-1] * 2, codes),
                )
                * inside
            )
            value = photo.through(tone.linear[:, channel] * 2 ** -stops[index, channel], codes)
            cv2.accumulateProduct(weight, value, total[channel])
            weights[channel] += weight
    return cv2.merge(list(total.clip(min=0) / weights.clip(min=1e-37)))


def add_detail(
    paths: Sequence[Path], calibration: Calibration, scene: Scene, progress: Progress
) -> np.ndarray:
    """Radiance at full size: the solver's, plus the finer bands of the frames that show them best.

    The bands are those of a Laplacian pyramid of the square root of radiance, where noise is even.
    """
    factor, response = calibration.frames.factor, calibration.response
    levels = math.ceil(math.log2(factor)) + 1
    totals: list[list[np.ndarray]] = []  # by level, then by channel
    weights: list[np.ndarray] = []
    floors: list[np.ndarray] = []  # each channel's least over the frames
    for index, (photo, seen) in enumerate(_aligned_photos(paths, calibration, progress)):
        prior = _prior(index, photo, seen, calibration, scene)
        dimness = 2 ** (response.ev.max() - response.ev[index])
        roots = np.sqrt(response.tone.linear.clip(min=0) * 2 ** -response.stops[index])
        planes = [photo.through(roots[:, c], x) for c, x in enumerate(cv2.split(photo.codes))]
        floors = list(map(np.minimum, floors or planes, planes))
        for level in range(levels + 1):
            bands, weight = planes, prior
            if level < levels:
                planes = [cv2.pyrDown(band) for band in bands]
                for band, plane in zip(bands, planes, strict=True):
                    band -= cv2.pyrUp(plane, dstsize=band.shape[::-1])
                weight = _sharpness(bands, _NOISE**2 / 4**level / 2 ** response.ev.max(), dimness)
                weight *= _resized(prior, weight)
            weight = _resized(weight / np.float32(dimness), bands[0])
            if index == 0:
                totals.append([np.zeros_like(band) for band in bands])
                weights.append(np.zeros_like(weight))
            weights[level] += weight
            for band, total in zip(bands, totals[level], strict=True):
                cv2.accumulateProduct(band, weight, total)

    channels = []
    for channel in range(3):
        root = totals[-1][channel] / weights[-1]
        for level in reversed(range(levels)):
            finer = np.divide(totals[level][channel], weights[level], out=totals[level][channel])
            root = cv2.add(finer, cv2.pyrUp(root, dstsize=finer.shape[::-1]), finer)
        # The solver's picture knows about occlusion, so it replaces the coarse part and its halos.
        correction = np.sqrt(scene.radiance[..., channel]) - np.sqrt(shrink(root * root, factor))
        root += cv2.resize(correction, root.shape[::-1], interpolation=cv2.INTER_CUBIC)
        # Beside a highlight, the bands of its wider disks would leave a dark ring.
        channels.append(np.square(np.maximum(root, 0.97 * floors[channel], out=root), out=root))
    return cv2.merge(channels)


def _prior(
    index: int, photo: Photo, seen: np.ndarray, calibration: Calibration, scene: Scene
) -> np.ndarray:
    """Where on the reduced canvas a frame is present, near its focus, and not clipped."""
    box, ev = np.ones((3, 3), np.uint8), calibration.response.ev
    blur_px = calibration.plan.slopes[index] * (scene.dioptres - calibration.plan.focus[index])
    prior = (cv2.erode(seen.view(np.uint8), box) + 1e-7) / (1 + (blur_px / 2) ** 2) ** 2
    if ev[index] > ev.min() + 0.5:  # then a darker frame has what this one clips
        clipped = ~cv2.inRange(photo.codes, (0, 0, 0), (CLIPPED * photo.white,) * 3)
        prior[cv2.dilate(shrink(clipped, calibration.frames.factor), box) > 0] *= 1e-7
    return prior.astype(np.float32)


def _sharpness(bands: list[np.ndarray], noise: float, dimness: float) -> np.ndarray:
    """A weight at half size that picks the strongest detail, and averages where all is noise."""
    grey = cv2.addWeighted(cv2.add(bands[0], bands[2]), 0.25, bands[1], 0.5, 0)
    energy = cv2.GaussianBlur(cv2.pyrDown(cv2.multiply(grey, grey)), (0, 0), 1.5)
    signal = (energy / np.float32(noise) - np.float32(0.1 * (dimness - 1))).clip(0, 1e5) + 0.02
    signal *= signal
    return signal * signal


def enlarge_depth(scene: Scene, radiance: np.ndarray, factor: int, jump: float) -> np.ndarray:
    """Dioptres at full size. A pixel at a step of more than `jump` joins the side of its colour."""
    dioptres = _resized(scene.dioptres, radiance)
    box = np.ones((3, 3), np.uint8)
    y, x = np.nonzero(cv2.morphologyEx(scene.dioptres, cv2.MORPH_GRADIENT, box) > jump)
    height, width = scene.dioptres.shape
    blocks = np.s_[y, :, x, :]
    fine = np.sqrt(radiance.reshape(height, factor, width, factor, 3)[blocks])  # (edges, f, f, 3)
    within = ((np.arange(factor) + 0.5) / factor - 0.5).astype(np.float32)
    best, chosen = np.full(fine.shape[:3], np.inf, np.float32), np.zeros(fine.shape[:3], np.float32)
    for dy, dx in np.ndindex(3, 3):
        near = (y + dy - 1).clip(0, height - 1), (x + dx - 1).clip(0, width - 1)
        difference = fine - np.sqrt(scene.radiance[near])[:, None, None]
        cost = np.einsum("...c,...c->...", difference, difference) + 0.002
        cost *= 0.5 + (within[:, None] - dy + 1) ** 2 + (within - dx + 1) ** 2
        np.copyto(chosen, scene.dioptres[near][:, None, None], where=cost < best)
        np.minimum(best, cost, out=best)
    dioptres.reshape(height, factor, width, factor)[blocks] = chosen
    return cv2.medianBlur(dioptres, 3)
