"""The search index artefact: the Lucene index and the alias index, and how they are built and updated."""

import pyarrow.parquet as pq
from pydantic import Field

from wikilinker.documents.concept_documents import ConceptDocuments
from wikilinker.entity_typing.concept_types import ConceptTypes
from wikilinker.index import alias_index, lucene_writer
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.pipeline.stage_context import StageContext
from wikilinker.pipeline.stage_output import StageMetadata, StageOutput
from wikilinker.utils.arrays import IntArray


class SearchIndexMetadata(StageMetadata, frozen=True):
    indexed_concept_count: int = Field(alias="indexed")


class SearchIndex(StageOutput[SearchIndexMetadata]):
    """`LuceneSearcher` and `AliasIndex` read this directory."""

    name = "index"
    metadata_type = SearchIndexMetadata


def build_search_index(context: StageContext, documents: ConceptDocuments, types: ConceptTypes) -> SearchIndexMetadata:
    return _write_indexes(context, documents, types)


def update_search_index(
    context: StageContext,
    base: SearchIndex,
    base_statistics: LinkStatistics,
    documents: ConceptDocuments,
    types: ConceptTypes,
    deleted_ids: IntArray,
) -> SearchIndexMetadata:
    """Replace `documents` in the index `base`, delete `deleted_ids`, and add the new surface forms."""
    return _write_indexes(context, documents, types, base, base_statistics, deleted_ids)


def _write_indexes(
    context: StageContext,
    documents: ConceptDocuments,
    types: ConceptTypes,
    base: SearchIndex | None = None,
    base_statistics: LinkStatistics | None = None,
    deleted_ids: IntArray | None = None,
) -> SearchIndexMetadata:
    statistics = documents.statistics
    language = statistics.metadata.site_info.language
    base_directory = base.directory if base else None
    segment_shards = lucene_writer.group_shards_into_segments(documents.ensure_shards(context))
    segment_jobs = context.create_jobs(lucene_writer.write_lucene_segment, segment_shards, types, language)
    names_path = context.write_temporary_table(
        "names", lambda database, path: alias_index.select_new_names(database, path, statistics, base_statistics)
    )
    row_groups = range(pq.read_metadata(names_path).num_row_groups)
    alias_jobs = context.create_jobs(alias_index.write_alias_shard, row_groups, names_path)
    context.run_jobs(segment_jobs + alias_jobs)
    with context.connect_database() as database:
        alias_shards = [job.output_path for job in alias_jobs]
        alias_index.merge_alias_shards(database, context.output_directory, alias_shards, base_directory)
    segments = [job.output_path for job in segment_jobs]
    lucene_writer.merge_segments(context.output_directory, segments, language, base_directory, deleted_ids)
    return SearchIndexMetadata(indexed_concept_count=len(documents.concept_ids))
