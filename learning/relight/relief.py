"""Small random scenes as height maps with materials, quick enough to make while training.

Lengths are in pixels; x runs right, y up and z towards the camera.
"""

from dataclasses import dataclass

import numpy as np

SIDE = 96
_Y, _X = np.mgrid[SIDE / 2 : -SIDE / 2 : -1, -SIDE / 2 : SIDE / 2].astype(np.float32)
_ABSENT = -1e4


@dataclass(frozen=True)
class Relief:
    position: np.ndarray  # (3, SIDE, SIDE)
    normal: np.ndarray  # (3, SIDE, SIDE)
    albedo: np.ndarray  # (3, SIDE, SIDE)
    specular: np.ndarray  # (3, SIDE, SIDE): reflectance at normal incidence
    alpha: np.ndarray  # (2, SIDE, SIDE): GGX widths of a sharp and a broad lobe
    broad_share: np.ndarray  # (SIDE, SIDE)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def noise(rng: np.random.Generator, period_px: float, stretch: float = 1.0) -> np.ndarray:
    """Smooth, and of about unit variance."""
    periods = rng.permutation([period_px, period_px * stretch])
    coarse = rng.standard_normal([int(SIDE / p) + 5 for p in periods], np.float32)
    rows, columns = (np.arange(SIDE) / p + 1 + rng.random() for p in periods)

    def spline(at: np.ndarray, count: int) -> np.ndarray:
        return np.exp(-((at[:, None] - np.arange(count)) ** 2).clip(max=30)).astype(np.float32)

    return 0.8 * spline(rows, len(coarse)) @ coarse @ spline(columns, coarse.shape[1]).T


def _part(rng: np.random.Generator, x: float, y: float, radius: float) -> np.ndarray:
    """The height of an ellipsoid, rod, vase, ring, dish or block, or _ABSENT beside it."""
    angle = rng.choice([rng.normal(0, 0.1), rng.uniform(0, np.pi)])
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    u, v = ((_X - x) * cos + (_Y - y) * sin) / radius, ((_Y - y) * cos - (_X - x) * sin) / radius
    kind = rng.choice(6, p=[0.45, 0.12, 0.13, 0.08, 0.1, 0.12])
    if kind == 0:
        inside, depth = 1 - u**2 - (v * log_uniform(rng, 0.6, 1.6)) ** 2, rng.uniform(0.3, 1.2)
    elif kind in (1, 2):
        waist = log_uniform(rng, 0.1, 0.8) if kind == 1 else 0.6 + 0.3 * np.sin(3 * v + 9 * x)
        inside, depth = np.where(abs(v) < rng.uniform(1, 2.5), waist**2 - u**2, -1), 1.0
    elif kind == 3:
        inside, depth = rng.uniform(0.1, 0.35) ** 2 - (np.hypot(u, v) - 0.8) ** 2, 1.0
    else:
        reach = np.hypot(u, v) if kind == 4 else np.maximum(abs(u), abs(v) * rng.uniform(0.6, 1.4))
        face = rng.normal(0, 0.25) * reach**2 if kind == 4 else -abs(u - rng.normal(0, 1)) * 0.7
        height = face + rng.normal(0, 0.3) * u + rng.normal(0, 0.3) * v + 0.5
        return np.where(reach < 1, radius * height, _ABSENT)
    height = depth * np.sqrt(inside.clip(min=0)) + rng.normal(0, 0.15) * v
    return np.where(inside > 0, radius * height, _ABSENT)


def _body(rng: np.random.Generator, radius: float) -> np.ndarray:
    """One part, or several that flow into one another as a figurine's do."""
    x, y = rng.uniform(-1, 1, 2) * (SIDE / 2 + radius / 2)
    height = _part(rng, float(x), float(y), radius)
    for _ in range(rng.choice([0, 0, 2, 4])):
        dx, dy = rng.normal(0, 0.55 * radius, 2)
        other = _part(rng, float(x + dx), float(y + dy), radius * rng.uniform(0.25, 0.8))
        other, blend = other + radius * rng.uniform(0, 0.6), radius * log_uniform(rng, 0.02, 0.2)
        height = (
            np.maximum(height, other) + (blend - abs(height - other)).clip(min=0) ** 2 / 4 / blend
        )
    return height


def _dents(rng: np.random.Generator, radius: float, slope: float) -> np.ndarray:
    height = np.zeros_like(_X)
    for _ in range(rng.integers(1, 4)):
        period = max(1.2, radius * log_uniform(rng, 0.02, 0.6))
        field = noise(rng, period, int(rng.choice([1, 1, 4])))
        field = (field, field, -np.sqrt(field**2 + 0.05), np.tanh(3 * field) / 2)[rng.integers(4)]
        height += field * (period * slope * rng.uniform(0.2, 1))
    return height


