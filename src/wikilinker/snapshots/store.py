"""The snapshots directory of a home or of an object store. Both have the same layout."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson

from wikilinker.errors import WikilinkerError
from wikilinker.snapshots.home import MANIFEST_FILE, POINTER_FILE, SNAPSHOTS_DIRECTORY, Home, Pointer
from wikilinker.snapshots.manifest import FileEntry, Manifest, parse_manifest
from wikilinker.snapshots.retention import prune_home, select_expired_snapshots
from wikilinker.utils.filesystem import create_hard_links, write_atomically
from wikilinker.utils.hashing import compute_checksum
from wikilinker.utils.storage import is_local_filesystem, open_filesystem

_ETAGS_FILE = "etags.json"  # In an object store: each file's ETag at the time when its checksum was verified

type FileInfo = dict[str, Any]


class SnapshotStore:
    """File names are relative to the snapshots directory."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.filesystem, root = open_filesystem(location)
        self.home = Home(Path(root)) if is_local_filesystem(self.filesystem) else None
        self.root = f"{root}/{SNAPSHOTS_DIRECTORY}"

    def read_file(self, name: str) -> bytes | None:
        try:
            return self.filesystem.cat_file(f"{self.root}/{name}")
        except FileNotFoundError:
            return None

    def read_pointer(self) -> Pointer | None:
        content = self.read_file(POINTER_FILE)
        return Pointer.from_json(content, f"{self.root}/{POINTER_FILE}") if content is not None else None

    def read_manifest(self, snapshot_id: str) -> Manifest | None:
        content = self.read_file(f"{snapshot_id}/{MANIFEST_FILE}")
        return parse_manifest(content, snapshot_id) if content is not None else None

    def list_manifests(self) -> list[Manifest]:
        """Return the manifests that can be read."""
        paths = self.filesystem.ls(self.root, detail=False) if self.filesystem.exists(self.root) else []
        manifests = []
        for name in (path.rstrip("/").rpartition("/")[2] for path in paths):
            with suppress(WikilinkerError):
                if name[:1].isdigit() and (manifest := self.read_manifest(name)):
                    manifests.append(manifest)
        return manifests

    def list_files(self, directory: str) -> dict[str, FileInfo]:
        """Return the attributes of each file below `directory`, by its path relative to `directory`."""
        infos = self.filesystem.find(f"{self.root}/{directory}", detail=True)
        return {path.removeprefix(f"{self.root}/{directory}/"): info for path, info in infos.items()}

    def record_etags(self, snapshot_id: str) -> None:
        """Record that the snapshot's objects are intact, so that later syncs need not download them to verify them."""
        if not self.home:
            etags = {name: info["ETag"] for name, info in self.list_files(snapshot_id).items() if "ETag" in info}
            self.write_file(f"{snapshot_id}/{_ETAGS_FILE}", orjson.dumps(etags))

    def list_unmodified_files(self, snapshot_id: str) -> list[str]:
        """Return the snapshot's objects whose ETags are those that `record_etags` saw."""
        etags = orjson.loads(self.read_file(f"{snapshot_id}/{_ETAGS_FILE}") or "{}")
        return [name for name, info in self.list_files(snapshot_id).items() if etags.get(name, "") == info.get("ETag")]

    def matches_entry(self, name: str, entry: FileEntry) -> bool:
        try:
            with self.filesystem.open(f"{self.root}/{name}", "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == entry.sha256
        except OSError:
            return False

    @contextmanager
    def _create_file(self, name: str) -> Iterator[Path]:
        """Yield a local path, whose content becomes the file `name` if the block succeeds."""
        if self.home:
            with write_atomically(self.home.snapshots_directory / name) as temporary_path:
                yield temporary_path
        else:
            with tempfile.TemporaryDirectory() as directory:
                yield Path(directory) / "file"
                self.filesystem.put_file(f"{directory}/file", f"{self.root}/{name}")

    def write_file(self, name: str, content: bytes) -> None:
        with self._create_file(name) as path:
            path.write_bytes(content)

    def fetch_file(self, source: SnapshotStore, name: str, sha256: str | None = None) -> None:
        with self._create_file(name) as path:
            source.filesystem.get_file(f"{source.root}/{name}", str(path))
            if sha256 and compute_checksum(path) != sha256:
                raise WikilinkerError(f"{source.root}/{name} does not match its checksum. The target was not switched.")

    def copy_existing_file(self, existing_name: str, name: str) -> None:
        """Copy a file within this store, by hard link or on the server."""
        if self.home:
            create_hard_links(self.home.snapshots_directory / existing_name, self.home.snapshots_directory / name)
        else:
            self.filesystem.cp_file(f"{self.root}/{existing_name}", f"{self.root}/{name}")

    def prune_snapshots(self, pointer: Pointer, current: Manifest, keep_days: float) -> None:
        if self.home:
            prune_home(self.home, keep_days)
            return
        manifest_times = {
            manifest.id: self.filesystem.modified(f"{self.root}/{manifest.id}/{MANIFEST_FILE}").timestamp()
            for manifest in self.list_manifests()
        }
        for snapshot_id in select_expired_snapshots(manifest_times, pointer, current, keep_days):
            self.filesystem.rm(f"{self.root}/{snapshot_id}/{MANIFEST_FILE}")
            self.filesystem.rm(f"{self.root}/{snapshot_id}", recursive=True)
