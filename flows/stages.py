"""One flow per stage, which brings that stage and all earlier ones up to date."""

from typing import Any

from prefect import Flow

from wikilinker.config import BuildConfig, ResourceLimits, Stage
from wikilinker.flows.build import run_stages
from wikilinker.flows.common import execute_plan, lock_home
from wikilinker.flows.decorators import create_flow
from wikilinker.snapshots.home import Home
from wikilinker.tasks.plan import plan_stage


def _create_stage_flow(stage: Stage, description: str) -> Flow[..., Any]:
    def run_stage(
        home: str | None = None, recipe: BuildConfig | None = None, resources: ResourceLimits | None = None
    ) -> None:
        """Run the stages up to `stage`.

        Args:
            home: The home directory.
            recipe: The sources and model settings. If unset, the pending build or the current snapshot is continued.
            resources: Limits on workers and memory.
        """
        home_directory = Home.from_path(home)
        with lock_home(home_directory):
            execute_plan(plan_stage(home_directory, recipe, resources or ResourceLimits()), run_stages, stage)

    run_stage.__name__ = run_stage.__qualname__ = stage  # A deployment finds its flow by module and name.
    description += " Earlier stages are first brought up to date."
    return create_flow(run_stage, description=description)


download = _create_stage_flow("download", "Download and verify the dumps and YAGO.")
extract = _create_stage_flow("extract", "Parse pages into text, links and redirects.")
statistics = _create_stage_flow("statistics", "Count anchors and inlinks, and read custom entities and overrides.")
types = _create_stage_flow("types", "Align YAGO, and infer the types that it lacks.")
index = _create_stage_flow("index", "Write the Lucene index and the alias index.")
topics = _create_stage_flow("topics", "Compute topics, embeddings, the forward index and link probabilities.")
context = _create_stage_flow("context", "Train the context model and the mention tagger.")
ranker = _create_stage_flow("ranker", "Train the rankers on held-out articles.")
publish = _create_stage_flow("publish", "Run the quality gate, and switch to a new snapshot.")

STAGE_FLOWS = (download, extract, statistics, types, index, topics, context, ranker, publish)
