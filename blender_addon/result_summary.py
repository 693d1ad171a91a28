"""What the Refocus panel says of the chosen result. It is asked for at every redraw."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from imaging.errors import InputError
from imaging.folders import read_json

from . import paths


@dataclass(frozen=True)
class Summary:
    depth: str = ""
    notes: tuple[str, ...] = ()


def read(settings: Any) -> Summary:
    """Empty for a result that cannot be read; the live picture says why."""
    folder = paths.find(settings, "result")
    if not folder or not (manifest := folder / "result.json").is_file():
        return Summary()
    return _read(manifest, manifest.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read(manifest: Path, modified_ns: int) -> Summary:
    try:
        content = read_json(manifest)
        return Summary(content["depth"], tuple(map(str, content["notes"])))
    except (InputError, OSError, KeyError, TypeError):
        return Summary()
