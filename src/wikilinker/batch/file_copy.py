"""A private copy of an inbox file, and the ids and fingerprints of its records.

Ledgers store the digests in this module. If their inputs change, an outbox receives processed documents again.
"""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO

import fsspec
import orjson

from wikilinker.batch.changes import Fingerprint
from wikilinker.batch.inputs import (
    FieldNames,
    InputRecord,
    MissingIdFieldFailure,
    TruncationFailure,
    has_binary_id,
    open_decompressed,
    read_input_file,
)
from wikilinker.batch.ledger import compute_key
from wikilinker.batch.listing import InboxFile
from wikilinker.linking.schema import Document, Failure, InputItem
from wikilinker.utils.records import MAX_LINE_CHARACTERS

_CONTENT_ID_DIGITS = 32


@dataclass
class FileScan:
    fingerprints: list[Fingerprint] = field(default_factory=list)
    is_truncated: bool = False
    id_field_error: str | None = None


def assign_content_id(record: InputRecord) -> InputItem:
    """Return the item of `record`. A document without an id gets a digest of its text, headline and mentions."""
    if record.has_id or isinstance(record.item, Failure):
        return record.item
    content = orjson.dumps(record.item.model_dump(exclude={"id"}), option=orjson.OPT_SORT_KEYS)
    return record.item.model_copy(update={"id": hashlib.sha256(content).hexdigest()[:_CONTENT_ID_DIGITS]})


def compute_document_key(document_id: str | int | float | None) -> int:
    """The ids 1 and "1" are one document, because a Parquet outbox stores both as "1"."""
    return compute_key("id", str(document_id))


def compute_legacy_version(item: InputItem, file_name: str) -> int:
    """Return the key of `item` in a format-1 ledger."""
    return compute_key(item.model_dump() if isinstance(item, Document) else [file_name, item.id, item.error])


class FileCopy:
    """The content of the inbox file `file_name`, which can be read repeatedly and, unlike the original, is constant."""

    def __init__(self, descriptor: int, file_name: str, fields: FieldNames) -> None:
        self._descriptor = descriptor
        self._file_name = file_name
        self._fields = fields
        with self._open() as file:
            self.content_key = compute_key(hashlib.file_digest(file, "sha256").hexdigest())

    def read_records(self) -> Iterator[InputRecord]:
        with self._open() as file:
            yield from read_input_file(file, self._file_name, self._fields)

    def scan_records(self, with_legacy_versions: bool) -> FileScan:
        scan = FileScan()
        invalid_lines: dict[int, int] = {}  # Fingerprint indexes by line number
        for index, record in enumerate(self.read_records()):
            item = record.item
            scan.is_truncated |= isinstance(item, TruncationFailure)
            if isinstance(item, MissingIdFieldFailure):
                scan.id_field_error = item.error
            if isinstance(item, Failure) and record.line_number:
                invalid_lines[record.line_number] = index
            fingerprint = self._compute_fingerprint(record)
            if with_legacy_versions:
                fingerprint = fingerprint._replace(legacy_version=self._compute_legacy_version(record))
            scan.fingerprints.append(fingerprint)
        # An invalid line is identified by its text, since its error may depend on its line number.
        for line_number, line in self._read_lines(max(invalid_lines, default=0)):
            if line_number in invalid_lines:
                fingerprint = scan.fingerprints[invalid_lines[line_number]]
                version = compute_key(self._fields, ascii(line.strip()))
                document_key = fingerprint.document_key if fingerprint.has_id else version
                scan.fingerprints[invalid_lines[line_number]] = fingerprint._replace(
                    document_key=document_key, version=version
                )
        return scan

    def _open(self) -> io.BufferedReader:
        os.lseek(self._descriptor, 0, os.SEEK_SET)
        return open(self._descriptor, "rb", closefd=False)

    def _compute_fingerprint(self, record: InputRecord) -> Fingerprint:
        item = assign_content_id(record)
        if isinstance(item, Document):
            return Fingerprint(compute_document_key(item.id), compute_key(item.model_dump()))
        content = self.content_key if record.parquet_row is None else ascii(record.parquet_row)
        version = compute_key(content, item.error)
        document_key = compute_document_key(item.id) if record.has_id else version
        return Fingerprint(document_key, version, is_valid=False, has_id=record.has_id)

    def _compute_legacy_version(self, record: InputRecord) -> int:
        item = record.item
        if has_binary_id(record, self._fields):  # Format 1 replaced a binary id with the position.
            if isinstance(item, Document):
                item = item.model_copy(update={"id": record.position_id})
            else:
                item = Failure(record.position_id, item.error)
        return compute_legacy_version(item, self._file_name)

    def _read_lines(self, line_count: int) -> Iterator[tuple[int, str]]:
        """Yield the first `line_count` lines, numbered as by `read_json_lines` and cut at its length limit."""
        if not line_count:
            return
        # The scan has already reported a truncated archive.
        with self._open() as file, suppress(EOFError):
            content: IO[bytes] = open_decompressed(file, self._file_name)
            reader = io.TextIOWrapper(content, "utf-8-sig", "surrogateescape")
            for line_number in range(1, line_count + 1):
                line = remainder = reader.readline(MAX_LINE_CHARACTERS)
                yield line_number, line
                while len(remainder) == MAX_LINE_CHARACTERS and not remainder.endswith("\n"):
                    remainder = reader.readline(MAX_LINE_CHARACTERS)


@contextmanager
def copy_inbox_file(filesystem: fsspec.AbstractFileSystem, file: InboxFile, fields: FieldNames) -> Iterator[FileCopy]:
    """Copy `file` to a temporary file without a name, which the operating system deletes even after a kill."""
    with tempfile.TemporaryFile() as temporary_file:
        with filesystem.open(file.path, "rb") as source:
            shutil.copyfileobj(source, temporary_file)
        temporary_file.flush()
        yield FileCopy(temporary_file.fileno(), file.name, fields)
