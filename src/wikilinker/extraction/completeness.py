"""Recognising a local dump that lacks a part, or is only an excerpt. Such a dump must not delete pages."""

import re

import numpy as np

from wikilinker.sources.dump_catalog import Dump
from wikilinker.utils.arrays import BoolArray, IntArray
from wikilinker.utils.database import Connection

MIN_PAGE_SHARE = 0.5  # Of the home's pages. A dump with fewer is an excerpt.
# Deleted pages are scattered, so a long run of missing pages, in the order of their ids, indicates a missing part.
# The limits are a number of pages and a share of all pages, of which the higher applies.
_MIN_RUN_WITH_ONE_PART = 20, 0.01
_MIN_RUN_WITH_SEVERAL_PARTS = 4, 0.002
_PAGE_RANGE_IN_NAME = re.compile(r"-p(\d+)p(\d+)")


def _find_longest_run(mask: BoolArray) -> slice:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return slice(*edges[np.argmax(edges[:, 1] - edges[:, 0])]) if len(edges) else slice(0, 0)


def _find_missing_range(dump: Dump, page_ids: IntArray, is_missing: BoolArray) -> IntArray:
    """Return the ids of the pages that a missing part would contain, or none."""
    name_matches = [match for part in dump.parts if (match := _PAGE_RANGE_IN_NAME.search(part.name))]
    if len(name_matches) == len(dump.parts):
        # A part's name may end at its last existing page, so a deleted page can also lie between two ranges.
        is_uncovered = is_missing.copy()
        for match in name_matches:
            is_uncovered &= (page_ids < int(match[1])) | (page_ids > int(match[2]))
        if len(uncovered_ids := page_ids[_find_longest_run(is_uncovered)]) > 1:
            return uncovered_ids
    min_count, min_share = _MIN_RUN_WITH_SEVERAL_PARTS if len(dump.parts) > 1 else _MIN_RUN_WITH_ONE_PART
    missing_ids = page_ids[_find_longest_run(is_missing)]
    return missing_ids if len(missing_ids) >= max(min_count, min_share * len(page_ids)) else missing_ids[:0]


def explain_incompleteness(database: Connection, dump: Dump) -> str | None:
    """Compare the view `dump_pages` with `current_pages`. Return why `dump` is incomplete, or None if it is not."""
    if all(part.algorithm for part in dump.parts):  # A dump site lists every part of a dump, with its checksum.
        return None
    columns = database.execute("""
        SELECT page_id, page_id NOT IN (SELECT page_id FROM dump_pages) AS is_missing FROM current_pages
        WHERE kind != 'other' AND NOT daily ORDER BY page_id
    """).fetchnumpy()
    page_ids = np.asarray(columns["page_id"])
    is_missing = np.asarray(columns["is_missing"], bool)
    if len(missing_ids := _find_missing_range(dump, page_ids, is_missing)):
        return f"it lacks all {len(missing_ids):,} pages with ids from {missing_ids[0]} to {missing_ids[-1]}"
    if (page_count := int((~is_missing).sum())) < MIN_PAGE_SHARE * len(page_ids):
        return f"it contains only {page_count:,} of the home's {len(page_ids):,} pages"
    return None
