"""Page shards. Each is a directory with the Parquet tables `pages` and `links`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wikilinker.sources.xml_reader import ByteRange, RawPage, read_pages
from wikilinker.utils.arrays import IntArray, load_array, lookup_sorted
from wikilinker.utils.batching import batch_by_size
from wikilinker.utils.filesystem import read_json, write_json
from wikilinker.wikitext.parser import PageParser
from wikilinker.wikitext.site_info import SiteInfo
from wikilinker.wikitext.titles import parse_article_title, parse_redirect_target, parse_title

MAX_PAGE_CHARACTERS = 20_000_000  # Ten times MediaWiki's default limit
PARSED_COUNT_KEY = "parsed"  # The other keys of a shard's counts are the reasons for dropping a page.

_BATCH_CHARACTERS = 4_000_000
_CHUNK_CHARACTERS = 32_000_000
_PAGE_OVERHEAD_CHARACTERS = 200
_COUNTS_FILE = ".counts.json"  # Hidden files are not linked into snapshots.

type ShardTable = Literal["pages", "links"]

SCHEMAS: dict[ShardTable, pa.Schema] = {
    # `kind` is article, disambiguation, redirect or other; or null for a revision that an earlier shard contains.
    "pages": pa.schema(
        dict.fromkeys(["shard", "page_id", "revision", "lead_end"], pa.int64())
        | dict.fromkeys(
            ["timestamp", "title", "kind", "redirect", "text", "bold", "infobox", "categories"], pa.string()
        )
    ),
    # `start` is null for a link outside the running text.
    "links": pa.schema(
        {"shard": pa.int64(), "page_id": pa.int64(), "target": pa.string(), "anchor": pa.string(), "start": pa.int32()}
    ),
}
_RAW_PAGE_SCHEMA = pa.schema(
    {name: pa.int64() if name in ("page_id", "revision", "namespace") else pa.string() for name in RawPage._fields}
)


class ShardSource(NamedTuple):
    """A byte range of a dump file, or without `byte_range` a chunk that `split_dump_stream` wrote."""

    path: Path
    byte_range: ByteRange | None = None

    def read_pages(self) -> Iterable[RawPage]:
        if self.byte_range:
            return read_pages(self.path, self.byte_range)
        return (RawPage(**row) for row in pq.read_table(self.path).to_pylist())


def get_table_path(shard_directory: Path, table: ShardTable) -> Path:
    return shard_directory / f"{table}.parquet"


def read_shard_counts(shard_directory: Path) -> dict[str, int]:
    return read_json(shard_directory / _COUNTS_FILE)


def _batch_pages(pages: Iterable[RawPage], character_limit: int) -> Iterator[list[RawPage]]:
    return batch_by_size(pages, character_limit, lambda page: len(page.text or "") + _PAGE_OVERHEAD_CHARACTERS)


def _open_writer(shard_directory: Path, table: ShardTable) -> pq.ParquetWriter:
    id_columns = ["shard", "page_id"]
    path = get_table_path(shard_directory, table)
    return pq.ParquetWriter(
        path, SCHEMAS[table], compression="zstd", use_dictionary=id_columns, write_statistics=id_columns
    )


def split_dump_stream(output_directory: Path, dump_path: Path, thread_count: int) -> None:
    """Split a dump that has no random access into chunks, which can be parsed in parallel."""
    output_directory.mkdir()
    pages = (page._replace(text="") if page.namespace else page for page in read_pages(dump_path, None, thread_count))
    for index, batch in enumerate(_batch_pages(pages, _CHUNK_CHARACTERS)):
        chunk = pa.table(list(zip(*batch, strict=True)), schema=_RAW_PAGE_SCHEMA)
        pq.write_table(chunk, output_directory / f"{index:06}.parquet", compression="lz4", use_dictionary=False)


def parse_dump_shard(
    output_directory: Path, source: ShardSource, site_info: SiteInfo, shard_id: int, revisions_directory: Path
) -> None:
    """Parse `source` into a shard.

    `revisions_directory` has the arrays `page_id` (sorted) and `revision`. A page that is no newer than its entry there
    is listed but not parsed.
    """
    parsed_page_ids = load_array(revisions_directory, "page_id")
    parsed_revisions = load_array(revisions_directory, "revision")
    parser = PageParser(site_info)
    counts = Counter[str]()
    output_directory.mkdir()
    with _open_writer(output_directory, "pages") as page_writer, _open_writer(output_directory, "links") as link_writer:
        for batch in _batch_pages(source.read_pages(), _BATCH_CHARACTERS):
            page_ids = np.array([page.page_id for page in batch])
            previous_revisions = lookup_sorted(parsed_page_ids, parsed_revisions, page_ids, -1)
            page_rows = []
            link_columns: dict[str, list[Any]] = {name: [] for name in ("page_id", "target", "anchor", "start")}
            for page, previous_revision in zip(batch, previous_revisions, strict=True):
                row = {"shard": shard_id, "page_id": page.page_id, "revision": page.revision, "title": page.title}
                row |= {"timestamp": page.timestamp} | _classify_page(page, site_info, counts)
                if row["kind"] == "article" and page.revision and page.revision <= previous_revision:
                    row["kind"] = None
                elif row["kind"] == "article" and page.text is None and previous_revision >= 0:
                    row |= {"kind": None, "revision": int(previous_revision)}  # The article keeps its last text.
                elif row["kind"] == "article":
                    row |= _parse_article(page, parser, link_columns)
                    counts[PARSED_COUNT_KEY] += 1
                page_rows.append(row)
            page_writer.write_table(pa.Table.from_pylist(page_rows, SCHEMAS["pages"]))
            shard_ids = np.full(len(link_columns["target"]), shard_id)
            link_writer.write_table(pa.table(link_columns | {"shard": shard_ids}, schema=SCHEMAS["links"]))
    write_json(output_directory / _COUNTS_FILE, counts)


def _classify_page(page: RawPage, site_info: SiteInfo, counts: Counter[str]) -> dict[str, Any]:
    """Return the columns `kind` and `redirect`, and count the reason in `counts` if the page is dropped."""
    namespace = page.namespace if page.namespace is not None else (parse_title(page.title, site_info) or (0,))[0]
    drop_conditions = {
        "page outside the article namespace": namespace != 0,
        "page that is not wikitext": page.model != "wikitext",
        "page without a title or id": not page.title or not page.page_id,
        "page over the size limit": len(page.text or "") > MAX_PAGE_CHARACTERS,
    }
    if reason := next((reason for reason, applies in drop_conditions.items() if applies), None):
        counts[reason] += 1
        return {"kind": "other"}
    target = page.redirect or parse_redirect_target(page.text or "", site_info)
    if target or page.redirect is not None:
        return {"kind": "redirect", "redirect": parse_article_title(target or "", site_info)}
    if page.text is None:
        counts["hidden text"] += 1
    return {"kind": "article"}


def _parse_article(page: RawPage, parser: PageParser, link_columns: dict[str, list[Any]]) -> dict[str, Any]:
    """Return the page's content columns, and append its links to `link_columns`."""
    parsed = parser.parse_page(page.text or "")
    link_columns["page_id"] += [page.page_id] * len(parsed.targets)
    link_columns["target"] += parsed.targets
    link_columns["anchor"] += parsed.anchors
    link_columns["start"] += parsed.starts + [None] * (len(parsed.targets) - len(parsed.starts))
    return {
        "kind": "disambiguation" if parsed.is_disambiguation or page.title.endswith("(disambiguation)") else "article",
        "text": parsed.text,
        "lead_end": parsed.lead_end,
        "bold": parsed.bold,
        "infobox": parsed.infobox,
        "categories": "\n".join(parsed.categories),
    }


