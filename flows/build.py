"""The build flow, and the data flow that it shares with refresh and train."""

from collections.abc import Iterator

from wikilinker.config import BuildConfig, ResourceLimits, Stage
from wikilinker.flows.common import execute_plan, lock_home
from wikilinker.flows.decorators import create_flow
from wikilinker.pipeline.stage_cache import StageRunner
from wikilinker.snapshots.home import Home
from wikilinker.tasks import models
from wikilinker.tasks.documents import build_concept_documents
from wikilinker.tasks.download import download_files
from wikilinker.tasks.extract import extract_pages
from wikilinker.tasks.index import build_lucene_index
from wikilinker.tasks.plan import plan_build
from wikilinker.tasks.publish import publish_snapshot
from wikilinker.tasks.statistics import compute_link_statistics, resolve_custom_entities
from wikilinker.tasks.training import train_mention_tagger, train_rankers
from wikilinker.tasks.types import align_yago_types


def run_stages(runner: StageRunner) -> Iterator[Stage]:
    """Run the tasks, and yield the name of each completed stage, so that the caller can stop there."""
    files = download_files(runner.plan)
    yield "download"
    pages = extract_pages(runner, files)
    yield "extract"
    statistics = compute_link_statistics(runner, pages)
    custom_entities = resolve_custom_entities(runner, statistics)
    yield "statistics"
    documents = build_concept_documents(runner, pages, statistics)
    types = align_yago_types(runner, files, documents)
    yield "types"
    index = build_lucene_index(runner, documents, types)
    yield "index"
    topics = models.train_lda.submit(runner, documents)  # Each fit uses one core, so they run concurrently.
    link_probability = models.estimate_link_probability.submit(runner, pages, statistics, types)
    embeddings = models.train_embeddings(runner, documents)
    forward_index = models.build_forward_index(runner, documents, embeddings)
    outputs = [pages, statistics, types, index, topics.result(), link_probability.result(), embeddings, forward_index]
    yield "topics"
    context_model = models.train_context_model.submit(runner, documents, types)
    tagger = train_mention_tagger(runner, [pages, statistics, types, index, link_probability.result()])
    outputs.append(context_model.result())
    yield "context"
    rankers = train_rankers(runner, outputs)
    yield "ranker"
    publish_snapshot(runner.plan, [*outputs, tagger, rankers], custom_entities, [files, documents])
    yield "publish"


@create_flow
def build(
    recipe: BuildConfig | None = None,
    home: str | None = None,
    resources: ResourceLimits | None = None,
    until: Stage = "publish",
    force: bool = False,
) -> str | None:
    """Build a linker from a full dump. Stages that are up to date are skipped.

    Args:
        recipe: The sources and model settings. An unset one keeps the value that the home has recorded.
        home: The home directory.
        resources: Limits on workers and memory.
        until: The last stage to run.
        force: Publish even if the quality gate rejects the result.
    """
    home_directory = Home.from_path(home)
    with lock_home(home_directory):
        execute_plan(
            plan_build(home_directory, recipe or BuildConfig(), resources or ResourceLimits(), force), run_stages, until
        )
    return home_directory.get_current_snapshot_id()
