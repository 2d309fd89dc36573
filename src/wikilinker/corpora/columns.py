"""Corpora with one token per line: AIDA-CoNLL and ZELDA."""

import re
from collections.abc import Iterator

from wikilinker.corpora.labels import GoldMention, LabelledDocument, parse_label

DOCUMENT_MARKER = "-DOCSTART-"

_DOCUMENT_START = re.compile(f"^{DOCUMENT_MARKER}", re.M)
_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")


def _decode_unicode_escapes(text: str) -> str:
    return _UNICODE_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)


def _parse_token_label(cells: list[str]) -> tuple[str, str | None]:
    """Return the BIO tag and the title of the token whose line has these `cells`."""
    match cells:
        case [_, "B" | "I" as tag, _, yago_name, *optional_cells]:  # AIDA: token, tag, mention, YAGO name, URL
            url = optional_cells[0] if optional_cells else ""
            return tag, parse_label(url or _decode_unicode_escapes(yago_name))
        case [_, _, tagged_title, *_] if tagged_title.startswith(("B-", "I-", "O-")):  # ZELDA: token, id, title
            prefix, _, label = tagged_title.partition("-")
            return "I" if prefix == "I" else "B", parse_label(label)
    return "O", None


def _parse_document(document_id: str, lines: list[str]) -> LabelledDocument:
    """Join the tokens in `lines` with spaces, and the sentences with newlines."""
    text_parts = []
    mentions: list[GoldMention] = []
    text_length = 0
    separator = ""
    previous_tag = "O"
    for line in lines:
        if not line.strip():
            separator = "\n" if text_length else ""
            continue
        is_comment = line.startswith("# ") and "\t" not in line
        if is_comment:
            continue
        cells = line.split("\t")
        token = cells[0]
        tag, title = _parse_token_label(cells)
        token_start = text_length + len(separator)
        text_length = token_start + len(token)
        text_parts.append(separator + token)
        if tag == "I" and previous_tag != "O" and mentions[-1].title == title:
            mentions[-1].end = text_length
        elif tag != "O":
            mentions.append(GoldMention(token_start, text_length, title))
        separator = " "
        previous_tag = tag
    return LabelledDocument(document_id, "".join(text_parts), mentions)


def parse_column_corpus(content: str) -> Iterator[LabelledDocument]:
    for document_number, section in enumerate(_DOCUMENT_START.split(content)[1:], 1):
        header, *lines = section.split("\n")
        yield _parse_document(header.strip(" \t()") or str(document_number), lines)
