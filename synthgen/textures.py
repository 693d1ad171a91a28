"""Procedural colour textures with the statistics of photographs and of made things."""

import colorsys

import numpy as np

SIZE = 384
_Y, _X = np.mgrid[:SIZE, :SIZE].astype(np.float32) / SIZE
_FREQUENCY = np.hypot(np.fft.fftfreq(SIZE)[:, None], np.fft.rfftfreq(SIZE))


def colour(rng: np.random.Generator, hue: float | None = None) -> np.ndarray:
    """A linear albedo, near `hue` where one is given."""
    hue = rng.random() if hue is None else hue + rng.normal(0, 0.06)
    shown = colorsys.hsv_to_rgb(hue % 1, rng.beta(1.5, 2.5), rng.uniform(0.25, 1))
    return np.array(shown) ** 2.2


def _noise(rng: np.random.Generator, slope: float, stretch: float = 1.0) -> np.ndarray:
    """Unit-variance noise whose amplitude falls as frequency^-slope, streaked by `stretch`."""
    frequency = np.hypot(np.fft.fftfreq(SIZE)[:, None] * stretch, np.fft.rfftfreq(SIZE))
    spectrum = np.fft.rfft2(rng.standard_normal((SIZE, SIZE))) / (frequency + 2 / SIZE) ** slope
    field = np.fft.irfft2(spectrum)
    return (field - field.mean()) / field.std()


def _clouds(rng: np.random.Generator, palette: np.ndarray) -> np.ndarray:
    field = _noise(rng, rng.uniform(0.7, 2.2), int(rng.choice([1, 1, 5])))
    stops = np.sort(rng.normal(0, 1, len(palette)))
    return np.stack([np.interp(field, stops, channel) for channel in palette.T], -1)


def _leaves(rng: np.random.Generator, palette: np.ndarray) -> np.ndarray:
    """Overlapping discs, boxes and strokes of all sizes: the dead-leaves model."""
    picture = np.tile(palette[0], (SIZE, SIZE, 1))
    count = int(rng.choice([25, 120, 600]))
    for radius in np.sort(0.008 / rng.uniform(0.03, 1, count) ** rng.uniform(0.8, 1.1))[::-1]:
        cx, cy, angle = rng.random(), rng.random(), rng.uniform(0, np.pi)
        window = tuple(
            slice(max(0, int((c - 1.5 * radius) * SIZE)), int((c + 1.5 * radius) * SIZE) + 1)
            for c in (cy, cx)
        )
        dx, dy = _X[window] - cx, _Y[window] - cy
        u = dx * np.cos(angle) + dy * np.sin(angle)
        v = (dy * np.cos(angle) - dx * np.sin(angle)) * rng.choice([1, 1, 2, 12])
        inside = (np.hypot(u, v) if rng.random() < 0.7 else np.maximum(abs(u), abs(v))) < radius
        shade = np.clip(1 + rng.normal(0, 0.3) * u[inside] / radius, 0.1, 2)
        picture[window][inside] = palette[rng.integers(len(palette))] * shade[:, None]
    return picture


def _tiles(rng: np.random.Generator, palette: np.ndarray) -> np.ndarray:
    rows = _Y * rng.integers(3, 20)
    columns = _X * rng.integers(2, 12) + rng.choice([0, 0.5]) * np.floor(rows)
    choice = rng.integers(1, rng.integers(2, len(palette) + 1), (21, 24))
    picture = palette[choice[rows.astype(int), columns.astype(int)]]
    joint = rng.uniform(0.02, 0.12)
    picture[(rows % 1 < joint) | (columns % 1 < joint / 2)] = palette[0]
    return picture


def _grain(rng: np.random.Generator, palette: np.ndarray) -> np.ndarray:
    phase = _X * rng.integers(3, 30) + rng.uniform(0, 1.5) * _noise(rng, 2.3)
    mix = np.clip(0.5 + rng.uniform(0.5, 3) * np.sin(2 * np.pi * phase), 0, 1)[..., None]
    return palette[0] * mix + palette[1] * (1 - mix)


def texture(rng: np.random.Generator) -> np.ndarray:
    """A linear albedo map, (SIZE, SIZE, 3)."""
    hue = rng.random() if rng.random() < 0.6 else None
    palette = np.stack([colour(rng, hue) for _ in range(5)])
    makers = (_clouds, _leaves, _leaves, _tiles, _grain)
    picture = makers[rng.integers(len(makers))](rng, palette)
    if rng.random() < 0.35:
        patches = np.clip(0.5 + rng.uniform(1, 30) * _noise(rng, 2.5), 0, 1)[..., None]
        other = _clouds(rng, palette) if rng.random() < 0.5 else palette[0]
        picture = picture * patches + other * (1 - patches)
    mottle = rng.choice([0.02, 0.1, 0.3]) * _noise(rng, rng.uniform(0.5, 1.6))
    picture = picture * np.exp(mottle)[..., None]
    softness = np.exp(-2 * (np.pi * rng.choice([0, 0.6, 1.0, 2.0]) * _FREQUENCY) ** 2)
    spectrum = np.fft.rfft2(picture, axes=(0, 1)) * softness[..., None]
    return np.clip(np.fft.irfft2(spectrum, axes=(0, 1)), 0.005, 0.95).astype(np.float32)
