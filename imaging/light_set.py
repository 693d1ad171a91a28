"""A light set: pictures of one scene under many lights, and the rig that gave them."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from imaging.errors import InputError
from imaging.folders import read_manifest, write_manifest
from imaging.records import checked, from_record
from imaging.rig import MAX_LIGHTS, Lamps, Rig, element_directions, rig_from_record, rig_record

MANIFEST = "lights.json"
FORMAT, VERSION = "afterlens.light-set", 1
TRUE_NORMALS = Path("truth/normals.exr")

Tone = Literal["auto", "srgb", "linear"]
Role = Literal["basis", "point", "tile", "black", "lamp"]


@dataclass(frozen=True)
class Lit:
    """One picture. Its linear values are `exposure` times the radiance under its light."""

    path: Path
    role: Role
    exposure: float | tuple[float, float, float] = 1.0
    share: float = 1.0  # of a white display's light
    centre_px: tuple[float, float] | None = None  # of a basis or point light
    sigma_px: float | None = None

    def __post_init__(self) -> None:
        if not (np.isfinite(self.exposure).all() and min(np.min(self.exposure), self.share) > 0):
            raise InputError(f"the exposure and share of {self.path.name} must be above zero")
        if self.role in ("basis", "point") and np.array(self.centre_px, float).shape != (2,):
            raise InputError(f"{self.path.name} needs centre_px")


@dataclass(frozen=True)
class LightSet:
    folder: Path
    rig: Rig
    pictures: tuple[Lit, ...]  # tiles in the order of Display.nodes, lamps in that of the rig
    view_deg: float = 0.0  # along the picture's longer side; 0 where it is not known
    mask: Path | None = None
    tone: Tone = "auto"
    notes: tuple[str, ...] = ()

    def having(self, role: Role) -> list[Lit]:
        return [picture for picture in self.pictures if picture.role == role]


def write_light_set_manifest(light_set: LightSet, made_with: dict[str, object]) -> None:
    pictures = [
        {"file": picture.path.relative_to(light_set.folder).as_posix()}
        | {k: v for k, v in dataclasses.asdict(picture).items() if k != "path" and v is not None}
        for picture in light_set.pictures
    ]
    content = {
        "rig": rig_record(light_set.rig),
        "view_deg": light_set.view_deg,
        "made_with": made_with,
        "pictures": pictures,
    }
    write_manifest(light_set.folder / MANIFEST, FORMAT, VERSION, content)


def read_light_set_manifest(folder: Path) -> LightSet:
    path = folder / MANIFEST
    content = read_manifest(path, FORMAT, VERSION)
    try:
        rig = rig_from_record(content["rig"])
        pictures = tuple(
            from_record(Lit, entry, "a picture", path=folder / entry.pop("file"))
            for entry in content["pictures"]
        )
        light_set = LightSet(
            folder, rig, pictures, checked(float, content.get("view_deg", 0), "view_deg")
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    elements = len(light_set.having("lamp" if isinstance(rig, Lamps) else "tile"))
    if not 0 < len(pictures) <= MAX_LIGHTS or elements not in (0, len(element_directions(rig))):
        raise InputError(f"{path} must list 1 to {MAX_LIGHTS} pictures, with all tiles or none")
    return light_set
