"""The six-photograph protocol, and its two plain baselines.

A method chooses patterns, gets their photographs with noise, and predicts the picture under each
point light. Scores are on linear grey clipped to 0..1, inside the mask, and leave out the six lamps
that method A photographs.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from skimage.metrics import structural_similarity

from imaging.display import Display, gaussian
from imaging.rig import Lamps, Rig
from learning.metrics import psnr
from learning.relight.examples import Example

NOISE = 2 / 255
_DILIGENT_WIDTH = 1.6  # on the plane z = 1; sizes on other rigs are in proportion


@dataclass(frozen=True)
class Layout:
    """A rig's plane: pixels for a display, and `Lamps.places` for lamps."""

    places: np.ndarray  # (elements, 2)
    anchors: np.ndarray  # (6, 2): the paper's positions, in two rows of three
    six: np.ndarray  # the lamps at the anchors; none for a display
    wide_sigma: float

    @classmethod
    def of(cls, rig: Rig) -> "Layout":
        if isinstance(rig, Display):
            sigma = 0.3 / _DILIGENT_WIDTH * rig.pixels[0]
            return cls(rig.nodes(), rig.anchors(), np.empty(0, int), sigma)
        places = rig.places()
        (left, bottom), (right, top) = places.min(0), places.max(0)
        middle = (left + right) / 2 + 0.03 * (right - left)  # no tie between two middle columns
        corners = np.array([(x, y) for y in (bottom, top) for x in (left, middle, right)])
        six = ((places[:, None] - corners) ** 2).sum(-1).argmin(0)
        return cls(places, places[six], six, 0.3)

    def wide_patterns(self) -> np.ndarray:
        patterns = gaussian(self.places, self.anchors[:, None], self.wide_sigma)
        return patterns / patterns.sum(1, keepdims=True)


def grey(example: Example, name: str) -> np.ndarray:
    """The example's "elements", "points" or "basis", (count, height, width)."""
    return np.stack([picture.float().mean(0).numpy() for picture in getattr(example, name)])


def noisy(clean: np.ndarray, seed: int = 0) -> np.ndarray:
    return (clean + np.random.default_rng(seed).normal(0, NOISE, clean.shape)).astype(np.float32)


def photograph(example: Example, patterns: np.ndarray, seed: int = 0) -> np.ndarray:
    return noisy(np.tensordot(patterns, grey(example, "elements"), 1), seed)


def inside(example: Example) -> np.ndarray:
    return np.ones(example.view.shape[1:], bool) if example.mask is None else example.mask.numpy()


def scores(rig: Rig, example: Example, found: np.ndarray, ssim: bool = False) -> dict[str, float]:
    """For predictions (points, height, width)."""
    found, truth = (
        np.delete(pictures, Layout.of(rig).six, 0).clip(0, 1)
        for pictures in (found, grey(example, "points"))
    )
    mask = inside(example)
    figures = {"psnr": psnr(truth[:, mask], found[:, mask])}
    if ssim and min(mask.shape) >= 7:
        maps = (
            structural_similarity(a, b, data_range=1, full=True)[1]
            for a, b in zip(truth, found, strict=True)
        )
        figures["ssim"] = float(np.mean([similarity[mask].mean() for similarity in maps]))
    return figures


def method_a(rig: Rig, example: Example) -> np.ndarray:
    """Bilinear interpolation between the pictures under six point lights."""
    layout, (x, y) = Layout.of(rig), example.places.T
    if isinstance(rig, Lamps):
        photos, low, high = grey(example, "points")[layout.six], y.min(), y.max()
    else:
        photos, low, high = grey(example, "basis")[::3], *layout.anchors[[0, 3], 1]
    across = np.stack([np.interp(x, layout.anchors[:3, 0], corner) for corner in np.eye(3)])
    up = ((y - low) / (high - low)).clip(0, 1)
    return np.tensordot(np.vstack([across * (1 - up), across * up]).T, noisy(photos), 1)


def linear_map(
    example: Example, patterns: np.ndarray, training: Iterable[Example], robust: bool = False
) -> np.ndarray:
    """The least-squares map from photographs to pictures, fitted on examples with these lights.

    A `robust` fit passes over highlights that the score would clip.
    """
    gram, moments = np.eye(len(patterns)) * 1e-9, np.zeros((len(patterns), len(example.points)))
    for other in training:
        photos, truth = photograph(other, patterns), grey(other, "points")
        used = inside(other) & (photos.max(0) < 1) if robust else inside(other)
        gram += photos[:, used].astype(float) @ photos[:, used].T
        moments += photos[:, used] @ truth[:, used].clip(max=1 if robust else np.inf).T
    return np.tensordot(np.linalg.solve(gram, moments).T, photograph(example, patterns), 1)
