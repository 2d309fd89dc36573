"""The task that writes the concept documents."""

import time
from dataclasses import replace

from wikilinker.documents.concept_documents import ConceptDocuments
from wikilinker.entity_typing.concept_types import ConceptTypes
from wikilinker.extraction.pages import Pages
from wikilinker.kb.incremental import read_concept_changes
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.pipeline.stage_cache import StageRunner, report_elapsed_time
from wikilinker.tasks.decorators import create_stage_task
from wikilinker.utils.progress import logger


@create_stage_task
def build_concept_documents(runner: StageRunner, pages: Pages, statistics: LinkStatistics) -> ConceptDocuments:
    """Collect each concept's names, page and anchor contexts. A refresh collects only those of changed concepts."""
    plan = runner.plan
    if plan.is_incremental:
        concept_ids = read_concept_changes(plan.get_parent_output(LinkStatistics), statistics).changed_ids
    else:
        concept_ids = statistics.read_concept_ids()
    documents = ConceptDocuments(pages, statistics, concept_ids, plan.home.work_directory)
    # If the parent's models were fitted on these statistics, later stages are normally cached and read no documents.
    # One that does run, because its settings changed, writes the shards itself.
    parent_types = plan.find_parent_output(ConceptTypes)
    has_current_models = plan.is_from_parent(statistics) and parent_types and not parent_types.metadata.is_updated
    if has_current_models or documents.has_shards():
        logger.info("%s: up to date", documents.name)
        return documents
    start_time = time.monotonic()
    documents.ensure_shards(runner.create_context(documents.name, documents.directory))
    return replace(documents, elapsed_seconds=report_elapsed_time(documents.name, start_time))
