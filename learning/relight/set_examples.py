"""Light sets as examples to train on and to score against."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor

from imaging.errors import InputError
from imaging.light_set import LightSet, Lit
from imaging.open_lights import radiances, read_mask
from imaging.picture_files import picture_size
from imaging.rig import Lamps
from learning.relight.examples import Example, view_rays, white_point

MAX_VALUES = 150_000_000  # pixels × pictures; larger sets are averaged down


def reduction(light_set: LightSet, max_values: int = MAX_VALUES) -> int:
    """By how many times each side is shrunk."""
    pixels = math.prod(picture_size(light_set.pictures[0].path))
    return math.ceil(math.sqrt(pixels * len(light_set.pictures) / max_values))


def load_example(light_set: LightSet, max_values: int = MAX_VALUES) -> Example:
    rig, factor = light_set.rig, reduction(light_set, max_values)
    width, height = (max(1, s // factor) for s in picture_size(light_set.pictures[0].path))

    def shrunk(picture: np.ndarray) -> np.ndarray:
        return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)

    def stack(pictures: list[Lit]) -> Tensor:
        stacked = torch.empty(len(pictures), 3, height, width)
        for index, radiance in enumerate(radiances(light_set, pictures)):
            stacked[index] = torch.from_numpy(shrunk(radiance)).permute(2, 0, 1)
        return stacked

    if isinstance(rig, Lamps):
        directions, places = np.array(rig.directions), rig.places()
        gains, points = np.ones(len(places)), stack(light_set.having("lamp"))
        others = []
    else:
        if not light_set.having("point"):
            raise InputError(f"{light_set.folder} has no pictures under point lights")
        places = np.array([lit.centre_px for lit in light_set.having("point")])
        directions, gains = rig.seen(places)
        points = stack(light_set.having("point"))
        others = [stack(light_set.having("tile")), stack(light_set.having("basis"))]
    found = read_mask(light_set)
    mask = None if found is None else torch.from_numpy(shrunk(found.astype(np.float32)) > 0.5)
    white = white_point(points, mask)
    if white == 0:
        raise InputError(f"the pictures of {light_set.folder} are black")
    points, *others = (p.div_(white).clamp_(-1e4, 1e4).half() for p in (points, *others))
    tiles, basis = others or (points, points[:0])
    view = view_rays(height, width, light_set.view_deg)
    return Example(
        tiles, points, directions, places, gains, view, basis if len(basis) else None, mask=mask
    )
