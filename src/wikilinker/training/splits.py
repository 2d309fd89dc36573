"""The held-out articles, and their disjoint splits."""

from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikilinker.extraction.pages import Pages
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import RED_LINK, LinkStatistics
from wikilinker.pipeline.stage_context import StageContext
from wikilinker.utils.database import Connection, create_parquet_views, write_parquet
from wikilinker.utils.hashing import hash_name

_MAX_ARTICLE_CHARACTERS = 60_000
_SPLIT_PERIOD = 20


class Split(Enum):
    """The remainders of a page id's hash for each purpose. No training sees a page of the gate."""

    FIRST_PASS = range(5)
    SECOND_PASS = range(5, 18)
    PAPER = range(18, 19)
    GATE = range(19, 20)


def get_split(page_id: int) -> Split:
    return next(split for split in Split if hash_name(str(page_id)) % _SPLIT_PERIOD in split.value)


class HeldOutArticles:
    """A Parquet file with each article's `concept`, `page_id`, `title`, `text` and `links`."""

    def __init__(self, context: StageContext, pages: Pages, statistics: LinkStatistics) -> None:
        self._path = context.write_temporary_table(
            "articles", lambda database, path: _write_articles(database, path, pages, statistics)
        )
        page_ids = pq.read_table(self._path, columns=["page_id"])["page_id"].to_pylist()
        self._splits = list(map(get_split, page_ids))
        self.count = len(page_ids)

    def list_rows(self, split: Split) -> list[int]:
        return [row for row, row_split in enumerate(self._splits) if row_split == split]

    def read_rows(self, rows: list[int]) -> list[dict[str, Any]]:
        return pq.read_table(self._path, use_threads=False).take(np.array(rows, int)).to_pylist()


def _write_articles(database: Connection, output_path: Path, pages: Pages, statistics: LinkStatistics) -> None:
    create_parquet_views(
        database,
        pages=pages.list_table_paths("pages"),
        links=pages.list_table_paths("links"),
        current_pages=pages.current_pages_path,
    )
    statistics.create_views(database, "concepts", "titles")
    concept_ids = KnowledgeBase(statistics).held_out_articles
    database.register("held_out_ids", pa.table({"concept": concept_ids, "position": np.arange(len(concept_ids))}))
    database.execute(f"""
        CREATE TABLE articles AS FROM concepts JOIN held_out_ids USING (concept);
        CREATE TABLE article_links AS FROM links SEMI JOIN articles USING (page_id, shard);
        CREATE TABLE targets AS FROM titles SEMI JOIN article_links ON target = title;
        CREATE TABLE texts AS SELECT page_id, left(text, {_MAX_ARTICLE_CHARACTERS}) AS text
        FROM pages SEMI JOIN articles USING (page_id, shard);
    """)
    query = f"""
        SELECT concept, page_id, title, text, coalesce(links, []) AS links
        FROM articles JOIN texts USING (page_id) LEFT JOIN (
            SELECT page_id,
                   list_sort(list(struct_pack(start, anchor, concept := coalesce(concept, {RED_LINK})))) AS links
            FROM article_links LEFT JOIN targets ON target = title
            WHERE concept IS NOT NULL OR target NOT IN (SELECT title FROM current_pages) GROUP BY page_id
        ) USING (page_id) ORDER BY position
    """
    write_parquet(database, query, output_path)
