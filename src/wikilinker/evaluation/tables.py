"""Evaluation results as tables."""

from collections.abc import Iterator, Mapping
from statistics import mean
from typing import Any, NamedTuple

from wikilinker.evaluation.metrics import METRICS

type Scores = dict[str, Any]
"""The output of `compute_scores` or of `Evaluation.to_dict`."""

# The ablation names a variant of the paper's grid "<coverage> × <bestFit>".
GRID_SEPARATOR = " × "

_ABLATION_METRICS = ("linkable_accuracy", "page_accuracy", "accuracy", "candidate_recall", "bot_f1", "map", "ece")
_GRID_METRICS = ("bot_f1", "map", "kulkarni_f1")


class Table(NamedTuple):
    title: str
    header: tuple[str, ...]
    rows: list[tuple[Any, ...]]


def format_percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{100 * fraction:.1f}"


def _format_with_interval(scores: Scores, metric: str) -> str:
    value = format_percent(scores[metric])
    if not (interval := scores["intervals"].get(metric)):
        return value
    lower_bound, upper_bound = map(format_percent, interval)
    return f"{value} ({lower_bound}–{upper_bound})"


def _format_mean(corpus_scores: list[Scores], metric: str) -> str:
    values = [scores[metric] for scores in corpus_scores if scores[metric] is not None]
    return format_percent(mean(values) if values else None)


def _format_grid_cell(scores: Scores) -> str:
    return " / ".join(format_percent(scores[metric]) for metric in _GRID_METRICS)


def _build_metric_table(results: Mapping[str, Scores]) -> Table:
    corpus_scores = list(results.values())
    count_rows = [(name, *(scores["counts"][name] for scores in corpus_scores)) for name in corpus_scores[0]["counts"]]
    metric_rows = [(name, *(_format_with_interval(scores, name) for scores in corpus_scores)) for name in METRICS]
    return Table("Measures in percent, with 95% bootstrap intervals", ("Measure", *results), count_rows + metric_rows)


def _build_ablation_table(results: Mapping[str, Scores], variants: list[str]) -> Table:
    rows = []
    for variant in variants:
        corpus_scores = [scores["ablation"][variant] for scores in results.values()]
        rows.append((variant, *(_format_mean(corpus_scores, metric) for metric in _ABLATION_METRICS)))
    return Table("Ablation: the mean over the corpora", ("System", *_ABLATION_METRICS), rows)


def _build_grid_table(corpus_name: str, scores_by_variant: Mapping[str, Scores]) -> Table:
    cells_by_coverage: dict[str, dict[str, str]] = {}
    for variant, scores in scores_by_variant.items():
        if GRID_SEPARATOR in variant:
            coverage, best_fit = variant.split(GRID_SEPARATOR)
            cells_by_coverage.setdefault(coverage, {})[best_fit] = _format_grid_cell(scores)
    best_fits = dict.fromkeys(best_fit for cells in cells_by_coverage.values() for best_fit in cells)
    rows = [(coverage, *(cells[best_fit] for best_fit in best_fits)) for coverage, cells in cells_by_coverage.items()]
    title = f"{corpus_name}: bag-of-titles F1 / MAP / Kulkarni's F1, by search coverage and bestFit"
    return Table(title, ("Coverage", *best_fits), rows)


def build_score_tables(results: Mapping[str, Scores]) -> Iterator[Table]:
    """Yield the table of metrics, and the ablation's tables if there is one. `results` is keyed by corpus name."""
    yield _build_metric_table(results)
    first_scores = next(iter(results.values()))
    if variants := first_scores.get("ablation"):
        yield _build_ablation_table(results, [variant for variant in variants if GRID_SEPARATOR not in variant])
        for corpus_name, scores in results.items():
            yield _build_grid_table(corpus_name, scores["ablation"])
