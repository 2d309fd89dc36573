"""The evaluation's HTML report: tables, plots, and the errors by category with their context."""

import io
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wikilinker.corpora.labels import LabelledDocument
from wikilinker.evaluation.metrics import CALIBRATION_BIN_COUNT, ScoredMention
from wikilinker.evaluation.scoring import Evaluation
from wikilinker.evaluation.tables import build_score_tables
from wikilinker.rendering.templates import render_template
from wikilinker.utils.filesystem import write_atomically

MAX_ERRORS_PER_CATEGORY = 100
_CONTEXT_RADIUS = 80  # Characters on each side of a mention
_PLOTTED_METRICS = ("accuracy", "linkable_accuracy", "bot_f1", "map", "b_cubed_plus_f1", "candidate_recall")
_BAR_GROUP_HEIGHT = 0.8
_FIGURE_INCHES = (11, 4.5)
_OMITTED_SVG_METADATA = ("Date", "Creator", "Format", "Type")


class _ErrorRow(NamedTuple):
    document_id: str
    left_context: str
    mention_text: str
    right_context: str
    mention: ScoredMention


def _plot_metrics(axes: Axes, evaluations: Mapping[str, Evaluation]) -> None:
    """Draw one group of bars per metric, with one bar per corpus."""
    bar_height = _BAR_GROUP_HEIGHT / len(evaluations)
    group_positions = np.arange(len(_PLOTTED_METRICS))
    for corpus_index, (corpus_name, evaluation) in enumerate(evaluations.items()):
        values = np.array([evaluation.scores[name] or 0 for name in _PLOTTED_METRICS])
        intervals = np.array([evaluation.scores["intervals"].get(name, [0, 0]) for name in _PLOTTED_METRICS])
        error_bar_lengths = abs(intervals.T - values)
        bar_positions = group_positions + corpus_index * bar_height
        axes.barh(bar_positions, values, bar_height, xerr=error_bar_lengths, label=corpus_name)
    group_centers = group_positions + _BAR_GROUP_HEIGHT / 2 - bar_height / 2
    axes.set_yticks(group_centers, _PLOTTED_METRICS)
    axes.set(xlim=(0, 1), title="Measures, with 95% intervals")
    axes.invert_yaxis()


def _plot_calibration(axes: Axes, evaluations: Mapping[str, Evaluation]) -> None:
    """Draw each corpus's reliability diagram: the accuracy of its links against their confidence, per bin."""
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    for corpus_name, evaluation in evaluations.items():
        linked_mentions = [mention for mention in evaluation.scored_mentions if mention.predicted_title]
        confidences = np.array([mention.confidence for mention in linked_mentions])
        is_correct = np.array([mention.is_correct for mention in linked_mentions])
        bin_indices = np.minimum((confidences * CALIBRATION_BIN_COUNT).astype(int), CALIBRATION_BIN_COUNT - 1)
        bin_masks = [bin_indices == bin_index for bin_index in np.unique(bin_indices)]
        mean_confidences = [confidences[mask].mean() for mask in bin_masks]
        accuracies = [is_correct[mask].mean() for mask in bin_masks]
        axes.plot(mean_confidences, accuracies, marker="o", label=corpus_name)
    axes.set(xlabel="Confidence", ylabel="Fraction of links that are correct", title="Calibration")
    axes.legend()


def _render_plots(evaluations: Mapping[str, Evaluation]) -> str:
    """Return both plots as one <svg> element."""
    buffer = io.StringIO()
    with rc_context({"svg.fonttype": "none", "text.parse_math": False}):
        figure = Figure(_FIGURE_INCHES, layout="constrained")
        metric_axes, calibration_axes = figure.subplots(1, 2)
        _plot_metrics(metric_axes, evaluations)
        _plot_calibration(calibration_axes, evaluations)
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(_OMITTED_SVG_METADATA))
    svg_document = buffer.getvalue()
    return svg_document[svg_document.index("<svg") :]


def _create_error_row(document: LabelledDocument, mention: ScoredMention) -> _ErrorRow:
    start = mention.gold.start
    end = mention.gold.end
    return _ErrorRow(
        document_id=document.id,
        left_context=document.text[max(start - _CONTEXT_RADIUS, 0) : start],
        mention_text=document.text[start:end],
        right_context=document.text[end : end + _CONTEXT_RADIUS],
        mention=mention,
    )


def _group_errors(evaluation: Evaluation) -> dict[str, list[_ErrorRow]]:
    """Return the errors by category. Categories are in descending order of size, and errors of confidence."""
    errors_by_category = defaultdict(list)
    for mention in sorted(evaluation.scored_mentions, key=lambda mention: -mention.confidence):
        if not mention.is_correct:
            document = evaluation.documents[mention.document_index]
            errors_by_category[mention.outcome].append(_create_error_row(document, mention))
    categories = sorted(errors_by_category, key=lambda category: -len(errors_by_category[category]))
    return {category: errors_by_category[category] for category in categories}


def write_report(path: Path, evaluations: Mapping[str, Evaluation], subject: str) -> None:
    """Write the report on `evaluations`, which is keyed by corpus name. `subject` names the evaluated system."""
    report = render_template(
        "evaluation/report.html",
        subject=subject,
        tables=build_score_tables({name: evaluation.to_dict() for name, evaluation in evaluations.items()}),
        plots=_render_plots(evaluations),
        errors_by_corpus={name: _group_errors(evaluation) for name, evaluation in evaluations.items()},
        max_errors=MAX_ERRORS_PER_CATEGORY,
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(report, "utf-8")
