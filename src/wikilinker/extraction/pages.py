"""The pages artefact: its files and metadata, and how dumps build and update it."""

from collections import Counter
from pathlib import Path
from typing import Any, ClassVar

import pyarrow.parquet as pq
from pydantic import Field

from wikilinker.errors import WikilinkerError
from wikilinker.extraction import page_shards, revisions
from wikilinker.extraction.page_shards import ShardSource, ShardTable
from wikilinker.extraction.revisions import IngestionState
from wikilinker.pipeline.stage_context import ShardJob, StageContext
from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.sources.dump_catalog import Dump
from wikilinker.sources.page_props import convert_page_props
from wikilinker.sources.xml_reader import read_site_info, split_dump
from wikilinker.utils.arrays import save_array_blocks
from wikilinker.utils.database import Connection, create_parquet_views, fetch_array_blocks, fetch_column, write_parquet
from wikilinker.utils.filesystem import create_hard_links, remove_path
from wikilinker.utils.hashing import compute_digest
from wikilinker.wikitext.site_info import SiteInfo

TARGET_SHARD_COUNT = 256
MIN_SHARD_BYTES = 6 << 20  # Of compressed dump
MAX_SHARD_BYTES = 32 << 20
MIN_CURRENT_PAGE_SHARE = 0.5  # A shard with a lower share of current pages is compacted.


class PagesMetadata(StageMetadata, frozen=True):
    site_info: SiteInfo = Field(alias="wiki")
    ingestion: IngestionState = Field(alias="coverage")
    sources: list[dict[str, Any]]
    parsed_page_count: int = Field(alias="parsed")
    dropped: dict[str, int]  # Page counts by reason

    fields_omitted_from_summary: ClassVar[set[str]] = {"site_info", "ingestion", "sources", "dropped"}


class Pages(StageOutput[PagesMetadata]):
    name = "extract"
    metadata_type = PagesMetadata

    @property
    def current_pages_path(self) -> Path:
        """The table `current_pages` that the `revisions` module describes."""
        return self.directory / "live.parquet"

    @property
    def page_props_path(self) -> Path:
        return self.directory / "page_props.parquet"

    @property
    def shards_directory(self) -> Path:
        return self.directory / "shards"

    def get_shard_directory(self, shard_id: int) -> Path:
        return self.shards_directory / str(shard_id)

    def list_shard_directories(self) -> list[Path]:
        return sorted(self.shards_directory.glob("[0-9]*"))

    def list_table_paths(self, table: ShardTable) -> list[Path]:
        """Return every shard's file of `table`. Join on `page_id` and `shard`: shards also contain outdated rows."""
        return [page_shards.get_table_path(directory, table) for directory in self.list_shard_directories()]


def build_pages(context: StageContext, dumps: list[Dump], download_directory: Path) -> PagesMetadata:
    return _apply_dumps(context, None, dumps, download_directory, force=False)


def update_pages(
    context: StageContext, base: Pages, dumps: list[Dump], download_directory: Path, force: bool
) -> PagesMetadata:
    """Apply `dumps` to `base`. Only revisions that are newer than those in `base` are parsed."""
    return _apply_dumps(context, base, dumps, download_directory, force)


def _apply_dumps(
    context: StageContext, base: Pages | None, dumps: list[Dump], download_directory: Path, force: bool
) -> PagesMetadata:
    output = Pages(context.output_directory)
    # All pages are parsed by the rules of the first dump.
    site_info = base.metadata.site_info if base else read_dump_site_info(dumps, download_directory, None)
    ingestion = base.metadata.ingestion if base else IngestionState()
    shard_directories = base.list_shard_directories() if base else []
    counts = Counter[str]()
    with context.connect_database() as database:
        revisions.create_current_pages_table(database)
        if base:
            create_parquet_views(database, previous_pages=base.current_pages_path)
            database.execute("INSERT INTO current_pages FROM previous_pages")
        for dump in dumps:
            new_shards = _parse_dump(context, database, dump, download_directory, site_info)
            shard_directories += new_shards
            for directory in new_shards:
                counts.update(page_shards.read_shard_counts(directory))
            create_parquet_views(
                database, dump_pages=[page_shards.get_table_path(path, "pages") for path in new_shards]
            )
            ingestion = revisions.merge_dump(database, ingestion, dump, force)
            counts["older page with the same title"] += revisions.remove_superseded_pages(database)
        write_parquet(database, "FROM current_pages ORDER BY page_id", output.current_pages_path)
        _link_current_shards(context, database, output, shard_directories)
    _write_page_props(output, base, dumps, download_directory)

    sources = [{"kind": dump.type, "date": dump.day, "files": [part.name for part in dump.parts]} for dump in dumps]
    if base and ingestion.full_dump_key == base.metadata.ingestion.full_dump_key:
        sources = base.metadata.sources + sources
    parsed_page_count = counts.pop(page_shards.PARSED_COUNT_KEY, 0)
    return PagesMetadata(
        site_info=site_info, ingestion=ingestion, sources=sources, parsed_page_count=parsed_page_count, dropped=+counts
    )


