"""The lens file: at which distance a lens is sharp after so many steps from its near end."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

from hardware.config import MAX_FOCUS_STEPS
from imaging import values
from imaging.errors import InputError
from imaging.folders import new_file, read_manifest, write_manifest
from imaging.optics import image_distance_mm
from imaging.rig_file import whole
from imaging.stack import parse_settings

FILE = "lens.json"
FORMAT, VERSION = "afterlens.lens", 1
_SETTINGS = {"focal_length_mm": values.length_mm, "step_size": whole, "home_steps": whole}
_POINT = {"steps": values.number, "focus_m": values.distance_m}


@dataclass(frozen=True)
class LensFile:
    """A step moves the lens by about one length, so between the points, and beyond them, its
    distance from the sensor is taken to be linear in steps."""

    points: tuple[tuple[float, float], ...]  # steps and metres, near to far
    focal_length_mm: float
    step_size: int = 2
    home_steps: int = 60
    name: str = ""

    def __post_init__(self) -> None:
        if len(self.points) < 2 or not (np.diff(self._table, axis=1) * [[1], [-1]] > 0).all():
            raise InputError("a lens needs two or more points, with more steps for more metres")
        counts = (*self._table[0], self.home_steps - 1)
        if self.step_size not in (1, 2, 3) or not all(0 <= n <= MAX_FOCUS_STEPS for n in counts):
            raise InputError(f"step_size is 1, 2 or 3, and steps are up to {MAX_FOCUS_STEPS}")

    @property
    def _table(self) -> np.ndarray:
        if (nearest_m := min(m for _, m in self.points)) * 1000 <= self.focal_length_mm:
            raise InputError(f"a {self.focal_length_mm:g} mm lens cannot focus at {nearest_m:g} m")
        return np.array([(s, image_distance_mm(self.focal_length_mm, m)) for s, m in self.points]).T

    def focus_m(self, steps: float) -> float:
        image_mm = float(make_interp_spline(*self._table, k=1)(steps))
        dioptres = 1000 / self.focal_length_mm - 1000 / max(image_mm, self.focal_length_mm)
        return 1 / dioptres if dioptres > 1e-6 else math.inf

    def steps(self, focus_m: float) -> int:
        """Negative where the lens cannot focus so near."""
        image_mm = image_distance_mm(self.focal_length_mm, focus_m)
        return round(float(make_interp_spline(*self._table[::-1, ::-1], k=1)(image_mm)))


def read_lens_file(path: Path) -> LensFile:
    """From the file, or from the folder that holds it."""
    path = path / FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path} does not exist: `afterlens calibrate lens` makes a lens file")
    content = read_manifest(path, FORMAT, VERSION)
    listed, name = content.pop("points", None), str(content.pop("name", None) or "")
    settings = parse_settings(content, _SETTINGS, str(path))
    if not isinstance(listed, list) or "focal_length_mm" not in settings:
        raise InputError(f"{path} needs focal_length_mm and a list of points")
    points = []
    for number, entry in enumerate(listed, 1):
        where = f"{path}: point {number}"
        point = parse_settings(entry, _POINT, where) if isinstance(entry, dict) else {}
        if len(point) < 2:
            raise InputError(f"{where} needs steps and focus_m")
        points.append((point["steps"], point["focus_m"]))
    try:
        return LensFile(tuple(sorted(points)), name=name, **settings)  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_lens_file(path: Path, lens: LensFile) -> None:
    points = [{"steps": s, "focus_m": "inf" if math.isinf(m) else m} for s, m in lens.points]
    content = {name: getattr(lens, name) for name in ("name", *_SETTINGS)} | {"points": points}
    with new_file(path) as staging:
        write_manifest(staging, FORMAT, VERSION, content)
