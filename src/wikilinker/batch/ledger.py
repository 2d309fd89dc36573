"""An outbox's ledger: what was emitted, and what each inbox file contained.

The ledger has one table per record type, and each field is a 64-bit integer. An entry is an `.npz` archive with the
records of one batch, as one array of shape `(field count, record count)` per table. A record replaces an earlier one
with the same key. A format-1 entry is a bare array of digests, which is only read.

Outboxes store the table names and the order of the fields, so they must not change.
"""

import io
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wikilinker.utils.arrays import HashArray, IntArray
from wikilinker.utils.hashing import compute_digest

_DTYPE = "<u8"


class DocumentState(NamedTuple):
    """The newest row of a document id."""

    document_key: int
    version: int
    settings_key: int
    """Identifies the snapshot, options and method of the row."""
    legacy_rank: int = 0
    """The version's `Ledger.get_legacy_rank` if it was imported from a format-1 entry, or else 0."""


class DocumentHistory(NamedTuple):
    """The versions of a document that one file contained when it was last read."""

    file_id: int
    document_key: int
    sequence_digest: int
    last_version: int
    """0 if the file no longer contains the document."""


class EmittedVersion(NamedTuple):
    version: int


class FileState(NamedTuple):
    """An inbox file. `file_id` stays the same when it is modified or renamed. An unknown field is 0."""

    file_id: int
    inbox_key: int
    name_key: int
    identity: int
    content_key: int = 0
    signature: int = 0
    """The `InboxFile.signature` with which the file was read to its end."""
    settings_key: int = 0
    """The settings of the newest rows of its documents, if they all have the same."""
    is_missing: bool = False
    is_legacy: bool = False
    """Whether format-1 entries may be the only record of the file's documents."""


type LedgerRecord = DocumentState | DocumentHistory | EmittedVersion | FileState


class _Table(NamedTuple):
    name: str
    field_count: int
    key_field_count: int


_TABLES: dict[type, _Table] = {
    DocumentState: _Table("documents", len(DocumentState._fields), 1),
    DocumentHistory: _Table("histories", len(DocumentHistory._fields), 2),
    EmittedVersion: _Table("versions", len(EmittedVersion._fields), 1),
    FileState: _Table("files", len(FileState._fields), 1),
}


def compute_key(*values: Any) -> int:
    """Return a 64-bit digest of JSON-serialisable `values`."""
    return int(compute_digest(*values), 16)


def _encode_tables(arrays_by_name: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays_by_name)
    return buffer.getvalue()


def encode_ledger_entry(records: Iterable[LedgerRecord]) -> bytes:
    records_by_table: dict[str, list[LedgerRecord]] = {}
    for record in records:
        records_by_table.setdefault(_TABLES[type(record)].name, []).append(record)
    return _encode_tables({name: np.array(rows, _DTYPE).T for name, rows in records_by_table.items()})


def _merge_table(entries: Sequence[bytes], table: _Table) -> HashArray:
    """Return the last record of each key in `entries`, sorted by key."""
    arrays = [np.zeros((table.field_count, 0), _DTYPE)]
    for entry in entries:
        with np.load(io.BytesIO(entry)) as archive:
            if table.name in archive:
                arrays.append(archive[table.name])
    columns = np.concatenate(arrays, axis=1)
    order = np.lexsort(columns[: table.key_field_count][::-1])  # Stable, so equal keys stay in commit order
    keys = columns[: table.key_field_count, order]
    is_last = np.ones(len(order), bool)
    is_last[:-1] = (keys[:, 1:] != keys[:, :-1]).any(axis=0)
    return np.ascontiguousarray(columns[:, order[is_last]])


def _find_range(sorted_keys: HashArray, key: int) -> range:
    """Return the indexes at which `sorted_keys` equals `key`."""
    value = np.uint64(key)
    return range(sorted_keys.searchsorted(value, "left"), sorted_keys.searchsorted(value, "right"))


