"""Aligning YAGO's entities with concepts, by Wikidata id or article URL, and mapping their classes to entity types."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.extraction.pages import Pages
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.utils.arrays import IntArray
from wikilinker.utils.database import Connection, create_parquet_views, write_parquet

# An entity under several root classes gets the type that is first in ENTITY_TYPES: a city may be an Organization too.
_TYPES_BY_ROOT_CLASS = {
    "schema:Person": "person",
    "yago:FictionalEntity": "person",
    "schema:Place": "location",
    "schema:Organization": "organization",
    "schema:Event": "event",
    "schema:CreativeWork": "work",
    "schema:Product": "product",
    "schema:Taxon": "other",
    "schema:Intangible": "other",
}
_ENTITY_SCHEMA = pa.schema(
    {"title": pa.string(), "wikidata": pa.int64(), "type": pa.uint8(), "classes": pa.list_(pa.string())}
)


def write_entities(database: Connection, output_path: Path, triple_paths: list[Path], language: str) -> None:
    """Write one row per entity that has an article: its title in `language`, Wikidata id, type id and classes."""
    if not triple_paths:
        pq.write_table(_ENTITY_SCHEMA.empty_table(), output_path)
        return
    create_parquet_views(database, triples=triple_paths)
    root_type_ids = [ENTITY_TYPES.index(name) for name in _TYPES_BY_ROOT_CLASS.values()]
    database.register("root_classes", pa.table({"class": list(_TYPES_BY_ROOT_CLASS), "type": root_type_ids}))
    database.execute(
        r"""
        CREATE TABLE articles AS SELECT subject, max(if(
            regexp_extract(object, '//([^./]+)\.wikipedia', 1) = $language,
            replace(try(url_decode(regexp_extract(object, '/wiki/([^">]+)', 1))), '_', ' '), NULL)) AS title
        FROM triples WHERE predicate IN ('schema:url', 'schema:mainEntityOfPage')
        AND regexp_matches(object, '^["<]https?://[^./]+\.wikipedia\.org/wiki/')
        AND NOT suffix(subject, '_generic_instance') GROUP BY subject
        """,
        {"language": language},
    )
    query = f"""
        WITH RECURSIVE subclass_closure(class, type) AS (
            FROM root_classes UNION
            SELECT subject, type FROM triples JOIN subclass_closure ON object = class
            WHERE predicate = 'rdfs:subClassOf'
        ), entity_types AS (
            SELECT subject, min(type) AS type, list_sort(list(DISTINCT object)) AS classes
            FROM (FROM triples WHERE predicate = 'rdf:type') SEMI JOIN articles USING (subject)
            LEFT JOIN subclass_closure ON object = class GROUP BY subject
        ), wikidata_ids AS (
            SELECT subject, min(try_cast(object[5:] AS BIGINT)) AS wikidata FROM triples
            WHERE predicate = 'owl:sameAs' AND prefix(object, 'wd:Q') GROUP BY subject
        )
        -- An article about a class, such as Singer, is a general concept.
        SELECT title, wikidata, classes, if(
            subject IN (SELECT subject FROM triples WHERE predicate = 'rdfs:subClassOf' OR object = 'rdfs:Class'),
            {ENTITY_TYPES.index("other")}, coalesce(type, 0))::UTINYINT AS type
        FROM articles LEFT JOIN entity_types USING (subject) LEFT JOIN wikidata_ids USING (subject)
    """
    write_parquet(database, query, output_path)


def align_entities(
    database: Connection, classes_path: Path, entities_path: Path, statistics: LinkStatistics, pages: Pages
) -> tuple[IntArray, IntArray]:
    """Write each concept's classes to `classes_path`. Return the type ids and Wikidata ids, 0 where unknown."""
    create_parquet_views(database, entities=entities_path, page_props=pages.page_props_path)
    statistics.create_views(database, "concepts", "titles")
    # A title that is now a redirect may belong to a merged article, so it supplies a type but no Wikidata id.
    database.execute("""
        CREATE TABLE page_items AS
        SELECT concept, wikidata FROM concepts JOIN page_props USING (page_id) WHERE wikidata > 0;
        CREATE TABLE alignments AS FROM (
            SELECT concept, wikidata, type, classes, 0 AS priority FROM entities JOIN page_items USING (wikidata)
            UNION ALL
            SELECT concept, if(redirect, NULL, wikidata), type, classes, 1 + redirect::INT
            FROM entities JOIN titles USING (title)
        ) QUALIFY row_number() OVER (PARTITION BY concept ORDER BY priority, type, classes) = 1
    """)
    write_parquet(database, "SELECT concept, classes FROM alignments ORDER BY concept", classes_path)

    def fill_array(array: IntArray, column: str, table: str) -> None:
        rows = database.execute(f"SELECT concept, {column} FROM {table} WHERE {column} > 0").fetchnumpy()
        array[rows["concept"]] = rows[column]

    type_ids = np.zeros(statistics.metadata.concept_id_count, np.uint8)
    wikidata_ids = np.zeros(len(type_ids), np.int64)
    fill_array(type_ids, "type", "alignments")
    fill_array(wikidata_ids, "wikidata", "alignments")
    fill_array(wikidata_ids, "wikidata", "page_items")  # The wiki's page_props take precedence over YAGO.
    return type_ids, wikidata_ids
