"""The evaluate flow."""

from functools import partial
from typing import Any

from prefect import task

from wikilinker.config import Method, ResourceLimits
from wikilinker.evaluation.ablation import run_ablation
from wikilinker.evaluation.runner import run_evaluation
from wikilinker.evaluation.tables import build_score_tables
from wikilinker.flows.decorators import create_flow
from wikilinker.snapshots.home import Home
from wikilinker.tasks.decorators import TASK_OPTIONS
from wikilinker.tasks.executor import open_executor
from wikilinker.tasks.reporting import publish_table

score_corpora = task(name="score_corpora", **TASK_OPTIONS)(run_evaluation)


@create_flow
def evaluate(
    corpora: list[str],
    home: str | None = None,
    snapshot: str | None = None,
    predictions: str | None = None,
    ablation: bool = False,
    report: str | None = None,
    tac_titles: str | None = None,
    only: str | None = None,
    method: Method | None = None,
    resources: ResourceLimits | None = None,
) -> dict[str, dict[str, Any]]:
    """Score a snapshot, or another system's predictions, on labelled corpora.

    Args:
        corpora: Files, directories or archives, as their authors publish them.
        home: The home directory.
        snapshot: The id of a retained snapshot; by default the current one.
        predictions: Another system's output, in the format of `link`.
        ablation: Also score the paper's configurations, and the default method without each addition.
        report: The path of an HTML report to write.
        tac_titles: A table from TAC KBP's ids to titles.
        only: 'even', 'odd', or a substring of the ids of the documents to score.
        method: How mentions are disambiguated.
        resources: Limits on workers and memory.
    """
    resources = resources or ResourceLimits()
    with open_executor(resources) as executor:
        ablate = partial(run_ablation, resources=resources, executor=executor) if ablation else None
        results = score_corpora(
            corpora, Home.from_path(home), method or Method(), snapshot, predictions, report, tac_titles, only, ablate
        )
    for index, table in enumerate(build_score_tables(results)):
        publish_table(f"scores-{index}", *table)
    return results
