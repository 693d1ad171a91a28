"""Checking a fit: the scene is photographed again at each frame's settings, and compared."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from imaging.errors import InputError
from learning.taf.calibrate.alignment import aligned_pair
from learning.taf.calibrate.calibration import Calibration
from learning.taf.calibrate.mismatch import mismatch
from learning.taf.calibrate.registration import Registration
from learning.taf.ops.warps import shrink
from learning.taf.physics.camera import Defocus, Optics, even_layers
from learning.taf.physics.disk import Margin, reach_px

_PIXELS, _BATCH = 70000, 8
_TOLERANCE, _OF_CONTRAST = 8 / 255, 0.6  # an error is explained below both, added in quadrature
_SHADING = 12 / 255
_REFUSED, _NOTED = 0.5, 0.15  # shares of a frame
_CAUSES = (
    "it shows what lies behind thin things or steep edges",
    "the light changed, or something large passed by",
    "the subject or the camera moved",
)
_OTHER_VIEW = 2.0  # times the usual mismatch of neighbours


@dataclass(frozen=True)
class Agreement:
    psnr_db: np.ndarray  # (frames,)
    unexplained: np.ndarray  # (frames,) the share of each frame, where plain parts count little
    causes: np.ndarray  # (frames,) indices of _CAUSES
    worst: np.ndarray  # on the canvas, 0 to 1: how unexplained the worst frame is
    usual: np.ndarray  # and the mean over the frames

    def verdict(self, names: list[str], refuse: bool) -> tuple[str, ...]:
        """A note on frames that are reproduced poorly. Refuses a fit that explains little."""
        worst = int(self.unexplained.argmax())
        if self.unexplained[worst] < _NOTED:
            return ()
        others = int((self.unexplained >= max(_NOTED, self.unexplained[worst] / 2)).sum()) - 1
        cause = _CAUSES[int(self.causes[worst])]
        finding = (
            f"the fit does not reproduce {self.unexplained[worst]:.0%} of {names[worst]}"
            + f" (and {others} more frame{'s' * (others > 1)} fit poorly)" * (others > 0)
            + f": most likely {cause}"
        )
        if refuse and self.unexplained[worst] > _REFUSED:
            raise InputError(f"{finding}. Remove such frames, or pass them to --leave-out")
        return (f"T{finding[1:]}. unexplained.png shows where.",)


def _smooth(plane: np.ndarray, sigma_px: float = 2.5) -> np.ndarray:
    return cv2.GaussianBlur(plane, (0, 0), sigma_px)


def _contrast(codes: np.ndarray) -> np.ndarray:
    return _smooth(((codes - _smooth(codes)) ** 2).mean(-1))


def compare(calibration: Calibration, radiance: np.ndarray, dioptres: np.ndarray) -> Agreement:
    """The scene is on the calibration's canvas. Both it and the frames are reduced further."""
    frames, response = calibration.frames, calibration.response
    factor, count = math.ceil(math.sqrt(dioptres.size / _PIXELS)), len(frames.codes)
    small = shrink(radiance, factor)
    light, broad = torch.from_numpy(small).permute(2, 0, 1), (1 + len(small) // 4,) * 2
    depth = torch.from_numpy(shrink(dioptres, factor))
    figures, worst, total = [], np.zeros(depth.shape, np.float32), np.zeros(depth.shape, np.float32)
    relief = cv2.morphologyEx(depth.numpy(), cv2.MORPH_GRADIENT, np.ones((15, 15)))
    edges = relief * np.median(calibration.plan.slopes) / factor > 8
    for batch in np.array_split(np.arange(count), math.ceil(count / _BATCH)):
        predictions = light.expand(len(batch), -1, -1, -1)
        if calibration.plan.kind != "none":
            whole = calibration.optics(batch, depth.device)
            optics = Optics(whole.focus, whole.slope / factor)
            layers = even_layers(depth, optics, 2.5, 10)
            margin = Margin(depth.shape, reach_px(optics.blur_px(layers)))
            predictions = margin.crop(Defocus(margin.pad(depth), optics, layers)(margin.pad(light)))
        for index, predicted in zip(
            batch.tolist(), predictions.permute(0, 2, 3, 1).numpy(), strict=True
        ):
            codes, seen = calibration.shrunk(index, factor)
            found = response.tone.encode(predicted * np.float32(2 ** response.stops[index]))
            error = (found - codes) * seen[..., None]
            # Flicker, flare and vignetting shade a whole frame a little, and do no harm.
            shading = cv2.blur(error, broad) / (cv2.blur(np.float32(seen), broad)[..., None] + 1e-3)
            local = (error - shading.clip(-_SHADING, _SHADING)) * seen[..., None]
            # What a wide blur shows around an edge is hidden in the sharp scene, so it is unsure.
            sharp = response.tone.encode(small * np.float32(2 ** response.stops[index]))
            contrast = np.maximum(_contrast(codes), _contrast(found))
            unsure = _smooth(((sharp - found) ** 2).mean(-1), 5)
            allowed = _TOLERANCE**2 + _OF_CONTRAST**2 * (contrast + unsure)
            ratio = _smooth((local**2).mean(-1)) / allowed
            wrong = ratio**3 / (1 + ratio**3) * seen
            worth = seen * (0.1 + contrast / (contrast + _TOLERANCE**2 / 4)) + 1e-9
            square = (error**2).sum() / max(3 * seen.sum(), 1) + 1e-10
            behind_edges = np.average(edges, weights=wrong * worth + 1e-12)
            shaded = (_smooth(error, 8) ** 2).sum() / ((error**2).sum() + 1e-10)
            cause = np.argmax([behind_edges * (1 - wrong.mean() ** 2), shaded, 0.55])
            figures.append((-10 * np.log10(square), np.average(wrong, weights=worth), cause))
            worst, total = np.maximum(worst, wrong), total + wrong
    psnr_db, unexplained, causes = np.array(figures).T
    worst, usual = (cv2.resize(plane, dioptres.shape[::-1]) for plane in (worst, total / count))
    return Agreement(psnr_db, unexplained, causes, worst, usual)


def check_one_sweep(calibration: Calibration) -> None:
    """Refuse files that go through the focus twice, from different points of view."""
    frames, focus = calibration.frames, calibration.plan.focus
    starts = [
        start
        for start in range(2, len(focus) - 1)
        if min(focus[:start].max(), focus[start:].max())
        - max(focus[:start].min(), focus[start:].min())
        > np.ptp(focus) / 2
    ]
    rigid = Registration(calibration.registration.matrices, calibration.registration.size)

    def misfit(first: int, second: int) -> float:
        pair = aligned_pair(frames, rigid, calibration.response.ev, (first, second))
        return mismatch(*pair).misfit

    if not starts:
        return
    steps = list(itertools.starmap(misfit, itertools.pairwise(range(len(focus)))))
    jumps = {start: 2 * steps[start - 1] / (steps[start - 2] + steps[start]) for start in starts}
    start = max(starts, key=jumps.__getitem__)
    # Two frames of one focus, near the middle of the sweep, should be all but the same.
    before, after = focus[:start, None], focus[start:]
    apart = abs(before - after) + abs(before - np.median(focus)) / 4
    first, second = divmod(int(apart.argmin()), len(after))
    if min(jumps[start], misfit(first, start + second) / np.median(steps)) > _OTHER_VIEW:
        raise InputError(
            f"a second sweep starts at {frames.paths[start]}, and the subject or the camera has "
            "moved since the first: put each sweep in a folder of its own"
        )
