"""Building and updating the link statistics, in DuckDB.

The statistics are a function of the current pages, so an update equals a fresh build except for the concept ids. A
table such as `concepts` has the rows in scope (see `incremental`), and the view `all_concepts` those of the whole wiki.
"""

from wikilinker.errors import WikilinkerError
from wikilinker.extraction.pages import Pages
from wikilinker.kb import anchors, concepts, incremental, link_graph, redirects
from wikilinker.kb.statistics import LinkStatistics, StatisticsMetadata, Table
from wikilinker.pipeline.stage_context import StageContext
from wikilinker.utils.database import Connection, create_parquet_views, fetch_row, write_parquet

_MEMORY_SHARE = 0.55  # Higher than in later stages, since the workers have not loaded models or a JVM yet


def build_link_statistics(context: StageContext, pages: Pages, is_partial: bool | None) -> StatisticsMetadata:
    """Compute the statistics of all pages. If `is_partial` is None, it is inferred from the share of red links."""
    output = LinkStatistics(context.output_directory)
    with context.connect_database(_MEMORY_SHARE) as database:
        _load_pages(database, pages, output)
        incremental.scope_to_all_titles(database)
        return _compute_statistics(database, pages, output, None, is_partial)


def update_link_statistics(
    context: StageContext, base: LinkStatistics, base_pages: Pages, pages: Pages
) -> StatisticsMetadata:
    """Recompute the statistics of the titles that the difference between `base_pages` and `pages` affects."""
    output = LinkStatistics(context.output_directory)
    with context.connect_database(_MEMORY_SHARE) as database:
        _load_pages(database, pages, output)
        incremental.scope_to_affected_titles(database, base, base_pages)
        return _compute_statistics(database, pages, output, base, base.metadata.is_partial)


def _load_pages(database: Connection, pages: Pages, output: LinkStatistics) -> None:
    """Create the table `pages` and the view `all_links`."""
    create_parquet_views(
        database,
        current_pages=pages.current_pages_path,
        page_props=pages.page_props_path,
        all_links=pages.list_table_paths("links"),
    )
    # A flag in page_props is as old as its full dump. It is ignored once the page has lost the template that set it.
    database.execute("""
        CREATE TABLE pages AS SELECT page_id, revision, title, shard, if(kind = 'redirect', redirect, NULL) AS final,
            if(kind = 'article' AND NOT templated
               AND page_id IN (SELECT page_id FROM page_props WHERE disambiguation), 'disambiguation', kind) AS kind
        FROM current_pages WHERE kind != 'other'
    """)
    redirects.resolve_redirect_chains(database)
    write_parquet(database, "FROM pages", output.get_table_path("pages"))


def _compute_statistics(
    database: Connection, pages: Pages, output: LinkStatistics, base: LinkStatistics | None, is_partial: bool | None
) -> StatisticsMetadata:
    def store_table(table: Table, order_clause: str = "") -> None:
        unaffected_rows = f"FROM unaffected_{table} UNION ALL BY NAME" if base else ""
        write_parquet(database, f"FROM ({unaffected_rows} FROM {table}) {order_clause}", output.get_table_path(table))
        output.create_views(database, table, prefix="all_")

    anchors.count_anchors(database)
    if is_partial is None:
        is_partial = anchors.is_partial_dump(database)
    id_count = concepts.assign_concept_ids(database, base.metadata.concept_id_count if base else 0, is_partial)
    store_table("concepts", "ORDER BY concept")
    store_table("titles")
    anchors.resolve_anchors(database)
    store_table("unresolved_links")
    anchors.collect_surface_forms(database)
    store_table("surface_forms", "ORDER BY concept")
    if base:
        incremental.write_concept_changes(database, output)
    database.execute("DROP TABLE surface_forms")  # Tables count towards the memory limit.
    concepts.write_concept_arrays(database, output, id_count)
    anchors.write_anchor_arrays(database, output, id_count)
    link_graph.write_link_graph(database, output, id_count, base)

    counts = _count_rows(database)
    if not counts["articles"]:
        raise WikilinkerError("The dump contains no articles, only disambiguation pages.")
    dropped = redirects.count_dropped_redirects(database) | anchors.count_unresolved_links(database)
    return StatisticsMetadata(
        is_partial=is_partial,
        concept_id_count=id_count,
        counts=counts,
        dropped=dict(sorted(dropped.items())),
        site_info=pages.metadata.site_info,
    )


def _count_rows(database: Connection) -> dict[str, int]:
    query = """
        FROM (SELECT count(*) FILTER (kind = 'article') AS articles,
                     count(*) FILTER (kind = 'disambiguation') AS disambiguation_pages FROM pages),
             (SELECT count(*) FILTER (NOT redirect) AS concepts, count(*) FILTER (redirect) AS redirects
              FROM all_titles),
             (SELECT coalesce(sum(count), 0) AS links, count(*) AS anchors FROM all_surface_forms
              WHERE concept >= 0 AND count > 0)
    """
    return fetch_row(database, query)
