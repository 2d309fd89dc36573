"""The changes to the concepts between any two snapshots, also after both were pruned.

Each snapshot has a changelog entry with the concepts that it added to its parent's (sign 1) and removed (sign -1).
Rollbacks make the entries a tree. The sum along the path between two snapshots is their difference.
"""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikilinker.errors import WikilinkerError
from wikilinker.kb.incremental import ConceptChanges
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.utils.database import Connection, connect_database, write_parquet
from wikilinker.utils.filesystem import read_json, write_atomically, write_json

# It reads `difference`, and the later snapshot's `concepts` and `titles`.
CHANGES_QUERY = """
    WITH old AS (SELECT title, page_id FROM difference WHERE sign < 0),
         new AS (SELECT title, page_id FROM difference WHERE sign > 0),
         successors AS (SELECT titles.title AS old_title, concepts.title, concepts.page_id, redirect
                        FROM titles SEMI JOIN old USING (title) JOIN concepts USING (concept))
    SELECT 'renamed' AS change, old.title AS old_title, new.title AS new_title,
           page_id AS old_page_id, page_id AS new_page_id
    FROM old JOIN new USING (page_id)
    UNION ALL
    SELECT if(redirect, 'merged', 'deleted'), removed.title, if(redirect, successors.title, NULL),
           removed.page_id, if(redirect, successors.page_id, NULL)
    FROM (FROM old ANTI JOIN new USING (page_id)) removed LEFT JOIN successors ON removed.title = successors.old_title
    WHERE removed.page_id IS NOT NULL OR redirect IS DISTINCT FROM false  -- Otherwise the concept only gained a page.
    UNION ALL
    SELECT 'created', NULL, title, NULL, page_id FROM new ANTI JOIN old USING (page_id)
    WHERE page_id IS NOT NULL OR title NOT IN (SELECT title FROM old)
    ORDER BY ALL
"""
_ENTRY_SCHEMA = pa.schema({"title": pa.string(), "page_id": pa.int64(), "sign": pa.int32()})


@dataclass(frozen=True)
class Comparison:
    """Two versions of the statistics. If `changes` is given, only those concepts can differ."""

    old: LinkStatistics
    new: LinkStatistics
    changes: ConceptChanges | None


def write_changelog_entry(
    home: Home,
    snapshot_id: str,
    parent_id: str | None,
    comparison: Comparison | None,
    is_difference_recorded: bool = True,
) -> dict[str, int]:
    """Store a new snapshot's difference from its parent, which is empty without a `comparison`.

    `is_difference_recorded` is false if the parent is too corrupt to compare.
    Return the number of changes of each type.
    """
    change_counts = {}
    with write_atomically(home.changelog_directory / f"{snapshot_id}.parquet") as temporary_path:
        if comparison:
            with connect_database(home.snapshots_directory) as database:
                _compare_concepts(database, comparison)
                write_parquet(database, "FROM difference", temporary_path)
                query = f"SELECT change, count(*) FROM ({CHANGES_QUERY}) GROUP BY change ORDER BY change"
                change_counts = dict(database.execute(query).fetchall())
        else:
            pq.write_table(_ENTRY_SCHEMA.empty_table(), temporary_path)
    write_json(home.changelog_directory / f"{snapshot_id}.json", {"parent": parent_id, "known": is_difference_recorded})
    return change_counts


def _compare_concepts(database: Connection, comparison: Comparison) -> None:
    comparison.new.create_views(database, "concepts", "titles")
    comparison.old.create_views(database, "concepts", prefix="parent_")
    if changes := comparison.changes:
        concept_ids = np.concatenate([changes.changed_ids, changes.deleted_ids])
        database.register("compared_concepts", pa.table({"concept": concept_ids}))
    database.execute(f"""
        CREATE TABLE difference AS SELECT title, page_id, sum(sign)::INT AS sign
        FROM (SELECT *, 1 AS sign FROM concepts UNION ALL SELECT *, -1 FROM parent_concepts)
        {"SEMI JOIN compared_concepts USING (concept)" if changes else ""}
        GROUP BY ALL HAVING sum(sign) != 0
    """)


def list_ancestors(home: Home, snapshot_id: str | None) -> list[str]:
    """Return `snapshot_id` and its ancestors, ending with the root."""
    ancestor_ids = []
    while snapshot_id:
        path = home.changelog_directory / f"{snapshot_id}.json"
        if not re.fullmatch(r"[\w-]+", snapshot_id) or not path.is_file():
            raise WikilinkerError(f"{home.root} has never had a snapshot {snapshot_id}. Give the id from a result.")
        ancestor_ids.append(snapshot_id)
        snapshot_id = read_json(path)["parent"]
    return ancestor_ids


def create_difference_table(database: Connection, earlier_id: str, later: Snapshot) -> None:
    """Create the table `difference` for `CHANGES_QUERY`."""
    earlier_ancestors = list_ancestors(later.home, earlier_id)
    later_ancestors = list_ancestors(later.home, later.id)
    if earlier_ancestors[-1] != later_ancestors[-1]:
        raise WikilinkerError(
            f"Snapshots {earlier_id} and {later.id} were built in different homes, so they have no common ancestor."
        )
    entries = [_ENTRY_SCHEMA.empty_table()]
    for snapshot_id in set(earlier_ancestors) ^ set(later_ancestors):
        if not read_json(later.home.changelog_directory / f"{snapshot_id}.json").get("known", True):
            raise WikilinkerError(
                f"The changes since {earlier_id} are unknown, because {snapshot_id} replaced a corrupt snapshot. "
                "Use `export concepts` instead."
            )
        entry = pq.read_table(later.home.changelog_directory / f"{snapshot_id}.parquet")
        direction = 1 if snapshot_id in later_ancestors else -1
        entries.append(entry.set_column(2, "sign", pa.array(entry["sign"].to_numpy() * direction)))
    database.register("entries", pa.concat_tables(entries, promote_options="default"))
    database.execute("CREATE TABLE difference AS SELECT title, page_id, sum(sign) AS sign FROM entries GROUP BY ALL")
