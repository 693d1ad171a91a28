"""Each frame's exposure, judged on means so broad that blur does not change them."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from imaging.tone import CODES, LUMINANCE, ToneCurve
from learning.taf.calibrate.reduced import Reduced
from learning.taf.calibrate.registration import Registration
from learning.taf.calibrate.response import Response
from learning.taf.calibrate.views import CLIPPED
from learning.taf.ops.warps import shrink

_CELLS, _SIGMA_CELLS = 96, 3.0
_LEAST_ERROR, _MOST_ERROR = 0.4 / 255, 20 / 255  # beyond the second, something has moved
_MIDTONE_STOPS = 1.2, 9.0  # from a quarter of white to three quarters; linear codes have 1.6


@dataclass(frozen=True)
class Thumbnails:
    codes: list[np.ndarray]  # on the canvas
    usable: list[np.ndarray]

    @classmethod
    def of(cls, frames: Reduced, registration: Registration) -> "Thumbnails":
        factor, codes, usable = math.ceil(max(registration.size) / _CELLS), [], []
        for index, (frame, valid) in enumerate(zip(frames.codes, frames.valid, strict=True)):
            aligned = registration.resample(index, frame, cv2.INTER_NEAREST)
            good = cv2.inRange(aligned, (-1, -1, -1), (CLIPPED,) * 3)
            good *= registration.field(index, valid)
            codes.append(np.sqrt(shrink(aligned * aligned, factor)))
            usable.append(shrink(good, factor) > 250)
        return cls(codes, usable)

    def _means(self, pair: tuple[int, int], tone: ToneCurve) -> list[np.ndarray]:
        """Both frames' light (cells, 3), where neither is clipped."""
        both = self.usable[pair[0]] & self.usable[pair[1]]
        mask = both.astype(np.float32)
        cover = cv2.GaussianBlur(mask, (0, 0), _SIGMA_CELLS)[both][:, None]
        lights = (tone.decode(self.codes[i]) * mask[..., None] for i in pair)
        return [cv2.GaussianBlur(light, (0, 0), _SIGMA_CELLS)[both] / cover for light in lights]

    def stops_between(self, first: int, second: int, tone: ToneCurve) -> np.ndarray | None:
        """How much more light each channel of the second has. None if they share nothing."""
        a, b = (mean.clip(1e-5) for mean in self._means((first, second), tone))
        if not len(a):
            return None
        ratios, weights = np.log2(b / a), np.sqrt(np.minimum(a, b))
        order = ratios.argsort(0)
        below = np.take_along_axis(weights, order, 0).cumsum(0)
        return np.take_along_axis(ratios, order, 0)[(below < below[-1] / 2).sum(0), range(3)]

    def measured(self, rough_ev: np.ndarray, tone: ToneCurve) -> np.ndarray:
        """Exposures on the scale of `rough_ev`, which stands where frames share nothing."""
        ev = rough_ev.copy()
        for darker, brighter in self._neighbours(rough_ev):
            stops = self.stops_between(darker, brighter, tone)
            rough = rough_ev[brighter] - rough_ev[darker]
            ev[brighter] = ev[darker] + (rough if stops is None else stops @ LUMINANCE)
        return ev + np.median(rough_ev) - np.median(ev)

    def misfit(self, response: Response) -> float:
        """The mean error in codes of predicting each frame from the next darker."""
        tone, stops = response.tone, response.stops
        low, high = (np.interp(code, CODES, tone.linear.mean(1)) for code in (0.25, 0.75))
        if not high * 2 ** -_MIDTONE_STOPS[1] < low < high * 2 ** -_MIDTONE_STOPS[0]:
            return math.inf  # a curve that no camera has can excuse any exposures
        errors = [np.zeros(1)]
        for darker, brighter in self._neighbours(np.array([c.mean() for c in self.codes])):
            a, b = self._means((darker, brighter), tone)
            predicted = a * 2 ** (stops[brighter] - stops[darker])
            errors.append(abs(tone.encode(predicted) - tone.encode(b)).ravel())
        return float(np.concatenate(errors).clip(max=_MOST_ERROR).mean()) + _LEAST_ERROR

    @staticmethod
    def _neighbours(levels: np.ndarray) -> list[tuple[int, int]]:
        return list(itertools.pairwise(np.argsort(levels, kind="stable").tolist()))
