"""Training stacks: one sharp render, photographed at random settings by an imperfect camera."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from imaging.sensor import Sensor
from imaging.tone import CODES, ToneCurve
from learning.taf.calibrate.views import Views, code_noise, make_views
from learning.taf.fast.cost_volume import PLANES
from learning.taf.ops.warps import pixel_grid
from learning.taf.physics.camera import Defocus, Optics, even_layers
from learning.taf.physics.disk import Margin, reach_px
from learning.taf.rendering.disocclusion import Hidden

_ZOOM = 2  # renders have twice the frames' resolution, so that edges fall inside pixels


@dataclass(frozen=True)
class Example:
    views: Views
    planes: Tensor
    dioptres: Tensor  # (height, width)
    radiance: Tensor  # (3, height, width)


def simulate(
    radiance: np.ndarray, depth_m: np.ndarray, rng: np.random.Generator, processed: bool = False
) -> Example:
    """A stack of a scene, half its size, with the depth range scaled to 0..1 "dioptres".

    A `processed` stack has the faults of a hand-held phone's or a compact camera's as well.
    """
    dioptres = 1 / depth_m
    far, near = np.percentile(dioptres, [0.5, 99.5])
    dioptres = np.clip((dioptres - far) / max(near - far, 1e-3), -0.05, 1.05).astype(np.float32)
    radiance = radiance[..., rng.permutation(3)]
    grey = radiance.mean(-1, keepdims=True)
    radiance = grey + rng.uniform(0.3, 1) * (radiance - grey)
    radiance *= rng.uniform(0.08, 0.3) / np.percentile(grey, 40)
    focus, slope, ev = _settings(rng, hdr=np.percentile(radiance, 98) > 2.5)
    rough = (
        rng.random() < 0.3 or processed
    )  # a real camera: JPEG, a soft lens, an inexact calibration

    optics = Optics(_tensor(focus), _tensor(slope * _ZOOM))
    frames = _blur(radiance, dioptres, optics)
    if processed:
        frames = _with_lens_faults(frames, dioptres, optics, rng)
    softness = _ZOOM * rng.uniform(0.25, 0.7 if rough else 0.45)
    sensor = Sensor(ToneCurve.named("srgb"), 10 ** rng.uniform(3.3 if rough else 3.9, 4.7))
    size = (radiance.shape[1] // _ZOOM, radiance.shape[0] // _ZOOM)
    breathing = rng.choice([0, 0.01, 0.07]) * (focus - focus.max()) / max(np.ptp(focus), 1)
    enhancement = rng.uniform(0, [0.7, 0.2]) if processed else ()
    speckle = rng.uniform(0, 0.08)  # a renderer's sampling noise, a camera's demosaicing
    codes, seen = [], []
    for frame, stops, growth in zip(frames, ev, breathing, strict=True):
        shift = -growth * np.array(size) / 2
        to_frame = np.c_[np.eye(2) * (1 + growth), shift + rng.normal(0, 1, 2) * (growth != 0)]
        to_render = _ZOOM * cv2.invertAffineTransform(to_frame)
        frame = _resample(
            cv2.GaussianBlur(frame, (0, 0), softness), to_render, size, cv2.INTER_CUBIC
        )
        frame += speckle * rng.standard_normal((*frame.shape[:2], 1), np.float32) * _contrast(frame)
        picture = sensor.capture(frame, stops + rng.normal(0, 0.02 if rough else 0.002), rng)
        if processed:
            picture = _enhanced(picture, *enhancement)
        if rough and rng.random() < 0.5:
            quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(88, 99))]
            picture = cv2.imdecode(cv2.imencode(".jpg", picture, quality)[1], cv2.IMREAD_COLOR)
        to_frame[:, 2] += rng.normal(0, 0.2 if rough else 0.02, 2)
        codes.append(
            _resample(picture.astype(np.float32) / 255, to_frame, size, cv2.INTER_LANCZOS4)
        )
        seen.append(np.ones(size[::-1], bool))
        if rng.random() < 0.15 and len(seen) > 1:  # a frame that misses an edge of the field
            seen[-1][np.s_[: rng.integers(1, 16)] if rng.random() < 0.5 else np.s_[:, -12:]] = False

    error = 0.04 if rough else 0.003
    tone = ToneCurve(sensor.tone.decode(np.stack([CODES ** rng.normal(1, error)] * 3, -1)))
    stated = Optics(
        _tensor(focus + rng.normal(0, error / 3, len(focus)) * (np.ptp(focus) > 0)),
        _tensor(slope * rng.normal(1, 2 * error)),
    )
    stack = np.stack(codes)
    views = make_views(stack, np.stack(seen), tone, ev, stated, code_noise(stack))
    low, high = min(0, focus.min()), max(1, focus.max())
    behind_only = np.ptp(focus) == 0 and focus[0] >= 1
    planes = torch.linspace(
        low - rng.uniform(0.03, 0.25), high + rng.uniform(0.03, 0.25) * (not behind_only), PLANES
    )
    sharp = cv2.GaussianBlur(radiance, (0, 0), softness)[::_ZOOM, ::_ZOOM]
    return Example(
        views, planes, _tensor(dioptres[::_ZOOM, ::_ZOOM]), _tensor(sharp).permute(2, 0, 1)
    )


def _settings(rng: np.random.Generator, hdr: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each frame's focus, blur slope and exposure."""
    count = rng.choice([2, 3, 4, 5, 7, 10], p=[0.07, 0.1, 0.1, 0.55, 0.12, 0.06])
    slope = np.full(count, np.clip(rng.lognormal(np.log(11), 0.42), 3.5, 28))
    inset = 0.2 if rng.random() < 0.2 else 0.05  # some scenes reach beyond the focus range
    focus = np.linspace(rng.uniform(0.97 - inset, 1.1), rng.uniform(-0.2, inset), count)
    focus += rng.normal(0, rng.choice([0, 0, 0.25 / count]), count)
    kind = rng.random()
    if kind < 0.04:  # aperture only
        focus[:] = 1.05
        slope *= np.geomspace(0.15, 1.2, count)
    elif kind < 0.45:
        slope *= np.geomspace(1.4, 0.7, count)[:: rng.choice([1, 1, -1])]
    if rng.random() < (0.85 if hdr else 0.1):
        ev = np.linspace(rng.uniform(-3.5, -2), rng.uniform(0, 1.8), count)
        return focus, slope, rng.permutation(ev)
    return focus, slope, np.zeros(count)


