"""A capture's folder: each photograph as the camera gave it, and a journal of those finished.

Calibration and capture ask for each photograph by a name. One that the journal has is not taken
again, so running the same work once more continues it.
"""

import dataclasses
import itertools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hardware.camera import Exposure
from hardware.config import JOURNAL
from imaging.errors import InputError
from imaging.folders import check_free, new_file, read_manifest, write_manifest
from imaging.readers.raw import is_raw

ORIGINALS = "originals"
FORMAT, VERSION = "afterlens.capture", 1


def check_can_capture(folder: Path, result: str) -> None:
    """Refuse a folder that holds anything but an unfinished capture, which lacks its `result`."""
    if not (folder / JOURNAL).exists():
        check_free(folder)
    elif (folder / result).exists():
        raise InputError(f"{folder} is finished already: choose a new folder")


@dataclass(frozen=True)
class Taken:
    files: tuple[Path, ...]
    exposure: Exposure  # as read back

    @property
    def path(self) -> Path:
        """The RAW file where there is one."""
        return max(self.files, key=is_raw)


@dataclass
class Album:
    folder: Path
    camera: str = ""
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    to_restore: dict[str, Any] = dataclasses.field(default_factory=dict)  # the camera's controls
    shots: dict[str, Taken] = dataclasses.field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path) -> "Album":
        path = folder / JOURNAL
        if not path.is_file():
            raise InputError(f"{folder} is not a capture: it has no {JOURNAL}")
        content = read_manifest(path, FORMAT, VERSION)
        try:
            shots = {
                name: Taken(tuple(folder / file for file in shot.pop("files")), Exposure(**shot))
                for name, shot in content["shots"].items()
            }
            settings, to_restore = dict(content["settings"]), dict(content["to_restore"])
            return cls(folder, content["camera"], settings, to_restore, shots)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path} is damaged: {error}") from None

    @classmethod
    def claim(cls, folder: Path, result: str, camera: str, settings: dict[str, Any]) -> "Album":
        """Start in a new or empty folder, or continue the same capture there."""
        check_can_capture(folder, result)
        settings = json.loads(json.dumps(settings, default=str), parse_constant=str)
        if not (folder / JOURNAL).exists():
            return cls(folder, camera, settings)
        album = cls.open(folder)
        if (album.shots or album.to_restore) and album.camera != camera:
            raise InputError(f"{folder} was begun with {album.camera}, not {camera}")
        for name in (album.settings | settings) if album.shots else ():
            if album.settings.get(name) != settings.get(name):
                raise InputError(
                    f"{folder} was begun with another {name}: repeat the first command to "
                    "continue it, or choose a new folder"
                )
        # A photograph that its owner has removed is taken again.
        shots = {k: shot for k, shot in album.shots.items() if all(map(Path.is_file, shot.files))}
        return cls(folder, camera, settings, album.to_restore, shots)

    def save(self) -> None:
        shots = {
            name: {"files": [f"{ORIGINALS}/{file.name}" for file in shot.files]}
            | dataclasses.asdict(shot.exposure)
            for name, shot in self.shots.items()
        }
        content = {"camera": self.camera, "settings": self.settings, "to_restore": self.to_restore}
        with new_file(self.folder / JOURNAL, overwrite=True) as path:
            write_manifest(path, FORMAT, VERSION, content | {"shots": shots})

    def store(self, name: str, suffix: str, content: bytes) -> Path:
        """Write a file to the disk itself, under a name that nothing has."""
        if not (self.folder / JOURNAL).exists():
            self.save()
        marks = itertools.chain([""], (f"~{number}" for number in itertools.count(2)))
        names = (self.folder / ORIGINALS / f"{name}{mark}{suffix.lower()}" for mark in marks)
        path = next(path for path in names if not path.exists())
        with new_file(path) as staging, staging.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        return path