def _colour(rng: np.random.Generator) -> np.ndarray:
    tint = np.exp(rng.normal(0, rng.choice([0.1, 0.5, 1.0]), 3))
    return (tint / tint.max() * (0.02 + 0.85 * rng.random() ** 1.5))[:, None, None]


def _finish(rng: np.random.Generator, radius: float, glossy_share: float) -> np.ndarray:
    """Albedo, specular, alpha and broad share, stacked."""
    colour = _colour(rng) * np.ones_like(_X)
    for _ in range(rng.choice([0, 0, 0, 1, 2, 3])):
        field = noise(rng, log_uniform(rng, 1.5, 30), int(rng.choice([1, 1, 6]))) - rng.uniform(
            0, 1
        )
        colour += (_colour(rng) - colour) * (0.5 + field * log_uniform(rng, 0.3, 8)).clip(0, 1)
    colour *= np.exp(log_uniform(rng, 0.003, 0.25) * noise(rng, log_uniform(rng, 0.7, 6)))
    glossy = rng.random() < glossy_share
    usual = log_uniform(rng, 0.015, 0.3) if glossy else rng.uniform(0.25, 0.9)
    alpha = usual * np.exp(
        log_uniform(rng, 0.01, 0.3) * noise(rng, log_uniform(rng, 1, radius + 2))
    )
    metal = rng.choice([1, rng.uniform(0.3, 1)]) if glossy and rng.random() < 0.25 else 0
    specular = metal * colour + (1 - metal) * log_uniform(rng, 0.02, 0.09)
    broad = np.minimum(alpha * rng.uniform(1.5, 4), 0.9)
    share = np.full_like(_X, rng.choice([0, rng.uniform(0, 0.8)]))
    return np.concatenate([(1 - metal) * colour.clip(max=0.9), specular, [alpha, broad, share]])


def _normals(height: np.ndarray) -> np.ndarray:
    """From the gentler of the slopes to either side where they disagree, as at an outline."""
    slopes = []
    for axis in (1, 0):
        steps = np.diff(height, axis=axis)
        before = np.concatenate([steps.take([0], axis), steps], axis)
        after = np.concatenate([steps, steps.take([-1], axis)], axis)
        gentler = np.where(abs(before) < abs(after), before, after)
        slopes.append(np.where(abs(before - after) > 2, gentler, (before + after) / 2))
    normal = np.stack([-slopes[0], slopes[1], np.ones_like(height)])
    return normal / np.linalg.norm(normal, axis=0)


def relief(rng: np.random.Generator, flat_share: float) -> Relief:
    """Objects before a backdrop or, for `flat_share` of scenes, a carved or painted surface."""
    radius, flat = log_uniform(rng, 12, 90), rng.random() < flat_share
    tilt = rng.normal(0, 0.08 if flat else 0.2, 2)
    wall = tilt[0] * _X + tilt[1] * _Y - (0 if flat else radius * log_uniform(rng, 0.3, 4))
    layers = [
        (wall + _dents(rng, radius, log_uniform(rng, 0.03, 1) if flat else 0.01), 0.2 + flat / 2)
    ]
    if not flat and rng.random() < 0.4:
        floor = (rng.uniform(-SIDE / 2, 10) - _Y) * log_uniform(rng, 1.5, 8)
        layers.append((floor + wall.mean(), 0.2))
    for _ in range(rng.integers(0, 2) if flat else rng.integers(2, 3 + int(200 / radius))):
        size = radius * log_uniform(rng, 0.5, 1.4)
        body = _body(rng, size) + radius * rng.normal(0, 0.5)
        layers.append((body + _dents(rng, size, log_uniform(rng, 0.005, 0.5)), 0.8))

    front = np.argmax([height for height, _ in layers], 0)
    maps = np.zeros((13, SIDE, SIDE), np.float32)
    for index in np.unique(front):
        height, glossy_share = layers[index]
        finish = _finish(rng, radius, glossy_share)
        if index == 0 and not flat and rng.random() < 0.35:  # black cloth
            finish[:6] *= log_uniform(rng, 0.003, 0.2)
        np.copyto(maps, np.concatenate([[height], _normals(height), finish]), where=front == index)
    # A pixel holds a range of normals, which widens its highlight.
    spread = sum(np.hypot(*np.gradient(n)) ** 2 for n in maps[1:3])
    alpha = np.sqrt(maps[10:12] ** 2 + np.minimum(spread, 0.1) / 6)
    return Relief(np.stack([_X, _Y, maps[0]]), maps[1:4], maps[4:7], maps[7:10], alpha, maps[12])
