"""Listing the files of an inbox, with the attributes that reveal a modification or a rename."""

import ctypes
import os
import stat
import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from wikilinker.batch.inputs import FieldNames, escape_file_name
from wikilinker.batch.ledger import compute_key
from wikilinker.errors import WikilinkerError
from wikilinker.utils.progress import logger
from wikilinker.utils.storage import is_local_filesystem, open_filesystem

_TEMPORARY_SUFFIXES = (".tmp", ".part", ".partial", ".crdownload", ".filepart", "~")
_HIDDEN_PREFIXES = (".", "_")

# The names that fsspec's implementations use
_ETAG_ATTRIBUTES = ("ETag", "etag")
_TIME_ATTRIBUTES = ("mtime", "LastModified", "last_modified", "updated", "created")

# From statx(2), which `os` has only since Python 3.15
_statx = getattr(ctypes.CDLL(None), "statx", None)
_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_STRUCT = struct.Struct("=I76xqI164x")  # stx_mask, and the seconds and nanoseconds of stx_btime


@dataclass(frozen=True)
class InboxFile:
    path: str
    name: str
    """The path relative to the inbox."""
    size: int
    modified_at: float
    identity: int
    """A digest that a rename preserves, or 0 if the file system provides none."""
    signature: int
    """A digest that changes whenever the file must be read again."""


def _get_birth_time(path: str, status: os.stat_result) -> float | None:
    """Return when the local file `path` was created, or None if its file system does not record that."""
    buffer = ctypes.create_string_buffer(_STATX_STRUCT.size)
    if _statx and _statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, buffer) == 0:
        mask, seconds, nanoseconds = _STATX_STRUCT.unpack(buffer.raw)
        return seconds + nanoseconds / 1e9 if mask & _STATX_BTIME else None
    return getattr(status, "st_birthtime", None)


def _get_modification_time(info: dict[str, Any]) -> float:
    times = (info.get(name) for name in _TIME_ATTRIBUTES)
    time = next((time for time in times if isinstance(time, datetime | int | float)), 0)
    return time.timestamp() if isinstance(time, datetime) else time


def _resolve_root(location: str) -> str:
    filesystem, root = open_filesystem(location)
    return os.path.realpath(root) if is_local_filesystem(filesystem) else root


class InboxDirectory:
    """The inbox at `location`. It may contain the outbox, whose files are ignored."""

    def __init__(self, location: str, outbox_location: str, fields: FieldNames) -> None:
        self.filesystem, _ = open_filesystem(location)
        self.is_local = is_local_filesystem(self.filesystem)
        self._root = _resolve_root(location)
        self._outbox_root = _resolve_root(outbox_location)
        self._fields = fields
        self.key = compute_key(escape_file_name(self._root))
        if not self._has_root():
            raise WikilinkerError(f"The inbox {location} does not exist.")
        if self.is_local and not Path(self._root).is_dir():
            raise WikilinkerError(f"The inbox {location} is not a directory.")
        if f"{self._root}/".startswith(f"{self._outbox_root}/"):
            raise WikilinkerError("The inbox must not be the outbox or a subdirectory of it.")

    def list_files(self) -> list[InboxFile]:
        """Return the input files, least recently modified first, and then by name."""
        listing = self.filesystem.find(self._root, detail=True)
        files = [
            self.stat_local_file(path) if self.is_local else self._describe_object(path, info)
            for path, info in listing.items()
            if not self._is_ignored(path)
        ]
        return sorted(filter(None, files), key=lambda file: (file.modified_at, file.name))

    def stat_local_file(self, path: str) -> InboxFile | None:
        """Return None unless `path` is a regular file or a symbolic link to one."""
        with suppress(OSError):  # A deleted file, or a symbolic link that is dangling or cyclic
            status = Path(path).stat()
            if stat.S_ISREG(status.st_mode):
                # The inode of a deleted file is reused at once, so it does not identify a file on its own.
                identity = compute_key(status.st_ino, _get_birth_time(path, status) or status.st_mtime)
                # Unlike mtime, ctime cannot be restored after a write.
                attributes = [status.st_ino, status.st_mtime, status.st_ctime_ns]
                return self._create_file(path, status.st_size, status.st_mtime, identity, attributes)
        logger.info("%s is ignored, because it is not a regular file", self._get_name(path))
        return None

    def _describe_object(self, path: str, info: dict[str, Any]) -> InboxFile:
        etag = next((info[name] for name in _ETAG_ATTRIBUTES if info.get(name)), None)
        identity = compute_key(self.key, etag) if etag else 0
        attributes = [etag, *map(info.get, _TIME_ATTRIBUTES)]
        return self._create_file(path, info["size"], _get_modification_time(info), identity, attributes)

    def _create_file(self, path: str, size: int, modified_at: float, identity: int, attributes: list[Any]) -> InboxFile:
        name = self._get_name(path)
        signature = compute_key(self.key, name, self._fields, size, attributes)
        return InboxFile(path, name, size, modified_at, identity, signature)

    def _has_root(self) -> bool:
        """Return whether the inbox exists. In an object store an empty inbox has no key, so its bucket suffices."""
        bucket = self._root.partition("/")[0]
        return self.filesystem.exists(self._root) or (not self.is_local and self.filesystem.exists(bucket))

    def _get_name(self, path: str) -> str:
        return escape_file_name(path.removeprefix(f"{self._root}/"))

    def _is_ignored(self, path: str) -> bool:
        is_hidden = any(not part or part.startswith(_HIDDEN_PREFIXES) for part in self._get_name(path).split("/"))
        return is_hidden or path.endswith(_TEMPORARY_SUFFIXES) or path.startswith(f"{self._outbox_root}/")
