"""A display and a camera that exist only as arithmetic, for trying the commands and testing them.

Glossy balls stand before a wall. The display lags, the camera is noisy, has a curve of its own and
misstates its exposure times, and whoever is asked covers the display or tilts a mirror.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from hardware import screen
from hardware.camera import Camera, Exposure, Keep, nearest, png
from imaging.display import Display
from imaging.sensor import Sensor
from imaging.tone import CODES, ToneCurve

_NODES = (33, 19)  # the display's light is gathered at this many places
_TIMES_S = 2 ** (np.arange(-36, 7) / 3)
_MIRROR_PX, _GAIN_PER_S = 720, 40.0
# Place and radius over the view's half width; colour; roughness.
_BALLS = (
    ((-0.5, -0.15, 0.0), 0.36, (0.6, 0.12, 0.1), 0.22),
    ((0.2, 0.15, -0.1), 0.42, (0.15, 0.35, 0.6), 0.3),
    ((0.62, -0.36, 0.2), 0.24, (0.6, 0.55, 0.2), 0.45),
)


def _s_shaped() -> tuple[float, ...]:
    return tuple((CODES[::5] - 0.03 * np.sin(2 * np.pi * CODES[::5])) ** 2.5)


@dataclass
class SimulatedRig:
    """Its defaults are unlike all that Afterlens assumes of a rig."""

    display: Display = field(
        default_factory=lambda: Display(
            (480, 270), 0.46, (0.05, 0.19, -0.03), (-9.0, 6.0, 2.0), 0.3, _s_shaped(), 0.0012, 0.45
        )
    )
    sensor: Sensor = field(default_factory=lambda: Sensor(ToneCurve.named("contrast"), 6000, 6))
    size: tuple[int, int] = (96, 64)
    view_deg: float = 38.0
    delay_s: float = 0.25  # before the panel starts to change
    fade_s: float = 0.06  # and its time constant
    room_light: float = 0.002  # over a white display's
    seed: int = 0
    shift_px: float = 0.0  # how far the camera has been knocked

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """As at the start, with the mirror put away."""
        self.rng = np.random.default_rng(self.seed)
        self.screen, self.camera = _Screen(self), _Camera(self)

    def _rays(self, size: tuple[int, int]) -> np.ndarray:
        step = 2 * math.tan(math.radians(self.view_deg / 2)) / size[0]
        x, y = np.meshgrid(*((np.arange(side) - (side - 1) / 2) * step for side in size))
        rays = np.stack([x, -y, -np.ones_like(x)], -1)
        return rays / np.linalg.norm(rays, axis=-1, keepdims=True)

    @cached_property
    def _transport(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pixel's colour, and its matte and gloss under each node (nodes, pixels)."""
        distance = self.display.distance_m
        unit, eye = distance * math.tan(math.radians(self.view_deg / 2)), np.array([0, 0, distance])
        rays = self._rays(self.size).reshape(-1, 3)
        reach = (distance + 0.55 * unit) / -rays[:, 2]
        checks = np.sin(9 * (eye + rays * reach[:, None])[:, :2] / unit).prod(1)
        colour = np.outer(0.5 + 0.2 * np.tanh(4 * checks), (0.9, 0.85, 0.75))
        normals, alpha = np.tile([0.0, 0, 1], (len(rays), 1)), np.full(len(rays), 0.7)
        balls = [(unit * np.array(place), unit * radius) for place, radius, _, _ in _BALLS]
        for (centre, radius), (*_, paint, roughness) in zip(balls, _BALLS, strict=True):
            along = rays @ (centre - eye)
            inside = radius**2 - (centre - eye) @ (centre - eye) + along**2
            depth = along - np.sqrt(inside.clip(min=0))
            hit = (inside > 0) & (depth < reach)
            reach[hit], colour[hit], alpha[hit] = depth[hit], paint, roughness**2
            normals[hit] = (eye + rays[hit] * depth[hit, None] - centre) / radius
        points = eye + rays * reach[:, None]

        at = np.meshgrid(*map(np.linspace, (0, 0), self.display.pixels, _NODES))
        sources, facing = self.display.surface(np.stack(at, -1).reshape(-1, 2))
        matte, gloss = np.empty((2, len(sources), len(rays)), np.float32)
        for node, (source, front) in enumerate(zip(sources, facing, strict=True)):
            length = np.linalg.norm(source - points, axis=1)
            towards = (source - points) / length[:, None]
            lit = (
                (towards * normals).sum(1).clip(min=0)
                * -(towards @ front)
                * (distance / length) ** 2
            )
            for centre, radius in balls:
                along = ((centre - points) * towards).sum(1)
                lit *= (along <= 0) | (((centre - points) ** 2).sum(1) - along**2 > radius**2)
            half = towards - rays
            cosine2 = (half * normals).sum(1) ** 2 / (half**2).sum(1)
            matte[node] = lit
            gloss[node] = 0.01 * lit * alpha**2 / (1 + (alpha**2 - 1) * cosine2) ** 2
        return colour.astype(np.float32), matte, gloss

    def radiance(self, light: np.ndarray) -> np.ndarray:
        """The true picture under the display's linear light (height, width), without the room's."""
        colour, matte, gloss = self._transport
        across, down = (
            (1 - abs(np.arange(n)[:, None] - (np.arange(side) + 0.5) * (n - 1) / side)).clip(min=0)
            for n, side in zip(_NODES, self.display.pixels, strict=True)
        )
        weights = (down @ light @ across.T / light.size).ravel().astype(np.float32)
        picture = colour * (weights @ matte)[:, None] + (weights @ gloss)[:, None]
        return picture.reshape(*self.size[::-1], 3)

    def reflection(self, light: np.ndarray, mirror: np.ndarray) -> np.ndarray:
        """The display, traced through a mirror whose nearest point to the camera is `mirror`."""
        display, size = self.display, (_MIRROR_PX, _MIRROR_PX * self.size[1] // self.size[0])
        normal, rays = mirror / np.linalg.norm(mirror), self._rays(size)
        start = (2 * mirror - display.centre_m) @ display.rotation
        rays = (rays - 2 * (rays @ normal)[..., None] * normal) @ display.rotation
        curvature, sag = display.curvature_per_m or 1e-9, np.zeros(rays.shape[:2])
        for _ in range(4):
            x, y, _ = np.moveaxis(
                start + rays * ((-sag - start[2]) / rays[..., 2])[..., None], -1, 0
            )
            angle = np.arcsin((x * curvature).clip(-1, 1))
            sag = 2 * np.sin(angle / 2) ** 2 / curvature
        at = (
            np.divide(display.pixels, 2) - np.dstack([angle / curvature, y]) / display.pitch_m - 0.5
        )
        seen = cv2.remap(np.float32(light), np.float32(at), None, cv2.INTER_LINEAR)
        return np.dstack([2 * cv2.GaussianBlur(seen, (0, 0), 0.8)] * 3)

    def held_mirror(self) -> np.ndarray:
        """At the objects, showing the camera some part of the display."""
        aim = self.display.surface(self.rng.uniform(0.1, 0.9, 2) * self.display.pixels)[0]
        normal = aim / np.linalg.norm(aim) + (0, 0, 1)
        normal /= np.linalg.norm(normal)
        return -normal * normal[2] * self.display.distance_m * self.rng.uniform(0.8, 1.1)


class _Screen:
    monitor, corner = 1, (0, 0)

    def __init__(self, rig: SimulatedRig) -> None:
        self.rig, self.size = rig, rig.display.pixels
        self.before = self.after = np.zeros(self.size[::-1])
        self.age_s, self.covered = math.inf, False
        self.mirror: np.ndarray | None = None

    def light(self) -> np.ndarray:
        remaining = math.exp(-max(self.age_s - self.rig.delay_s, 0) / self.rig.fade_s)
        return self.after + remaining * (self.before - self.after)

    def show(self, codes: np.ndarray) -> None:
        self.before, self.age_s = self.light(), 0.0
        self.after = self.rig.display.light(CODES)[codes]

    def wait(self, seconds: float) -> None:
        self.age_s += seconds

    def ask(self, text: str, behind: np.ndarray | None = None) -> None:
        self.covered = screen.COVER in text
        self.mirror = self.rig.held_mirror() if screen.MIRROR in text else None

    def close(self) -> None:
        self.covered, self.mirror = False, None


class _Camera(Camera):
    name = "Simulated camera"

    def __init__(self, rig: SimulatedRig) -> None:
        super().__init__()
        self.rig, self.controls = rig, {"automatic": True, "shutter_s": 1 / 64}
        errors = np.random.default_rng(rig.seed).uniform(0.93, 1.07, len(_TIMES_S))
        self._true_s = dict(zip(_TIMES_S.tolist(), _TIMES_S * errors, strict=True))

    def read(self, control: str) -> Any:
        return self.controls[control]

    def write(self, control: str, value: Any) -> None:
        self.controls[control] = value

    def lock(self) -> None:
        self.change("automatic", False)

    def expose(self, wanted: Exposure) -> Exposure:
        if wanted.shutter_s:
            self.change("shutter_s", nearest(self._true_s, wanted.shutter_s))
        return Exposure(self.read("shutter_s"))

    def shoot(self, keep: Keep) -> None:
        rig, panel, black = self.rig, self.rig.screen, self.rig.display.black_level
        light = (black + (1 - black) * panel.light()) * (not panel.covered)
        if panel.mirror is None:
            radiance = rig.radiance(light + rig.room_light)
        else:
            radiance = rig.reflection(light, panel.mirror)
        knock = np.array([[1, 0, rig.shift_px], [0, 1, 0]], float)
        radiance = cv2.warpAffine(
            radiance, knock, radiance.shape[1::-1], borderMode=cv2.BORDER_REPLICATE
        )
        gain = _GAIN_PER_S * self._true_s[nearest(self._true_s, self.read("shutter_s"))]
        gain = 0.18 / radiance.mean() if self.read("automatic") else gain
        panel.wait(self.read("shutter_s"))
        keep(".png", png(rig.sensor.capture(radiance, math.log2(gain), rig.rng)[..., ::-1]))

    def close(self) -> None:
        """Nothing is held open."""
