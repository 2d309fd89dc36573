"""The task that assigns entity types."""

from wikilinker.documents.concept_documents import ConceptDocuments
from wikilinker.entity_typing.concept_types import ConceptTypes, YagoSource, build_concept_types, update_concept_types
from wikilinker.pipeline.stage_cache import StageRunner
from wikilinker.planning.changes import get_yago_file_keys, has_new_yago
from wikilinker.tasks.decorators import create_stage_task
from wikilinker.tasks.download import SourceFiles, download_remote_files


@create_stage_task
def align_yago_types(runner: StageRunner, files: SourceFiles, documents: ConceptDocuments) -> ConceptTypes:
    """Align YAGO's classes with the concepts, and infer the types that YAGO lacks."""
    plan = runner.plan
    file_keys = get_yago_file_keys(plan)

    def get_yago_source() -> YagoSource:
        parent_types = plan.find_parent_output(ConceptTypes)
        if parent_types and parent_types.has_yago_release(file_keys, documents.statistics.metadata.site_info.language):
            return parent_types
        if not has_new_yago(plan):  # Only the language changed, so `download_files` skipped the release.
            download_remote_files(plan.yago_files or [], files.download_directory)
        return [file.get_local_path(files.download_directory) for file in plan.yago_files or []]

    return runner.run_cached_stage(
        ConceptTypes,
        inputs=(documents.statistics.key, file_keys),
        build=lambda context: build_concept_types(context, documents, get_yago_source(), file_keys),
        update=lambda context, base: update_concept_types(context, base, documents, get_yago_source(), file_keys),
    )
