"""Exporting a snapshot's tables as JSON lines, Parquet or a DuckDB database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.errors import WikilinkerError
from wikilinker.extraction.pages import Pages
from wikilinker.kb.changelog import CHANGES_QUERY, create_difference_table
from wikilinker.kb.link_graph import read_edges
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.utils.database import Connection, connect_database, create_parquet_views, fetch_record_batches
from wikilinker.utils.filesystem import write_atomically

_MEMORY_BYTES = 1_500_000_000
_THREAD_COUNT = 2
_ARTICLES_PER_QUERY = 4000
_ARTICLES_PER_BATCH = 500
_ROWS_PER_BATCH = 100_000

_ARTICLES_QUERY = """
    WITH selected_articles AS (SELECT page_id, shard, title FROM concepts WHERE {in_range}),
    text_links AS (
        SELECT page_id, start, (start + length(anchor))::INT AS "end",
               coalesce(redirects.target, links.target) AS target
        FROM (FROM links WHERE {in_range} AND start IS NOT NULL) links
        SEMI JOIN selected_articles USING (page_id, shard)
        LEFT JOIN redirects ON links.target = redirects.title
    )
    SELECT page_id, selected_articles.title, text, coalesce(links, []) AS links
    FROM selected_articles JOIN (FROM pages WHERE {in_range}) USING (page_id, shard) LEFT JOIN (
        SELECT page_id, list_sort(list(struct_pack(start, "end", target))) AS links FROM text_links GROUP BY page_id
    ) USING (page_id) ORDER BY page_id
"""
_CONCEPTS_QUERY = """
    SELECT title, page_id, if(wikidata_id > 0, 'Q' || wikidata_id, NULL) AS wikidata, type, inlinks
    FROM concepts JOIN concept_attributes USING (concept)
    UNION ALL SELECT title, NULL, NULL, type, 0 FROM custom_entities ORDER BY title, page_id
"""
_ANCHORS_QUERY = """
    SELECT name AS anchor, title, count FROM surface_forms JOIN concepts USING (concept) WHERE count > 0
    ORDER BY anchor, title
"""
_LINK_GRAPH_QUERY = """
    SELECT source.title AS source, target.title AS target FROM edges
    JOIN concepts source ON edges.source = source.concept JOIN concepts target ON edges.target = target.concept
"""


def _prepare_articles(database: Connection, artifacts: SnapshotArtifacts) -> list[str]:
    pages = Pages.from_directories(artifacts.directories)
    create_parquet_views(database, pages=pages.list_table_paths("pages"), links=pages.list_table_paths("links"))
    page_ids = np.unique(artifacts.kb.page_ids)
    id_groups = np.array_split(page_ids, 1 + len(page_ids) // _ARTICLES_PER_QUERY)
    return [_ARTICLES_QUERY.format(in_range=f"page_id BETWEEN {group[0]} AND {group[-1]}") for group in id_groups]


def _prepare_concepts(database: Connection, artifacts: SnapshotArtifacts) -> list[str]:
    concept_ids = np.arange(len(artifacts.kb))
    attributes = {
        "concept": concept_ids,
        "inlinks": artifacts.kb.count_inlinks(concept_ids),
        "type": pa.array(ENTITY_TYPES).take(artifacts.types.type_ids),
        "wikidata_id": artifacts.types.wikidata_ids,
    }
    database.register("concept_attributes", pa.table(attributes))
    entities = [entity.model_dump() for entity in artifacts.custom_data.entities]
    database.register(
        "custom_entities", pa.Table.from_pylist(entities, pa.schema({"title": pa.string(), "type": pa.string()}))
    )
    return [_CONCEPTS_QUERY]


# Each function creates the views that a table needs, and returns the queries whose results form the table.
_TABLES: dict[str, Callable[[Connection, SnapshotArtifacts], list[str]]] = {
    "articles": _prepare_articles,
    "concepts": _prepare_concepts,
    "redirects": lambda *_: ["FROM redirects ORDER BY title"],
    "anchors": lambda *_: [_ANCHORS_QUERY],
}


@contextmanager
def _connect_snapshot(artifacts: SnapshotArtifacts, spill_directory: Path | None = None) -> Iterator[Connection]:
    with connect_database(spill_directory, _MEMORY_BYTES, _THREAD_COUNT) as database:
        artifacts.kb.statistics.create_views(database, "concepts", "titles", "surface_forms")
        database.execute("""
            CREATE TABLE redirects AS
            SELECT titles.title, concepts.title AS target FROM titles JOIN concepts USING (concept) WHERE redirect
        """)
        yield database


def _check_since(table: str, since: str | None) -> None:
    if (table == "changes") != bool(since):
        raise WikilinkerError("The table changes needs --since SNAPSHOT, and no other table accepts it.")


def _fetch_table(snapshot: Snapshot, table: str, since: str | None, projection: str) -> Iterator[pa.RecordBatch]:
    _check_since(table, since)
    artifacts = SnapshotArtifacts(snapshot.directories)
    batch_size = _ARTICLES_PER_BATCH if table == "articles" else _ROWS_PER_BATCH
    with _connect_snapshot(artifacts) as database:
        if since:
            create_difference_table(database, since, snapshot)
        for query in [CHANGES_QUERY] if since else _TABLES[table](database, artifacts):
            yield from fetch_record_batches(database, f"SELECT {projection} FROM ({query}) exported", batch_size)


def write_json_lines(output: IO[bytes], snapshot: Snapshot, table: str, since: str | None = None) -> None:
    for batch in _fetch_table(snapshot, table, since, "to_json(exported) || chr(10)"):
        output.write("".join(batch[0].to_pylist()).encode())


def write_table_file(path: Path, snapshot: Snapshot, table: str, since: str | None = None) -> None:
    """Write Parquet or JSON lines, according to the suffix of `path`."""
    suffix = path.suffix.lower()
    if path.is_dir() or suffix not in (".parquet", ".jsonl"):
        raise WikilinkerError(f"The output {path} must be a file whose name ends in .parquet or .jsonl.")
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        if suffix == ".jsonl":
            write_json_lines(file, snapshot, table, since)
            return
        batches = _fetch_table(snapshot, table, since, "*")
        first_batch = next(batches)
        with pq.ParquetWriter(file, first_batch.schema, compression="zstd") as writer:
            for batch in chain([first_batch], batches):
                writer.write_batch(batch)


def write_database(path: Path, snapshot: Snapshot, since: str | None = None) -> None:
    """Write a DuckDB file with the exported tables, and the link graph as the table `links` of titles."""
    _check_since("database", since)
    if path.is_dir() or path.suffix.lower() != ".duckdb":
        raise WikilinkerError(f"The output {path} must be a file whose name ends in .duckdb.")
    artifacts = SnapshotArtifacts(snapshot.directories)
    with write_atomically(path) as temporary_path, _connect_snapshot(artifacts, path.parent) as database:
        path_literal = str(temporary_path.absolute()).replace("'", "''")  # ATTACH accepts no parameter.
        database.execute(f"ATTACH '{path_literal}' AS output")
        queries_by_table = {table: prepare(database, artifacts) for table, prepare in _TABLES.items()}
        database.execute("CREATE TABLE edges (source INT, target INT)")
        for edges in read_edges(artifacts.kb.statistics):
            database.from_arrow(edges).insert_into("edges")
        for table, (first_query, *other_queries) in (queries_by_table | {"links": [_LINK_GRAPH_QUERY]}).items():
            database.execute(f"CREATE TABLE output.{table} AS {first_query}")
            for query in other_queries:
                database.execute(f"INSERT INTO output.{table} {query}")
        database.execute("DETACH output")
