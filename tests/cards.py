"""Stacks of flat cards, made without the camera model that the product inverts."""

import csv
from dataclasses import dataclass

import cv2
import numpy as np

from imaging.optics import Lens, image_distance_mm
from imaging.sensor import Sensor
from imaging.tone import ToneCurve

WIDTH, HEIGHT = 192, 128
LENS = Lens(50, 36 / WIDTH)
FOCUS_M = tuple(1 / np.linspace(2.5, 1.1, 5))
BORDER = 16


def disk(diameter):
    """A disk's taps, by counting points."""
    reach = int(diameter / 2) + 1
    fine = (np.arange((2 * reach + 1) * 9) - (reach * 9 + 4)) / 9
    inside = np.hypot(fine[:, None], fine) <= max(diameter / 2, 0.1)
    taps = inside.reshape(2 * reach + 1, 9, -1, 9).mean((1, 3))
    return (taps / taps.sum()).astype(np.float32)


def pattern(rng, shape, contrast=0.55):
    layers = [cv2.GaussianBlur(rng.normal(size=shape), (0, 0), s) * s for s in (1.2, 2.5, 6, 14)]
    grey = sum(layers) / sum(layers).std()
    return (np.exp(contrast * grey)[..., None] * rng.uniform(0.08, 0.25, 3)).astype(np.float32)


@dataclass
class Cards:
    """Far to near, at twice the frames' resolution and with a border."""

    cards: list  # (depth_m, radiance, mask)

    @classmethod
    def random(cls, seed=0, highlight=1.0):
        rng = np.random.default_rng(seed)
        y, x = np.mgrid[: 2 * (HEIGHT + 2 * BORDER), : 2 * (WIDTH + 2 * BORDER)] / 2 - BORDER
        masks = np.ones_like(x), np.hypot(x - 135, y - 62) < 36, (abs(x - 50) < 36) & (y > 70)
        gains = (
            1 + (highlight - 1) * np.exp(-((x - 50) ** 2 + (y - 25) ** 2) / 500),
            1 + 0 * x,
            1 + 0 * x,
        )
        return cls(
            [
                (
                    depth,
                    pattern(rng, x.shape) * gain[..., None].astype(np.float32),
                    mask.astype(np.float32)[..., None],
                )
                for depth, mask, gain in zip((0.85, 0.58, 0.42), masks, gains, strict=True)
            ]
        )

    def light(self, focus_m=None, f_number=None, shake=(0, 0, 0), sideways=0):
        """Through a thin lens that breathes; `shake` is degrees and two shifts.

        A move `sideways` shifts each card by that many pixels a dioptre.
        """
        scale = image_distance_mm(50, focus_m or FOCUS_M[0]) / image_distance_mm(50, FOCUS_M[0])
        picture = 0
        for depth, radiance, mask in self.cards:
            radiance, mask = (np.roll(x, round(2 * sideways / depth), 1) for x in (radiance, mask))
            taps = disk(
                2 * LENS.blur_px(1 / depth, 1 / focus_m, f_number) / scale if f_number else 0
            )
            cover = cv2.filter2D(mask, -1, taps)[..., None]
            picture = picture * (1 - cover) + cv2.filter2D(radiance * mask, -1, taps)
        centre = (picture.shape[1] - 1) / 2, (picture.shape[0] - 1) / 2
        matrix = cv2.getRotationMatrix2D(centre, shake[0], scale)
        matrix[:, 2] += 2 * (np.array(shake[1:]) - BORDER)
        large = cv2.warpAffine(picture, matrix, (2 * WIDTH, 2 * HEIGHT), flags=cv2.INTER_CUBIC)
        return cv2.resize(large, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA).clip(min=0)

    def depth(self):
        depth = np.zeros((HEIGHT, WIDTH), np.float32)
        for distance, _, mask in self.cards:
            depth[mask[2 * BORDER : -2 * BORDER : 2, 2 * BORDER : -2 * BORDER : 2, 0] > 0] = (
                distance
            )
        return depth

    def write(
        self, folder, focus_m=FOCUS_M, f_number=2.0, ev=0.0, tone="srgb", shakes=None, stated=True
    ):
        """Write the frames, and a manifest that states all settings, none, or the given ones."""
        folder.mkdir(parents=True)
        settings = dict(
            zip(
                ("focus_m", "f_number", "ev"),
                np.broadcast_arrays(focus_m, f_number, ev),
                strict=True,
            )
        )
        rng, sensor = np.random.default_rng(1), Sensor(ToneCurve.named(tone))
        names = [f"img{index + 8}.png" for index in range(len(settings["ev"]))]
        for index, name in enumerate(names):
            focus, aperture, stops = (column[index] for column in settings.values())
            light = self.light(focus, aperture, shakes[index] if shakes else (0, 0, 0))
            cv2.imwrite(str(folder / name), sensor.capture(light, stops, rng)[..., ::-1])
        if stated:
            settings |= {} if stated is True else stated
            with (folder / "stack.csv").open("w", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(["file", *settings, "focal_length_mm", "sensor_width_mm"])
                writer.writerows(
                    [*row, 50, 36] for row in zip(names, *settings.values(), strict=True)
                )
        return folder
