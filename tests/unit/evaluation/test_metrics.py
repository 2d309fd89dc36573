import collections
import collections.abc
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wikilinker.corpora.labels import GoldMention, LabelledDocument
from wikilinker.evaluation.metrics import align_predictions, compute_scores
from wikilinker.linking.schema import Link, Result

with mock.patch.object(collections, "Sequence", collections.abc.Sequence, create=True):  # neleval imports this name.
    from neleval.annotation import Annotation
    from neleval.configs import get_measure

NELEVAL_MEASURES = {
    "accuracy": "strong_all_match",
    "kulkarni_f1": "strong_link_match",
    "bot_f1": "entity_match",
    "b_cubed_plus_f1": "b_cubed_plus",
}
LABELS = st.sampled_from(["A", "B", "C", "D", "NIL1", "NIL2", "NIL3"])


def split_label(label):
    """Return `(title, nil_cluster)`. A label that starts with NIL names a cluster."""
    return (None, label) if label.startswith("NIL") else (label, None)


def score_rows(rows, kb=None):
    """Score one document with a mention for each row `(gold_label, predicted_label, confidence)`."""
    mentions = []
    links = []
    for start, (gold_label, predicted_label, confidence) in enumerate(rows):
        mentions.append(GoldMention(start, start + 1, *split_label(gold_label)))
        title, nil_cluster = split_label(predicted_label)
        links.append(Link(start, start + 1, "", title, confidence=confidence, nil_cluster=nil_cluster))
    document = LabelledDocument("document", "x" * len(rows), mentions)
    return compute_scores(align_predictions([document], [Result("document", "", links)], kb), None, kb)


def create_annotations(labels):
    return [Annotation.from_string(f"d\t{start}\t{start}\t{label}\t1.0\tX") for start, label in enumerate(labels)]


def test_bag_of_titles_matches_example_in_paper():
    rows = [("PRC", "PRC", 1), ("PRC", "History of China", 1), ("Taiwan", "NIL", 1), ("Jiangsu", "Jiangsu", 1)]
    scores = score_rows(rows)
    assert [scores[name] for name in ("bot_precision", "bot_recall", "bot_f1")] == pytest.approx([2 / 3] * 3)
    assert scores["kulkarni_f1"] == pytest.approx(2 * (2 / 3) * (2 / 4) / (2 / 3 + 2 / 4))


@pytest.mark.parametrize(("confidences", "expected"), [((0.2, 0.8, 0.9), 8 / 9), ((0.5, 0.5, 0.5), 7 / 18)])
def test_mean_average_precision_matches_examples_in_paper(confidences, expected):
    assert score_rows(list(zip("ABC", "XBC", confidences, strict=True)))["map"] == pytest.approx(expected)


def test_calibration_error_and_nil_measures():
    linked_rows = [("A", "A", 0.95), ("B", "C", 0.95), ("C", "C", 0.45), ("NIL3", "D", 0.05)]
    scores = score_rows([*linked_rows, ("NIL1", "NIL1", 1), ("D", "NIL2", 1)])
    assert scores["ece"] == pytest.approx((0.9 + 0.55 + 0.05) / 4)
    assert (scores["accuracy"], scores["nil_precision"], scores["nil_recall"]) == (0.5, 0.5, 0.5)


def test_labels_follow_redirects_and_missing_concepts_are_counted_separately_from_nil(artifacts):
    rows = [("Lutetia", "Paris", 1), ("Atlantis", "NIL", 1), ("Mu", "Oslo", 1), ("NIL", "NIL", 1)]
    scores = score_rows(rows, artifacts.kb)
    assert scores["counts"] == {"documents": 1, "mentions": 4, "linkable": 1, "nil": 1, "missing": 2}
    assert (scores["accuracy"], scores["linkable_accuracy"]) == (0.75, 1)
    assert (scores["missing_recall"], scores["nil_recall"]) == (0.5, 1)


@settings(max_examples=30)
@given(st.lists(st.tuples(LABELS, LABELS), min_size=20, max_size=60))
def test_measures_match_neleval(label_pairs):
    label_pairs = [("A", "A"), *label_pairs]  # With one correct link, every F1 is defined.
    gold_annotations, system_annotations = map(create_annotations, zip(*label_pairs, strict=True))
    scores = score_rows([(*pair, 1) for pair in label_pairs])
    for name, neleval_name in NELEVAL_MEASURES.items():
        counts = get_measure(neleval_name).contingency(system_annotations, gold_annotations)
        precision_hits, false_positives, recall_hits, false_negatives = counts
        precision = precision_hits / (precision_hits + false_positives)
        recall = recall_hits / (recall_hits + false_negatives)
        assert scores[name] == pytest.approx(2 * precision * recall / (precision + recall)), name
