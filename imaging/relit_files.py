"""A relightable picture as a folder. Needs numpy alone, so Blender opens it without a worker."""

import dataclasses
import tokenize
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from imaging.errors import InputError
from imaging.folders import read_manifest, write_manifest
from imaging.records import checked, from_record
from imaging.reflectance import PLANES, Span
from imaging.relit import Relit
from imaging.rig import rig_from_record, rig_record

MANIFEST, FIELD = "result.json", "field.npy"
FORMAT, VERSION = "afterlens.relight-result", 1


def write_relit_manifest(relit: Relit, folder: Path) -> None:
    content = {
        "rig": rig_record(relit.rig),
        "span": dataclasses.asdict(relit.span),
        "pattern_share": relit.pattern_share,
        "notes": relit.notes,
    }
    write_manifest(folder / MANIFEST, FORMAT, VERSION, content)


@contextmanager
def field_writer(
    folder: Path, height: int, width: int
) -> Iterator[Callable[[int, np.ndarray], None]]:
    """A function that stores the field's rows from a given one on, so that it is never whole in
    memory."""
    with (folder / FIELD).open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (PLANES, height, width)}
        np.lib.format.write_array_header_1_0(file, header)
        start = file.tell()

        def write(top: int, band: np.ndarray) -> None:
            for index, plane in enumerate(band):
                file.seek(start + 4 * width * (index * height + top))
                file.write(np.ascontiguousarray(plane, "<f4").data)

        yield write


def load_relit(folder: Path) -> Relit:
    """The field stays on disk, and is read as it is used."""
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not the result of `afterlens relight apply`: no {MANIFEST}")
    content = read_manifest(path, FORMAT, VERSION)
    try:
        planes = np.asarray(np.load(folder / FIELD, mmap_mode="r"))
        if (
            planes.ndim != 3
            or not planes.size
            or len(planes) != PLANES
            or planes.dtype != np.float32
        ):
            raise ValueError(f"{FIELD} must hold {PLANES} planes of 32-bit floats")
        span = from_record(Span, content["span"], "the span")
        share = checked(float, content["pattern_share"], "pattern_share")
        if not (
            abs(np.linalg.norm(span.centre) - 1) < 0.01 and 1e-6 < span.spread <= 1 and share > 0
        ):
            raise ValueError("its span or pattern_share is out of range")
        return Relit(
            rig_from_record(content["rig"]),
            span,
            planes,
            share,
            checked(tuple[str, ...], content["notes"], "notes"),
        )
    except (KeyError, TypeError, ValueError, EOFError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{folder} is damaged: {error}") from None
