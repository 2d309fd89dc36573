"""Concept documents, in Parquet shards of ascending concept ids. They are intermediate, so no snapshot has them.

A document has these columns:

- `concept`, `title`, `redirects` and `anchors`;
- from the concept's page, if it has one: `text`, `lead_end`, `bold`, `infobox`, `categories` and `link_texts`;
- one list entry per sampled inlink: `source`, `left_context`, `anchor` and `right_context`;
- `neighbor_tokens`, the hashes of the tokens next to those inlinks.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikilinker.documents import anchor_contexts
from wikilinker.extraction.pages import Pages
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import REDIRECT_FLAG, LinkStatistics
from wikilinker.pipeline.stage_context import ShardJob, StageContext
from wikilinker.utils.arrays import IntArray, contains_sorted
from wikilinker.utils.arrow import flatten_lists
from wikilinker.utils.batching import batch_by_size
from wikilinker.utils.database import connect_database, create_parquet_views, fetch_column
from wikilinker.utils.filesystem import remove_path

MAX_ANCHORS = 100  # Per concept
# The cost of a document, in units of one anchor context
SHARD_COST = 200_000
_CONCEPT_COST = 2
_PAGE_COST = 40
_ROW_GROUP_SIZE = 1024


@dataclass(frozen=True, eq=False)
class ConceptDocuments:
    """The documents of `concept_ids`, which ascend: all concepts in a full run, and the changed ones in a refresh."""

    pages: Pages
    statistics: LinkStatistics
    concept_ids: IntArray
    work_directory: Path
    elapsed_seconds: float | None = None  # None unless this run wrote the shards

    name = "documents"

    @property
    def is_cached(self) -> bool:
        return self.elapsed_seconds is None

    @cached_property
    def directory(self) -> Path:
        id_digest = hashlib.sha256(self.concept_ids.tobytes()).hexdigest()[:16]
        return self.work_directory / f"{self.name}-{self.statistics.key}-{id_digest}"

    @cached_property
    def _partitions(self) -> list[IntArray]:
        return partition_concepts(KnowledgeBase(self.statistics), self.concept_ids)

    @cached_property
    def _shard_paths(self) -> list[Path]:
        return [self.directory / f"{index}.parquet" for index in range(len(self._partitions))]

    def has_shards(self) -> bool:
        return all(path.exists() for path in self._shard_paths)

    def include_concepts(self, concept_ids: IntArray) -> ConceptDocuments:
        return replace(self, concept_ids=np.union1d(self.concept_ids, concept_ids).astype(np.int32))

    def ensure_shards(self, context: StageContext) -> list[Path]:
        """Return the paths of the shards. Missing shards are first written, with the executor of `context`."""
        if not self.has_shards():
            self._write_shards(replace(context, name=self.name, output_directory=self.directory))
        return self._shard_paths

    def _write_shards(self, context: StageContext) -> None:
        kb = KnowledgeBase(self.statistics)
        sample_path = context.write_temporary_table(
            "sample",
            lambda database, path: anchor_contexts.sample_inlinks(database, path, self.pages, kb, self.concept_ids),
        )
        with context.connect_database() as database:
            create_parquet_views(database, sampled_inlinks=sample_path)
            shard_ids = fetch_column(database, "SELECT DISTINCT shard FROM sampled_inlinks ORDER BY shard")
        # One page shard is read even for an empty sample, so that the partitions exist and have a schema.
        page_shards = list(map(self.pages.get_shard_directory, shard_ids)) or self.pages.list_shard_directories()[:1]
        first_concept_ids = [int(partition[0]) for partition in self._partitions]
        context_directories = context.map_items(
            anchor_contexts.extract_anchor_contexts, page_shards, sample_path, first_concept_ids
        )
        context.run_jobs(
            [
                ShardJob(write_document_shard, path, (index, partition, context_directories, self.statistics))
                for index, (path, partition) in enumerate(zip(self._shard_paths, self._partitions, strict=True))
            ]
        )
        remove_path(context.temporary_directory)


def partition_concepts(kb: KnowledgeBase, concept_ids: IntArray) -> list[IntArray]:
    """Split ascending `concept_ids` into consecutive partitions whose documents have about equal cost."""
    context_counts = np.minimum(kb.count_inlinks(concept_ids), anchor_contexts.MAX_ANCHOR_CONTEXTS)
    costs = _CONCEPT_COST + context_counts + _PAGE_COST * (kb.page_ids[concept_ids] > 0)
    partition_indices = np.cumsum(costs) // SHARD_COST
    offsets = [0, *(np.flatnonzero(np.diff(partition_indices)) + 1), len(concept_ids)]
    return [concept_ids[start:end] for start, end in pairwise(offsets) if start < end]


def write_document_shard(
    output_path: Path,
    partition_index: int,
    concept_ids: IntArray,
    context_directories: list[Path],
    statistics: LinkStatistics,
) -> None:
    pages = anchor_contexts.read_partition(context_directories, anchor_contexts.PAGES_FILE, partition_index)
    with connect_database(output_path.parent) as database:
        database.register("selected_concepts", pa.table({"concept": concept_ids}))
        database.register("pages", pages)
        statistics.create_views(database, "concepts", "surface_forms")
        in_range = f"concept BETWEEN {concept_ids[0]} AND {concept_ids[-1]}"
        documents = database.sql(f"""
            SELECT concept, title, pages.* EXCLUDE (concept), redirects, anchors
            FROM (FROM concepts WHERE {in_range}) SEMI JOIN selected_concepts USING (concept)
            LEFT JOIN pages USING (concept)
            LEFT JOIN (
                SELECT concept, list_sort(list(name) FILTER (flags & {REDIRECT_FLAG} > 0)) AS redirects,
                       min_by(name, (-count, name), {MAX_ANCHORS}) FILTER (count > 0) AS anchors
                FROM (FROM surface_forms WHERE {in_range}) SEMI JOIN selected_concepts USING (concept) GROUP BY concept
            ) USING (concept) ORDER BY concept
        """).to_arrow_table()
    contexts = anchor_contexts.read_partition(context_directories, anchor_contexts.CONTEXTS_FILE, partition_index)
    contexts = contexts.sort_by([("concept", "ascending"), ("rank", "ascending")])
    offsets = np.r_[contexts["concept"].to_numpy().searchsorted(concept_ids), len(contexts)].astype(np.int32)
    for name in ("source", "left_context", "anchor", "right_context"):
        documents = documents.append_column(name, pa.ListArray.from_arrays(offsets, contexts[name].combine_chunks()))
    token_hashes, token_offsets = flatten_lists(contexts["neighbor_tokens"])
    neighbor_tokens = pa.ListArray.from_arrays(token_offsets[offsets].astype(np.int32), token_hashes)
    pq.write_table(
        documents.append_column("neighbor_tokens", neighbor_tokens),
        output_path,
        compression="lz4",
        use_dictionary=False,
        write_statistics=False,
        row_group_size=_ROW_GROUP_SIZE,
    )


def read_document_shard(path: Path, columns: list[str], batch_size: int = _ROW_GROUP_SIZE) -> Iterator[pa.RecordBatch]:
    """Yield a shard's documents with `concept` and `columns`."""
    with pq.ParquetFile(path) as file:
        yield from file.iter_batches(batch_size, columns=["concept", *columns], use_threads=False)


def read_documents(shard_paths: list[Path], concept_ids: IntArray, columns: list[str]) -> Iterator[pa.RecordBatch]:
    """Yield the documents of `concept_ids` with `concept` and `columns`, in ascending order of id."""
    sorted_ids = np.sort(concept_ids)

    def read_row_groups() -> Iterator[pa.Table]:
        for path in shard_paths:
            with pq.ParquetFile(path) as file:
                is_selected = contains_sorted(
                    sorted_ids, file.read(["concept"], use_threads=False)["concept"].to_numpy()
                )
                for row_group in np.unique(np.flatnonzero(is_selected) // _ROW_GROUP_SIZE):
                    rows = file.read_row_group(row_group, ["concept", *columns], use_threads=False)
                    yield rows.filter(is_selected[row_group * _ROW_GROUP_SIZE :][:_ROW_GROUP_SIZE])

    for tables in batch_by_size(read_row_groups(), _ROW_GROUP_SIZE // 2, len):
        yield from pa.concat_tables(tables).combine_chunks().to_batches()
