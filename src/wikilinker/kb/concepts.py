"""Concepts and their stable ids."""

from collections.abc import Iterator

import numpy as np

from wikilinker.kb.statistics import ArrayName, LinkStatistics
from wikilinker.utils.arrays import Array, save_array_blocks, save_arrays
from wikilinker.utils.arrow import encode_texts
from wikilinker.utils.database import Connection, fetch_record_batches, fetch_row


def assign_concept_ids(database: Connection, first_new_id: int, is_partial: bool) -> int:
    """Create the tables `concepts` and `titles`, and return the number of ids in use.

    A concept keeps its id in `previous_concepts`, matched by page id or else by title. Ids are never reused.
    """
    database.execute(f"""
        CREATE TABLE concepts_without_ids AS
        SELECT title, page_id, revision, shard FROM scoped_pages WHERE kind = 'article'
        UNION ALL
        SELECT target, NULL, NULL, NULL FROM (
            SELECT target FROM anchor_counts
            UNION SELECT target FROM disambiguation_links
            UNION SELECT final FROM scoped_pages
        ) ANTI JOIN pages ON target = pages.title
        WHERE {is_partial} AND NOT suffix(target, '(disambiguation)');

        CREATE TABLE ids_by_page AS
        SELECT concept, page_id FROM previous_concepts SEMI JOIN concepts_without_ids USING (page_id);

        CREATE TABLE matched_concepts AS
        SELECT coalesce(ids_by_page.concept, ids_by_title.concept) AS concept, concepts_without_ids.*
        FROM concepts_without_ids
        LEFT JOIN ids_by_page USING (page_id)
        LEFT JOIN (
            SELECT concept, title FROM previous_concepts ANTI JOIN ids_by_page USING (concept)
        ) ids_by_title USING (title);
        DROP TABLE concepts_without_ids;

        CREATE TABLE concepts AS FROM matched_concepts WHERE concept IS NOT NULL
        UNION ALL
        SELECT * REPLACE (({first_new_id} - 1 + row_number() OVER (ORDER BY page_id, title))::INT AS concept)
        FROM matched_concepts WHERE concept IS NULL;
        DROP TABLE matched_concepts;

        CREATE TABLE titles AS SELECT title, concept, false AS redirect FROM concepts
        UNION ALL
        SELECT pages.title, concept, true FROM pages JOIN concepts ON final = concepts.title;
    """)
    next_id = fetch_row(database, "SELECT coalesce(max(concept) + 1, 0) AS next_id FROM concepts")["next_id"]
    return max(first_new_id, next_id)


def write_concept_arrays(database: Connection, output: LinkStatistics, id_count: int) -> None:
    """Write the page ids and titles, indexed by concept id. A deleted concept has an empty title."""
    page_ids = np.zeros(id_count, np.int64)
    title_lengths = np.zeros(id_count, np.int64)

    def generate_title_blocks() -> Iterator[dict[str, Array]]:
        query = "SELECT concept, title, coalesce(page_id, 0) AS page_id FROM all_concepts"
        for batch in fetch_record_batches(database, query):
            concept_ids = batch["concept"].to_numpy()
            title_bytes, offsets = encode_texts(batch["title"])
            page_ids[concept_ids] = batch["page_id"].to_numpy()
            title_lengths[concept_ids] = np.diff(offsets)
            yield {ArrayName.TITLE_BYTES: title_bytes[offsets[0] : offsets[-1]]}

    save_array_blocks(output.directory, generate_title_blocks())
    title_offsets = np.cumulative_sum(title_lengths, include_initial=True)
    save_arrays(output.directory, {ArrayName.PAGE_IDS: page_ids, ArrayName.TITLE_OFFSETS: title_offsets})
