"""A camera at work for one album: locked at the start, and put back however the work ends."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hardware.album import Album, Taken
from hardware.camera import Camera, CameraError, CameraLostError, Exposure
from hardware.develop import CLIPPED_CODE, read_codes
from imaging.errors import InputError
from imaging.exif import read_settings
from imaging.pictures import read_header
from imaging.readers.raw import is_raw
from imaging.tone import ToneCurve

SAMPLE_PX = 512  # the longer side of what is measured
_FIRST_S, _LONGEST_S, _METER_SHOTS = 1 / 30, 8.0, 8


def recorded(taken: Taken) -> dict[str, float]:
    """What a photograph's EXIF says, from the JPEG where there is one."""
    path = min(taken.files, key=is_raw)
    return read_settings(path, read_header(path).size)


def length_mm(name: str, given: float | None, test_shot: Taken) -> float:
    """The "focal_length" or the "sensor_width", as given or else as EXIF has it."""
    if found := given or recorded(test_shot).get(f"{name}_mm"):
        return found
    raise InputError(f"the camera does not record --{name.replace('_', '-')}: give it")


@dataclass
class Session:
    album: Album
    camera: Camera
    tone: ToneCurve | None = None  # once the camera has been calibrated

    def shoot(
        self, name: str, wanted: Exposure, prepare: Callable[[], object], preview: bool = False
    ) -> Taken:
        """The photograph of this name. `prepare` runs only if it has still to be taken."""
        if name not in self.album.shots:
            exposure, files = self.camera.expose(wanted), []
            prepare()
            take = self.camera.preview if preview else self.camera.shoot
            take(lambda suffix, content: files.append(self.album.store(name, suffix, content)))
            taken = Taken(tuple(files), exposure)
            read_codes(taken.path, SAMPLE_PX)  # a damaged file is kept, but is not a finished frame
            if not self.camera.adjustable:
                tags = recorded(taken)
                settings = (tags.get(field.name) for field in dataclasses.fields(Exposure))
                taken = Taken(taken.files, Exposure(*settings))
            self.album.shots[name] = taken
            self.album.save()
        return self.album.shots[name]

    def is_linear(self, taken: Taken) -> bool:
        return self.camera.linear or is_raw(taken.path)

    def tone_of(self, taken: Taken) -> ToneCurve:
        return self.tone or ToneCurve.named("linear" if self.is_linear(taken) else "srgb")

    def meter(
        self,
        name: str,
        start: Exposure,
        prepare: Callable[[], object],
        percentile: float = 99.9,
        target: float = 0.7,
        longest_s: float = _LONGEST_S,
    ) -> Taken:
        """The test shot that brings a percentile of the picture nearest to a linear `target`,
        without going far over."""
        shutter_s = min(start.shutter_s or _FIRST_S, longest_s)
        safe: dict[float, Taken] = {}
        over: dict[float, Taken] = {}
        for attempt in range(_METER_SHOTS if self.camera.adjustable else 1):
            wanted = dataclasses.replace(start, shutter_s=shutter_s)
            taken = self.shoot(f"meter-{name}-{attempt}", wanted, prepare)
            code = np.percentile(read_codes(taken.path, SAMPLE_PX).max(-1), percentile)
            level = float(self.tone_of(taken).decode(np.full(3, code))[1])
            given_s, clipped = taken.exposure.shutter_s or shutter_s, code >= CLIPPED_CODE
            if given_s in safe | over:  # the camera has nothing nearer
                break
            (over if clipped or level > 1.15 * target else safe)[given_s] = taken
            shutter_s = given_s * (1 / 6 if clipped else min(target / max(level, 1e-6), 16))
            if safe and over and not 1.1 * max(safe) < shutter_s < 0.9 * min(over):
                shutter_s = math.sqrt(max(safe) * min(over))  # the curve is not as assumed
            shutter_s = min(shutter_s, longest_s)
            if given_s in safe and (level > 0.7 * target or shutter_s == given_s):
                break
        return safe[max(safe)] if safe else over[min(over)]


def _put_back(camera: Camera, out: Path) -> str:
    """What the user has to be told, if anything."""
    try:
        camera.restore()
    except CameraError as error:
        return (
            f"The camera's settings were not put back ({error}): "
            f"`afterlens capture restore {out}` does that."
        )
    return ""


@contextmanager
def session(
    out: Path, result: str, camera: Camera, settings: dict[str, Any], notes: list[str]
) -> Iterator[Session]:
    """`result` is the file that marks the work as finished, and `settings` what must stay the
    same for it to continue."""
    album = Album.claim(out, result, camera.name, settings)
    camera.originals, camera.remember = album.to_restore, album.save
    try:
        camera.lock()
        yield Session(album, camera)
    except CameraError as error:
        unrestored = bool(_put_back(camera, out))
        advice = [str(error)]
        if album.shots or isinstance(error, CameraLostError):
            advice.append(f"{len(album.shots)} photographs are safe; the same command continues")
        if unrestored:
            advice.append(f"That, or `afterlens capture restore {out}`, puts the settings back")
        raise type(error)(". ".join(advice)) from None
    except BaseException as error:
        if (warning := _put_back(camera, out)) and isinstance(error, InputError):
            raise InputError(f"{error}. {warning}") from None
        raise
    notes += filter(None, [_put_back(camera, out)])


def restore(out: Path, camera: Camera) -> int:
    """Put back what a capture that was cut off had changed. Returns how many settings that was."""
    album = Album.open(out)
    if album.camera != camera.name:
        raise InputError(f"{out} was taken with {album.camera}, not {camera.name}")
    count, camera.originals, camera.remember = len(album.to_restore), album.to_restore, album.save
    camera.restore()
    return count
