"""An outbox, which receives each batch of rows exactly once.

A batch's files are staged, then its ledger entry is written, and then the files are published. The ledger entry is the
commit point: after a crash, staged files that have an entry are published, and the others are deleted. The outbox
never reads published files, so users may remove them.

Existing outboxes contain the directory names, file names and columns in this module, so they must not change.
"""

import io
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from posixpath import basename
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from wikilinker.batch.ledger import Ledger, LedgerRecord, encode_ledger_entry
from wikilinker.linking.schema import Result
from wikilinker.utils.arrow import derive_arrow_type
from wikilinker.utils.filesystem import acquire_file_lock, flush_to_disk, get_cache_directory
from wikilinker.utils.hashing import compute_digest
from wikilinker.utils.records import encode_json_lines
from wikilinker.utils.storage import is_local_filesystem, open_filesystem

# Spark, Arrow and Hive skip names that start with an underscore.
LEDGER_DIRECTORY = "_wikilinker/done"
STAGING_DIRECTORY = "_wikilinker/staged"
LOCK_FILE = "_wikilinker/lock"
REJECTS_DIRECTORY = "_rejects"

# A staged file is named "<batch id>.<format>.<suffix>".
_RESULTS_SUFFIX = "results"
_REJECTS_SUFFIX = "rejects"
_STAGED_LEDGER_FILE = "ledger"

# A ledger entry is named "<batch id><suffix>", and a format-1 entry has no suffix. Batch ids sort in commit order.
_ENTRY_SUFFIX = ".npz"
_COMPACTED_ENTRY_SUFFIX = ".compacted.npz"  # Supersedes all earlier entries, except those of format 1
_BATCH_TIME_FORMAT = "%Y%m%dT%H%M%S%f"
_MAX_LEDGER_ENTRIES = 200  # A ledger with more entries is compacted into one.

_PARQUET_SCHEMA = pa.schema(
    [
        *derive_arrow_type(Result),
        ("version", pa.string()),
        ("source", pa.string()),
        ("linked_at", pa.timestamp("us", "UTC")),
    ]
)

type Row = dict[str, Any]


def _encode_parquet(rows: list[Row]) -> bytes:
    table = pa.Table.from_pylist([row | {"id": str(row["id"])} for row in rows], _PARQUET_SCHEMA)
    buffer = io.BytesIO()
    pq.write_table(table, buffer, compression="zstd")
    return buffer.getvalue()


def _encode_json_lines(rows: list[Row]) -> bytes:
    return encode_json_lines(row | {"linked_at": row["linked_at"].isoformat(timespec="microseconds")} for row in rows)


def _get_batch_id(path: str) -> str:
    return basename(path).partition(".")[0]


def _parse_batch_time(path: str) -> datetime:
    return datetime.strptime(basename(path).partition("-")[0], _BATCH_TIME_FORMAT).replace(tzinfo=UTC)


@contextmanager
def open_outbox(location: str, output_format: Literal["jsonl", "parquet"]) -> Iterator[Outbox]:
    """Lock the outbox at `location`. An object store has no locks, so its lock file is in the cache directory."""
    filesystem, root = open_filesystem(location)
    if is_local_filesystem(filesystem):
        lock_path = Path(root, LOCK_FILE)
    else:
        lock_path = get_cache_directory() / "outboxes" / compute_digest(root)
    with acquire_file_lock(lock_path, f"Another run is writing to {location}."):
        yield Outbox(location, output_format)


