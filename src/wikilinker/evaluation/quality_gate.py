"""The quality gate: new outputs are published only if they are not significantly worse than the current snapshot."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wikilinker.config import DISABLED
from wikilinker.corpora.labels import LabelledDocument
from wikilinker.corpora.reader import read_corpus
from wikilinker.evaluation.metrics import align_predictions
from wikilinker.kb.custom_entities import CustomEntities
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.linker import Linker
from wikilinker.models.ranker_set import Rankers
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.snapshots.manifest import GateScore
from wikilinker.utils.hashing import compute_digest

CHECKED_COUNTS = ("articles", "links", "anchors")
MAX_COUNT_DECREASE = 0.05  # As a share of the current count
# A count near 0 may decrease by this further share, which halves at the second value.
EXTRA_DECREASE_FOR_LOW_COUNTS = 0.35
LOW_COUNT_SCALE = 200
MAX_ACCURACY_DECREASE = 0.02  # Plus the corpus's maximum standard error
# Over several snapshots, a measure may fall below its highest value by its limit for one snapshot plus these.
MAX_EXTRA_COUNT_DECREASE = 0.05
MAX_EXTRA_ACCURACY_DECREASE = 0.02


@dataclass(frozen=True)
class QualityCheck:
    name: str  # The manifest stores scores under it.
    current: float | None
    candidate: float
    highest: float  # Since the first build, or since a check was last overruled
    minimum_from_current: float
    minimum_from_highest: float

    @property
    def minimum(self) -> float:
        return max(self.minimum_from_current, self.minimum_from_highest, 0)

    @property
    def decline(self) -> float:
        return round(max(self.highest - self.candidate, 0), 4) if self.passed else 0

    @property
    def passed(self) -> bool:
        return self.candidate >= self.minimum

    def __str__(self) -> str:
        if self.candidate >= self.minimum_from_current:
            return f"{self.name} fell from {self.highest:,.6g} to {self.candidate:,.6g} over several snapshots"
        return f"{self.name} fell from {self.current:,.6g} to {self.candidate:,.6g}"


def _check_count(name: str, current: int | None, candidate: int, decline: float) -> QualityCheck:
    if not current:
        return QualityCheck(name, current, candidate, 0, 0, 0)
    max_decrease = MAX_COUNT_DECREASE + EXTRA_DECREASE_FOR_LOW_COUNTS / (1 + current / LOW_COUNT_SCALE)
    highest = current + decline
    minimum_from_highest = highest * (1 - max_decrease - MAX_EXTRA_COUNT_DECREASE) - 1
    return QualityCheck(name, current, candidate, highest, current * (1 - max_decrease) - 1, minimum_from_highest)


def _check_accuracy(
    name: str, current: float | None, candidate: float, decline: float, mention_count: int
) -> QualityCheck:
    """A training replaces the held-out corpus, so the highest value is derived from the parent's `decline`."""
    max_decrease = MAX_ACCURACY_DECREASE + 0.5 / math.sqrt(mention_count)
    highest = (current or 0) + decline
    minimum_from_highest = highest - max_decrease - MAX_EXTRA_ACCURACY_DECREASE
    return QualityCheck(name, current, candidate, highest, (current or 0) - max_decrease, minimum_from_highest)


def _omit_custom_entities(directories: Mapping[str, Path]) -> dict[str, Path]:
    return {name: directory for name, directory in directories.items() if name != CustomEntities.name}


def _measure_accuracy(directories: Mapping[str, Path], documents: list[LabelledDocument]) -> float:
    """Return the share of mentions that are linked as labelled. A concept that no longer exists counts as an error."""
    linker = Linker(SnapshotArtifacts(_omit_custom_entities(directories)), "candidate")
    results = linker.link_many([document.to_input() for document in documents])
    mentions = align_predictions(documents, results, linker.artifacts.kb)
    return round(sum(mention.is_correct and not mention.is_missing for mention in mentions) / len(mentions), 4)


def _read_gate_corpora(plan: BuildPlan, directories: Mapping[str, Path]) -> dict[str, list[LabelledDocument]]:
    """Return the labelled documents by check name. Both sides are scored on the parent's held-out ones."""
    corpora = {}
    held_out_path = (plan.find_parent_output(Rankers) or Rankers.from_directories(directories)).gate_corpus_path
    if held_out_path.stat().st_size:
        corpora["held-out accuracy"] = read_corpus(held_out_path)
    if plan.config.gate_corpus and plan.config.gate_corpus != DISABLED:
        corpora["accuracy on your corpus"] = read_corpus(Path(plan.config.gate_corpus))
    return corpora


def run_quality_checks(
    plan: BuildPlan, directories: Mapping[str, Path]
) -> tuple[list[QualityCheck], dict[str, GateScore]]:
    """Compare the outputs in `directories` with the plan's parent. Return the checks and the manifest's scores."""
    parent = plan.open_parent()
    counts = LinkStatistics.from_directories(directories).metadata.counts
    declines = parent.manifest.declines if parent else {}
    checks = [
        _check_count(name, parent.manifest.counts[name] if parent else None, counts[name], declines.get(name, 0))
        for name in CHECKED_COUNTS
    ]
    has_same_models = _omit_custom_entities(directories) == _omit_custom_entities(plan.get_parent_directories())
    scores = {}
    for name, documents in _read_gate_corpora(plan, directories).items():
        corpus_digest = compute_digest(documents)
        mention_count = sum(len(document.mentions) for document in documents)
        current = None
        if parent and (score := parent.manifest.scores.get(name)) and score.corpus_digest == corpus_digest:
            current = score.accuracy
        elif parent and not plan.corrupt_files:
            current = _measure_accuracy(parent.directories, documents)
        candidate = current if current is not None and has_same_models else _measure_accuracy(directories, documents)
        checks.append(_check_accuracy(name, current, candidate, declines.get(name, 0), mention_count))
        scores[name] = GateScore(accuracy=candidate, mention_count=mention_count, corpus_digest=corpus_digest)
    return checks, scores
