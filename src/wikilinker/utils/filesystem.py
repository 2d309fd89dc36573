"""Atomic writes, hard links and file locks."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import platformdirs

from wikilinker.errors import WikilinkerError

TEMPORARY_NAME_PATTERN = r"\.[0-9a-f]{12}\.unfinished"


def get_cache_directory() -> Path:
    """Return the directory for files that all homes share, such as spaCy models."""
    return Path(os.environ.get("WIKILINKER_CACHE") or platformdirs.user_cache_dir("wikilinker"))


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, and flush and rename it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex[:12]}.unfinished")
    try:
        yield temporary_path
        flush_recursively(temporary_path)
        if temporary_path.is_dir():
            remove_path(path)
        temporary_path.replace(path)
        flush_to_disk(path.parent)
    finally:
        remove_path(temporary_path)


def remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def flush_recursively(path: Path) -> None:
    """Flush the file `path`, or the directory `path` and the files in it that are not hidden."""
    files = list_files(path) if path.is_dir() else []
    for flushed_path in (*files, *{file.parent for file in files} | {path}):
        flush_to_disk(flushed_path)


def read_json(path: Path) -> Any:
    return orjson.loads(path.read_bytes())


def write_json(path: Path, value: Any) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY))


def list_files(directory: Path) -> list[Path]:
    """Return the files below `directory` in sorted order, except hidden files and files in hidden directories."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return sorted(path for path in paths if not any(part.startswith(".") for part in path.relative_to(directory).parts))


def compute_directory_size(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def create_hard_links(source: Path, target: Path) -> None:
    """Hard-link the file `source`, or the files of the directory `source`, to `target`. Never modify a linked file."""
    if source.is_dir():
        for path in list_files(source):
            create_hard_links(path, target / path.relative_to(source))
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        os.link(source, target)


@contextmanager
def acquire_file_lock(path: Path, busy_message: str | None = None) -> Iterator[None]:
    """Hold an exclusive lock, which is released if the process dies.

    If another process holds it, raise a WikilinkerError with `busy_message`, or block if there is no message.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (fcntl.LOCK_NB if busy_message else 0))
        except BlockingIOError:
            raise WikilinkerError(busy_message) from None
        yield