def read_dump_site_info(dumps: list[Dump], download_directory: Path, expected_wiki: dict[str, str] | None) -> SiteInfo:
    """Return the header of the first part. All parts must belong to one wiki, and to `expected_wiki` if it is given."""
    site_infos = []
    for dump in dumps:
        siteinfo_path = dump.siteinfo.get_local_path(download_directory) if dump.siteinfo else None
        for part in dump.parts:
            site_infos.append(read_site_info(part.get_local_path(download_directory), siteinfo_path))
            expected = SiteInfo.model_validate(expected_wiki) if expected_wiki else site_infos[0]
            if site_infos[-1].is_other_wiki(expected):
                raise WikilinkerError(
                    f"{part.name} is a dump of {site_infos[-1].label}, not of {expected.label}. Use another --home."
                )
    return site_infos[0]


def _split_into_sources(context: StageContext, dump: Dump, download_directory: Path) -> dict[str, ShardSource]:
    """Return the dump's shard sources, by a digest that is the same in every attempt."""
    shard_bytes = min(max(dump.size // TARGET_SHARD_COUNT, MIN_SHARD_BYTES), MAX_SHARD_BYTES)
    sources = {}
    sequential_paths = {}
    for part in dump.parts:
        path = part.get_local_path(download_directory)
        byte_ranges = split_dump(path, shard_bytes)
        if max(end - start for start, end in byte_ranges) > 2 * shard_bytes:
            sequential_paths[part.key] = path
            continue
        for byte_range in byte_ranges:
            sources[compute_digest(context.output_directory.name, part.key, byte_range)] = ShardSource(path, byte_range)
    thread_count = max(1, context.resources.process_count // max(len(sequential_paths), 1))
    jobs = [
        ShardJob(page_shards.split_dump_stream, context.temporary_directory / key, (path, thread_count))
        for key, path in sequential_paths.items()
    ]
    for directory in context.run_jobs(jobs):
        for path in sorted(directory.iterdir()):
            sources[compute_digest(context.output_directory.name, directory.name, path.name)] = ShardSource(path)
    return sources


def _parse_dump(
    context: StageContext, database: Connection, dump: Dump, download_directory: Path, site_info: SiteInfo
) -> list[Path]:
    """Parse `dump` into new shards, and return their directories."""
    revisions_directory = context.temporary_directory / "revisions"
    query = "SELECT page_id, revision FROM current_pages WHERE kind IN ('article', 'disambiguation') ORDER BY page_id"
    save_array_blocks(revisions_directory, fetch_array_blocks(database, query))
    jobs = []
    for digest, source in _split_into_sources(context, dump, download_directory).items():
        shard_id = int(digest[:15], 16)  # 60 bits, which fit a BIGINT
        arguments = source, site_info, shard_id, revisions_directory
        jobs.append(ShardJob(page_shards.parse_dump_shard, context.temporary_directory / str(shard_id), arguments))
    if not jobs:
        raise WikilinkerError(f"{dump.parts[0].name} contains no pages.")
    return context.run_jobs(jobs)


def _link_current_shards(
    context: StageContext, database: Connection, output: Pages, shard_directories: list[Path]
) -> None:
    """Hard-link the shards that contain current pages into `output`, and compact those that contain few."""
    query = "SELECT shard, count(*), count(*) FILTER (kind = 'article') FROM current_pages GROUP BY shard"
    shard_counts = database.execute(query).fetchall()
    if not any(article_count for _, _, article_count in shard_counts):
        raise WikilinkerError("The dump contains no articles, only redirects or pages of other namespaces.")
    remove_path(output.shards_directory)
    directories_by_id = {int(directory.name): directory for directory in shard_directories}
    jobs = []
    for shard_id, current_page_count, _ in shard_counts:
        source_directory = directories_by_id[shard_id]
        row_count = pq.read_metadata(page_shards.get_table_path(source_directory, "pages")).num_rows
        if current_page_count < MIN_CURRENT_PAGE_SHARE * row_count:
            page_ids = fetch_column(database, "SELECT page_id FROM current_pages WHERE shard = ?", [shard_id])
            arguments = source_directory, page_ids
            jobs.append(ShardJob(page_shards.compact_page_shard, output.get_shard_directory(shard_id), arguments))
        else:
            create_hard_links(source_directory, output.get_shard_directory(shard_id))
    context.run_jobs(jobs)


def _write_page_props(output: Pages, base: Pages | None, dumps: list[Dump], download_directory: Path) -> None:
    page_props = next((dump.page_props for dump in dumps if dump.page_props), None)
    if base and not page_props:
        create_hard_links(base.page_props_path, output.page_props_path)
    else:
        source_path = page_props.get_local_path(download_directory) if page_props else None
        ShardJob(convert_page_props, output.page_props_path, (source_path,)).run()
