"""The metrics of both papers, and some others. Each is a formula over counts that are summed across documents."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from wikilinker.corpora.labels import GoldMention, LabelledDocument
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.linking.schema import Link, Result
from wikilinker.text.normalization import normalize_tokens
from wikilinker.utils.arrays import FloatArray
from wikilinker.wikitext.titles import capitalize_title

CALIBRATION_BIN_COUNT = 10
BOOTSTRAP_SAMPLE_COUNT = 1000
_INTERVAL_PERCENTILES = (2.5, 97.5)
_EPSILON = 1e-12
_REPORTED_COUNTS = ("documents", "mentions", "linkable", "nil", "missing")  # Output keys

type Totals = Mapping[str, FloatArray]
"""Each count's sum over the corpus at index 0, followed by its sum over each bootstrap sample."""

type Metric = Callable[[Totals], FloatArray]


@dataclass
class ScoredMention:
    """A gold mention and its prediction. Titles are resolved through redirects, and None is NIL."""

    document_index: int
    gold: GoldMention
    gold_title: str | None
    is_missing: bool  # The snapshot lacks the gold concept, so NIL is correct too.
    has_page: bool
    predicted_title: str | None
    confidence: float
    candidate_titles: list[str]
    gold_cluster: Hashable
    predicted_cluster: Hashable

    @property
    def is_linkable(self) -> bool:
        return self.gold_title is not None and not self.is_missing

    @property
    def is_correct(self) -> bool:
        return self.predicted_title == self.gold_title or (self.is_missing and self.predicted_title is None)

    @property
    def outcome(self) -> str:
        """The error category, or "correct"."""
        if self.is_correct:
            return "correct"
        if not self.is_linkable:
            return "linked, but the snapshot lacks the concept" if self.is_missing else "linked, but labelled NIL"
        if self.gold_title not in self.candidate_titles:
            return "not among the candidates"
        return "wrong candidate" if self.predicted_title else "NIL, but a candidate is correct"


class _ResolvedTitle(NamedTuple):
    title: str | None
    is_missing: bool = False
    has_page: bool = False


type _TitleResolver = Callable[[str | None], _ResolvedTitle]


def _resolve_title(kb: KnowledgeBase | None, title: str | None) -> _ResolvedTitle:
    """Resolve `title` through the redirects of `kb`. A title that `kb` lacks is only normalised."""
    if not title:
        return _ResolvedTitle(title)
    if kb is not None and (concept_id := kb.find_concept(title)) is not None:
        return _ResolvedTitle(kb.get_title(concept_id), has_page=bool(kb.page_ids[concept_id]))
    return _ResolvedTitle(capitalize_title(title.replace("_", " ")), is_missing=kb is not None)


def _create_title_resolver(kb: KnowledgeBase | None) -> _TitleResolver:
    return cache(partial(_resolve_title, kb))


def align_predictions(
    documents: Sequence[LabelledDocument], results: Iterable[Result], kb: KnowledgeBase | None
) -> list[ScoredMention]:
    """Pair each gold mention with the link that has its span. A span without a link is predicted NIL."""
    resolve_title = _create_title_resolver(kb)
    scored_mentions: list[ScoredMention] = []
    for document_index, (document, result) in enumerate(zip(documents, results, strict=True)):
        links_by_span = {(link.start, link.end): link for link in result.mentions}
        for gold in document.mentions:
            link = links_by_span.get((gold.start, gold.end)) or Link(gold.start, gold.end, "", confidence=0)
            resolved_gold = resolve_title(gold.title)
            predicted_title = resolve_title(link.title).title
            candidate_titles = [candidate.title for candidate in link.candidates]
            if not result.snapshot:  # Another system's candidates may be redirects.
                candidate_titles = [resolve_title(title).title or "" for title in candidate_titles]
            # Without a cluster id, gold NIL mentions are clustered by surface form, and predicted ones are singletons.
            surface_form = " ".join(normalize_tokens(document.text[gold.start : gold.end]))
            gold_nil_cluster = ("NIL", gold.nil_cluster or surface_form)
            predicted_nil_cluster = ("NIL", link.nil_cluster or len(scored_mentions))
            scored_mentions.append(
                ScoredMention(
                    document_index=document_index,
                    gold=gold,
                    gold_title=resolved_gold.title,
                    is_missing=resolved_gold.is_missing,
                    has_page=resolved_gold.has_page,
                    predicted_title=predicted_title,
                    confidence=link.confidence,
                    candidate_titles=candidate_titles or [predicted_title or ""],
                    gold_cluster=resolved_gold.title or gold_nil_cluster,
                    predicted_cluster=predicted_title or predicted_nil_cluster,
                )
            )
    return scored_mentions


