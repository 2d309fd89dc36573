"""Reading labelled corpora as their authors publish them, and predictions. The format is detected from the content."""

import glob
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec

from wikilinker.corpora.columns import DOCUMENT_MARKER, parse_column_corpus
from wikilinker.corpora.labels import GoldMention, LabelledDocument, parse_label
from wikilinker.corpora.standoff import read_standoff_corpus
from wikilinker.errors import DocumentError, WikilinkerError
from wikilinker.linking.schema import Candidate, Document, Link, Result
from wikilinker.utils.records import normalize_keys, read_json_records

_READ_ERRORS = (EOFError, lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile, OSError)
_ARCHIVE_SUFFIX = re.compile(r"\.(tar(\.\w+)?|tgz|zip)$")
# `link` gives a document without an id the id "<file>:<line number>".
_DEFAULT_ID_PREFIX = re.compile(r"^(stdin|.*\.(jsonl|ndjson)(\.\w+)?):")


def get_corpus_name(path: Path) -> str:
    return path.resolve().name.partition(".")[0] or path.name


def read_corpus(path: Path, tac_titles_path: Path | None = None) -> list[LabelledDocument]:
    """Read a file, directory or archive. The table at `tac_titles_path` maps TAC KBP's ids to titles."""
    if not path.exists():
        raise WikilinkerError(f"The corpus {path} does not exist.")
    try:
        documents = list(_read_documents(path, tac_titles_path))
        for document in documents:
            _validate_document(document)
    except UnicodeDecodeError:
        raise WikilinkerError(f"The corpus {path} is not UTF-8 text.") from None
    except (DocumentError, *_READ_ERRORS) as error:
        raise WikilinkerError(f"Can't read the corpus {path}: {error}") from None
    if not any(document.mentions for document in documents):
        raise WikilinkerError(f"{path} has no labelled mentions in any supported format.")
    return documents


def _validate_document(document: LabelledDocument) -> None:
    try:
        Document.from_value(document.to_input())
    except DocumentError as error:
        raise DocumentError(f"in document {document.id}, {error}") from None


def _read_documents(path: Path, tac_titles_path: Path | None) -> Iterator[LabelledDocument]:
    if path.is_dir():
        yield from read_standoff_corpus(path, tac_titles_path)
    elif _ARCHIVE_SUFFIX.search(path.name):
        yield from _read_archive(path, tac_titles_path)
    else:
        yield from _read_corpus_file(path, tac_titles_path)


def _read_archive(path: Path, tac_titles_path: Path | None) -> Iterator[LabelledDocument]:
    with tempfile.TemporaryDirectory() as directory:
        if path.suffix == ".zip":
            shutil.unpack_archive(path, directory)
        else:
            shutil.unpack_archive(path, directory, filter="data")
        yield from read_standoff_corpus(Path(directory), tac_titles_path)


def _read_corpus_file(path: Path, tac_titles_path: Path | None) -> Iterator[LabelledDocument]:
    with fsspec.open(glob.escape(str(path)), "rt", compression="infer", encoding="utf-8-sig") as file:
        content = file.read().lstrip()
    if content.startswith("{"):
        for line_number, record in _read_records(path):
            with _translate_field_errors(line_number):
                document = _parse_labelled_record(record, line_number)
            yield document
    elif content.startswith(DOCUMENT_MARKER):
        yield from parse_column_corpus(content)
    elif "nif-core#" in content:
        from wikilinker.corpora.nif import parse_nif_corpus  # rdflib is slow to import.

        yield from parse_nif_corpus(content)
    elif content.startswith("<") or tac_titles_path:
        yield from read_standoff_corpus(path.parent, tac_titles_path, annotation_path=path)


def _read_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    with fsspec.open(glob.escape(str(path)), "rb", compression="infer") as file:
        yield from read_json_records(file)


@contextmanager
def _translate_field_errors(line_number: int) -> Iterator[None]:
    """Convert the exception for a missing or mistyped field to a DocumentError that names `line_number`."""
    try:
        yield
    except KeyError as error:
        raise DocumentError(f"line {line_number} lacks the field {error}") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise DocumentError(f"line {line_number} has a field of the wrong type ({error})") from None


def _parse_gold_mention(mention: dict[str, Any]) -> GoldMention:
    return GoldMention(
        start=int(mention["start"]),
        end=int(mention["end"]),
        title=parse_label(mention["title"]),
        nil_cluster=mention.get("nil_cluster"),
        type=mention.get("type"),
    )


def _parse_labelled_record(record: dict[str, Any], line_number: int) -> LabelledDocument:
    if "wikipedia_titles" in record:  # ZELDA
        labelled_spans = zip(record["index"], record["wikipedia_titles"], strict=True)
        mentions = [GoldMention(int(start), int(end), parse_label(label)) for (start, end), label in labelled_spans]
    else:
        mentions = [_parse_gold_mention(normalize_keys(mention)) for mention in record["mentions"]]
    return LabelledDocument(str(record.get("id", line_number)), record["text"], mentions, record.get("headline"))


def _parse_predicted_link(mention: dict[str, Any]) -> Link:
    confidence = mention.get("confidence")
    candidates = map(normalize_keys, mention.get("candidates") or [])
    return Link(
        start=int(mention["start"]),
        end=int(mention["end"]),
        text="",
        title=parse_label(mention["title"]),
        confidence=1.0 if confidence is None else float(confidence),
        nil_cluster=mention.get("nil_cluster"),
        candidates=[Candidate(str(candidate["title"]), score=0) for candidate in candidates],
    )


def _read_predicted_links(path: Path, document_ids: set[str]) -> dict[str, list[Link]]:
    links_by_id: dict[str, list[Link]] = {}
    for line_number, record in _read_records(path):
        document_id = str(record.get("id", line_number))
        if document_id not in document_ids:
            document_id = _DEFAULT_ID_PREFIX.sub("", document_id)
        if document_id in links_by_id:
            raise WikilinkerError(
                f"{path} has the id {document_id!r} twice. Score one corpus at a time, with distinct ids."
            )
        with _translate_field_errors(line_number):
            mentions = [] if record.get("error") else record["mentions"]
            links_by_id[document_id] = [_parse_predicted_link(normalize_keys(mention)) for mention in mentions]
    return links_by_id


def read_predictions(path: Path, documents: list[LabelledDocument]) -> list[Result]:
    """Return one result for each of `documents`, from a file in the output format of `link`.

    Records are matched by id. A document without a record has no links.
    """
    document_ids = {document.id for document in documents}
    try:
        links_by_id = _read_predicted_links(path, document_ids)
    except (ValueError, *_READ_ERRORS) as error:
        raise WikilinkerError(f"Can't read the predictions {path}: {error}") from None
    if document_ids.isdisjoint(links_by_id):
        raise WikilinkerError(
            f"No id in {path} matches a document of the corpus, whose first id is {documents[0].id!r}."
        )
    return [Result(document.id, snapshot="", mentions=links_by_id.get(document.id, [])) for document in documents]
