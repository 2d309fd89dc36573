"""Reading documents from text, JSON-lines and Parquet files, which may be compressed.

Format-1 ledgers hash the error messages and default ids in this module. If one of them changes, an outbox with such a
ledger receives processed documents again.
"""

import io
import lzma
import os
import select
import sys
import uuid
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from fsspec.compression import compr as decompressors
from fsspec.utils import infer_compression

from wikilinker.errors import DocumentError, WikilinkerError
from wikilinker.linking.schema import MAX_TEXT_CHARACTERS, Document, Failure, InputItem
from wikilinker.utils.filesystem import list_files
from wikilinker.utils.progress import Progress
from wikilinker.utils.records import normalize_keys, read_json_lines

STDIN_ARGUMENT = "-"
DEFAULT_ID_FIELD = "id"

_PARQUET_BATCH_ROWS = 256
_UUID_BYTES = 16
_MAX_REPORTED_FIELDS = 50

type FileReader = Callable[[IO[bytes], str, FieldNames], Iterator[InputRecord]]


@dataclass(frozen=True)
class FieldNames:
    """The keys of a record's id and text."""

    id: str = DEFAULT_ID_FIELD
    text: str = "text"


@dataclass
class TruncationFailure(Failure):
    """A failure that also occurs while a valid file is still being written."""


@dataclass
class MissingIdFieldFailure(Failure):
    """No record of a file has the id field that the user specified."""


class InputRecord(NamedTuple):
    """An item, and where in its file it comes from."""

    item: InputItem
    has_id: bool = False
    """False if `item.id` is only a position in the file. The name of a text file is an id."""
    line_number: int | None = None
    parquet_row: dict[str, Any] | None = None
    position_id: str | None = None
    """The id `file:number` of a line or row."""


def _get_field(record: dict[Any, Any], normalized_record: dict[str, Any], name: str) -> Any:
    """Return the value whose key is exactly `name`, or else is `name` in any letter case, or else None."""
    return record.get(name, normalized_record.get(name.lower()))


def _is_valid_id(document_id: Any) -> bool:
    try:
        Document.from_value({"id": document_id, "text": ""})
    except DocumentError:
        return False
    return True


def validate_record(record: Any, default_id: str | None = None, fields: FieldNames | None = None) -> InputItem:
    """Return `record` as a Document, or as a Failure. A Failure has `default_id` if the record has no valid id."""
    if not isinstance(record, dict):
        return Failure(default_id, "a document must be a JSON object with a text")
    fields = fields or FieldNames()
    normalized_record = normalize_keys(record)
    text = _get_field(record, normalized_record, fields.text)
    document_id = _get_field(record, normalized_record, fields.id)
    if document_id is None:
        document_id = default_id
    try:
        if text is None:
            raise DocumentError(f"the field {fields.text!r} is missing or null")
        return Document.from_value(normalized_record | {"id": document_id, "text": text})
    except DocumentError as error:
        return Failure(document_id if _is_valid_id(document_id) else default_id, str(error))


def _has_valid_id(record: Any, fields: FieldNames) -> bool:
    document_id = _get_field(record, normalize_keys(record), fields.id) if isinstance(record, dict) else None
    return document_id is not None and _is_valid_id(document_id)


def _check_id_field(file_name: str, file_fields: Collection[str], fields: FieldNames) -> InputRecord | None:
    """Return a failure if `file_fields` lacks the id field. The default id field is optional."""
    normalized_fields = normalize_keys(dict.fromkeys(file_fields))
    if fields.id in (DEFAULT_ID_FIELD, *file_fields) or fields.id.lower() in normalized_fields or not file_fields:
        return None
    field_list = ", ".join(map(repr, list(file_fields)[:_MAX_REPORTED_FIELDS]))
    message = f"no record of {file_name} has the id field {fields.id!r} (--id-field); its fields are {field_list}"
    return InputRecord(MissingIdFieldFailure(file_name, message))


def _read_json_lines_file(file: IO[bytes], file_name: str, fields: FieldNames) -> Iterator[InputRecord]:
    file_fields: dict[str, None] = {}  # An ordered set
    for line in read_json_lines(file):
        position_id = f"{file_name}:{line.line_number}"
        if line.error is None:
            item = validate_record(line.value, position_id, fields)
        else:
            item = (TruncationFailure if line.may_be_truncated else Failure)(position_id, line.error)
        if isinstance(line.value, dict) and fields.id != DEFAULT_ID_FIELD:
            file_fields |= dict.fromkeys(line.value)
        yield InputRecord(item, _has_valid_id(line.value, fields), line.line_number, position_id=position_id)
    if failure := _check_id_field(file_name, file_fields, fields):
        yield failure


