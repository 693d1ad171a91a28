"""The lights that a capture shows, in groups that are about equally bright."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hardware.config import LightsConfig
from imaging.display import Display, gaussian
from imaging.light_set import Role

Patterns = Callable[[tuple[int, int]], np.ndarray]  # linear (patterns, height, width) for a size


@dataclass(frozen=True)
class Light:
    role: Role | None  # None for a pattern
    index: int
    codes: Callable[[], np.ndarray]  # made when shown: a capture's pictures would fill the memory
    centre_px: tuple[float, float] | None = None
    sigma_px: float | None = None

    @property
    def name(self) -> str:
        return f"{self.role or 'pattern'}-{self.index:03d}"


def _codes(display: Display, light: np.ndarray) -> np.ndarray:
    return np.rint(255 * display.code(light.clip(0, 1))).astype(np.uint8)


def share(display: Display, codes: np.ndarray) -> float:
    """The light that these very codes give, over a white display's."""
    counts = np.bincount(codes.ravel(), minlength=256)
    return float(counts @ display.light(np.linspace(0, 1, 256)) / codes.size)


def pattern_lights(display: Display, patterns: Patterns) -> list[Light]:
    shown = [_codes(display, light) for light in patterns(display.pixels)]
    return [Light(None, index, codes.copy) for index, codes in enumerate(shown)]


def training_lights(display: Display, config: LightsConfig) -> dict[str, list[Light]]:
    """Dimmest first, so that no bright picture lingers under a faint one."""

    def blob(role: Role, index: int, centre: np.ndarray, sigma: float) -> Light:
        def codes() -> np.ndarray:
            return _codes(display, gaussian(display.cells(*display.pixels), centre, sigma))

        return Light(role, index, codes, tuple(centre.tolist()), sigma)

    def tile(levels: np.ndarray) -> np.ndarray:
        return _codes(display, display.mixed(levels, display.pixels))

    anchors, sigmas = display.anchors(), display.sigmas_px()
    rng = np.random.default_rng(config.seed)
    points = rng.uniform(anchors.min(0), anchors.max(0), (config.points, 2)).round(1)
    blobs = [blob("basis", index, *light) for index, light in enumerate(display.basis())]
    blobs += [blob("point", index, centre, sigmas[0]) for index, centre in enumerate(points)]
    groups = {
        name: [light for light in blobs if light.sigma_px == sigma]
        for name, sigma in zip(("small", "medium", "large"), sigmas, strict=True)
    }
    every = np.eye(len(display.nodes()))
    return groups | {"tiles": [Light("tile", i, partial(tile, row)) for i, row in enumerate(every)]}
