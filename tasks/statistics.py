"""The tasks that build the knowledge base."""

from dataclasses import dataclass

from wikilinker.errors import WikilinkerError
from wikilinker.extraction.pages import Pages
from wikilinker.kb.builder import build_link_statistics, update_link_statistics
from wikilinker.kb.custom_entities import CustomEntities, build_custom_entities
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.pipeline.stage_cache import StageRunner, report_cached_output
from wikilinker.planning.changes import read_planned_custom_files
from wikilinker.tasks.decorators import create_stage_task


@create_stage_task
def compute_link_statistics(runner: StageRunner, pages: Pages) -> LinkStatistics:
    """Resolve redirects, assign concept ids, and count anchors and inlinks."""
    plan = runner.plan
    if not plan.dumps:
        return report_cached_output(plan.get_parent_output(LinkStatistics))
    return runner.run_cached_stage(
        LinkStatistics,
        inputs=(pages.key, plan.config.partial),
        build=lambda context: build_link_statistics(context, pages, plan.config.partial),
        update=lambda context, base: update_link_statistics(context, base, plan.get_parent_output(Pages), pages),
    )


@dataclass(frozen=True)
class CustomEntitiesResult:
    output: CustomEntities
    errors: dict[str, str]  # By the config field of each invalid file. `output` has that file's previous content.

    @property
    def is_cached(self) -> bool:
        return self.output.is_cached and not self.errors


@create_stage_task
def resolve_custom_entities(runner: StageRunner, statistics: LinkStatistics) -> CustomEntitiesResult:
    """Read the user's entities and overrides. An invalid file fails a build; other runs keep its previous content."""
    plan = runner.plan
    files = read_planned_custom_files(plan, statistics)
    if files.errors and plan.is_build:
        raise WikilinkerError(" ".join(files.errors.values()))
    output = runner.run_cached_stage(
        CustomEntities,
        inputs=files.data.cache_inputs,
        build=lambda context: build_custom_entities(context, files.data),
    )
    return CustomEntitiesResult(output, files.errors)