def _blur(radiance: np.ndarray, dioptres: np.ndarray, optics: Optics) -> np.ndarray:
    layers = even_layers(_tensor(dioptres), optics, 1.25 * _ZOOM, 16)
    reach = reach_px(optics.blur_px(layers))
    jump, whole = (
        1.5 * _ZOOM / float(optics.slope.max()),
        tuple(slice(0, n) for n in dioptres.shape),
    )
    hidden = Hidden(radiance, dioptres, jump, reach).sheet(whole)
    margin = Margin(dioptres.shape, reach)
    sheets = [margin.pad(_tensor(sheet).permute(2, 0, 1)) for sheet in (radiance, hidden[0])]
    defocus = Defocus(margin.pad(_tensor(dioptres)), optics, layers, margin.pad(_tensor(hidden[1])))
    return margin.crop(defocus(*sheets)).permute(0, 2, 3, 1).contiguous().numpy()


def _with_lens_faults(
    frames: np.ndarray, dioptres: np.ndarray, optics: Optics, rng: np.random.Generator
) -> np.ndarray:
    """Parallax, a glow that grows with defocus, and brightness that drifts across each frame."""
    height, width = dioptres.shape
    grid = pixel_grid(width, height)
    parallax, glow, drift = rng.uniform(0, [0.6 * _ZOOM, 0.25, 0.025])
    blur_px = optics.blur_px(_tensor(dioptres)).abs().numpy()

    def field(channels: int) -> np.ndarray:
        coarse = rng.standard_normal((5, 7, channels), np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    faulty = []
    for frame, blur in zip(frames, blur_px, strict=True):
        share = glow * cv2.GaussianBlur(blur / (blur + 4 * _ZOOM), (0, 0), 6)[..., None]
        frame = frame + share * (cv2.GaussianBlur(frame, (0, 0), 0.5 * blur.mean() + 3) - frame)
        shift = field(2) / 2 + (dioptres[..., None] - 0.5) * rng.standard_normal(2)
        points = (grid + parallax * shift).astype(np.float32)
        frame = cv2.remap(frame, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        faulty.append(frame * (1 + drift * field(1)[..., None]))
    return np.stack(faulty).astype(np.float32)


def _contrast(picture: np.ndarray) -> np.ndarray:
    return np.sqrt(cv2.blur((picture - cv2.blur(picture, (3, 3))) ** 2, (3, 3)).clip(min=0))


def _enhanced(picture: np.ndarray, sharpening: float, local_contrast: float) -> np.ndarray:
    """What a camera does to its codes after the tone curve."""
    codes = picture.astype(np.float32)
    for amount, sigma in ((sharpening, 0.8), (local_contrast, 8)):
        codes += amount * (codes - cv2.GaussianBlur(codes, (0, 0), sigma))
    return np.where(picture == 255, 255, codes.round().clip(0, 255)).astype(np.uint8)


def _resample(
    picture: np.ndarray, to_source: np.ndarray, size: tuple[int, int], kernel: int
) -> np.ndarray:
    flags = kernel | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, np.float32))
