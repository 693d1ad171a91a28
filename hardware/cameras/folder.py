"""Any tethering program as a camera: its new files are copied, and left where they are."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

from hardware.camera import Camera, CameraError, Exposure, Keep
from imaging.picture_folders import SUFFIXES

_POLL_S, _STEADY_POLLS = 0.25, 6  # time for a file to be finished, and for its twin to follow


class WatchedFolder(Camera):
    """Its settings are its user's. They are read back from each photograph's EXIF."""

    name, video, adjustable = "Watched folder", False, False

    def __init__(self, folder: str, trigger: str | None = None, patience_s: float = 300) -> None:
        super().__init__()
        self.folder, self._trigger, self._patience_s = (
            Path(folder).expanduser(),
            trigger,
            patience_s,
        )
        if not (folder and self.folder.is_dir()):
            raise CameraError(f"{folder!r} is not a folder: name the tethering program's own")

    def _sizes(self) -> dict[Path, int]:
        """Programs often file by date, so folders inside count too."""
        sizes = {}
        for path in self.folder.rglob("[!.]*"):
            if path.suffix.lower() in SUFFIXES:
                try:
                    sizes[path] = path.stat().st_size
                except FileNotFoundError:  # renamed this instant
                    continue
        return sizes

    def _pull_trigger(self, command: str) -> None:
        try:
            words = command if os.name == "nt" else shlex.split(command)
            subprocess.run(words, check=True, capture_output=True, timeout=self._patience_s)
        except (ValueError, OSError, subprocess.SubprocessError) as error:
            raise CameraError(f"--trigger failed: {error}") from None

    def shoot(self, keep: Keep) -> None:
        stale, steady = self._sizes(), 0
        new: dict[Path, int] = {}
        if self._trigger:
            self._pull_trigger(self._trigger)
        for _ in range(int(self._patience_s / _POLL_S) + _STEADY_POLLS + 1):
            now = {path: size for path, size in self._sizes().items() if path not in stale}
            steady = steady + 1 if now == new and all(now.values()) and now else 0
            if steady == _STEADY_POLLS:
                break
            new = now
            self.wait(_POLL_S)
        else:
            raise CameraError(f"no photograph came to {self.folder} in {self._patience_s:g} s")
        if len({path.stem for path in new}) > 1:
            names = " and ".join(sorted(path.name for path in new)[:2])
            raise CameraError(f"{names} came together: take one photograph each time")
        for path in sorted(new):
            keep(path.suffix, path.read_bytes())

    def read(self, control: str) -> Any:
        return None

    def write(self, control: str, value: Any) -> None:
        raise CameraError("a watched folder has no controls")

    def lock(self) -> None:
        """Nothing can be switched off from here."""

    def expose(self, wanted: Exposure) -> Exposure:
        return Exposure()

    def close(self) -> None:
        """Nothing is held open."""