class Outbox:
    """An outbox and its `ledger`. The constructor recovers from a crash, so it needs the lock of `open_outbox`."""

    def __init__(self, location: str, output_format: Literal["jsonl", "parquet"]) -> None:
        self._filesystem, self.root = open_filesystem(location)
        self._is_local = is_local_filesystem(self._filesystem)
        self._output_format = output_format
        self._ledger_directory = f"{self.root}/{LEDGER_DIRECTORY}"
        self._staging_directory = f"{self.root}/{STAGING_DIRECTORY}"

        # File managers and synchronisation tools leave files such as .DS_Store.
        entry_paths = sorted(path for path in self._filesystem.find(self._ledger_directory) if _get_batch_id(path))
        self._last_timestamp = _parse_batch_time(entry_paths[-1]) if entry_paths else datetime.fromtimestamp(0, UTC)
        self._recover_staged_files(committed_batch_ids=set(map(_get_batch_id, entry_paths)))
        self.ledger = self._load_ledger(entry_paths)

    def generate_timestamp(self) -> datetime:
        """Return the current time, or a later one if that is needed to exceed every timestamp in the outbox."""
        self._last_timestamp = max(datetime.now(UTC), self._last_timestamp + timedelta(microseconds=1))
        return self._last_timestamp

    def commit_batch(self, results: list[Row], rejects: list[Row], ledger_records: list[LedgerRecord]) -> None:
        """Publish `results` and `rejects`, and store `ledger_records`, as one transaction."""
        batch_id = self._generate_batch_id()
        path_prefix = f"{self._staging_directory}/{batch_id}"
        contents_by_path = {}
        if results:
            encode_rows = _encode_parquet if self._output_format == "parquet" else _encode_json_lines
            contents_by_path[f"{path_prefix}.{self._output_format}.{_RESULTS_SUFFIX}"] = encode_rows(results)
        if rejects:
            contents_by_path[f"{path_prefix}.jsonl.{_REJECTS_SUFFIX}"] = _encode_json_lines(rejects)
        for staged_path, content in contents_by_path.items():
            self._write_file(staged_path, content)
        self._write_ledger_entry(batch_id + _ENTRY_SUFFIX, encode_ledger_entry(ledger_records))
        for staged_path in contents_by_path:
            self._publish_file(staged_path)

    def _generate_batch_id(self) -> str:
        return f"{self.generate_timestamp():{_BATCH_TIME_FORMAT}}-{uuid.uuid4().hex[:8]}"

    def _recover_staged_files(self, committed_batch_ids: set[str]) -> None:
        for staged_path in self._filesystem.find(self._staging_directory):
            if _get_batch_id(staged_path) in committed_batch_ids:
                self._publish_file(staged_path)
            else:
                self._filesystem.rm_file(staged_path)

    def _load_ledger(self, all_entry_paths: list[str]) -> Ledger:
        """Read the ledger, and compact it if it has too many entries."""
        legacy_paths = [path for path in all_entry_paths if not path.endswith(_ENTRY_SUFFIX)]
        entry_paths = [path for path in all_entry_paths if path.endswith(_ENTRY_SUFFIX)]
        # Superseded entries exist if a run crashed during a compaction.
        compacted_path = max((path for path in entry_paths if path.endswith(_COMPACTED_ENTRY_SUFFIX)), default="")
        ledger = Ledger(
            [self._filesystem.cat_file(path) for path in entry_paths if path >= compacted_path],
            [self._filesystem.cat_file(path) for path in legacy_paths],
        )
        if len(entry_paths) > _MAX_LEDGER_ENTRIES:
            self._write_ledger_entry(self._generate_batch_id() + _COMPACTED_ENTRY_SUFFIX, ledger.encode_compacted())
            self._filesystem.rm(entry_paths)
        return ledger

    def _write_ledger_entry(self, name: str, content: bytes) -> None:
        staged_path = f"{self._staging_directory}/{_STAGED_LEDGER_FILE}"
        self._write_file(staged_path, content)
        self._move_file(staged_path, f"{self._ledger_directory}/{name}")
        if self._is_local:
            flush_to_disk(Path(self._ledger_directory))

    def _publish_file(self, staged_path: str) -> None:
        batch_id, file_format, suffix = basename(staged_path).split(".")
        target_directory = f"{self.root}/{REJECTS_DIRECTORY}" if suffix == _REJECTS_SUFFIX else self.root
        self._move_file(staged_path, f"{target_directory}/{batch_id}.{file_format}")

    def _write_file(self, path: str, content: bytes) -> None:
        if self._is_local:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        self._filesystem.pipe_file(path, content)
        if self._is_local:
            flush_to_disk(Path(path))

    def _move_file(self, source_path: str, target_path: str) -> None:
        if self._is_local:
            Path(target_path).parent.mkdir(exist_ok=True)
        self._filesystem.mv(source_path, target_path)
