"""JSON lines, and records whose keys may have any letter case."""

import io
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any, NamedTuple

import orjson

from wikilinker.errors import DocumentError

MAX_LINE_CHARACTERS = 100_000_000  # Ten times a document's limit, since escapes and mentions lengthen a line


class JsonLine(NamedTuple):
    """One line's `value`, or the `error` that prevented its parsing. Outbox ledgers hash the error text."""

    line_number: int
    value: Any = None
    error: str | None = None
    may_be_truncated: bool = False


def normalize_keys(record: Mapping[Any, Any]) -> dict[str, Any]:
    """Return `record` with stripped, lower-case keys. If keys collide, the one that is already normalised wins."""
    normalized = {str(key).strip().lower(): value for key, value in record.items()}
    return normalized | {key: record[key] for key in normalized if key in record}


def _parse_line(line: str, line_number: int) -> JsonLine:
    try:
        if "\0" in line:
            raise UnicodeError
        return JsonLine(line_number, json.loads(line.removeprefix("\ufeff").encode()))
    except UnicodeError:
        message = f"line {line_number} is not UTF-8 text"
    except (ValueError, RecursionError) as error:
        message = f"line {line_number} is not valid JSON: {getattr(error, 'msg', error)}"
    return JsonLine(line_number, error=message, may_be_truncated=not line.endswith("\n"))


def read_json_lines(file: IO[bytes]) -> Iterator[JsonLine]:
    """Yield every non-blank line of `file`, valid or not."""
    reader = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")
    for line_number, line in enumerate(iter(lambda: reader.readline(MAX_LINE_CHARACTERS), ""), 1):
        if len(line) == MAX_LINE_CHARACTERS and not line.endswith("\n"):
            message = f"line {line_number} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
            yield JsonLine(line_number, error=message)
            while (remainder := reader.readline(MAX_LINE_CHARACTERS)) and not remainder.endswith("\n"):
                pass
        elif line.strip("\0 \t\n\x1a\ufeff"):
            yield _parse_line(line, line_number)


def read_json_records(file: IO[bytes]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield `(line_number, record)` with normalised keys. A line that is not a JSON object raises a DocumentError."""
    for line in read_json_lines(file):
        if line.error or not isinstance(line.value, dict):
            raise DocumentError(line.error or f"line {line.line_number} is not a JSON object")
        yield line.line_number, normalize_keys(line.value)


def encode_json_lines(records: Iterable[Any]) -> bytes:
    return b"".join(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)
