"""Deleting old snapshots, downloads and stage outputs."""

import fcntl
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import timedelta

from wikilinker.snapshots.home import MANIFEST_FILE, Home, Pointer, list_managed_directories
from wikilinker.snapshots.manifest import Manifest
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.utils.filesystem import remove_path

PENDING_BUILD_DAYS = 60  # How long after its last attempt an unfinished build keeps its downloads and outputs


def _is_expired(modification_time: float, keep_days: float) -> bool:
    return modification_time < time.time() - timedelta(days=keep_days).total_seconds()


def select_expired_snapshots(
    manifest_times: Mapping[str, float], pointer: Pointer, current: Manifest, keep_days: float
) -> list[str]:
    """Return the snapshots whose manifests were stored over `keep_days` ago.

    The current one, its parent, the one that it replaced, and the newest, which has the latest settings, never expire.
    """
    protected_ids = {current.id, current.parent, pointer.previous, max(manifest_times)}
    return [
        snapshot_id
        for snapshot_id, manifest_time in manifest_times.items()
        if snapshot_id not in protected_ids and _is_expired(manifest_time, keep_days)
    ]


def prune_home(home: Home, keep_days: float) -> None:
    """Delete expired snapshots that no process has open, and expired downloads and stage outputs."""
    manifest_paths = {snapshot_id: home.get_manifest_path(snapshot_id) for snapshot_id in home.list_snapshot_ids()}
    manifest_times = {snapshot_id: path.stat().st_mtime for snapshot_id, path in manifest_paths.items()}
    pointer = home.read_pointer()
    assert pointer
    for snapshot_id in select_expired_snapshots(manifest_times, pointer, Snapshot(home).manifest, keep_days):
        with manifest_paths[snapshot_id].open("r+b") as lock_file, suppress(BlockingIOError):
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            manifest_paths[snapshot_id].unlink()
    for directory in list_managed_directories(home.snapshots_directory):
        if not (directory / MANIFEST_FILE).exists():
            remove_path(directory)
    if home.pending_plan_path.exists() and not _is_expired(home.pending_plan_path.stat().st_mtime, PENDING_BUILD_DAYS):
        return
    for parent_directory in (home.download_directory, home.work_directory):
        for directory in list_managed_directories(parent_directory):
            if _is_expired(max(path.stat().st_mtime for path in (directory, *directory.iterdir())), keep_days):
                remove_path(directory)


def clear_work_directory(home: Home, keys: Collection[str] | None = None) -> None:
    """Delete the stage outputs with these `keys`, or all of them."""
    for directory in list_managed_directories(home.work_directory):
        if keys is None or any(key in directory.name for key in keys):
            remove_path(directory)
