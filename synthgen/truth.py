"""What is known of a scene through a pinhole, and its files."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from imaging import dataset
from imaging.folders import write_manifest
from imaging.light_set import TRUE_NORMALS
from imaging.stack import TRUE_DEPTH, TRUE_RADIANCE
from synthgen.image_files import write_picture


@dataclass(frozen=True)
class View:
    """A pinhole camera. Pixel (0, 0) has its centre at (0.5, 0.5)."""

    focal_px: float
    centre_px: tuple[float, float]
    to_world: np.ndarray = field(default_factory=lambda: np.eye(4))  # in metres; it looks down -z

    def matrix(self, zoom: float = 1.0) -> list[list[float]]:
        (x, y), focal = self.centre_px, self.focal_px * zoom
        return [[focal, 0, x], [0, focal, y], [0, 0, 1]]


@dataclass(frozen=True)
class Truth:
    view: View
    depth_m: np.ndarray  # infinite for sky
    radiance: np.ndarray | None = None
    normals: np.ndarray | None = None  # in the camera's space; 0 for sky
    objects: np.ndarray | None = None  # uint16: one more than the place in `names`; 0 for sky
    names: tuple[str, ...] = ()


def write_truth(folder: Path, truth: Truth, zooms: dict[str, float] | None = None) -> None:
    """`zooms` are the focal lengths of a stack's frames, over that of the truth."""
    pictures = {
        TRUE_DEPTH: truth.depth_m,
        TRUE_RADIANCE: truth.radiance,
        str(TRUE_NORMALS): None if truth.normals is None else truth.normals.astype(np.float16),
        dataset.TRUE_OBJECTS: truth.objects,
    }
    for name, pixels in pictures.items():
        if pixels is not None:
            write_picture(folder / name, pixels)
    content = {
        "size": truth.depth_m.shape[::-1],
        "intrinsics": truth.view.matrix(),
        "to_world": truth.view.to_world.tolist(),
        "frames": {name: truth.view.matrix(zoom) for name, zoom in (zooms or {}).items()},
        "objects": truth.names,
    }
    write_manifest(folder / dataset.TRUE_CAMERA, dataset.CAMERA_FORMAT, dataset.VERSION, content)
