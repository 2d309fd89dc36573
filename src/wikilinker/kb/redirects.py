"""Redirect chains."""

from wikilinker.utils.database import Connection, fetch_row

_MAX_POINTER_JUMPS = 6  # Each iteration doubles the number of hops, so a chain may have 64.


def resolve_redirect_chains(database: Connection) -> None:
    """Set each redirect's `final` in `pages` to the end of its chain. In a cycle, that is itself a redirect."""
    statement = """
        UPDATE pages source SET final = target.final FROM pages target
        WHERE source.final = target.title AND target.kind = 'redirect'
    """
    for _ in range(_MAX_POINTER_JUMPS):
        if not fetch_row(database, statement)["Count"]:
            break


def count_dropped_redirects(database: Connection) -> dict[str, int]:
    """Return the number of redirects that do not resolve to a concept, by reason."""
    query = """
        SELECT CASE WHEN source.final IS NULL THEN 'redirect to another namespace or site'
                    WHEN target.kind = 'redirect' THEN 'redirect loop'
                    WHEN target.kind = 'disambiguation' THEN 'redirect to a disambiguation page'
                    ELSE 'redirect to a missing page' END, count(*)
        FROM pages source ANTI JOIN (FROM all_titles WHERE redirect) USING (title)
        LEFT JOIN pages target ON source.final = target.title
        WHERE source.kind = 'redirect' GROUP BY 1
    """
    return dict(database.execute(query).fetchall())
