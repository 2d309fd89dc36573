"""Corpora with standoff annotations, which are in other files than the texts: Ratinov's layout, IITB and TAC KBP."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from wikilinker.corpora.labels import GoldMention, LabelledDocument, parse_label
from wikilinker.errors import DocumentError
from wikilinker.utils.filesystem import list_files

type MentionsByDocument = dict[str, list[GoldMention]]

# An annotation file's format is detected by a signature in its header.
_HEADER_BYTES = 400
_RATINOV_SIGNATURE = b"<ReferenceProblem"
_IITB_SIGNATURE = b"entityAnnotations"
_TAC_SIGNATURE = b"<kbpentlink"

_TAC_TABLE_SUFFIXES = (".tab", ".tsv", ".txt", "")
_TAC_QUERY = re.compile(r"""<query\s+id=["'](.*?)["']\s*>(.*?)</query>""", re.S)
_TAC_LOCATION = re.compile(r"(?P<document>.+):(?P<start>\d+)-(?P<inclusive_end>\d+)")


def _read_text(path: Path) -> str:
    """Decode `path` without newline translation, which would shift offsets. Some published texts have invalid bytes."""
    return path.read_bytes().decode("utf-8", "replace")


def _read_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEADER_BYTES)


def _find_elements(content: str, tag: str) -> list[str]:
    """Return the content of each `tag` element. The published files are not well-formed XML."""
    return [element.strip() for element in re.findall(rf"<{tag}>(.*?)</{tag}>", content, re.S)]


def _get_element(content: str, tag: str) -> str:
    """Return the content of the first `tag` element, or raise an IndexError."""
    return _find_elements(content, tag)[0]


def _parse_span(annotation: str, offset_tag: str, length_tag: str) -> tuple[int, int]:
    start = int(_get_element(annotation, offset_tag))
    return start, start + int(_get_element(annotation, length_tag))


def _parse_ratinov_annotations(content: str) -> MentionsByDocument:
    mentions = []
    for annotation in _find_elements(content, "ReferenceInstance"):
        start, end = _parse_span(annotation, "Offset", "Length")
        mentions.append(GoldMention(start, end, parse_label(_get_element(annotation, "ChosenAnnotation"))))
    return {_get_element(content, "ReferenceFileName"): mentions}


def _parse_iitb_annotations(content: str) -> MentionsByDocument:
    """If a span has several annotations, the last one is used."""
    mentions_by_span: dict[str, dict[tuple[int, int], GoldMention]] = defaultdict(dict)
    for annotation in _find_elements(content, "annotation"):
        document_id = _get_element(annotation, "docName")
        start, end = _parse_span(annotation, "offset", "length")
        label = html.unescape("".join(_find_elements(annotation, "wikiName")))
        mentions_by_span[document_id][start, end] = GoldMention(start, end, parse_label(label))
    return {document_id: list(mentions.values()) for document_id, mentions in mentions_by_span.items()}


def _read_tac_titles(path: Path) -> dict[str, str]:
    """Return the title of each entity id, from a table that is delimited by tabs, commas or semicolons."""
    titles = {}
    for line in path.read_text("utf-8-sig").splitlines():
        match re.split("[\t,;]", line, maxsplit=1):
            case [entity_id, remainder]:
                titles[entity_id.strip('" ')] = remainder.partition("\t")[0].strip('" ')
    return titles


def _find_tac_span(query: str, name: str, text: str) -> tuple[int, int]:
    """Return the span of `name` in `text`: at the offsets in `query`, or else at its first occurrence."""
    start_elements = _find_elements(query, "beg")
    start = int(start_elements[0]) if start_elements else text.find(name)
    # <end> is inclusive, except in the 2011 corpus, so the length of `name` takes precedence.
    if not start_elements or text.startswith(name, start):
        return start, start + len(name)
    return start, int(_get_element(query, "end")) + 1


