"""Reading the documents of an inbox that its outbox lacks."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import psutil

from wikilinker.batch.changes import ChangeDetector, LinkSettings
from wikilinker.batch.file_copy import (
    FileCopy,
    assign_content_id,
    compute_document_key,
    compute_legacy_version,
    copy_inbox_file,
)
from wikilinker.batch.file_tracking import FileTracker
from wikilinker.batch.inputs import FieldNames
from wikilinker.batch.ledger import DocumentState, Ledger, LedgerRecord
from wikilinker.batch.listing import InboxDirectory, InboxFile
from wikilinker.config import InboxConfig
from wikilinker.linking.schema import Failure, InputItem
from wikilinker.utils.progress import Progress, logger

TRUNCATION_TIMEOUT_SECONDS = 3600  # A truncated file that is unmodified for this long is rejected as corrupt.


@dataclass
class InboxEntry:
    """An item to link or reject, or None if only the ledger changes. Its batch commits `ledger_records`."""

    ledger_records: list[LedgerRecord]
    item: InputItem | None = None
    file_name: str = ""
    version: int = 0


def _list_files_open_for_writing() -> set[str]:
    """Return the local files that are open for writing, in the processes that this user may inspect."""
    paths = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            paths |= {file.path for file in process.open_files() if getattr(file, "mode", "r") != "r"}
    return paths


class InboxReader:
    """One run over an inbox. The entries must be committed in the order in which they are yielded."""

    def __init__(self, inbox: InboxDirectory, config: InboxConfig, ledger: Ledger, settings: LinkSettings) -> None:
        self._inbox = inbox
        self._config = config
        self._ledger = ledger
        self._settings = settings
        self._files = inbox.list_files()
        self._tracker = FileTracker(ledger, inbox, self._files)
        self._open_paths: set[str] = set()
        self.deferred_file_count = 0
        self.id_field_errors: list[str] = []

    def read_new_entries(self) -> Iterator[InboxEntry]:
        """Yield the entries that the outbox lacks. Files that are still being written are deferred to the next run."""
        files = self._select_files()
        # An object store creates objects atomically, but a local file is visible while it is being written.
        if self._inbox.is_local and files:
            self._wait_for_settle_period(files)
            self._open_paths = _list_files_open_for_writing()
        progress = Progress("link", sum(file.size for file in files))
        for file in files:
            yield from self._read_file(file)
            progress.add_completed(file.size)
        self._tracker.record_missing_files()
        if ledger_records := self._ledger.take_pending_records():
            yield InboxEntry(ledger_records)

    def _select_files(self) -> list[InboxFile]:
        """Return the changed files, and then those to relink, so that no superseded version is linked again."""
        changed_files, outdated_files = [], []
        for file in self._files:
            state = self._tracker.get_state(file)
            if state.signature != file.signature:
                changed_files.append(file)
            elif self._settings.relink and state.settings_key != self._settings.key:
                outdated_files.append(file)
        return changed_files + sorted(outdated_files, key=lambda file: file.name)

    def _wait_for_settle_period(self, files: list[InboxFile]) -> None:
        """Sleep until the newest file is `settle_seconds` old, but for at most `settle_seconds`."""
        settle_seconds = self._config.settle_seconds
        age_seconds = time.time() - max(file.modified_at for file in files)
        remaining_seconds = max(settle_seconds - age_seconds, 0)
        time.sleep(min(remaining_seconds, settle_seconds))

    def _read_file(self, file: InboxFile) -> Iterator[InboxEntry]:
        fields = FieldNames(self._config.id_field, self._config.text_field)
        with ExitStack() as stack:
            try:
                copy = stack.enter_context(copy_inbox_file(self._inbox.filesystem, file, fields))
            except FileNotFoundError:
                logger.info("%s was deleted or renamed during this run", file.name)
            except PermissionError:
                yield from self._reject_unreadable_file(file)
            else:
                yield from self._read_copy(file, copy)

    def _read_copy(self, file: InboxFile, copy: FileCopy) -> Iterator[InboxEntry]:
        if self._inbox.is_local and self._is_being_written(file):
            self._defer_file(file)
            return
        scan = copy.scan_records(with_legacy_versions=self._ledger.has_legacy_entries)
        if scan.is_truncated and self._inbox.is_local and time.time() - file.modified_at < TRUNCATION_TIMEOUT_SECONDS:
            self._defer_file(file)
            return
        if scan.id_field_error:
            self.id_field_errors.append(scan.id_field_error)
            return
        state = self._tracker.start_file(file, copy.content_key)
        detector = ChangeDetector(self._ledger, state, scan.fingerprints, self._settings)
        records = zip(detector.select_records(), copy.read_records(), scan.fingerprints, strict=True)
        for is_emitted, record, fingerprint in records:
            ledger_records = self._ledger.take_pending_records()
            if is_emitted:
                yield InboxEntry(ledger_records, assign_content_id(record), file.name, fingerprint.version)
            elif ledger_records:
                yield InboxEntry(ledger_records)
        self._tracker.finish_file(file, state, 0 if detector.has_outdated_rows else self._settings.key)
        yield InboxEntry(self._ledger.take_pending_records())

    def _is_being_written(self, file: InboxFile) -> bool:
        """Return whether the local `file` changed since the listing, or is open for writing."""
        return self._inbox.stat_local_file(file.path) != file or os.path.realpath(file.path) in self._open_paths

    def _defer_file(self, file: InboxFile) -> None:
        logger.info("%s is still being written, so it is deferred to the next run", file.name)
        self.deferred_file_count += 1

    def _reject_unreadable_file(self, file: InboxFile) -> Iterator[InboxEntry]:
        """Reject each version of `file` once. Its state is unchanged, so every run tries to read it."""
        failure = Failure(file.name, "there is no permission to read the file")
        document_key = compute_document_key(f"/{file.name}")  # Distinct from a text file's id, which is relative
        state = self._ledger.get_document(document_key)
        if state is None:
            is_rejected = self._ledger.has_legacy_key(compute_legacy_version(failure, file.name))
        else:
            is_rejected = state.version == file.signature
        if not is_rejected:
            self._ledger.add_record(DocumentState(document_key, file.signature, self._settings.key))
            yield InboxEntry(self._ledger.take_pending_records(), failure, file.name, file.signature)
