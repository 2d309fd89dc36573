"""Anchor counts, and the surface forms of each concept."""

import numpy as np

from wikilinker.kb.statistics import (
    BASE_TITLE_FLAG,
    DISAMBIGUATION_FLAG,
    RED_LINK,
    REDIRECT_FLAG,
    TITLE_FLAG,
    ArrayName,
    LinkStatistics,
)
from wikilinker.utils.arrays import save_array_blocks, save_arrays
from wikilinker.utils.database import Connection, fetch_array_blocks, fetch_row
from wikilinker.wikitext.titles import QUALIFIER_PATTERN


def count_anchors(database: Connection) -> None:
    """Create the tables `anchor_counts`, from articles, and `disambiguation_links`."""
    database.execute("""
        CREATE VIEW links AS FROM scoped_links JOIN pages USING (page_id, shard);
        CREATE TABLE anchor_counts AS
        SELECT target, anchor, count(*) AS count FROM links WHERE kind = 'article' GROUP BY ALL;
        CREATE TABLE disambiguation_links AS SELECT DISTINCT title, target FROM links WHERE kind = 'disambiguation';
    """)


def is_partial_dump(database: Connection) -> bool:
    """Return whether fewer than half of the links have a target page."""
    query = """
        SELECT coalesce(sum(count) FILTER (target IN (SELECT title FROM pages)), 0) AS resolved,
               coalesce(sum(count), 0) AS total
        FROM anchor_counts
    """
    link_counts = fetch_row(database, query)
    return link_counts["resolved"] < link_counts["total"] / 2


def resolve_anchors(database: Connection) -> None:
    """Create the table `anchors`, and the view `unresolved_links` of those whose target is not a concept.

    A link is piped if its anchor does not start with its target.
    """
    database.execute("""
        CREATE TABLE anchors AS
        SELECT anchor, concept, if(concept IS NULL, anchor_counts.target, NULL) AS target, count::INT AS count,
               if(prefix(lower(anchor), lower(anchor_counts.target)), 0, count)::INT AS piped
        FROM anchor_counts LEFT JOIN titles ON anchor_counts.target = title;
        DROP TABLE anchor_counts;
        CREATE VIEW unresolved_links AS SELECT target, anchor, count, piped FROM anchors WHERE concept IS NULL;
    """)


def collect_surface_forms(database: Connection) -> None:
    """Create the table `surface_forms` of every string that names a concept, and of the whole wiki's red links."""
    database.execute(f"""
        CREATE TABLE surface_forms AS
        SELECT name, concept, sum(count)::INT AS count, sum(piped)::INT AS piped, bit_or(flags)::UTINYINT AS flags,
               md5_number_lower(name) AS hash
        FROM (
            SELECT anchor AS name, concept, count, piped, 0 AS flags FROM anchors WHERE concept IS NOT NULL
            UNION ALL
            SELECT anchor, {RED_LINK}, count, piped, 0 FROM all_unresolved_links ANTI JOIN pages ON target = title
            UNION ALL
            SELECT title, concept, 0, 0, if(redirect, {REDIRECT_FLAG}, {TITLE_FLAG}) FROM titles
            UNION ALL
            SELECT regexp_replace(title, '{QUALIFIER_PATTERN}', '') AS name, concept, 0, 0, {BASE_TITLE_FLAG}
            FROM titles WHERE name != title
            UNION ALL
            SELECT regexp_replace(disambiguation_links.title, ' \\(.*', ''), concept, 0, 0, {DISAMBIGUATION_FLAG}
            FROM disambiguation_links JOIN titles ON target = titles.title
        ) GROUP BY name, concept;
        DROP TABLE anchors;
    """)


def write_anchor_arrays(database: Connection, output: LinkStatistics, id_count: int) -> None:
    """Write the link counts by concept id, and the surface forms sorted by hash."""
    count_expressions = {
        ArrayName.LINK_COUNTS: "count",
        ArrayName.PIPED_LINK_COUNTS: "piped",
        ArrayName.ANCHOR_COUNTS: "1",
        ArrayName.LOWERCASE_LINK_COUNTS: "if(name[1] != upper(name[1]), count, 0)",
    }
    totals = {name: np.zeros(id_count, np.int32) for name in count_expressions}
    columns = ", ".join(f"{expression} AS {name}" for name, expression in count_expressions.items())
    query = f"SELECT concept, {columns} FROM all_surface_forms WHERE concept >= 0 AND count > 0"
    for block in fetch_array_blocks(database, query):
        for name, counts in totals.items():
            np.add.at(counts, block["concept"], block[name])
    save_arrays(output.directory, totals)

    # Among the concepts of one name, the one with that title or redirect comes first, then the most linked.
    query = f"""
        SELECT hash AS {ArrayName.NAME_HASHES}, concept AS {ArrayName.NAME_CONCEPT_IDS},
               count AS {ArrayName.NAME_LINK_COUNTS}, piped AS {ArrayName.NAME_PIPED_COUNTS},
               flags AS {ArrayName.NAME_FLAGS}
        FROM all_surface_forms ORDER BY hash, flags & {TITLE_FLAG | REDIRECT_FLAG} DESC, count DESC, concept
    """
    save_array_blocks(output.directory, fetch_array_blocks(database, query))


def count_unresolved_links(database: Connection) -> dict[str, int]:
    """Return the number of links that do not resolve to a concept, by reason."""
    query = """
        SELECT CASE kind WHEN 'redirect' THEN 'link to a dropped redirect'
                         WHEN 'disambiguation' THEN 'link to a disambiguation page' ELSE 'red link' END, sum(count)
        FROM all_unresolved_links LEFT JOIN pages ON target = title GROUP BY 1
    """
    return dict(database.execute(query).fetchall())
