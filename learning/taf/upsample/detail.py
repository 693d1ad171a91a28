"""Back to the photographs' full size, reading one frame at a time so that memory stays flat."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from imaging.pictures import Photo
from imaging.progress import Progress
from imaging.tone import CODES
from learning.taf.calibrate.calibration import Calibration
from learning.taf.calibrate.views import CLIPPED, code_slope
from learning.taf.fast.solver import Scene
from learning.taf.ops.tiles import around, each, tiles, within
from learning.taf.ops.warps import enlargement, shrink, similarity, warp
from learning.taf.upsample.pyramid_merge import PyramidMerge
from learning.taf.upsample.stacking import frame_prior

_NOISE = 2 / 255  # the unit of detail, in the square root of the brightest frame's light
WIDEST_GAP_STOPS = 6  # between exposures, before some light is clipped in one and black in the next
_GRAINY = 0.06  # of white, in codes
_BAND_ROWS, _OVERLAP = 256, 4  # the second in pixels of the coarsest level


def _aligned_photos(
    calibration: Calibration, progress: Progress
) -> Iterator[tuple[Photo, np.ndarray]]:
    """Each photograph on the full-size canvas, and its field on the reduced one."""
    registration, paths = calibration.registration, calibration.frames.paths

    def load(index: int) -> tuple[Photo, np.ndarray]:
        codes = calibration.frames.photo(index)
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


def merge_exposures(calibration: Calibration, progress: Progress) -> np.ndarray:
    """Radiance from frames of equal blur: each pixel's inverse-variance mean."""
    tone, stops = calibration.response.tone, calibration.response.stops
    ev, unclipped = calibration.response.ev, np.clip((CLIPPED - CODES) / 0.06, 0, 1) ** 2
    total, weights, least = (
        np.zeros(
            (3, *np.multiply(calibration.registration.size[::-1], calibration.frames.factor)),
            np.float32,
        )
        for _ in range(3)
    )
    for index, (photo, seen) in enumerate(_aligned_photos(calibration, progress)):
        darker = ev[ev < ev[index] - 0.5]
        beyond_gap = darker.size and ev[index] - darker.max() > WIDEST_GAP_STOPS
        # It fades in from the edge of what it may show, so that there is no seam.
        fading = cv2.GaussianBlur(np.float32(seen), (0, 0), 1) ** 4 * seen
        inside = _resized(fading, photo.codes) + 1e-18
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
            if stops[index, channel] < stops[:, channel].max() - 1:
                # Its few lowest codes count only where no brighter frame does, and are all grain.
                calm = cv2.GaussianBlur(value, (0, 0), 2)
                grainy = 1 - cv2.blur(codes, (5, 5)) / np.float32(_GRAINY * photo.white)
                value += grainy.clip(0) * (calm - value)
            if beyond_gap:  # what it clips is at least that bright, whatever the grain says
                clipped = (codes > CLIPPED * photo.white) & (inside > 0.5)
                np.maximum(least[channel], value * clipped, out=least[channel])
            cv2.accumulateProduct(weight, value, total[channel])
            weights[channel] += weight
    return cv2.merge(list(np.maximum(total / weights.clip(min=1e-37), least)))


def add_detail(calibration: Calibration, scene: Scene, progress: Progress) -> np.ndarray:
    """Radiance at full size: the solver's, plus the finest detail that any frame shows."""
    factor, response = calibration.frames.factor, calibration.response
    levels = math.ceil(math.log2(factor)) + 1
    shape = tuple(factor * n for n in scene.dioptres.shape)
    # Bands overlap by more than the finer levels reach, and start on every level's grid.
    overlap = _OVERLAP * 2**levels
    bands = tiles(shape, max(_BAND_ROWS, 8 * overlap))
    merges = [PyramidMerge(levels, _NOISE**2 / 2 ** response.ev.max()) for _ in bands]
    regions = [around(band, overlap, shape) for band in bands]

    def add(index: int, photo: Photo, seen: np.ndarray) -> None:
        def clipped() -> np.ndarray:
            return shrink(
                ~cv2.inRange(photo.codes, (0, 0, 0), (CLIPPED * photo.white,) * 3), factor
            )

        prior = frame_prior(index, seen, clipped, calibration, scene.dioptres)
        roots = np.sqrt(response.tone.linear.clip(min=0) * 2 ** -response.stops[index])
        tables = [photo.table(curve) for curve in roots.T]

        def add_band(band: int) -> None:
            top, codes = regions[band][0].start, cv2.split(photo.codes[regions[band]])
            merges[band].add(
                [table(plane) for table, plane in zip(tables, codes, strict=True)],
                2 ** (response.ev.max() - response.ev[index]),
                lambda level, size: _enlarged(prior, factor, top, size, 2**level),
            )

        each(add_band, range(len(bands)))

    for index, loaded in enumerate(_aligned_photos(calibration, progress)):
        add(index, *loaded)
    del loaded

    def finish(band: int) -> np.ndarray:
        """The solver's picture knows about occlusion, so it replaces the coarse part."""
        (roots, floors), region = merges[band].finish(), regions[band]
        first, last = -(-region[0].start // factor), region[0].stop // factor
        blocks = np.s_[first * factor - region[0].start : last * factor - region[0].start]
        own = within(bands[band], region)
        for channel, root in enumerate(roots):
            coarse = np.sqrt(shrink(root[blocks] ** 2, factor))
            correction = np.sqrt(scene.radiance[first:last, :, channel]) - coarse
            # The reduced frames' aliases would come back as beads along each edge.
            correction = cv2.GaussianBlur(correction, (0, 0), 1.3 - 0.3 * scene.trust)
            root[blocks] += cv2.resize(
                correction, root[blocks].shape[::-1], interpolation=cv2.INTER_CUBIC
            )
            # Beside a highlight, the detail of its wider disks would leave a dark ring.
            np.square(np.maximum(root, 0.97 * floors[channel], out=root), out=root)
        return cv2.merge([root[own] for root in roots])

    return np.concatenate(each(finish, range(len(bands))))


def _enlarged(
    plane: np.ndarray, factor: int, top: int, shape: tuple[int, ...], step: int
) -> np.ndarray:
    """A reduced plane at every `step`th pixel of the full size, from the row `top` on."""
    matrix = np.linalg.inv(enlargement(factor)) @ similarity(step, 0, 0, top)
    return warp(plane, matrix, (shape[1], shape[0]), cv2.INTER_LINEAR)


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
