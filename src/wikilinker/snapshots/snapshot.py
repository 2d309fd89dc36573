"""Opening and creating snapshots."""

import fcntl
import weakref
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from wikilinker.config import BuildConfig
from wikilinker.errors import WikilinkerError
from wikilinker.snapshots.home import MANIFEST_FILE, Home
from wikilinker.snapshots.manifest import (
    CorruptManifestError,
    FileEntry,
    Manifest,
    create_corrupt_manifest_error,
    parse_manifest,
)
from wikilinker.snapshots.migrations import get_shared_directories
from wikilinker.utils.credentials import remove_credentials
from wikilinker.utils.filesystem import (
    create_hard_links,
    list_files,
    write_atomically,
    write_json,
)
from wikilinker.utils.hashing import compute_checksum, compute_digest

_FIELDS_THAT_OUTLAST_ROLLBACK = {"mirror", "entities", "overrides", "gate_corpus", "keep_days"}


class Snapshot:
    """A published snapshot. A shared lock protects it from pruning for the lifetime of this object."""

    def __init__(self, home: Home, snapshot_id: str | None = None) -> None:
        self.home = home
        self.id = snapshot_id or home.get_current_snapshot_id() or ""
        if not self.id:
            raise WikilinkerError(f"{home.root} has no snapshot yet. Run `wikilinker build` first, or give --home.")
        if self.id not in home.list_snapshot_ids():
            if self.id == home.get_current_snapshot_id():
                raise create_corrupt_manifest_error(self.id, "the file is missing")
            raise WikilinkerError(
                f"{home.root} has no snapshot {self.id}. `wikilinker status` lists the retained ones."
            )
        self.path = home.snapshots_directory / self.id
        lock_file = (self.path / MANIFEST_FILE).open("rb")
        weakref.finalize(self, lock_file.close)
        fcntl.flock(lock_file, fcntl.LOCK_SH)
        self.manifest = parse_manifest(lock_file.read(), self.id)

    @property
    def directories(self) -> dict[str, Path]:
        """The directory from which each stage output is read, by the output's name."""
        directory_names = {name: name for name in self.manifest.stages} | get_shared_directories(self.manifest)
        return {name: self.path / directory_name for name, directory_name in directory_names.items()}

    def check_file_sizes(self) -> None:
        for name, entry in self.manifest.files.items():
            path = self.path / name
            if not path.is_file():
                defect = "is missing"
            elif (size := path.stat().st_size) != entry.size:
                defect = f"has {size:,} bytes, expected {entry.size:,}"
            else:
                continue
            raise WikilinkerError(
                f"Snapshot {self.id} is corrupt: {name} {defect}. `wikilinker build` or `sync` repairs it."
            )


def find_manifest(home: Home, snapshot_id: str) -> Manifest | None:
    """Return the snapshot's manifest, or None if it is missing or corrupt."""
    try:
        return parse_manifest(home.get_manifest_path(snapshot_id).read_bytes(), snapshot_id)
    except FileNotFoundError, CorruptManifestError:
        return None


def list_manifests(home: Home) -> list[Manifest]:
    """Return the readable manifests of the retained snapshots, newest first."""
    return [manifest for snapshot_id in home.list_snapshot_ids() if (manifest := find_manifest(home, snapshot_id))]


def generate_snapshot_id(home: Home, content: Any) -> str:
    """Return an id of a sequence number, the time and a digest of `content`. Ids sort by age."""
    last_sequence_number = max((int(path.name[:6]) for path in home.changelog_directory.glob("[0-9]*")), default=0)
    return f"{last_sequence_number + 1:06}-{datetime.now(UTC):%Y%m%dT%H%M%S}-{compute_digest(content)[:6]}"


def tabulate_snapshots(home: Home) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    """Return a header, and a row for each retained snapshot."""
    current_id = home.get_current_snapshot_id()
    rows = []
    for manifest in list_manifests(home):
        counts = (f"{manifest.counts[name]:,}" for name in ("articles", "concepts", "links"))
        rows.append(("*" if manifest.id == current_id else "", manifest.id, str(manifest.watermark), *counts))
    return ("Current", "Snapshot", "Data as of", "Articles", "Concepts", "Links"), rows


def _index_entries_by_inode(snapshot: Snapshot) -> dict[int, FileEntry]:
    paths = {snapshot.path / name: entry for name, entry in snapshot.manifest.files.items()}
    return {path.stat().st_ino: entry for path, entry in paths.items() if path.exists()}


def create_snapshot(home: Home, directories: Mapping[str, Path], manifest: Manifest, parent: Snapshot | None) -> None:
    """Hard-link `directories` into a new snapshot, atomically. Files shared with `parent` are not hashed again."""
    parent_entries = _index_entries_by_inode(parent) if parent else {}
    with write_atomically(home.snapshots_directory / manifest.id) as temporary_path:
        for name, directory in directories.items():
            create_hard_links(directory, temporary_path / name)
        entries = {}
        for path in list_files(temporary_path):
            if not (entry := parent_entries.get(path.stat().st_ino)):
                entry = FileEntry(size=path.stat().st_size, sha256=compute_checksum(path))
            entries[path.relative_to(temporary_path).as_posix()] = entry
        write_json(temporary_path / MANIFEST_FILE, manifest.model_copy(update={"files": entries}).to_json_value())


def read_recorded_config(home: Home) -> BuildConfig:
    """Return the current snapshot's settings. Those that describe no data are the latest, even after a rollback.

    If the current manifest is corrupt, the newest readable one replaces it.
    """
    if not (manifests := list_manifests(home)):
        return BuildConfig()
    current_id = home.get_current_snapshot_id()
    current = next((manifest for manifest in manifests if manifest.id == current_id), manifests[0])
    return current.config.replace_fields(**manifests[0].config.model_dump(include=_FIELDS_THAT_OUTLAST_ROLLBACK))


def get_status(home: Home) -> dict[str, Any]:
    """Return the output of `status --json`."""
    manifests = [
        orjson.loads(remove_credentials(orjson.dumps(manifest.to_json_value()).decode()))
        for manifest in list_manifests(home)
    ]
    current_id = Snapshot(home).id if home.get_current_snapshot_id() else None  # A corrupt manifest raises.
    current: dict[str, Any] = next((manifest for manifest in manifests if manifest["id"] == current_id), {})
    return {
        "home": str(home.root),
        "current": current.get("id"),
        "data_reaches": current.get("data_reaches"),
        "gaps": current.get("gaps", []),
        "paused": home.is_publishing_paused(),
        "snapshots": manifests,
    }