def decode_binary_id(value: bytes) -> str:
    """Return `value` as UTF-8 text if it decodes, or else as a UUID if it has 16 bytes, or else in hexadecimal."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return str(uuid.UUID(bytes=value)) if len(value) == _UUID_BYTES else value.hex()


def has_binary_id(record: InputRecord, fields: FieldNames) -> bool:
    row = record.parquet_row or {}
    return isinstance(_get_field(row, normalize_keys(row), fields.id), bytes)


def _convert_parquet_row(row: dict[str, Any], fields: FieldNames) -> dict[str, Any]:
    """Decode a binary id, drop other binary values, and convert non-JSON values, such as dates, to strings."""
    record = {}
    for column, value in row.items():
        if not isinstance(value, bytes):
            record[column] = value if isinstance(value, str | int | float | list | None) else str(value)
        elif column.strip().lower() == fields.id.strip().lower():
            record[column] = decode_binary_id(value)
    return record


def _read_parquet_file(file: IO[bytes], file_name: str, fields: FieldNames) -> Iterator[InputRecord]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    document_columns = {fields.id.strip().lower(), fields.text.strip().lower(), "headline", "mentions"}
    try:
        parquet_file = pq.ParquetFile(file)
        file_columns = parquet_file.schema_arrow.names
        if parquet_file.metadata.num_rows and (failure := _check_id_field(file_name, file_columns, fields)):
            yield failure
            return
        columns = [column for column in file_columns if column.strip().lower() in document_columns]
        batches = parquet_file.iter_batches(_PARQUET_BATCH_ROWS, columns=columns)
        rows = (row for batch in batches for row in batch.to_pylist())
        for row_number, row in enumerate(rows, 1):
            record = _convert_parquet_row(row, fields)
            position_id = f"{file_name}:{row_number}"
            item = validate_record(record, position_id, fields)
            yield InputRecord(item, _has_valid_id(record, fields), parquet_row=row, position_id=position_id)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        yield InputRecord(TruncationFailure(file_name, f"this is not a whole Parquet file ({error})"))


def _read_text_file(file: IO[bytes], file_name: str, fields: FieldNames) -> Iterator[InputRecord]:
    try:
        # One character over the limit is enough for validation to reject the text.
        text = io.TextIOWrapper(file, "utf-8-sig", newline="").read(MAX_TEXT_CHARACTERS + 1)
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        yield InputRecord(Failure(file_name, "the file is not UTF-8 text"), has_id=True)
    else:
        yield InputRecord(validate_record({"text": text}, file_name), has_id=True)


# A file with any other suffix is one text document.
_READERS_BY_SUFFIX: dict[str, FileReader] = {
    ".jsonl": _read_json_lines_file,
    ".ndjson": _read_json_lines_file,
    ".parquet": _read_parquet_file,
}


def _select_reader(file_name: str, is_compressed: bool) -> FileReader:
    uncompressed_name = file_name.rpartition(".")[0] if is_compressed else file_name
    readers = (reader for suffix, reader in _READERS_BY_SUFFIX.items() if uncompressed_name.lower().endswith(suffix))
    return next(readers, _read_text_file)


def open_decompressed(file: IO[bytes], file_name: str) -> IO[bytes]:
    return decompressors[infer_compression(file_name)](file, mode="rb")


def read_input_file(file: IO[bytes], file_name: str, fields: FieldNames) -> Iterator[InputRecord]:
    """Yield the documents of `file`. The suffixes of `file_name` determine the format and the compression.

    The default id is `file_name`, with a line or row number if the format has several documents per file.
    """
    compression = infer_compression(file_name)
    if compression == "zip":
        yield InputRecord(Failure(file_name, "a zip archive must be unpacked first"))
        return
    read_records = _select_reader(file_name, is_compressed=bool(compression))
    try:
        yield from read_records(open_decompressed(file, file_name), file_name, fields)
    except (EOFError, lzma.LZMAError, zlib.error, OSError) as error:
        if not compression:
            raise
        yield InputRecord(TruncationFailure(file_name, f"the file is truncated or damaged ({error})"))


def find_input_files(paths: list[str]) -> list[Path | None]:
    """Return the files at `paths`, with each directory expanded recursively. None represents standard input."""
    input_files: list[Path | None] = []
    for argument in paths:
        path = Path(argument)
        if argument == STDIN_ARGUMENT:
            input_files.append(None)
        elif path.is_dir():
            input_files.extend(list_files(path))
        elif path.exists():
            input_files.append(path)
        else:
            raise WikilinkerError(f"{argument} does not exist. To link a text itself, use --text.")
    return input_files


def is_stdin_ready() -> bool:
    """Return whether a read from standard input would not block."""
    if sys.stdin.closed:
        return True
    readable_files, _, _ = select.select([sys.stdin], [], [], 0)
    return bool(readable_files)


def escape_file_name(file_name: str) -> str:
    """Return `file_name` with a backslash escape for each byte that is not valid UTF-8."""
    return os.fsencode(file_name).decode(errors="backslashreplace")


def _read_local_file(path: Path, fields: FieldNames, progress: Progress) -> Iterator[InputItem]:
    file_name = escape_file_name(str(path))
    reported_offset = 0
    try:
        with path.open("rb") as file:
            for record in read_input_file(file, file_name, fields):
                yield record.item
                if not file.closed and file.seekable():
                    offset = file.tell()
                    progress.add_completed(offset - reported_offset)
                    reported_offset = offset
    except OSError as error:
        yield Failure(file_name, f"the file can't be read ({error.strerror})")


def read_input_files(paths: list[Path | None], fields: FieldNames) -> Iterator[InputItem]:
    """Yield the documents of `paths` in order, and log the progress in bytes. An unreadable file is one Failure."""
    total_bytes = 0 if None in paths else sum(path.stat().st_size for path in paths if path)
    progress = Progress("link", total_bytes)
    for path in paths:
        if path is None:
            yield from (record.item for record in _read_json_lines_file(sys.stdin.buffer, "stdin", fields))
        else:
            yield from _read_local_file(path, fields, progress)
