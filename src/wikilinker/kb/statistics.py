"""The link statistics artefact: its files and metadata."""

from pathlib import Path
from typing import ClassVar, Literal

import pyarrow.parquet as pq
from pydantic import Field

from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.utils.arrays import IntArray
from wikilinker.utils.database import Connection, create_parquet_views
from wikilinker.wikitext.site_info import SiteInfo

# Bit flags for how a surface form names a concept, other than as an anchor
TITLE_FLAG = 1
REDIRECT_FLAG = 2
BASE_TITLE_FLAG = 4  # A title or redirect without its qualifier
DISAMBIGUATION_FLAG = 8  # The title of a disambiguation page that lists the concept

RED_LINK = -1  # The concept id of links whose target does not exist

type Table = Literal["pages", "concepts", "titles", "surface_forms", "unresolved_links"]

_TABLE_FILES: dict[Table, str] = {
    "pages": "pages.parquet",  # page_id, revision, title, shard, final (the end of a redirect's chain), kind
    "concepts": "concepts.parquet",  # concept, title, page_id, revision, shard; in order of concept
    "titles": "titles.parquet",  # title, concept, redirect
    "surface_forms": "names.parquet",  # name, concept, count, piped, flags, hash; in order of concept
    "unresolved_links": "unresolved.parquet",  # target, anchor, count, piped
}


class ArrayName:
    """The stored names of the arrays. `KnowledgeBase` documents their content."""

    PAGE_IDS = "page_id"
    TITLE_BYTES = "title_bytes"
    TITLE_OFFSETS = "title_bounds"
    LINK_COUNTS = "links"
    PIPED_LINK_COUNTS = "piped"
    ANCHOR_COUNTS = "anchors"
    LOWERCASE_LINK_COUNTS = "small"
    INLINKS = "inlinks"
    INLINK_OFFSETS = "inlinks_bounds"
    OUTLINKS = "outlinks"
    OUTLINK_OFFSETS = "outlinks_bounds"
    NAME_HASHES = "name_hash"
    NAME_CONCEPT_IDS = "name_concept"
    NAME_LINK_COUNTS = "name_count"
    NAME_PIPED_COUNTS = "name_piped"
    NAME_FLAGS = "name_flags"
    CHANGED_CONCEPT_IDS = "changed"  # Only an update writes the last two.
    DELETED_CONCEPT_IDS = "gone"


class StatisticsMetadata(StageMetadata, frozen=True):
    is_partial: bool = Field(alias="partial")  # Whether link targets without a page are concepts
    concept_id_count: int = Field(alias="size")  # Includes the ids of deleted concepts, which are never reused
    counts: dict[str, int]
    dropped: dict[str, int]  # Counts of redirects and links, by reason
    site_info: SiteInfo = Field(alias="wiki")

    fields_omitted_from_summary: ClassVar[set[str]] = {"counts", "dropped", "site_info"}


class LinkStatistics(StageOutput[StatisticsMetadata]):
    name = "statistics"
    metadata_type = StatisticsMetadata

    def get_table_path(self, table: Table) -> Path:
        return self.directory / _TABLE_FILES[table]

    def create_views(self, database: Connection, *tables: Table, prefix: str = "") -> None:
        create_parquet_views(database, **{prefix + table: self.get_table_path(table) for table in tables})

    def read_concept_ids(self) -> IntArray:
        """Return the ids of the existing concepts in ascending order."""
        return pq.read_table(self.get_table_path("concepts"), columns=["concept"])["concept"].to_numpy()