class _ClusterSizes:
    """The sizes of a corpus's gold clusters, of its predicted clusters and of their intersections."""

    def __init__(self, mentions: list[ScoredMention]) -> None:
        self.gold = Counter(mention.gold_cluster for mention in mentions)
        self.predicted = Counter(mention.predicted_cluster for mention in mentions)
        self.intersections = Counter((mention.gold_cluster, mention.predicted_cluster) for mention in mentions)


def _compute_mention_counts(mention: ScoredMention, cluster_sizes: _ClusterSizes) -> dict[str, float]:
    """Return what `mention` adds to each count."""
    is_correct = mention.is_correct
    is_linked = mention.predicted_title is not None
    is_gold_nil = mention.gold_title is None
    is_gold_ranked_first = mention.candidate_titles[0] == mention.gold_title
    gold_cluster_size = cluster_sizes.gold[mention.gold_cluster]
    predicted_cluster_size = cluster_sizes.predicted[mention.predicted_cluster]
    intersection_size = cluster_sizes.intersections[mention.gold_cluster, mention.predicted_cluster] * is_correct
    counts = {
        "mentions": 1,
        "correct": is_correct,
        "linkable": mention.is_linkable,
        "linkable_ranked_first": mention.is_linkable and is_gold_ranked_first,
        "linkable_in_candidates": mention.is_linkable and mention.gold_title in mention.candidate_titles,
        "with_page": mention.has_page,
        "with_page_ranked_first": mention.has_page and is_gold_ranked_first,
        "predicted_links": is_linked,
        "correct_links": is_linked and is_correct,
        "gold_links": mention.is_linkable or (is_linked and is_correct),
        "predicted_nil": not is_linked,
        "correct_predicted_nil": not is_linked and is_correct,
        "nil": is_gold_nil,
        "correct_nil": is_gold_nil and is_correct,
        "missing": mention.is_missing,
        "correct_missing": mention.is_missing and is_correct,
        "concepts": 1 / gold_cluster_size,
        "concept_accuracy": is_correct / gold_cluster_size,
        "b_cubed_recall": intersection_size / gold_cluster_size,
        "b_cubed_precision": intersection_size / predicted_cluster_size,
    }
    if is_linked:
        bin_index = min(int(mention.confidence * CALIBRATION_BIN_COUNT), CALIBRATION_BIN_COUNT - 1)
        counts[f"calibration_gap_{bin_index}"] = mention.confidence - is_correct
    return counts


def _compute_document_counts(mentions: list[ScoredMention], cluster_sizes: _ClusterSizes) -> dict[str, float]:
    """Return the counts of the document with these `mentions`. A document without mentions has no counts."""
    if not mentions:
        return {}
    mention_totals: dict[str, float] = defaultdict(float)
    for mention in mentions:
        for name, count in _compute_mention_counts(mention, cluster_sizes).items():
            mention_totals[name] += count
    predicted_titles = {mention.predicted_title for mention in mentions} - {None}
    gold_titles = {
        mention.gold_title for mention in mentions if mention.is_linkable or mention.gold_title in predicted_titles
    }
    is_correct_by_rank = [mention.is_correct for mention in sorted(mentions, key=lambda mention: -mention.confidence)]
    precision_by_rank = np.cumsum(is_correct_by_rank) / np.arange(1, len(mentions) + 1)
    return mention_totals | {
        "documents": 1,
        "gold_titles": len(gold_titles),
        "predicted_titles": len(predicted_titles),
        "correct_titles": len(gold_titles & predicted_titles),
        "average_precision": float(np.mean(precision_by_rank)),
        "document_accuracy": float(np.mean(is_correct_by_rank)),
    }


def _count_detected_links(
    mentions: list[ScoredMention], result: Result, resolve_title: _TitleResolver
) -> dict[str, float]:
    """Count the links of an end-to-end `result`, except those on the span of a gold mention that is not linkable."""
    mentions_by_span = {(mention.gold.start, mention.gold.end): mention for mention in mentions}
    link_count = 0
    correct_count = 0
    for link in result.mentions:
        mention = mentions_by_span.get((link.start, link.end))
        if link.title and (mention is None or mention.is_linkable):
            link_count += 1
            correct_count += mention is not None and mention.gold_title == resolve_title(link.title).title
    return {"detected_links": link_count, "correct_detected_links": correct_count}


def _define_ratio(numerator: str, denominator: str) -> Metric:
    return lambda totals: totals[numerator] / totals[denominator]


def _define_f1(correct: str, gold: str, predicted: str) -> Metric:
    return lambda totals: 2 * totals[correct] / (totals[gold] + totals[predicted])


