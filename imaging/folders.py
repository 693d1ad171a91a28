"""Outputs that appear whole or not at all, and the versioned manifests inside them."""

import glob
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from imaging.errors import InputError

MAX_TEXT_BYTES = 16 * 2**20


def check_free(path: Path) -> None:
    """Refuse a path that holds anything."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise InputError(f"{path} already exists: choose another name, or remove it first")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder that takes the name `path` once the block has succeeded."""
    check_free(path)
    path = path.resolve()
    if path == Path.cwd():
        raise InputError("the output cannot be the current folder: name a new folder inside it")
    staging = _staging_name(path)
    staging.mkdir()
    try:
        yield staging
        if path.is_dir():
            path.rmdir()  # Windows renames onto nothing but a free name
        staging.rename(path)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def new_file(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a hidden file name that becomes `path` once the block has succeeded."""
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists: choose another name, or pass --overwrite")
    staging = _staging_name(path)
    try:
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
    except (json.JSONDecodeError, RecursionError) as error:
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
    if version not in range(1, newest_version + 1):
        raise InputError(
            f"{path} has format version {version!r} and this release reads up to "
            f"{newest_version}: upgrade Afterlens"
        )
    return content
