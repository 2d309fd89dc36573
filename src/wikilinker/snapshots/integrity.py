"""Comparing a snapshot's files with the sizes and checksums in its manifest."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from wikilinker.errors import WikilinkerError
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.utils.hashing import compute_checksum
from wikilinker.utils.progress import Progress


def find_corrupt_files(snapshot: Snapshot) -> list[str]:
    """Return the names of the files that are missing, unreadable, or differ from their checksums."""
    entries = snapshot.manifest.files
    progress = Progress("verify", sum(entry.size for entry in entries.values()))

    def is_corrupt(name: str) -> bool:
        try:
            return compute_checksum(snapshot.path / name) != entries[name].sha256
        except OSError:
            return True
        finally:
            progress.add_completed(entries[name].size)

    return filter_concurrently(is_corrupt, list(entries))


def filter_concurrently(predicate: Callable[[str], bool], names: Sequence[str]) -> list[str]:
    """Return the `names` that satisfy `predicate`, on one thread per core. Hashing releases the GIL."""
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        return [name for name, is_selected in zip(names, pool.map(predicate, names), strict=True) if is_selected]


def verify_snapshot(snapshot: Snapshot) -> None:
    if corrupt_files := find_corrupt_files(snapshot):
        raise WikilinkerError(
            f"Snapshot {snapshot.id} is corrupt. These files are missing or differ from their checksums: "
            f"{', '.join(corrupt_files)}. `wikilinker build` repairs a home, and so does `wikilinker sync` from an "
            "intact copy."
        )