class _TacReader:
    """Reads queries with a table of links (2009-2014), or a table of mentions (2015)."""

    def __init__(self, titles_path: Path | None, paths: list[Path], text_paths: dict[str, Path]) -> None:
        if not titles_path:
            raise DocumentError("TAC KBP's ids are not titles. Pass a table of ids and titles with --tac-titles")
        self._titles = _read_tac_titles(titles_path)
        self._text_paths = text_paths
        table_paths = [path for path in paths if path.suffix in _TAC_TABLE_SUFFIXES and not path.samefile(titles_path)]
        lines = (line for path in table_paths for line in _read_text(path).splitlines())
        self._rows = [line.split("\t") for line in lines if "\t" in line]

    def _create_mention(self, start: int, end: int, entity_id: str, entity_type: str | None) -> GoldMention:
        if entity_id.startswith("NIL"):
            return GoldMention(start, end, None, nil_cluster=entity_id, type=entity_type)
        if entity_id not in self._titles:
            raise DocumentError(f"the table of titles lacks the id {entity_id}")
        return GoldMention(start, end, parse_label(self._titles[entity_id]), type=entity_type)

    def parse_queries(self, content: str) -> MentionsByDocument:
        links_by_query_id = {query_id: link for query_id, *link in self._rows}
        mentions = defaultdict(list)
        for query_id, query in _TAC_QUERY.findall(content):
            name = html.unescape(_get_element(query, "name"))
            document_id = _get_element(query, "docid")
            if query_id not in links_by_query_id or document_id not in self._text_paths:
                raise DocumentError(f"query {query_id} has no link, or its document {document_id} is missing")
            start, end = _find_tac_span(query, name, _read_text(self._text_paths[document_id]))
            entity_id, *optional_cells = links_by_query_id[query_id]
            entity_type = optional_cells[0] if optional_cells else None
            mentions[document_id].append(self._create_mention(start, end, entity_id, entity_type))
        return mentions

    def parse_mention_table(self) -> MentionsByDocument:
        mentions = defaultdict(list)
        for row in self._rows:
            match row:
                case [_, _, _, location, entity_id, entity_type, *_] if span := _TAC_LOCATION.fullmatch(location):
                    start = int(span["start"])
                    end = int(span["inclusive_end"]) + 1
                    mentions[span["document"]].append(self._create_mention(start, end, entity_id, entity_type))
        return mentions


def read_standoff_corpus(
    directory: Path, tac_titles_path: Path | None, annotation_path: Path | None = None
) -> Iterator[LabelledDocument]:
    """Read `annotation_path`, or else every annotation file in `directory`. Texts may be anywhere in `directory`."""
    paths = list_files(directory)
    headers = {path: _read_header(path) for path in paths}
    # Ratinov's annotation files have the same names as their texts.
    candidate_paths = [path for path in paths if _RATINOV_SIGNATURE not in headers[path]]
    text_paths = {path.stem: path for path in candidate_paths} | {path.name: path for path in candidate_paths}
    mentions_by_document: MentionsByDocument = {}
    for path in [annotation_path] if annotation_path else paths:
        try:
            if _RATINOV_SIGNATURE in headers[path]:
                mentions_by_document |= _parse_ratinov_annotations(_read_text(path))
            elif _IITB_SIGNATURE in headers[path]:
                mentions_by_document |= _parse_iitb_annotations(_read_text(path))
            elif _TAC_SIGNATURE in headers[path]:
                mentions_by_document |= _TacReader(tac_titles_path, paths, text_paths).parse_queries(_read_text(path))
        except DocumentError:  # A subclass of ValueError
            raise
        except IndexError, ValueError:
            raise DocumentError(f"an entry in {path.name} lacks its document, offset, length or label") from None
    if tac_titles_path and not mentions_by_document:
        mentions_by_document = _TacReader(tac_titles_path, paths, text_paths).parse_mention_table()
    for document_id, mentions in sorted(mentions_by_document.items()):
        if document_id not in text_paths:
            raise DocumentError(f"the text {document_id} is missing")
        yield LabelledDocument(document_id, _read_text(text_paths[document_id]), mentions)
