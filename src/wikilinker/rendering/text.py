"""Plain-text tables for a terminal."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

_MAX_COLUMN_WIDTH = 60
_COLUMN_SEPARATOR = "  "


def replace_control_characters(value: Any) -> str:
    """Return `str(value)` with a space for each control character, so that it has no newline or escape sequence."""
    return "".join(" " if unicodedata.category(character) == "Cc" else character for character in str(value))


def _format_cell(value: Any) -> str:
    return set_cell_size(replace_control_characters(value), _MAX_COLUMN_WIDTH).rstrip()


def _format_line(cells: list[str], widths: list[int]) -> str:
    padded_cells = map(set_cell_size, cells, widths, strict=True)
    return _COLUMN_SEPARATOR.join(padded_cells).rstrip() + "\n"


def format_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    header_cells = list(map(_format_cell, header))
    body_rows = [list(map(_format_cell, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(header_cells, *body_rows, strict=True)]
    underline_cells = ["-" * width for width in widths]
    return "".join(_format_line(cells, widths) for cells in (header_cells, underline_cells, *body_rows))