class Ledger:
    """The committed `entries`, oldest first, and the records that this run adds. Tables are merged on first use."""

    def __init__(self, entries: Sequence[bytes], legacy_entries: Sequence[bytes] = ()) -> None:
        self._entries = entries
        self._legacy_entries = legacy_entries
        self._columns_by_type: dict[type, HashArray] = {}
        self._added_documents: dict[int, DocumentState] = {}
        self._added_versions: set[int] = set()
        self._pending_records: list[LedgerRecord] = []

    @property
    def has_legacy_entries(self) -> bool:
        return bool(self._legacy_entries)

    def has_legacy_key(self, key: int) -> bool:
        return self.get_legacy_rank(key) > 0

    def get_legacy_rank(self, key: int) -> int:
        """Return a number that is higher if format 1 committed `key` later, or 0 if it never did."""
        if not self.has_legacy_entries:
            return 0
        keys, ranks = self._legacy_index
        indexes = _find_range(keys, key)
        return int(ranks[indexes[-1]]) if indexes else 0

    def has_version(self, version: int) -> bool:
        return version in self._added_versions or bool(self._find_records(EmittedVersion, version))

    def get_document(self, document_key: int) -> DocumentState | None:
        added_state = self._added_documents.get(document_key)
        return added_state or next(iter(self._find_records(DocumentState, document_key)), None)

    def get_committed_histories(self, file_id: int) -> dict[int, DocumentHistory]:
        """Return the histories of a file by document key, as of the start of this run."""
        histories = self._find_records(DocumentHistory, file_id)
        return {history.document_key: history for history in histories if history.last_version}

    def get_committed_files(self) -> list[FileState]:
        """Return the state of every file, as of the start of this run."""
        return [FileState(*values) for values in self._get_columns(FileState).T.tolist()]

    def add_record(self, record: LedgerRecord) -> None:
        """Make `record` visible to this run. It is durable once a batch commits it."""
        self._pending_records.append(record)
        if isinstance(record, DocumentState):
            self._added_documents[record.document_key] = record
        elif isinstance(record, EmittedVersion):
            self._added_versions.add(record.version)

    def take_pending_records(self) -> list[LedgerRecord]:
        """Return the records that were added since the last call."""
        records, self._pending_records = self._pending_records, []
        return records

    def encode_compacted(self) -> bytes:
        """Return one entry that is equivalent to the committed entries, excluding those of format 1."""
        columns_by_type = {record_type: self._get_columns(record_type) for record_type in _TABLES}
        histories = columns_by_type[DocumentHistory]
        columns_by_type[DocumentHistory] = histories[:, histories[DocumentHistory._fields.index("last_version")] != 0]
        return _encode_tables({_TABLES[record_type].name: array for record_type, array in columns_by_type.items()})

    @cached_property
    def _legacy_index(self) -> tuple[HashArray, IntArray]:
        """The sorted keys of the format-1 entries, and their ranks."""
        key_arrays = [np.frombuffer(entry, _DTYPE) for entry in self._legacy_entries]
        keys = np.concatenate(key_arrays)
        ranks = np.arange(1, len(keys) + 1)
        # Format 1 sorted the keys when it compacted them into the first entry, so their order means nothing.
        if (key_arrays[0][1:] > key_arrays[0][:-1]).all():
            ranks[: len(key_arrays[0])] = 1
        order = keys.argsort(kind="stable")
        return keys[order], ranks[order]

    def _get_columns(self, record_type: type) -> HashArray:
        if record_type not in self._columns_by_type:
            self._columns_by_type[record_type] = _merge_table(self._entries, _TABLES[record_type])
        return self._columns_by_type[record_type]

    def _find_records[R](self, record_type: type[R], first_field: int) -> list[R]:
        columns = self._get_columns(record_type)
        indexes = _find_range(columns[0], first_field)
        return [record_type(*values) for values in columns[:, indexes.start : indexes.stop].T.tolist()]
