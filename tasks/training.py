"""The tasks that train on held-out articles and on the user's corpora. A refresh reuses their outputs."""

from typing import Any

from wikilinker.models.mention_tagger import MentionTagger
from wikilinker.models.ranker_set import CORPUS_DIGEST_KEY, Rankers
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.pipeline.stage_cache import StageRunner, report_cached_output
from wikilinker.pipeline.stage_output import StageOutput, collect_directories
from wikilinker.tasks.decorators import create_stage_task
from wikilinker.training.builder import build_rankers
from wikilinker.training.tagger_builder import build_mention_tagger
from wikilinker.training.user_corpora import read_user_corpus, store_user_corpora


def _resolve_corpus_digest(plan: BuildPlan) -> str | None:
    if plan.corpora is not None:
        return store_user_corpora(plan.home, plan.corpora)
    parent = plan.open_parent()
    return parent.manifest.stages[Rankers.name].get(CORPUS_DIGEST_KEY) if parent else None


@create_stage_task
def train_mention_tagger(runner: StageRunner, outputs: list[StageOutput[Any]]) -> MentionTagger:
    """Learn which spans are names, and their types, with features from `outputs`."""
    plan = runner.plan
    if plan.is_incremental:
        return report_cached_output(plan.get_parent_output(MentionTagger))
    corpus_digest = _resolve_corpus_digest(plan)
    directories = collect_directories(*outputs)
    return runner.run_cached_stage(
        MentionTagger,
        inputs=([output.key for output in outputs], corpus_digest),
        build=lambda context: build_mention_tagger(context, directories, read_user_corpus(plan.home, corpus_digest)),
    )


@create_stage_task
def train_rankers(runner: StageRunner, outputs: list[StageOutput[Any]]) -> Rankers:
    """Learn to rank candidates, with features from `outputs`."""
    plan = runner.plan
    if plan.is_incremental:
        return report_cached_output(plan.get_parent_output(Rankers))
    corpus_digest = _resolve_corpus_digest(plan)
    directories = collect_directories(*outputs)
    return runner.run_cached_stage(
        Rankers,
        inputs=([output.key for output in outputs], corpus_digest),
        build=lambda context: build_rankers(
            context, directories, read_user_corpus(plan.home, corpus_digest), corpus_digest
        ),
    )
