"""How two frames differ, once all that blur and exposure can explain is taken off.

Where two frames show one surface through symmetric kernels, their difference is a symmetric filter
of their mean, however wide the kernels. So in each tile the difference is regressed on the mean's
bands, on its level, and on its squared gradient, by which a wrong tone curve moves a blurred edge.
What is left is motion. Plain matching takes a change of blur for motion, and bends the subject.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from learning.taf.ops.warps import pixel_grid

TILE_PX = 10
_NOISE = 0.3 / 255  # in a tile's smoothed difference
_MODEL_ERROR = 0.02  # of a tile's detail


@dataclass(frozen=True)
class Mismatch:
    """For each tile (rows, columns). Sampling the second frame u pixels further on leaves a mean
    square of residual + 2 pull · u + u · information · u."""

    residual: np.ndarray
    pull: np.ndarray  # (..., 2)
    information: np.ndarray  # (..., 2, 2)
    detail: np.ndarray  # the mean square of the frames' bands
    seen: np.ndarray  # the share of the tile that both frames show

    @property
    def floor(self) -> np.ndarray:
        """The residual that frames in line may still have."""
        return _NOISE**2 + _MODEL_ERROR**2 * self.detail

    @property
    def worth(self) -> np.ndarray:
        """From 0 for a plain or unseen tile, towards 1."""
        return self.seen * self.detail / (self.detail + (6 * _NOISE) ** 2) + 1e-9

    @property
    def misfit(self) -> float:
        """The typical share of the detail that is left over: a geometric mean."""
        shares = (self.residual + self.floor) / (self.detail + _NOISE**2)
        return float(np.exp(np.average(np.log(shares), weights=self.worth)))

    @property
    def centres(self) -> np.ndarray:
        """(rows, columns, 2): x and y."""
        return pixel_grid(*self.residual.shape[::-1]) * TILE_PX + (TILE_PX - 1) / 2

    def after(self, shifts: np.ndarray) -> np.ndarray:
        turned = np.einsum("...ij,...j->...i", self.information, shifts)
        return (self.residual + (shifts * (2 * self.pull + turned)).sum(-1)).clip(0)


def mismatch(first: np.ndarray, second: np.ndarray, seen: np.ndarray) -> Mismatch:
    """Of two grey pictures on one grid, on a scale like codes."""
    low = [cv2.GaussianBlur(cv2.addWeighted(first, 0.5, second, 0.5, 0), (5, 5), 0.8)]
    for sigma in (1.2, 2.4, 4.8):
        low.append(cv2.GaussianBlur(low[-1], (2 * round(2.5 * sigma) + 1,) * 2, sigma))
    dx, dy = (cv2.Scharr(low[0], -1, *axes, scale=1 / 32) for axes in ((1, 0), (0, 1)))
    difference = cv2.GaussianBlur(second - first, (5, 5), 0.8)
    nuisances = [cv2.Laplacian(low[0], -1), low[0] - low[1], low[1] - low[2]]
    nuisances += [4 * (low[2] - low[3]), low[3]]
    planes = [*nuisances, 8 * (dx * dx + dy * dy), dx, dy, difference]

    rows, columns = (n // TILE_PX for n in first.shape)

    def tiled(plane: np.ndarray) -> np.ndarray:
        whole = plane[: rows * TILE_PX, : columns * TILE_PX]
        return whole.reshape(rows, TILE_PX, columns, TILE_PX).swapaxes(1, 2)

    samples = np.stack(list(map(tiled, planes)), 2).reshape(rows, columns, len(planes), -1)
    inside = tiled(cv2.erode(seen.view(np.uint8), np.ones((7, 7)))).reshape(rows, columns, 1, -1)
    inside = inside.astype(np.float32)
    count = inside.sum(-1, keepdims=True) + 1e-3
    samples -= samples @ inside.swapaxes(2, 3) / count
    samples *= inside
    moments = (samples @ samples.swapaxes(2, 3) / count).astype(float)
    detail = moments[..., 1:3, 1:3].sum((2, 3))
    # Each nuisance is eliminated in turn. None may need a factor far above 1.
    doubt = _NOISE**2 + _MODEL_ERROR**2 * detail
    for _ in range(len(planes) - 3):
        pivot = (moments[..., 0, 0] + doubt)[..., None, None]
        moments = moments[..., 1:, 1:] - moments[..., 1:, :1] * moments[..., :1, 1:] / pivot
    return Mismatch(
        moments[..., 2, 2].clip(0),
        moments[..., :2, 2],
        moments[..., :2, :2],
        detail,
        count[..., 0, 0] / TILE_PX**2,
    )
