"""Outputs that appear whole or not at all, and the versioned manifests inside them."""

import errno
import glob
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from imaging.errors import InputError

MAX_TEXT_BYTES = 16 * 2**20
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_PROBE_BYTES = 4096


def check_free(path: Path, needed_bytes: int = 0) -> None:
    """Before the work: refuse a path that holds anything, or where this much cannot be written."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError(f"{path} already exists: choose another name, or remove it first")
    folder = _check_writable(path)
    if needed_bytes > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{path} needs about {needed_bytes / 1e6:.3g} MB, and its disk has "
            f"{free / 1e6:.3g} MB free"
        )


def _check_writable(path: Path) -> Path:
    """Try a write in the nearest folder that exists, and return that folder."""
    folder = next(place for place in (path, *path.absolute().parents) if place.is_dir())
    try:
        if blocking := next(filter(Path.is_file, path.parents), None):
            raise InputError(f"{path} cannot be written: {blocking} is a file, not a folder")
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(bytes(_PROBE_BYTES))
            probe.write(b"\0")  # a write that is cut short says nothing, and the next one fails
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    return folder


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Libraries report a full disk each in their own way, and some not at all, so try it again."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            raise OSError(error.errno, error.strerror, str(path)) from None
        if not isinstance(error, InputError):
            _check_writable(path)
        raise
    _check_writable(path)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder that takes the name `path` once the block has succeeded."""
    check_free(path)
    path = path.resolve()
    # An empty folder that cannot be replaced, such as a container's volume, is filled instead.
    fixed = path.is_dir() and (
        path == Path.cwd() or os.path.ismount(path) or not os.access(path.parent, os.W_OK)
    )
    staging = _staging_name(path / path.name if fixed else path)
    staging.mkdir()
    try:
        with _writing(path):
            yield staging
        if fixed:  # the manifest last, since it says that the rest is there
            for part in sorted(staging.iterdir(), key=lambda part: part.suffix == ".json"):
                part.rename(path / part.name)
            return
        if path.is_dir():
            path.rmdir()  # Windows renames onto nothing but a free name
        staging.rename(path)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def check_replaceable(path: Path, overwrite: bool) -> None:
    """Before the work: refuse what `new_file` would."""
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists: choose another name, or pass --overwrite")
    _check_writable(path)


@contextmanager
def new_file(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a hidden file name that becomes `path` once the block has succeeded."""
    check_replaceable(path, overwrite)
    staging = _staging_name(path)
    try:
        with _writing(path):
            yield staging
        os.replace(staging, path)
    finally:
        staging.unlink(missing_ok=True)


def _staging_name(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name[-60:]}")


def remove_partials(path: Path) -> None:
    """Remove what a process that was killed had written towards `path`."""
    for partial in path.parent.glob(f".partial-{'?' * 8}-{glob.escape(path.name[-60:])}"):
        with suppress(FileNotFoundError):
            # A writer that still lives then loses its whole folder, and cannot publish a part.
            doomed = partial.rename(_staging_name(path))
            if doomed.is_dir():
                shutil.rmtree(doomed, ignore_errors=True)
            else:
                doomed.unlink()


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than {MAX_TEXT_BYTES >> 20} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold a JSON object")
    return content


def write_manifest(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    document = {"format": kind, "version": version, **content}
    text = json.dumps(document, indent=1, allow_nan=False, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")


def read_manifest(path: Path, kind: str, newest_version: int) -> dict[str, Any]:
    """A manifest's content. One typed by hand may leave out `format` and `version`."""
    content = read_json(path)
    found, version = content.pop("format", kind), content.pop("version", 1)
    if found != kind:
        raise InputError(f"{path} is in the format {found!r}, not {kind!r}")
    check_version(path, version, newest_version)
    return content


def check_version(path: Path, version: object, newest: int) -> None:
    whole = re.fullmatch(r"([1-9]\d{0,8})(\.0*)?", str(version).strip())
    if not whole:
        raise InputError(f"{path}: the version must be a whole number such as 1, not {version!r}")
    if int(whole[1]) > newest:
        raise InputError(
            f"{path} has format version {whole[1]} and this release reads up to {newest}: "
            "upgrade Afterlens"
        )
