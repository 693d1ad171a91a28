"""A dataset's contact sheet: each sample's picture beside its depth or normals."""

import math
from pathlib import Path

import numpy as np

from imaging.dataset import open_dataset
from imaging.errors import InputError
from imaging.folders import new_file
from imaging.light_set import TRUE_NORMALS, read_light_set_manifest
from imaging.progress import Progress, silent
from imaging.stack import TRUE_DEPTH, TRUE_RADIANCE
from imaging.tone import reinhard, srgb_encode
from synthgen.image_files import fitted, read_pixels, write_picture

_CELL, _BAR, _MOST = (192, 128), 16, 1024
# Three by five pixels each, a row to an octal digit: Blender's OpenImageIO draws no text.
_DIGITS = (0o75557, 0o26227, 0o71747, 0o71717, 0o55711, 0o74717, 0o74757, 0o71111, 0o75757, 0o75717)


def _label(number: str) -> np.ndarray:
    bits = [_DIGITS[int(digit)] >> np.arange(14, -1, -1).reshape(5, 3) & 1 for digit in number]
    return np.hstack([np.pad(glyph, ((0, 0), (0, 1))) for glyph in bits]).repeat(2, 0).repeat(2, 1)


def _pictures(sample: Path, kind: str) -> tuple[np.ndarray, np.ndarray]:
    if kind == "display":
        lit = read_light_set_manifest(sample).pictures
        radiance = np.mean([read_pixels(one.path)[0] for one in lit[:: 1 + len(lit) // 6]], 0)
        beside = read_pixels(sample / TRUE_NORMALS)[0] / 2 + 0.5
    else:
        radiance = read_pixels(sample / TRUE_RADIANCE)[0]
        dioptres = np.nan_to_num(1 / read_pixels(sample / TRUE_DEPTH)[0])
        beside = np.repeat((dioptres - dioptres.min()) / (np.ptp(dioptres) or 1), 3, -1)
    return srgb_encode(reinhard(radiance * 0.25 / (radiance.mean() or 1), 4)), beside


def write_sheet(
    folder: Path, out: Path, count: int = 36, overwrite: bool = False, progress: Progress = silent
) -> None:
    if not 0 < count <= _MOST or out.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"a contact sheet is a PNG or JPEG file of 1 to {_MOST} samples")
    dataset = open_dataset(folder)
    samples = list(dataset.samples())
    if not samples:
        raise InputError(f"{folder} has no finished sample")
    count, (width, height) = min(count, len(samples)), _CELL
    columns = math.ceil(math.sqrt(count / 2))
    sheet = np.full((-(-count // columns), columns, height + _BAR, 2 * width + 8, 3), 0.1)
    with new_file(out, overwrite) as path:
        for place in range(count):
            progress("drawing", place / count)
            sample = samples[place * len(samples) // count]
            cell, label = sheet[divmod(place, columns)], _label(sample.name)
            cell[4:14, 4 : 4 + label.shape[1]] += 0.8 * label[..., None]
            pair = np.hstack(
                [fitted(picture, _CELL) for picture in _pictures(sample, dataset.kind)]
            )
            cell[_BAR : _BAR + pair.shape[0], 4 : 4 + pair.shape[1]] = pair
        codes = np.vstack([np.hstack(list(row)) for row in sheet])
        write_picture(path, np.rint(255 * codes.clip(0, 1)).astype(np.uint8))
    progress("done", 1)
