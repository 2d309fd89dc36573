"""Reading the text and the resolved links of a page shard's articles, for models that learn from every link."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikilinker.extraction.page_shards import get_table_path
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.text.tokenizer import TokenizedBatch
from wikilinker.utils.arrays import IntArray, contains_sorted, find_equal_ranges
from wikilinker.utils.database import connect_database, create_parquet_views, fetch_column

_PAGES_PER_BATCH = 200


class ArticleBatch(NamedTuple):
    """Link n is `texts[text_ids[n]][starts[n]:ends[n]]`. Its concept id is -1 if it has no concept."""

    texts: pa.Array
    text_ids: IntArray
    starts: IntArray
    ends: IntArray
    concept_ids: IntArray

    def find_link_tokens(self, tokens: TokenizedBatch) -> tuple[IntArray, IntArray]:
        return tokens.find_token_ranges(self.text_ids, self.starts, self.ends)


EMPTY_BATCH = ArticleBatch(pa.nulls(0, pa.string()), *np.zeros((4, 0), int))  # It gives an empty shard its columns.


def read_article_batches(shard_directory: Path, kb: KnowledgeBase) -> Iterator[ArticleBatch]:
    """Yield the shard's current articles, except those that are held out for training."""
    with connect_database() as database:
        kb.statistics.create_views(database, "concepts")
        create_parquet_views(database, links=get_table_path(shard_directory, "links"))
        page_ids = fetch_column(database, "SELECT page_id FROM concepts WHERE shard = ?", [int(shard_directory.name)])
        links = database.execute("""
            SELECT page_id, start, start + length(anchor) AS "end", md5_number_lower(target) AS target
            FROM links WHERE start IS NOT NULL ORDER BY page_id, start
        """).fetchnumpy()
    page_ids = np.setdiff1d(page_ids, kb.page_ids[kb.training_articles])
    concept_ids = kb.lookup_title_hashes(links["target"])
    pages = pq.ParquetFile(get_table_path(shard_directory, "pages"))
    for batch in pages.iter_batches(_PAGES_PER_BATCH, columns=["page_id", "text"], use_threads=False):
        is_current = contains_sorted(page_ids, batch["page_id"].to_numpy()) & np.asarray(batch["text"].is_valid())
        if len(batch := batch.filter(is_current)):
            rows, text_ids = find_equal_ranges(links["page_id"], batch["page_id"].to_numpy())
            yield ArticleBatch(batch["text"], text_ids, links["start"][rows], links["end"][rows], concept_ids[rows])
