"""The output formats of `link`."""

import csv
import io
from collections.abc import Callable
from typing import Any, NamedTuple

from wikilinker.linking.schema import ROW_COLUMNS, Document, Failure, InputItem, Link, OutputItem, Result
from wikilinker.rendering.page import embed_document, render_page_frame
from wikilinker.rendering.text import format_table, replace_control_characters
from wikilinker.utils.records import encode_json_lines

_CSV_COLUMNS = [*ROW_COLUMNS, "error"]
_TABLE_COLUMNS = ("Span", "Mention", "Title", "Type", "Confidence")
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_CONTROL_PREFIXES = ("\t", "\r")


class OutputFormat(NamedTuple):
    """The output is `head`, then the text that `render` returns for each document, then `tail`."""

    render: Callable[[InputItem, OutputItem], str]
    head: str = ""
    tail: str = ""


def _render_json_line(item: InputItem, result: OutputItem) -> str:
    return encode_json_lines([result]).decode()


def _escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to a `cell` that a spreadsheet would evaluate as a formula."""
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_PREFIXES) or cell.startswith(_CONTROL_PREFIXES)):
        return "'" + cell
    return cell


def _render_csv_rows(item: InputItem, result: OutputItem) -> str:
    rows = result.to_rows() if isinstance(result, Result) else [{"id": result.id, "error": result.error}]
    buffer = io.StringIO()
    csv.writer(buffer).writerows([_escape_formula(row.get(column)) for column in _CSV_COLUMNS] for row in rows)
    return buffer.getvalue()


def _build_table_row(link: Link) -> tuple[str, ...]:
    title = link.title or "(none)"
    if link.overridden:
        title += " (override)"
    return f"{link.start}-{link.end}", link.text, title, link.type or "", f"{link.confidence:.2f}"


def _render_table(item: InputItem, result: OutputItem) -> str:
    heading = "" if result.id is None else replace_control_characters(result.id) + "\n"
    if isinstance(result, Failure):
        body = f"Error: {replace_control_characters(result.error)}\n"
    elif result.mentions:
        body = format_table(_TABLE_COLUMNS, map(_build_table_row, result.mentions))
    else:
        body = "No mentions.\n"
    return f"{heading}{body}\n"


def _render_html(item: InputItem, result: OutputItem) -> str:
    return embed_document(item.text if isinstance(item, Document) else "", result)


_TEXT_FORMATS = {
    "jsonl": OutputFormat(_render_json_line),
    "table": OutputFormat(_render_table),
    "csv": OutputFormat(_render_csv_rows, head=",".join(_CSV_COLUMNS) + "\r\n"),
}


def get_output_format(name: str) -> OutputFormat:
    if name == "html":
        head, tail = render_page_frame(is_interactive=False)
        return OutputFormat(_render_html, head, tail)
    return _TEXT_FORMATS[name]
