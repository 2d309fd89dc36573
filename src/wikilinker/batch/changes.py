"""Deciding which records of an inbox file are emitted.

A record is emitted if it is new in its file and its version differs from the newest row of its id. The first condition
keeps a file that is read again from replaying its records, and the second drops duplicates.

The ledger records that are added for one fingerprint are consistent on their own, so a batch may end after any of them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wikilinker.batch.ledger import DocumentHistory, DocumentState, EmittedVersion, FileState, Ledger, compute_key


class Fingerprint(NamedTuple):
    """The digests of one record of a file."""

    document_key: int
    version: int
    is_valid: bool = True
    has_id: bool = True
    """False for an invalid record without an id, which belongs to its file and to no document."""
    legacy_version: int = 0
    """The record's key in a format-1 ledger."""


class LinkSettings(NamedTuple):
    snapshot_id: str
    key: int
    """Identifies the snapshot, options and method."""
    relink: bool


def _iterate_sequence_digests(fingerprints: Sequence[Fingerprint]) -> Iterator[int]:
    """Yield, for each fingerprint, a digest of the versions of its document up to and including it."""
    digests: dict[int, int] = {}
    for document_key, version, *_ in fingerprints:
        digests[document_key] = compute_key(digests[document_key], version) if document_key in digests else version
        yield digests[document_key]


class ChangeDetector:
    """Compares the `fingerprints` of one file with the ledger, and adds the differences to it."""

    def __init__(
        self, ledger: Ledger, file_state: FileState, fingerprints: Sequence[Fingerprint], settings: LinkSettings
    ) -> None:
        self._ledger = ledger
        self._file_state = file_state
        self._fingerprints = fingerprints
        self._settings = settings
        self._histories = ledger.get_committed_histories(file_state.file_id)
        self._sequence_digests = list(_iterate_sequence_digests(fingerprints))
        self._last_indexes = {fingerprint.document_key: index for index, fingerprint in enumerate(fingerprints)}
        self._resume_indexes = self._find_resume_indexes()
        self._keys_changed_since_legacy: set[int] = set()
        self.has_outdated_rows = False
        """Whether the file has a document whose newest row has other settings. Set by `select_records`."""

    def select_records(self) -> Iterator[bool]:
        """Yield whether to emit each record, after adding its ledger records."""
        for document_key in self._histories.keys() - self._last_indexes.keys():
            self._add_history(document_key, sequence_digest=0, last_version=0)
        for index, fingerprint in enumerate(self._fingerprints):
            is_in_legacy_ledger = self._is_in_legacy_ledger(fingerprint)
            is_new = self._advance_history(index)
            if is_new and is_in_legacy_ledger:
                self._import_legacy_row(fingerprint)
            is_change = is_new and not is_in_legacy_ledger and not self._is_newest_version(fingerprint)
            if is_change:
                self._add_row(fingerprint, self._settings.key)
            yield is_change or self._relink_if_outdated(index)

    def _find_resume_indexes(self) -> dict[int, int]:
        """Return, by document key, the index after the recorded history. A document that was edited has none."""
        resume_indexes = dict.fromkeys(self._last_indexes.keys() - self._histories.keys(), 0)
        for index, fingerprint in enumerate(self._fingerprints):
            history = self._histories.get(fingerprint.document_key)
            if history and history.sequence_digest == self._sequence_digests[index]:
                resume_indexes[fingerprint.document_key] = index + 1
        return resume_indexes

    def _advance_history(self, index: int) -> bool:
        """Add the record at `index` to the file's history, and return whether it is new in the file."""
        document_key, version, *_ = self._fingerprints[index]
        if document_key not in self._resume_indexes:
            return self._advance_edited_history(index)
        is_new = index >= self._resume_indexes[document_key]
        if is_new:
            self._add_history(document_key, self._sequence_digests[index], version)
        return is_new

    def _advance_edited_history(self, index: int) -> bool:
        """After an edit, the last record is new if it changed, and an earlier one if it was never emitted."""
        document_key, version, *_ = self._fingerprints[index]
        if index == self._last_indexes[document_key]:
            self._add_history(document_key, self._sequence_digests[index], version)
            return version != self._histories[document_key].last_version
        if self._ledger.has_version(version):
            return False
        # No sequence has the digest 0, so the history still counts as edited after a crash.
        self._histories[document_key] = self._add_history(document_key, sequence_digest=0, last_version=version)
        return True

    def _is_newest_version(self, fingerprint: Fingerprint) -> bool:
        document = self._ledger.get_document(fingerprint.document_key)
        return document is not None and document.version == fingerprint.version

    def _relink_if_outdated(self, index: int) -> bool:
        """Return whether to relink the record at `index`, which must be its document's newest version."""
        fingerprint = self._fingerprints[index]
        if not fingerprint.is_valid or index != self._last_indexes[fingerprint.document_key]:
            return False
        document = self._ledger.get_document(fingerprint.document_key)
        if document is None or document.version != fingerprint.version or document.settings_key == self._settings.key:
            return False
        if self._settings.relink:
            self._ledger.add_record(document._replace(settings_key=self._settings.key))
        else:
            self.has_outdated_rows = True
        return self._settings.relink

    def _is_in_legacy_ledger(self, fingerprint: Fingerprint) -> bool:
        """Return whether a format-1 entry covers the record. It does not cover a later return to the same version."""
        if not self._ledger.has_legacy_entries:
            return False
        if not self._ledger.has_legacy_key(fingerprint.legacy_version):
            self._keys_changed_since_legacy.add(fingerprint.document_key)
            return False
        if self._file_state.is_legacy:
            return fingerprint.document_key not in self._keys_changed_since_legacy
        return fingerprint.is_valid and self._ledger.get_document(fingerprint.document_key) is None

    def _import_legacy_row(self, fingerprint: Fingerprint) -> None:
        """Record a row that format 1 emitted. Format 1 has no options or method, so the current ones are assumed."""
        document = self._ledger.get_document(fingerprint.document_key)
        legacy_rank = self._ledger.get_legacy_rank(fingerprint.legacy_version)
        if document is None or 0 < document.legacy_rank <= legacy_rank:
            snapshot_key = compute_key(f"{fingerprint.legacy_version:016x}", self._settings.snapshot_id)
            settings_key = self._settings.key if self._ledger.has_legacy_key(snapshot_key) else 0
            self._add_row(fingerprint, settings_key, legacy_rank)

    def _add_history(self, document_key: int, sequence_digest: int, last_version: int) -> DocumentHistory:
        history = DocumentHistory(self._file_state.file_id, document_key, sequence_digest, last_version)
        self._ledger.add_record(history)
        return history

    def _add_row(self, fingerprint: Fingerprint, settings_key: int, legacy_rank: int = 0) -> None:
        self._ledger.add_record(EmittedVersion(fingerprint.version))
        if fingerprint.has_id:
            state = DocumentState(fingerprint.document_key, fingerprint.version, settings_key, legacy_rank)
            self._ledger.add_record(state)
