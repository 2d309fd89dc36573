"""Copying the current snapshot between homes and object stores.

A file is renamed into position only after verification, the manifest is written after the files, and the pointer
last. A sync can therefore be killed at any time, and the next one resumes it.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, replace

from wikilinker.errors import WikilinkerError
from wikilinker.snapshots.home import CHANGELOG_DIRECTORY, MANIFEST_FILE, POINTER_FILE, Pointer
from wikilinker.snapshots.integrity import filter_concurrently
from wikilinker.snapshots.manifest import Manifest
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.snapshots.store import SnapshotStore
from wikilinker.utils.credentials import remove_credentials
from wikilinker.utils.progress import Progress
from wikilinker.utils.storage import translate_storage_errors

_SAFE_RELATIVE_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")
_CONCURRENT_TRANSFERS = 4


@dataclass
class SyncResult:
    snapshot_id: str
    transferred_bytes: int
    snapshot_bytes: int


def sync_snapshot(source_location: str, target_location: str) -> SyncResult:
    with translate_storage_errors(f"{source_location} or {target_location}"):
        source = SnapshotStore(source_location)
        target = SnapshotStore(target_location)
        pointer = source.read_pointer()
        if not pointer or not (manifest := source.read_manifest(pointer.snapshot)):
            raise WikilinkerError(f"{source_location} has no snapshot to copy.")
        if manifest.id != pointer.snapshot or not all(
            map(_SAFE_RELATIVE_PATH.fullmatch, [manifest.id, *manifest.files])
        ):
            raise WikilinkerError(f"The manifest of snapshot {pointer.snapshot} at {source_location} is corrupt.")
        _locked_snapshot = Snapshot(source.home, manifest.id) if source.home else None  # It is not pruned meanwhile.
        with target.home.acquire_write_lock() if target.home else nullcontext():
            target_pointer = _create_target_pointer(source, target, pointer)
            transferred_bytes = _copy_snapshot_files(source, target, manifest)
            _switch_snapshot(source, target, target_pointer)
            newest_manifest = max(source.list_manifests(), key=lambda other: other.id)
            target.prune_snapshots(target_pointer, manifest, newest_manifest.config.retention_days)
    return SyncResult(manifest.id, transferred_bytes, sum(entry.size for entry in manifest.files.values()))


def _create_target_pointer(source: SnapshotStore, target: SnapshotStore, source_pointer: Pointer) -> Pointer:
    """Return the target's next pointer. The source must have left the target's snapshot, by publishing or rollback."""
    if not (target_pointer := target.read_pointer()):
        return replace(source_pointer, previous=None)
    if target_pointer.snapshot == source_pointer.snapshot:
        return replace(target_pointer, generation=max(target_pointer.generation, source_pointer.generation))
    is_in_history = source.read_file(f"{CHANGELOG_DIRECTORY}/{target_pointer.snapshot}.json") is not None
    if not is_in_history or target_pointer.generation > source_pointer.generation:
        cause = "was switched later than" if is_in_history else "is newer than, or was built apart from,"
        raise WikilinkerError(
            f"Nothing was copied, because the target {target.location} (snapshot {target_pointer.snapshot}) {cause} "
            f"the source {source.location} (snapshot {source_pointer.snapshot}). The order is `sync FROM TO`, and "
            "the target must be empty or an earlier copy of the source."
        )
    return replace(source_pointer, previous=target_pointer.snapshot)


def _find_reusable_files(target: SnapshotStore, manifest: Manifest) -> tuple[set[str], dict[str, str]]:
    """Return the files of `manifest` that `target` has intact, and an intact file for other checksums of `manifest`."""
    entries = {entry.sha256: entry for entry in manifest.files.values()}
    other_manifests = [other for other in target.list_manifests() if other.id != manifest.id]
    intact_files: set[str] = set()
    names_by_checksum: dict[str, str] = {}
    for stored in [manifest, *sorted(other_manifests, key=lambda other: other.id, reverse=True)]:
        existing_names = target.list_files(stored.id)
        required_entries = {
            f"{stored.id}/{name}": entry
            for name, entry in stored.files.items()
            if name in existing_names and entry.sha256 in entries and entry.sha256 not in names_by_checksum
        }
        unmodified_names = {f"{stored.id}/{name}" for name in target.list_unmodified_files(stored.id)}

        def is_intact(name: str) -> bool:
            return name in unmodified_names or target.matches_entry(name, required_entries[name])  # noqa: B023

        for name in filter_concurrently(is_intact, list(required_entries)):
            names_by_checksum[required_entries[name].sha256] = name
            intact_files.add(name)
    return intact_files, names_by_checksum


def _copy_snapshot_files(source: SnapshotStore, target: SnapshotStore, manifest: Manifest) -> int:
    """Copy the files that are missing or corrupt at `target`, and return the bytes transferred from `source`."""
    intact_files, names_by_checksum = _find_reusable_files(target, manifest)
    entries = {f"{manifest.id}/{name}": entry for name, entry in manifest.files.items()}
    missing_files = {name: entry for name, entry in entries.items() if name not in intact_files}
    transfer_bytes = sum(entry.size for entry in missing_files.values() if entry.sha256 not in names_by_checksum)
    if target.home:
        target.home.check_free_space(transfer_bytes, "The snapshot")
    progress = Progress("sync", transfer_bytes)

    def copy_file(name: str) -> None:
        entry = missing_files[name]
        if existing_name := names_by_checksum.get(entry.sha256):
            target.copy_existing_file(existing_name, name)
        else:
            target.fetch_file(source, name, entry.sha256)
            progress.add_completed(entry.size)

    with ThreadPoolExecutor(_CONCURRENT_TRANSFERS) as pool:
        list(pool.map(copy_file, missing_files))
    target.record_etags(manifest.id)
    return transfer_bytes


def _switch_snapshot(source: SnapshotStore, target: SnapshotStore, pointer: Pointer) -> None:
    """Copy the changelog and the manifest, then write the pointer."""
    new_entries = source.list_files(CHANGELOG_DIRECTORY).keys() - target.list_files(CHANGELOG_DIRECTORY)
    for name in filter(_SAFE_RELATIVE_PATH.fullmatch, new_entries):
        target.fetch_file(source, f"{CHANGELOG_DIRECTORY}/{name}")
    manifest_name = f"{pointer.snapshot}/{MANIFEST_FILE}"
    # A manifest of format 1 may contain the mirror's password.
    content = remove_credentials((source.read_file(manifest_name) or b"").decode()).encode()
    if target.read_file(manifest_name) != content:
        target.write_file(manifest_name, content)
    target.write_file(POINTER_FILE, pointer.to_json())