def _compute_b_cubed_plus_f1(totals: Totals) -> FloatArray:
    precision_sum = totals["b_cubed_precision"]
    recall_sum = totals["b_cubed_recall"]
    harmonic_mean = 2 * precision_sum * recall_sum / np.maximum(precision_sum + recall_sum, _EPSILON)
    return harmonic_mean / totals["mentions"]


def _compute_expected_calibration_error(totals: Totals) -> FloatArray:
    absolute_gaps = (abs(totals[f"calibration_gap_{bin_index}"]) for bin_index in range(CALIBRATION_BIN_COUNT))
    return sum(absolute_gaps) / totals["predicted_links"]


# The keys are output fields, so they must not change.
METRICS: dict[str, Metric] = {
    "accuracy": _define_ratio("correct", "mentions"),
    "macro_accuracy": _define_ratio("document_accuracy", "documents"),
    "macro_accuracy_by_concept": _define_ratio("concept_accuracy", "concepts"),
    "linkable_accuracy": _define_ratio("linkable_ranked_first", "linkable"),
    "page_accuracy": _define_ratio("with_page_ranked_first", "with_page"),
    "bot_precision": _define_ratio("correct_titles", "predicted_titles"),
    "bot_recall": _define_ratio("correct_titles", "gold_titles"),
    "bot_f1": _define_f1("correct_titles", "gold_titles", "predicted_titles"),
    "map": _define_ratio("average_precision", "documents"),
    "kulkarni_f1": _define_f1("correct_links", "gold_links", "predicted_links"),
    "b_cubed_plus_f1": _compute_b_cubed_plus_f1,
    "candidate_recall": _define_ratio("linkable_in_candidates", "linkable"),
    "nil_precision": _define_ratio("correct_predicted_nil", "predicted_nil"),
    "nil_recall": _define_ratio("correct_nil", "nil"),
    "missing_recall": _define_ratio("correct_missing", "missing"),
    "ece": _compute_expected_calibration_error,
    "end_to_end_f1": _define_f1("correct_detected_links", "linkable", "detected_links"),
}


def _compute_bootstrap_totals(document_counts: list[dict[str, float]]) -> Totals:
    """Sum `document_counts` over the corpus and over each bootstrap sample. A count that no document has is 0."""
    document_count = len(document_counts)
    count_names = sorted({name for counts in document_counts for name in counts})
    count_matrix = np.array([[counts.get(name, 0) for name in count_names] for counts in document_counts], float)
    generator = np.random.default_rng(0)
    sample_totals = [count_matrix.sum(axis=0)]
    for _ in range(BOOTSTRAP_SAMPLE_COUNT):
        sampled_indices = generator.integers(document_count, size=document_count)
        document_weights = np.bincount(sampled_indices, minlength=document_count)
        sample_totals.append(document_weights @ count_matrix)
    totals = dict(zip(count_names, np.array(sample_totals).T, strict=True))
    return defaultdict(lambda: np.zeros(len(sample_totals)), totals)


def compute_scores(
    scored_mentions: list[ScoredMention], end_to_end_results: Sequence[Result] | None, kb: KnowledgeBase | None
) -> dict[str, Any]:
    """Return each metric as a fraction, or None if it is undefined, with `counts` and 95% bootstrap `intervals`.

    `end_to_end_results` has each document's links on the spans that the system detected itself.
    """
    mentions_by_document: dict[int, list[ScoredMention]] = {index: [] for index in range(len(end_to_end_results or []))}
    for mention in scored_mentions:
        mentions_by_document.setdefault(mention.document_index, []).append(mention)
    cluster_sizes = _ClusterSizes(scored_mentions)
    resolve_title = _create_title_resolver(kb)
    document_counts = []
    for document_index, mentions in mentions_by_document.items():
        counts = _compute_document_counts(mentions, cluster_sizes)
        if end_to_end_results:
            counts |= _count_detected_links(mentions, end_to_end_results[document_index], resolve_title)
        document_counts.append(counts)

    totals = _compute_bootstrap_totals(document_counts)
    scores: dict[str, Any] = dict.fromkeys(METRICS)
    intervals = {}
    for name, metric in METRICS.items():
        if name == "end_to_end_f1" and not end_to_end_results:
            continue
        with np.errstate(invalid="ignore", divide="ignore"):
            values = metric(totals)
        corpus_value = float(values[0])
        if np.isfinite(corpus_value):
            scores[name] = corpus_value
            intervals[name] = np.nanpercentile(values, _INTERVAL_PERCENTILES).round(4).tolist()
    reported_counts = {name: int(totals[name][0]) for name in _REPORTED_COUNTS}
    return scores | {"counts": reported_counts, "intervals": intervals}
