"""Small tables that users maintain: CSV from any spreadsheet, or JSON lines."""

import csv
import difflib
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from wikilinker.errors import DocumentError, WikilinkerError
from wikilinker.utils.records import read_json_records

MAX_TABLE_BYTES = 200_000_000
_MAX_HEADER_LINE = 20  # Titles and notes may precede the header.
_MAX_HEADER_CHARACTERS = 10_000
_DELIMITERS = ",;\t|"
_WHITESPACE = re.compile(r"[\s\0]+")
_SURROGATE = re.compile("[\ud800-\udfff]")

type Row = tuple[int, dict[str, str]]
"""A line number, and the cells by column name."""


class _Header(NamedTuple):
    delimiter: str
    line_number: int
    columns: list[str]


def read_table(path: Path, required_columns: Sequence[str], optional_columns: Sequence[str] = ()) -> list[Row]:
    """Return the rows of `path` with stripped cells. The cells of a missing optional column are empty."""
    if not path.is_file():
        raise WikilinkerError(f"{path} does not exist.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise WikilinkerError(f"{path} is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB.")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise WikilinkerError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    columns = [*required_columns, *optional_columns]
    is_json = text.lstrip().startswith("{") or path.suffix.lower() in (".jsonl", ".ndjson", ".json")
    raw_rows = _read_json_rows(path) if is_json else _read_csv_rows(path, text, required_columns, columns)
    rows = []
    for line_number, cells in raw_rows:
        _check_column_spelling(path, cells, columns)
        if missing_columns := [name for name in required_columns if name not in cells]:
            raise WikilinkerError(f"{path}, line {line_number}: the field {missing_columns[0]!r} is missing.")
        rows.append((line_number, {name: _WHITESPACE.sub(" ", cells.get(name, "")).strip() for name in columns}))
    return rows


def _check_column_spelling(path: Path, cells: dict[str, str], columns: Sequence[str]) -> None:
    for name in cells.keys() - set(columns):
        close_matches = difflib.get_close_matches(name, columns, n=1, cutoff=0.8)
        if close_matches and close_matches[0] not in cells:
            raise WikilinkerError(f"{path} has an unknown column {name!r}. If it is {close_matches[0]!r}, rename it.")


def _format_cell(value: Any) -> str:
    if isinstance(value, list):
        return "|".join(map(_format_cell, value))
    return "" if value is None else str(value)


def _read_json_rows(path: Path) -> Iterator[Row]:
    try:
        with path.open("rb") as file:
            for line_number, record in read_json_records(file):
                cells = {name: _format_cell(value) for name, value in record.items()}
                if any(map(_SURROGATE.search, cells.values())):
                    raise DocumentError(f"line {line_number} contains an unpaired surrogate")
                yield line_number, cells
    except DocumentError as error:
        raise WikilinkerError(f"{path}, {error}. Write one JSON object per line.") from None


def _normalize_columns(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _find_header(text: str, columns: Sequence[str]) -> _Header:
    """Return the line and delimiter that yield the highest number of expected `columns`."""
    headers = []
    for line_number, line in enumerate(text.split("\n", _MAX_HEADER_LINE)[:_MAX_HEADER_LINE], 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:_MAX_HEADER_CHARACTERS]], delimiter=delimiter, skipinitialspace=True))
            headers.append(_Header(delimiter, line_number, _normalize_columns(cells)))
    return max(headers, key=lambda header: len(set(header.columns) & set(columns)))


def _read_csv_rows(path: Path, text: str, required_columns: Sequence[str], columns: Sequence[str]) -> Iterator[Row]:
    header = _find_header(text, columns)
    if not set(required_columns) <= set(header.columns):
        raise WikilinkerError(f"{path} needs a header row with the columns {' and '.join(required_columns)}.")
    if duplicates := [name for name in columns if header.columns.count(name) > 1]:
        raise WikilinkerError(f"{path} has the column {duplicates[0]!r} twice.")
    body = "".join(text.split("\n", header.line_number)[header.line_number :])
    reader = csv.reader(io.StringIO(body), delimiter=header.delimiter, skipinitialspace=True, strict=True)
    empty_row = dict.fromkeys(header.columns, "")
    line_number = header.line_number + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header.columns) :]):
                raise csv.Error(f"it has more cells than the header; quote a cell that contains {header.delimiter!r}")
            is_blank = not "".join(cells).strip().strip("`")
            if not is_blank and _normalize_columns(cells) != header.columns:
                yield line_number, empty_row | dict(zip(header.columns, cells, strict=False))
            line_number = header.line_number + 1 + reader.line_num
    except csv.Error as error:
        raise WikilinkerError(f"{path}, line {line_number}: {error}.") from None
