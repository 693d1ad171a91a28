"""A dataset: numbered samples of one recipe, each sealed with the hashes of its files."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from imaging.errors import InputError
from imaging.folders import new_file, read_manifest, write_manifest

MANIFEST, SEAL, FAILED = "dataset.json", "sample.json", "failed"
FORMAT, SEAL_FORMAT, VERSION = "afterlens.dataset", "afterlens.sample", 1
TRUE_OBJECTS, TRUE_CAMERA, CAMERA_FORMAT = (
    "truth/objects.png",
    "truth/camera.json",
    "afterlens.camera",
)
MAX_SAMPLES = 1_000_000

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


@dataclass(frozen=True)
class Dataset:
    folder: Path
    kind: str
    count: int  # how many samples were asked for
    recipe: dict[str, Any]  # all that decides a sample but its index

    @property
    def key(self) -> str:
        text = json.dumps([self.kind, self.recipe], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def sample(self, index: int) -> Path:
        return self.folder / f"{index:05d}"

    def present(self) -> list[int]:
        """The samples that have a folder, whole or not."""
        numbers = (int(p.name) for p in self.folder.iterdir() if p.name.isdecimal())
        return sorted({index for index in numbers if self.sample(index).exists()})

    def fault(self, index: int, thorough: bool = False) -> str | None:
        """Why a sample is not whole, by its files' sizes or, if `thorough`, by their contents."""
        folder = self.sample(index)
        if not (folder / SEAL).is_file():
            return f"it has no {SEAL}"
        try:
            seal = read_seal(folder)
            if (seal["recipe"], seal["index"]) != (self.key, index):
                return "it belongs to another recipe or number"
            for name, (size, digest) in seal["files"].items():
                path = folder / name
                if not path.is_file():
                    return f"{name} is missing"
                if path.stat().st_size != size or (thorough and file_hash(path) != digest):
                    return f"{name} has changed"
        except (KeyError, TypeError, ValueError, AttributeError):
            return f"its {SEAL} is damaged"
        return None

    def samples(self, split: Split | None = None) -> Iterator[Path]:
        """The finished samples of a split, or of all. A damaged one is an error."""
        if split not in (None, *SPLITS):
            raise InputError(f"a split is one of {', '.join(SPLITS)}, not {split!r}")
        for index in self.present():
            if fault := self.fault(index):
                raise InputError(f"{self.sample(index)}: {fault}. Resume the run to mend it")
            if split in (None, split_of(self.sample(index))):
                yield self.sample(index)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _flush(path: Path) -> None:
    """A file must be on the disk before a rename says that it is whole."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def write_dataset(dataset: Dataset) -> None:
    content = {"kind": dataset.kind, "count": dataset.count, "recipe": dataset.recipe}
    with new_file(dataset.folder / MANIFEST, overwrite=True) as path:
        write_manifest(path, FORMAT, VERSION, content)
        _flush(path)


def open_dataset(folder: Path) -> Dataset:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not a dataset: it has no {MANIFEST}")
    match read_manifest(path, FORMAT, VERSION):
        case {"kind": str(kind), "count": int(count), "recipe": dict(recipe)} if (
            0 < count <= MAX_SAMPLES
        ):
            return Dataset(folder, kind, count, recipe)
    raise InputError(f"{path} is damaged: it needs a kind, a count and a recipe")


def write_seal(folder: Path, dataset: Dataset, index: int, **facts: str) -> None:
    files = {}
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        _flush(path)
        files[path.relative_to(folder).as_posix()] = [path.stat().st_size, file_hash(path)]
    content = {"recipe": dataset.key, "index": index, **facts, "files": files}
    write_manifest(folder / SEAL, SEAL_FORMAT, VERSION, content)
    _flush(folder / SEAL)


def read_seal(folder: Path) -> dict[str, Any]:
    return read_manifest(folder / SEAL, SEAL_FORMAT, VERSION)


def split_of(sample: Path) -> Split:
    """A folder that is in no dataset counts as one to train on."""
    return read_seal(sample).get("split", "train") if (sample / SEAL).is_file() else "train"
