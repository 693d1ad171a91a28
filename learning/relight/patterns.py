"""A model's patterns as pictures for its display, and as a sheet to look at."""

import csv
from pathlib import Path

import cv2
import numpy as np

from imaging.display import Display, gaussian
from imaging.folders import new_folder
from imaging.rig import Lamps
from imaging.tone import srgb_encode
from learning.relight.model import Model
from learning.relight.paper import PaperModel


def _intensities(model: PaperModel) -> np.ndarray:
    return model.illumination().detach().cpu().numpy()


def display_light(model: Model | PaperModel, size: tuple[int, int]) -> np.ndarray:
    """Linear light (patterns, height, width) on 0..1, over the whole of the model's display."""
    display = model.rig
    assert isinstance(display, Display)
    if isinstance(model, Model):
        return display.mixed(model.levels, size)
    cells = display.cells(*size).astype(np.float32)
    lights = np.stack([gaussian(cells, *light) for light in display.basis()])
    return np.tensordot(_intensities(model), lights, 1).clip(max=1)


def lamp_levels(model: Model | PaperModel) -> np.ndarray:
    """(patterns, lamps) on 0..1."""
    if isinstance(model, Model):
        return model.levels
    assert model.basis.of_lamps is not None
    levels = (_intensities(model) * model.basis.shares) @ model.basis.of_lamps.numpy()
    return levels / levels.max()


def sheet(model: Model | PaperModel, columns: int = 3) -> np.ndarray:
    """All the patterns in one small grey picture; lamps appear as the camera would place them."""
    if isinstance(model.rig, Lamps):
        places = model.rig.places() * (1, -1)
        pixels = ((places - places.min(0)) / np.ptp(places, axis=0).max() * 144 + 8).astype(int)
        levels = lamp_levels(model)
        tiles = np.zeros((len(levels), *(pixels.max(0)[::-1] + 8)), np.float32)
        for tile, row in zip(tiles, levels, strict=True):
            for centre, value in zip(pixels.tolist(), row.tolist(), strict=True):
                cv2.circle(tile, centre, 5, value, -1)
    else:
        width, height = model.rig.pixels
        tiles = display_light(model, (160, max(1, min(160 * height // width, 320))))
    tiles = np.pad(
        srgb_encode(tiles), ((0, -len(tiles) % columns), (2, 2), (2, 2)), constant_values=1
    )
    return np.vstack(
        [np.hstack(list(tiles[i : i + columns])) for i in range(0, len(tiles), columns)]
    )


def write_patterns(
    model: Model | PaperModel, out: Path, size: tuple[int, int] | None = None
) -> None:
    """A new folder: 1.png and so on, and black.png; for lamps, a table of their levels."""
    with new_folder(out) as folder:
        if isinstance(model.rig, Lamps):
            levels = lamp_levels(model)
            with (folder / "levels.csv").open("w", newline="", encoding="utf-8") as file:
                table = csv.writer(file)
                table.writerow(["x", "y", "z", *(f"pattern {i + 1}" for i in range(len(levels)))])
                table.writerows(np.column_stack([model.rig.directions, levels.T]).round(5))
            return
        codes = model.rig.code(display_light(model, size or model.rig.pixels))
        names = [*map(str, range(1, len(codes) + 1)), "black"]
        for name, picture in zip(names, [*codes, 0 * codes[0]], strict=True):
            # No colour profile: these are the display's own codes, to be shown as they are.
            encoded = cv2.imencode(".png", np.rint(picture * 255).astype(np.uint8))[1]
            (folder / f"{name}.png").write_bytes(encoded.tobytes())
