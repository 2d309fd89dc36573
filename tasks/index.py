"""The task that builds the search index."""

from wikilinker.documents.concept_documents import ConceptDocuments
from wikilinker.entity_typing.concept_types import ConceptTypes, find_retyped_concepts
from wikilinker.index.search_index import SearchIndex, SearchIndexMetadata, build_search_index, update_search_index
from wikilinker.kb.incremental import read_concept_changes
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.pipeline.stage_cache import StageRunner
from wikilinker.pipeline.stage_context import StageContext
from wikilinker.tasks.decorators import create_stage_task


@create_stage_task
def build_lucene_index(runner: StageRunner, documents: ConceptDocuments, types: ConceptTypes) -> SearchIndex:
    """Write the Lucene index and the alias index."""
    statistics = documents.statistics

    def update_index(context: StageContext, base: SearchIndex) -> SearchIndexMetadata:
        base_statistics = runner.plan.get_parent_output(LinkStatistics)
        retyped_ids = find_retyped_concepts(context, runner.plan.get_parent_output(ConceptTypes), types, statistics)
        deleted_ids = read_concept_changes(base_statistics, statistics).deleted_ids
        changed_documents = documents.include_concepts(retyped_ids)
        return update_search_index(context, base, base_statistics, changed_documents, types, deleted_ids)

    return runner.run_cached_stage(
        SearchIndex,
        inputs=(statistics.key, types.key),
        build=lambda context: build_search_index(context, documents, types),
        update=update_index,
    )
