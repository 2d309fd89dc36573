"""Writing the Lucene index, with the fields of Pilz and Paass's section 3.1.

Segments are never reordered, so an array maps each Lucene document number to its concept without a call into the JVM.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from wikilinker.documents.concept_documents import read_document_shard
from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.entity_typing.concept_types import ConceptTypes, TypeReader
from wikilinker.index.jvm_lock import with_jvm_lock
from wikilinker.text.names import get_initials
from wikilinker.text.sentences import split_sentences
from wikilinker.utils.arrays import IntArray, load_array, save_arrays
from wikilinker.utils.filesystem import create_hard_links, read_json, remove_path, write_json
from wikilinker.wikitext.titles import remove_qualifier

LUCENE_DIRECTORY = "lucene"
DOCUMENT_CONCEPT_IDS = "documents"
MAX_SEGMENTS = 32  # Of a new index. Each search visits every segment.

_SEGMENT_SIZES_FILE = "segments.json"
_SHARDS_PER_SEGMENT = 5
_MAX_SUMMARY_CHARACTERS = 400
_COLUMNS = ["title", "redirects", "anchors", "text", "link_texts"]


@contextmanager
def _open_writer(index_directory: Path, language: str, allow_merges: bool = False) -> Iterator[Any]:
    """Yield an IndexWriter, and commit if the block succeeds."""
    from wikilinker.index.jvm import get_analyzer, get_lucene_class, open_directory

    config = get_lucene_class("index.IndexWriterConfig")(get_analyzer(language))
    config.setRAMBufferSizeMB(96.0)
    config.setCommitOnClose(False)
    config.setUseCompoundFile(False)  # Otherwise forceMerge rewrites a single segment only to unpack it.
    config.setMergeScheduler(get_lucene_class("index.SerialMergeScheduler")())
    if allow_merges:
        config.setMergePolicy(get_lucene_class("index.LogDocMergePolicy")())
    else:
        config.setMergePolicy(get_lucene_class("index.NoMergePolicy").INSTANCE)
    try:
        writer = get_lucene_class("index.IndexWriter")(open_directory(index_directory), config)
        try:
            yield writer
            writer.commit()
        finally:
            writer.close()
    except Exception as error:
        if "IOException" in str(error):
            raise OSError(f"Lucene could not write to {index_directory}: {str(error).splitlines()[0]}") from None
        raise


def _get_field_values(document: dict[str, Any], type_labels: list[str]) -> dict[str, str]:
    title = document["title"]
    base_title = remove_qualifier(title)
    title_words = base_title.split()
    redirects = document["redirects"] or []
    text = document["text"] or ""
    return {
        "titleLong": title,
        "title": base_title,
        "abbreviation": f"{get_initials(base_title)}\n{base_title[0]}. {title_words[-1]}"
        if len(title_words) > 1
        else "",
        "redirect": "\n".join(redirects),
        "meantBy": "\n".join(document["anchors"] or []),
        "type": "\n".join(type_labels),
        "linkText": "\n".join(document["link_texts"] or []),
        "nameWords": "\n".join([title, *redirects]),
        "context": text,
        "summary": split_sentences(text[:_MAX_SUMMARY_CHARACTERS])[0] if text else "",
    }


def _create_reusable_document() -> tuple[Any, dict[str, Any]]:
    """Return a Lucene document and its fields by name. They are reused, since creating Java objects is slow."""
    from wikilinker.index.jvm import NAME_FIELDS, get_java_class, get_lucene_class

    index_options = get_lucene_class("index.IndexOptions")
    options_by_field = dict.fromkeys([*NAME_FIELDS, "context"], index_options.DOCS_AND_FREQS)
    options_by_field |= {"nameWords": index_options.DOCS_AND_FREQS_AND_POSITIONS, "summary": index_options.NONE}
    signature = "(Ljava/lang/String;Ljava/lang/CharSequence;Lorg/apache/lucene/index/IndexableFieldType;)V"
    fields = {"id": get_lucene_class("document.IntPoint")("id", 0)}
    for name, options in options_by_field.items():
        field_type = get_lucene_class("document.FieldType")()
        field_type.setIndexOptions(options)
        field_type.setStored(name == "summary")
        empty_value = get_java_class("java.lang.String")("")
        fields[name] = get_lucene_class("document.Field")(name, empty_value, field_type, signature=signature)
    document = get_lucene_class("document.Document")()
    for field in fields.values():
        document.add(field)
    return document, fields


def group_shards_into_segments(shard_paths: list[Path]) -> list[list[Path]]:
    """Return the document shards of each segment. The segment count is even where possible, to fill two workers."""
    shard_count = len(shard_paths)
    segment_count = min(shard_count, MAX_SEGMENTS, 2 * math.ceil(shard_count / (2 * _SHARDS_PER_SEGMENT)))
    offsets = [shard_count * index // segment_count for index in range(segment_count)]
    return [shard_paths[start:end] for start, end in pairwise([*offsets, shard_count])]


def _read_field_values(shard_path: Path, types: TypeReader) -> Iterator[tuple[int, dict[str, str]]]:
    concept_ids = pq.read_table(shard_path, columns=["concept"])["concept"].to_numpy()
    classes = types.read_classes(concept_ids)
    for batch in read_document_shard(shard_path, _COLUMNS):
        for document in batch.to_pylist():
            concept_id = document["concept"]
            type_labels = [ENTITY_TYPES[types.type_ids[concept_id]] or "", *classes.get(concept_id, [])]
            yield concept_id, _get_field_values(document, type_labels)


@with_jvm_lock
def write_lucene_segment(output_directory: Path, shard_paths: list[Path], types: ConceptTypes, language: str) -> None:
    """Index the documents of `shard_paths` as one segment."""
    document, fields = _create_reusable_document()
    type_reader = TypeReader(types)
    concept_ids = []
    previous_values: dict[str, str] = {}
    with _open_writer(output_directory / LUCENE_DIRECTORY, language, allow_merges=True) as writer:
        for concept_id, values in chain.from_iterable(_read_field_values(path, type_reader) for path in shard_paths):
            fields["id"].setIntValue(concept_id)
            for name, value in values.items():
                if value != previous_values.get(name):
                    fields[name].setStringValue(value)
            writer.addDocument(document)
            concept_ids.append(concept_id)
            previous_values = values
        writer.forceMerge(1)
    save_arrays(output_directory, {DOCUMENT_CONCEPT_IDS: np.array(concept_ids, np.int32)})


@with_jvm_lock
def merge_segments(
    output_directory: Path,
    segment_directories: list[Path],
    language: str,
    base_directory: Path | None,
    deleted_ids: IntArray | None,
) -> None:
    """Combine segments into one index. In `base_directory`, their concepts and `deleted_ids` are deleted."""
    from wikilinker.index.jvm import get_lucene_class, open_directory

    index_directory = output_directory / LUCENE_DIRECTORY
    id_blocks = [load_array(directory, DOCUMENT_CONCEPT_IDS) for directory in segment_directories]
    remove_path(index_directory)
    if base_directory:
        create_hard_links(base_directory / LUCENE_DIRECTORY, index_directory)
    with _open_writer(index_directory, language) as writer:
        if deleted_ids is not None:
            writer.deleteDocuments(build_id_query(np.concatenate([deleted_ids, *id_blocks])))
        if segment_directories:
            writer.addIndexes(*(open_directory(directory / LUCENE_DIRECTORY) for directory in segment_directories))
    commit = get_lucene_class("index.SegmentInfos").readLatestCommit(open_directory(index_directory))
    segment_sizes = {commit.info(index).info.name: commit.info(index).info.maxDoc() for index in range(commit.size())}
    if base_directory:  # Lucene drops a segment when all of its documents are deleted.
        base_sizes = read_json(base_directory / _SEGMENT_SIZES_FILE)
        keep_mask = np.repeat([name in segment_sizes for name in base_sizes], list(base_sizes.values()))
        id_blocks.insert(0, load_array(base_directory, DOCUMENT_CONCEPT_IDS)[keep_mask])
    concept_ids = np.concatenate(id_blocks)
    assert len(concept_ids) == sum(segment_sizes.values())
    save_arrays(output_directory, {DOCUMENT_CONCEPT_IDS: concept_ids})
    write_json(output_directory / _SEGMENT_SIZES_FILE, segment_sizes)


def build_id_query(concept_ids: IntArray) -> Any:
    from wikilinker.index.jvm import get_lucene_class

    return get_lucene_class("document.IntPoint").newSetQuery("id", *concept_ids.tolist())