def _read_row_groups(
    shard_directory: Path, table: ShardTable, page_ids: IntArray, columns: list[str] | None = None
) -> Iterator[pa.Table]:
    """Yield the rows of `page_ids`, one row group at a time. Other row groups are skipped."""
    page_id_set = pa.array(page_ids, pa.int64())
    with pq.ParquetFile(get_table_path(shard_directory, table)) as file:
        for row_group in range(file.num_row_groups):
            keep_mask = pc.is_in(file.read_row_group(row_group, ["page_id"], use_threads=False)["page_id"], page_id_set)
            if pc.any(keep_mask).as_py():
                yield file.read_row_group(row_group, columns, use_threads=False).filter(keep_mask)


def read_shard_rows(
    shard_directory: Path, table: ShardTable, page_ids: IntArray, columns: list[str] | None = None
) -> pa.Table:
    empty_table = SCHEMAS[table].empty_table().select(columns or SCHEMAS[table].names)
    return pa.concat_tables([empty_table, *_read_row_groups(shard_directory, table, page_ids, columns)])


def compact_page_shard(output_directory: Path, shard_directory: Path, page_ids: IntArray) -> None:
    """Copy a shard with only the rows of `page_ids`."""
    output_directory.mkdir()
    for table in SCHEMAS:
        with _open_writer(output_directory, table) as writer:
            for rows in _read_row_groups(shard_directory, table, page_ids):
                writer.write_table(rows)
