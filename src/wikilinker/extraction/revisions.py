"""Tracking each page's current revision, as full and daily dumps arrive in any order.

The table `current_pages` has one row per page: its revision, the shard that contains it, and the date and type of the
dump that supplied it. The higher revision id wins. Only a full dump can show that a page was deleted. `templated` is
true if a template has marked the page as a disambiguation page at any time since the last full dump.
"""

from datetime import date, timedelta

from pydantic import Field

from wikilinker.errors import WikilinkerError
from wikilinker.extraction.completeness import explain_incompleteness
from wikilinker.snapshots.manifest import StoredModel
from wikilinker.sources.dump_catalog import Dump
from wikilinker.utils.database import Connection, fetch_row
from wikilinker.utils.progress import logger

_WIKIPEDIA_LAUNCH_DAY = date(2001, 1, 15)


class IngestionState(StoredModel, frozen=True):
    """The newest full dump that was applied, and the daily dumps that were applied since."""

    full_dump_key: str = Field(default="", alias="key")
    full_dump_day: date = Field(default=date.min, alias="day")
    has_dump_date: bool = Field(default=False, alias="dated")  # If false, the day is that of the newest revision.
    max_page_id: int = Field(default=0, alias="last_page")
    max_revision: int = Field(default=0, alias="last_revision")
    daily_dump_keys: dict[date, str] = Field(default={}, alias="days")

    @property
    def watermark(self) -> date:
        """The date of the newest applied dump."""
        return max([self.full_dump_day, *self.daily_dump_keys])

    @property
    def gaps(self) -> list[date]:
        """The days whose edits may be missing until the next full dump."""
        day_count = (self.watermark - self.full_dump_day).days
        days = (self.full_dump_day + timedelta(offset) for offset in range(1, day_count))
        return [day for day in days if day not in self.daily_dump_keys]

    def contains_dump(self, dump: Dump) -> bool:
        return dump.key in (self.full_dump_key, *self.daily_dump_keys.values())


def create_current_pages_table(database: Connection) -> None:
    database.execute("""
        CREATE TABLE current_pages (page_id BIGINT, revision BIGINT, title TEXT, kind TEXT, redirect TEXT, shard BIGINT,
                                    day DATE, daily BOOL, templated BOOL)
    """)


def _build_deletion_condition(state: IngestionState) -> str:
    """Return an SQL condition on a daily dump's row: the full dump would contain its page unless it was deleted.

    A full dump is written over days. A page created meanwhile has a higher page id than all of the dump's, but not
    always a higher revision id.
    """
    predates_dump = f"revision <= {state.max_revision}"
    if state.has_dump_date:
        predates_dump += f" AND page_id <= {state.max_page_id}"
    return f"(day < DATE '{state.full_dump_day}' OR {predates_dump})"


def merge_dump(database: Connection, state: IngestionState, dump: Dump, force: bool) -> IngestionState:
    """Merge the view `dump_pages`, which has the page shards of `dump`, into `current_pages`. Return the new state.

    An incomplete dump is an error. With `force` its edits are applied, but it deletes nothing.
    """
    incompleteness = explain_incompleteness(database, dump) if dump.type == "full" else None
    if incompleteness and not force:
        raise WikilinkerError(
            f"Nothing was applied, because {dump} is incomplete: {incompleteness}. Give all its parts."
        )
    maxima = fetch_row(
        database,
        """
        SELECT coalesce(max(page_id), 0) AS page_id, coalesce(max(revision), 0) AS revision,
               max(TRY_CAST(timestamp[:10] AS DATE)) AS day
        FROM dump_pages
        """,
    )
    day = dump.day or maxima["day"] or max(state.watermark, _WIKIPEDIA_LAUNCH_DAY)
    database.execute(f"""
        CREATE OR REPLACE TABLE incoming_pages AS
        SELECT page_id, revision, title, kind, redirect, shard, DATE '{day}' AS day,
               {dump.type == "daily" or bool(incompleteness)} AS daily,
               coalesce(kind = 'disambiguation', false) AS templated
        FROM dump_pages WHERE page_id > 0
        QUALIFY row_number() OVER (PARTITION BY page_id ORDER BY revision DESC, shard) = 1
    """)
    if incompleteness:
        logger.warning("Applying the edits in %s, but deleting no pages, because %s.", dump, incompleteness)
    elif dump.type == "daily":
        state = state.model_copy(update={"daily_dump_keys": state.daily_dump_keys | {day: dump.key}})
        database.execute(f"""
            DELETE FROM incoming_pages
            WHERE {_build_deletion_condition(state)} AND page_id NOT IN (SELECT page_id FROM current_pages)
        """)
    else:
        if day < state.full_dump_day and maxima["revision"] < state.max_revision:
            raise WikilinkerError(
                f"Nothing was applied, because this dump of {day} is older than the home's dump of "
                f"{state.full_dump_day}. `wikilinker rollback` returns to earlier data."
            )
        state = IngestionState(
            full_dump_key=dump.key,
            full_dump_day=day,
            has_dump_date=dump.day is not None,
            max_page_id=maxima["page_id"],
            max_revision=maxima["revision"],
            daily_dump_keys={daily_day: key for daily_day, key in state.daily_dump_keys.items() if daily_day >= day},
        )
        database.execute(f"""
            DELETE FROM current_pages
            WHERE (NOT daily OR {_build_deletion_condition(state)})
            AND page_id NOT IN (SELECT page_id FROM incoming_pages)
        """)
    _upsert_incoming_pages(database)
    return state


def _upsert_incoming_pages(database: Connection) -> None:
    # A dump has a page's title at the time of dumping, so for equal revisions the later dump's title wins.
    database.execute("""
        DELETE FROM incoming_pages i USING current_pages c WHERE i.page_id = c.page_id
        AND (i.revision < c.revision OR i.revision = c.revision AND i.day < c.day);

        UPDATE incoming_pages i SET kind = c.kind, redirect = c.redirect, shard = c.shard
        FROM current_pages c WHERE i.page_id = c.page_id AND i.kind IS NULL;

        UPDATE incoming_pages i SET templated = i.kind = 'disambiguation' OR i.daily AND c.templated,
                                    daily = i.daily AND (c.daily OR i.revision > c.revision)
        FROM current_pages c WHERE i.page_id = c.page_id;

        DELETE FROM current_pages WHERE page_id IN (SELECT page_id FROM incoming_pages);
        INSERT INTO current_pages FROM incoming_pages WHERE kind IS NOT NULL;
    """)


def remove_superseded_pages(database: Connection) -> int:
    """Of pages with the same title, keep the newest: the others were deleted or moved. Return the number removed."""
    database.execute("""
        CREATE OR REPLACE TABLE superseded_pages AS SELECT page_id FROM current_pages
        WHERE title IN (SELECT title FROM current_pages WHERE kind != 'other' GROUP BY title HAVING count(*) > 1)
        QUALIFY row_number() OVER (PARTITION BY title ORDER BY revision DESC, page_id DESC) > 1;

        DELETE FROM current_pages WHERE page_id IN (FROM superseded_pages)
    """)
    return fetch_row(database, "SELECT count(*) AS page_count FROM superseded_pages")["page_count"]
