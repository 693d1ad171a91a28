"""Stacks of any size, quickly and without the solver's camera: upright strips at six depths.

python -m benchmarks.strips OUT MEGAPIXELS FRAMES

Each strip repeats a texture, which is blurred once, and a straight edge's blur has a closed form.
"""

import math
import sys
from pathlib import Path

import cv2
import numpy as np

from imaging.exr import write_exr
from imaging.optics import Lens, image_distance_mm
from imaging.stack import TRUE_DEPTH, TRUE_RADIANCE, Frame, Stack, write_stack_manifest
from imaging.tone import ToneCurve
from synthgen.rgbd_studio import disk

_PERIOD_PX, _LENS_MM, _F_NUMBER = 1024, 50.0, 2.0
_DIOPTRES = (0.32, 0.45, 0.58, 0.7, 0.83, 0.95)  # from left to right, each before the last


def _texture(rng: np.random.Generator) -> np.ndarray:
    """With as much contrast in each octave, as photographs have."""
    rows, columns = np.fft.fftfreq(_PERIOD_PX)[:, None], np.fft.rfftfreq(_PERIOD_PX)
    frequency = np.hypot(rows, columns)
    noise = np.fft.rfft2(rng.normal(size=(_PERIOD_PX, _PERIOD_PX)))
    grey = np.fft.irfft2(noise * np.exp(-12 * frequency**2) / (frequency + 0.004))
    return (np.exp(0.5 * grey / grey.std())[..., None] * rng.uniform(0.08, 0.2, 3)).astype(
        np.float32
    )


def _light(textures: list[np.ndarray], size: tuple[int, int], blurs_px: np.ndarray) -> np.ndarray:
    """One period of rows."""
    x, light = np.arange(size[0]), np.zeros((_PERIOD_PX, size[0], 3), np.float32)
    for index, (texture, blur_px) in enumerate(zip(textures, blurs_px, strict=True)):
        taps = disk(blur_px)
        wide = np.pad(texture, [(len(taps), len(taps))] * 2 + [(0, 0)], "wrap")
        texture = cv2.filter2D(wide, -1, taps)[len(taps) : -len(taps), len(taps) : -len(taps)]
        edge = size[0] * index // len(textures) - 0.5 if index else -math.inf
        past = np.clip((x - edge) / max(blur_px / 2, 0.5), -1, 1)
        cover = (1 - (np.arccos(past) - past * np.sqrt(1 - past**2)) / np.pi).astype(np.float32)
        light += (texture[:, x % _PERIOD_PX] - light) * cover[:, None]
    return light


def size_of(megapixels: float) -> tuple[int, int]:
    height = round(math.sqrt(megapixels * 1e6 / 1.5))
    return round(1.5 * height), height


def write_strips(out: Path, megapixels: float, count: int) -> None:
    """JPEG frames through a thin lens. The widest blur is 2.3% of their width."""
    size, rng = size_of(megapixels), np.random.default_rng(count)
    height = size[1]
    lens, textures = Lens(_LENS_MM, 36 / size[0]), [_texture(rng) for _ in _DIOPTRES]
    rows, frames = np.arange(height) % _PERIOD_PX, []
    (out / "truth").mkdir(parents=True)
    for index, focus in enumerate(np.linspace(1, 0.3, count)):
        scale = image_distance_mm(_LENS_MM, 1 / focus) / image_distance_mm(_LENS_MM, 1)
        blurs_px = lens.blur_px(np.array(_DIOPTRES), focus, _F_NUMBER) / scale
        light = _light(textures, size, blurs_px)
        light += 0.004 * np.sqrt(light.clip(0)) * rng.standard_normal(light.shape, np.float32)
        codes = ToneCurve.named("srgb").encode_bytes(light)[rows, :, ::-1]
        zoom = cv2.getRotationMatrix2D(((size[0] - 1) / 2, (height - 1) / 2), 0, scale)
        codes = cv2.warpAffine(codes, zoom, size, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        frames.append(Frame(out / f"{index:02d}.jpg", 1 / focus, _F_NUMBER, ev=0.0))
        cv2.imwrite(str(frames[-1].path), codes)
    write_stack_manifest(Stack(out, tuple(frames), _LENS_MM, 36.0))
    write_exr(out / TRUE_RADIANCE, "RGB", _light(textures, size, np.zeros(len(textures)))[rows])
    strip = np.arange(size[0]) * len(textures) // size[0]
    write_exr(
        out / TRUE_DEPTH, "Z", np.tile(1 / np.array(_DIOPTRES, np.float32)[strip], (height, 1))
    )


if __name__ == "__main__":
    write_strips(Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]))
