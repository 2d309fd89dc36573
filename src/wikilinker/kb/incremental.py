"""The scope of a statistics run: the rows that it computes, and those that it copies from its base.

A concept's surface forms and inlinks depend only on the pages and links that have one of its titles. An update
therefore recomputes the titles that a changed page affects in its old or new revision.

Both scoping functions take `pages` and `all_links`, and create `scoped_pages`, `scoped_links` and `previous_concepts`,
which has the concepts that the run replaces.
"""

from dataclasses import dataclass

import numpy as np

from wikilinker.extraction.pages import Pages
from wikilinker.kb.statistics import ArrayName, LinkStatistics
from wikilinker.utils.arrays import IntArray, load_array, save_arrays
from wikilinker.utils.database import Connection, create_parquet_views, fetch_column


@dataclass(frozen=True, eq=False)
class ConceptChanges:
    """Ascending ids of the concepts that an update changed (new, edited or with other names) and deleted."""

    changed_ids: IntArray
    deleted_ids: IntArray


def read_concept_changes(base: LinkStatistics, statistics: LinkStatistics) -> ConceptChanges:
    """Return the changes from `base` to `statistics`, which is either `base` itself or an update of it."""
    if statistics.key == base.key:
        return ConceptChanges(np.zeros(0, np.int32), np.zeros(0, np.int32))
    changed_ids = load_array(statistics.directory, ArrayName.CHANGED_CONCEPT_IDS)
    return ConceptChanges(changed_ids, load_array(statistics.directory, ArrayName.DELETED_CONCEPT_IDS))


def scope_to_all_titles(database: Connection) -> None:
    database.execute("""
        CREATE VIEW scoped_pages AS FROM pages;
        CREATE VIEW scoped_links AS FROM all_links;
        CREATE TABLE previous_concepts (concept INT, title TEXT, page_id BIGINT);
    """)


def scope_to_affected_titles(database: Connection, base: LinkStatistics, base_pages: Pages) -> None:
    """Scope to the affected titles, and create `unaffected_*` views of the rows of `base` that remain valid."""
    base.create_views(database, "pages", "concepts", "titles", "surface_forms", "unresolved_links", prefix="base_")
    create_parquet_views(database, base_links=base_pages.list_table_paths("links"))
    database.execute("""
        CREATE TABLE removed_pages AS FROM base_pages EXCEPT FROM pages;
        CREATE TABLE added_pages AS FROM pages EXCEPT FROM base_pages;

        CREATE TABLE affected_titles AS SELECT DISTINCT title FROM (
            SELECT unnest([title, final]) AS title FROM (FROM removed_pages UNION ALL FROM added_pages)
            UNION ALL SELECT target FROM base_links SEMI JOIN removed_pages USING (page_id, shard)
            UNION ALL SELECT target FROM all_links SEMI JOIN added_pages USING (page_id, shard)
        ) WHERE title IS NOT NULL;
        -- An affected title also affects the end of its redirect chain, and all redirects to that.
        INSERT INTO affected_titles
        SELECT final FROM pages SEMI JOIN affected_titles USING (title) WHERE final IS NOT NULL;
        INSERT INTO affected_titles SELECT title FROM pages WHERE final IN (FROM affected_titles);

        CREATE VIEW scoped_pages AS FROM pages SEMI JOIN affected_titles USING (title);
        CREATE TABLE scoped_links AS FROM all_links SEMI JOIN affected_titles ON target = title;
        CREATE TABLE previous_concepts AS FROM base_concepts SEMI JOIN affected_titles USING (title);

        CREATE VIEW unaffected_concepts AS FROM base_concepts ANTI JOIN previous_concepts USING (concept);
        CREATE VIEW unaffected_titles AS FROM base_titles ANTI JOIN previous_concepts USING (concept);
        CREATE VIEW unaffected_surface_forms AS
        FROM base_surface_forms ANTI JOIN previous_concepts USING (concept) WHERE concept >= 0;
        CREATE VIEW unaffected_unresolved_links AS
        FROM base_unresolved_links ANTI JOIN affected_titles ON target = title;
    """)


def write_concept_changes(database: Connection, output: LinkStatistics) -> None:
    database.execute("""
        CREATE TABLE previous_surface_forms AS FROM base_surface_forms SEMI JOIN previous_concepts USING (concept)
    """)
    changed_query = """
        SELECT concept FROM concepts SEMI JOIN (
            SELECT coalesce(new.concept, old.concept) AS concept
            FROM surface_forms new FULL JOIN previous_surface_forms old
            ON new.hash = old.hash AND new.concept = old.concept
            WHERE new.flags IS DISTINCT FROM old.flags
            UNION ALL
            SELECT concept FROM concepts new JOIN previous_concepts old USING (concept)
            WHERE new.revision IS DISTINCT FROM old.revision OR new.page_id IS DISTINCT FROM old.page_id
        ) USING (concept) ORDER BY concept
    """
    deleted_query = "SELECT concept FROM previous_concepts ANTI JOIN concepts USING (concept) ORDER BY concept"
    save_arrays(
        output.directory,
        {
            ArrayName.CHANGED_CONCEPT_IDS: fetch_column(database, changed_query),
            ArrayName.DELETED_CONCEPT_IDS: fetch_column(database, deleted_query),
        },
    )
