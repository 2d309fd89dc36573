"""Scoring a linker, or another system's predictions, on corpora."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wikilinker.corpora.labels import LabelledDocument
from wikilinker.corpora.reader import get_corpus_name, read_corpus, read_predictions
from wikilinker.errors import WikilinkerError
from wikilinker.evaluation.metrics import ScoredMention, align_predictions, compute_scores
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.linking.linker import Linker

type Corpora = dict[str, list[LabelledDocument]]

CANDIDATE_RECALL_TOP_K = 20


@dataclass
class Evaluation:
    """The result for one corpus. `ablation` has the scores of each variant, by the variant's name."""

    documents: list[LabelledDocument]
    scored_mentions: list[ScoredMention]
    scores: dict[str, Any]
    ablation: dict[str, dict[str, Any]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return self.scores | ({"ablation": self.ablation} if self.ablation else {})


def _filter_documents(documents: list[LabelledDocument], only: str | None) -> list[LabelledDocument]:
    if not only:
        return documents
    if only == "even":
        return documents[0::2]
    if only == "odd":
        return documents[1::2]
    return [document for document in documents if only in document.id]


def load_corpora(paths: list[str], tac_titles: str | None = None, only: str | None = None) -> Corpora:
    """Return the corpora at `paths`, by name.

    `only` selects the documents with an "even" or an "odd" zero-based index, or else those whose id contains it.
    """
    tac_titles_path = Path(tac_titles) if tac_titles else None
    corpora: Corpora = {}
    for path in map(Path, paths):
        documents = _filter_documents(read_corpus(path, tac_titles_path), only)
        if not any(document.mentions for document in documents):
            raise WikilinkerError(f"No labelled document of {path} matches {only!r}.")
        name = get_corpus_name(path)
        unique_name = str(path) if name in corpora else name
        corpora[unique_name] = documents
    return corpora


def evaluate_linker(linker: Linker, documents: list[LabelledDocument], end_to_end: bool = True) -> Evaluation:
    """Score `linker` on the gold spans of `documents`, and with `end_to_end` also on the spans that it detects."""
    kb = linker.artifacts.kb
    results = linker.link_many([document.to_input() for document in documents], top_k=CANDIDATE_RECALL_TOP_K)
    end_to_end_results = None
    if end_to_end:
        inputs_without_spans = [document.to_input(include_mentions=False) for document in documents]
        end_to_end_results = linker.link_many(inputs_without_spans, top_k=0)
    scored_mentions = align_predictions(documents, results, kb)
    return Evaluation(documents, scored_mentions, compute_scores(scored_mentions, end_to_end_results, kb))


def evaluate_predictions(path: Path, documents: list[LabelledDocument], kb: KnowledgeBase | None) -> Evaluation:
    """Score the predictions in `path`. If `kb` is None, titles are compared without resolving redirects."""
    results = read_predictions(path, documents)
    scored_mentions = align_predictions(documents, results, kb)
    return Evaluation(documents, scored_mentions, compute_scores(scored_mentions, results, kb))
