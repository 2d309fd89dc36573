"""One evaluation from its corpora to its report, for both the command and the flow."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from wikilinker.config import Method
from wikilinker.errors import WikilinkerError
from wikilinker.evaluation.scoring import Corpora, Evaluation, evaluate_linker, evaluate_predictions, load_corpora
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.linker import Linker
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.utils.progress import logger

type AblationRunner = Callable[[Snapshot, Corpora], dict[str, dict[str, Any]]]


def run_evaluation(
    corpus_paths: list[str],
    home: Home,
    method: Method,
    snapshot: str | None = None,
    predictions: str | None = None,
    report: str | None = None,
    tac_titles: str | None = None,
    only: str | None = None,
    run_ablation: AblationRunner | None = None,
) -> dict[str, dict[str, Any]]:
    """Return the scores by corpus. The optional parameters are those of the evaluate flow."""
    if predictions and run_ablation:
        raise WikilinkerError("--ablation varies this linker, so it can't be combined with --predictions.")
    snapshot_id = snapshot or home.get_current_snapshot_id()
    corpora = load_corpora(corpus_paths, tac_titles, only)
    evaluations: dict[str, Evaluation] = {}
    if predictions:  # Without a snapshot, titles are compared without resolving redirects.
        locked_snapshot = Snapshot(home, snapshot_id) if snapshot_id else None
        kb = SnapshotArtifacts(locked_snapshot.directories).kb if locked_snapshot else None
        evaluations = {
            name: evaluate_predictions(Path(predictions), documents, kb) for name, documents in corpora.items()
        }
    else:
        linker = Linker.open(home.root, snapshot_id, method)
        for name, documents in corpora.items():
            logger.info("evaluate: %s, %d documents", name, len(documents))
            evaluations[name] = evaluate_linker(linker, documents)
    if run_ablation:
        for name, scores in run_ablation(Snapshot(home, snapshot_id), corpora).items():
            evaluations[name].ablation = scores
    if report:
        from wikilinker.evaluation.report import write_report  # Importing matplotlib takes a second.

        write_report(Path(report), evaluations, predictions or f"snapshot {snapshot_id}")
    return {name: evaluation.to_dict() for name, evaluation in evaluations.items()}
