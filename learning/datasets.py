"""What `afterlens synth` renders, as torch datasets. Items are dicts of tensors."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from imaging import light_set, stack
from imaging.dataset import TRUE_CAMERA, TRUE_OBJECTS, Split, open_dataset
from imaging.display import Display
from imaging.errors import InputError
from imaging.exr import read_exr
from imaging.folders import read_json
from imaging.open_lights import radiances
from imaging.pictures import read_photo

Item = dict[str, Tensor]


def _pictures(pixels: np.ndarray) -> Tensor:
    return torch.from_numpy(pixels).movedim(-1, -3).float().contiguous()


class RgbdDataset(torch.utils.data.Dataset[Item]):
    """The truth of any dataset: radiance, depth_m, normals, objects, intrinsics and index."""

    kind: str | None = None

    def __init__(self, folder: Path | str, split: Split | None = None) -> None:
        dataset = open_dataset(Path(folder))
        if self.kind not in (None, dataset.kind):
            raise InputError(f"{folder} is a dataset of kind {dataset.kind}, not {self.kind}")
        self.folders = list(dataset.samples(split))

    def __len__(self) -> int:
        return len(self.folders)

    def __getitem__(self, index: int) -> Item:
        folder = self.folders[index]
        item = {
            "index": torch.tensor(int(folder.name)),
            "depth_m": torch.from_numpy(read_exr(folder / stack.TRUE_DEPTH, "Z")),
            "intrinsics": torch.tensor(read_json(folder / TRUE_CAMERA)["intrinsics"]),
        }
        for key, name in (("radiance", stack.TRUE_RADIANCE), ("normals", light_set.TRUE_NORMALS)):
            if (folder / name).is_file():
                item[key] = _pictures(read_exr(folder / name, "RGB"))
        if (folder / TRUE_OBJECTS).is_file():
            numbers = cv2.imdecode(
                np.fromfile(folder / TRUE_OBJECTS, np.uint8), cv2.IMREAD_UNCHANGED
            )
            item["objects"] = torch.from_numpy(numbers.astype(np.int64))
        return item


class StackDataset(RgbdDataset):
    """Adds frames (count, 3, height, width) as codes on 0..1, and each one's settings.

    `section`, such as "F_M-zigzag", takes that stack out of a grid.
    """

    kind = "taf"

    def __init__(
        self, folder: Path | str, split: Split | None = None, section: str | None = None
    ) -> None:
        super().__init__(folder, split)
        self.manifest = f"{stack.SECTIONS}/{section}.json" if section else stack.MANIFEST
        if self.folders and not (self.folders[0] / self.manifest).is_file():
            raise InputError(f"{self.folders[0]} has no {self.manifest}")

    def __getitem__(self, index: int) -> Item:
        found = stack.read_stack_manifest(self.folders[index] / self.manifest, self.folders[index])
        codes = np.stack([read_photo(frame.path).codes for frame in found.frames])
        settings = {name: found.known(name) for name in ("focus_m", "f_number", "shutter_s", "ev")}
        lens = {name: getattr(found, name) for name in ("focal_length_mm", "sensor_width_mm")}
        tensors = {name: torch.tensor(value) for name, value in (settings | lens).items()}
        return super().__getitem__(index) | tensors | {"frames": _pictures(codes) / 255}


class LightSetDataset(RgbdDataset):
    """Adds basis, point and tile (count, 3, height, width), less black and for one unit of light,
    and the centres and directions of the first two."""

    kind = "display"

    def __getitem__(self, index: int) -> Item:
        item = super().__getitem__(index)
        found = light_set.read_light_set_manifest(self.folders[index])
        assert isinstance(found.rig, Display)
        for role in ("basis", "point", "tile"):
            if lit := found.having(role):
                item[role] = _pictures(np.stack(list(radiances(found, lit))))
            if lit and role != "tile":
                centres = np.array([one.centre_px for one in lit])
                item[f"{role}_centre_px"] = torch.tensor(centres).float()
                item[f"{role}_direction"] = torch.tensor(found.rig.seen(centres)[0]).float()
        return item
