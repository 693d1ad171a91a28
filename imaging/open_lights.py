"""Opening light sets, and reading their pictures as linear light. Never loaded inside Blender."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from imaging.errors import InputError
from imaging.frame_paths import CLIPS, PAGED
from imaging.light_files import DILIGENT, open_diligent, open_lp, read_lamps
from imaging.light_set import MANIFEST, LightSet, Lit, read_light_set_manifest
from imaging.picture_files import common_size, linear_development, read_linear, read_shown
from imaging.rig import Rig
from imaging.rig_file import is_rig_file, read_rig_file
from imaging.stack import natural_order


def _lp_files(folder: Path) -> list[Path]:
    return natural_order(p for p in folder.glob("[!.]*.[lL][pP]"))


def is_light_set(path: Path) -> bool:
    if path.is_file():  # a light file, unless it holds a stack's frames
        return path.suffix.lower() not in CLIPS + PAGED
    return any([*_lp_files(path), *path.glob(MANIFEST), *path.glob(DILIGENT)])


def open_lights(path: Path) -> LightSet:
    """One of our sets, a DiLiGenT folder, an RTI folder, or a light file in one."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.name in (MANIFEST, DILIGENT):
        path = path.parent
    if path.is_file():
        light_set = open_lp(path)
    elif (path / MANIFEST).exists():
        light_set = read_light_set_manifest(path)
    elif (path / DILIGENT).exists():
        light_set = open_diligent(path)
    elif len(found := _lp_files(path)) == 1:
        light_set = open_lp(found[0])
    elif found:
        raise InputError(f"{path} holds {found[0].name} and {found[1].name}: name the one to use")
    else:
        raise InputError(f"{path} is not a light set: it has no {MANIFEST}, {DILIGENT} or .lp file")
    common_size([lit.path for lit in light_set.pictures] + [*filter(None, [light_set.mask])])
    return light_set


def open_rig(path: Path) -> Rig:
    """The rig of a rig file, a light set, or an .lp file whose pictures need not be there."""
    if is_rig_file(path) and path.name != MANIFEST:
        return read_rig_file(path).display
    if path.is_file() and path.name not in (MANIFEST, DILIGENT):
        return read_lamps(path)
    return open_lights(path).rig


def open_many(paths: Sequence[Path]) -> list[LightSet]:
    """Light sets, and folders of them."""
    sets = []
    for path in paths:
        inner = [] if is_light_set(path) else natural_order(filter(Path.is_dir, path.glob("[!.]*")))
        sets += [open_lights(p) for p in [p for p in inner if is_light_set(p)] or [path]]
    return sets


def radiances(light_set: LightSet, pictures: Sequence[Lit]) -> Iterator[np.ndarray]:
    """Each picture under one unit of its light: a white display's, or one lamp's."""

    development = linear_development([lit.path for lit in light_set.pictures])

    def radiance(lit: Lit) -> np.ndarray:
        return read_linear(lit.path, light_set.tone, development) / np.array(
            lit.exposure, np.float32
        )

    black = sum(map(radiance, light_set.having("black")[:1]))
    for lit in pictures:
        yield (radiance(lit) - black) / np.float32(lit.share)


def read_mask(light_set: LightSet) -> np.ndarray | None:
    if light_set.mask is None:
        return None
    level = read_shown(light_set.mask).max(-1)
    mask = level > level.max() / 2  # JPEG leaves a ripple around it
    if not mask.any():
        raise InputError(f"{light_set.mask} is black all over")
    return mask
