"""Sampling each concept's inlinks, and extracting their contexts from the page shards.

This is the map side of a shuffle. Each page shard yields Arrow files in which batch n is for document shard n.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikilinker.extraction.page_shards import read_shard_rows
from wikilinker.extraction.pages import Pages
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.text.neighbor_tokens import hash_neighbor_tokens
from wikilinker.utils.arrays import IntArray
from wikilinker.utils.database import Connection, connect_database, create_parquet_views, write_parquet

MAX_ANCHOR_CONTEXTS = 40  # Per concept
CONTEXT_RADIUS = 150  # Characters on each side of an anchor
MAX_PAGE_TEXT_CHARACTERS = 10_000

CONTEXTS_FILE = "contexts.arrow"
PAGES_FILE = "pages.arrow"

_PAGE_RANK = 0  # The rank of the sample's row that represents the concept's page; inlinks have ranks from 1.
_CONTEXT_SCHEMA = pa.schema(
    dict.fromkeys(["concept", "rank", "source"], pa.int32())
    | dict.fromkeys(["left_context", "anchor", "right_context"], pa.string())
    | {"neighbor_tokens": pa.list_(pa.uint64())}
)


def sample_inlinks(
    database: Connection, output_path: Path, pages: Pages, kb: KnowledgeBase, concept_ids: IntArray
) -> None:
    """Write a seeded sample of the links to `concept_ids`, and one row for each concept's page, sorted by shard.

    Links from held-out articles are excluded, except where they are a concept's only inlink: training masks those.
    """
    create_parquet_views(database, links=pages.list_table_paths("links"))
    kb.statistics.create_views(database, "concepts", "titles")
    inlink_counts = kb.count_inlinks(concept_ids)
    database.register("selected_concepts", pa.table({"concept": concept_ids, "inlink_count": inlink_counts}))
    database.register("held_out_articles", pa.table({"concept": kb.held_out_articles}))
    database.execute(f"""
        CREATE TABLE source_pages AS
        SELECT concept AS source, shard, page_id, concept IN (FROM held_out_articles) AS is_held_out
        FROM concepts WHERE page_id > 0;
        CREATE TABLE targets AS SELECT title, concept, inlink_count = 1 AS has_single_inlink
        FROM titles JOIN selected_concepts USING (concept);

        -- A span packs the anchor's start and length. It is null for a link outside the running text.
        CREATE TABLE inlinks AS SELECT concept, source, page_id, has_single_inlink,
            (start::BIGINT << 16) + least(length(anchor), 1000) AS span
        FROM links JOIN targets ON target = title JOIN source_pages USING (shard, page_id)
        WHERE concept != source AND (has_single_inlink OR NOT is_held_out);
        DROP TABLE targets;

        CREATE TABLE first_inlinks AS SELECT concept, source, page_id, has_single_inlink, min(span) AS span
        FROM inlinks GROUP BY ALL;
        DROP TABLE inlinks;

        -- "rank + 0" prevents a top-k plan, which can't spill to disk.
        CREATE TABLE sampled_inlinks AS SELECT concept, source, span, row_number() OVER (
            PARTITION BY concept ORDER BY span IS NULL, (2654435761 + concept) * page_id % 1000003, page_id
        ) AS rank FROM first_inlinks WHERE NOT has_single_inlink QUALIFY rank + 0 <= {MAX_ANCHOR_CONTEXTS};
        INSERT INTO sampled_inlinks SELECT concept, source, span, 1 FROM first_inlinks WHERE has_single_inlink;
        INSERT INTO sampled_inlinks
        SELECT source, source, NULL, {_PAGE_RANK} FROM source_pages SEMI JOIN selected_concepts ON source = concept;
        DROP TABLE first_inlinks;
    """)
    query = """
        SELECT shard, page_id, concept, source, span >> 16 AS start, span & 65535 AS length, rank
        FROM sampled_inlinks JOIN source_pages USING (source) ORDER BY shard, concept
    """
    write_parquet(database, query, output_path)


def extract_anchor_contexts(
    output_directory: Path, shard_directory: Path, sample_path: Path, first_concept_ids: list[int]
) -> None:
    """Write one page shard's sampled contexts and pages. `first_concept_ids` has each document shard's first id."""
    output_directory.mkdir()
    sample = pq.read_table(sample_path, filters=[("shard", "=", int(shard_directory.name))], use_threads=False)
    is_page_row = sample["rank"].to_numpy() == _PAGE_RANK
    pages = read_shard_rows(shard_directory, "pages", np.unique(sample["page_id"].to_numpy()))
    page_ids = pages["page_id"].to_pylist()
    texts = dict(zip(page_ids, pages["text"].to_pylist(), strict=True))
    titles = dict(zip(page_ids, pages["title"].to_pylist(), strict=True))
    inlink_partitions = _partition_by_concept(sample.filter(~is_page_row), first_concept_ids)
    contexts = (_slice_contexts(inlinks, texts, titles) for inlinks in inlink_partitions)
    _write_partitions(output_directory / CONTEXTS_FILE, _CONTEXT_SCHEMA, contexts)

    concept_pages = _select_page_columns(output_directory, shard_directory, pages, sample.filter(is_page_row))
    page_partitions = _partition_by_concept(concept_pages, first_concept_ids)
    _write_partitions(output_directory / PAGES_FILE, concept_pages.schema, page_partitions)


def _slice_contexts(inlinks: pa.Table, texts: dict[int, str], titles: dict[int, str]) -> pa.RecordBatch:
    """Return the text around each inlink. A link outside the running text gets the start of its page."""
    starts = inlinks["start"].fill_null(0).to_pylist()
    lengths = inlinks["length"].fill_null(0).to_pylist()
    left_contexts = []
    anchors = []
    right_contexts = []
    for page_id, start, length in zip(inlinks["page_id"].to_pylist(), starts, lengths, strict=True):
        text = texts[page_id]
        end = start + length
        left_contexts.append(f"{titles[page_id]}\n{text[max(start - CONTEXT_RADIUS, 0) : start]}")
        anchors.append(text[start:end])
        right_contexts.append(text[end : end + CONTEXT_RADIUS])
    is_in_text = np.array(lengths, int) > 0
    token_hashes = hash_neighbor_tokens(left_contexts, right_contexts)
    token_offsets = np.r_[0, is_in_text.cumsum() * token_hashes.shape[1]]
    neighbor_tokens = pa.ListArray.from_arrays(token_offsets, token_hashes[is_in_text].ravel())
    id_columns = [inlinks[name].to_numpy().astype(np.int32) for name in ("concept", "rank", "source")]
    return pa.record_batch(
        [*id_columns, left_contexts, anchors, right_contexts, neighbor_tokens], schema=_CONTEXT_SCHEMA
    )


def _select_page_columns(
    spill_directory: Path, shard_directory: Path, pages: pa.Table, page_rows: pa.Table
) -> pa.RecordBatch:
    """Return the document columns that come from the page of each concept in `page_rows`, in order of concept."""
    links = read_shard_rows(shard_directory, "links", page_rows["page_id"].to_numpy(), ["page_id", "anchor"])
    with connect_database(spill_directory) as database:
        database.register("pages", pages)
        database.register("page_rows", page_rows)
        database.register("links", links)
        table = database.sql(f"""
            SELECT concept, left(text, {MAX_PAGE_TEXT_CHARACTERS}) AS text, lead_end, bold, infobox, categories,
                   link_texts
            FROM page_rows JOIN pages USING (page_id)
            LEFT JOIN (SELECT page_id, list_sort(list(anchor)) AS link_texts FROM links GROUP BY 1) USING (page_id)
            ORDER BY concept
        """).to_arrow_table()
    return pa.record_batch([column.combine_chunks() for column in table.columns], names=table.column_names)


def _partition_by_concept(table: pa.Table | pa.RecordBatch, first_concept_ids: list[int]) -> Iterator[Any]:
    offsets = [*table["concept"].to_numpy().searchsorted(first_concept_ids), len(table)]
    return (table.slice(start, end - start) for start, end in pairwise(offsets))


def _write_partitions(path: Path, schema: pa.Schema, partitions: Iterable[pa.RecordBatch]) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_file(str(path), schema, options=options) as writer:
        for partition in partitions:
            writer.write_batch(partition)


def read_partition(context_directories: list[Path], file_name: str, partition_index: int) -> pa.Table:
    """Return one document shard's rows from the outputs of `extract_anchor_contexts`."""
    batches = []
    for directory in context_directories:
        with pa.OSFile(str(directory / file_name)) as file:
            batches.append(pa.ipc.open_file(file).get_batch(partition_index))
    return pa.Table.from_batches(batches)
