import pytest
from helpers import find_spans, format_json_lines
from wikis import AMBIGUOUS_NAMES, WORDS_BY_SENSE

from wikilinker import flows

RETRAINED_VARIANTS = [
    "default, no wider candidates",
    "default, no context model",
    "default, no text around inlinks",
    "default, no context model or text around inlinks",
    "default, no coherence in the second pass",
    "default, no rewritten training text",
    "default, no inferred redirects",
    "default, SVM for trees",
]
METHOD_COUNT = 8
PAPER_GRID_SIZE = 4 * 5  # Coverages by similarities


def create_document(name, sense):
    text = f"The {' '.join(WORDS_BY_SENSE[sense])} of {name} was known."
    ((start, end),) = find_spans(text, name)
    return {"text": text, "mentions": [{"start": start, "end": end, "title": f"{name} ({sense})"}]}


def test_ablation_retrains_and_scores_each_variant(trained_home, tmp_path):
    documents = [create_document(name, sense) for name in AMBIGUOUS_NAMES[:4] for sense in WORDS_BY_SENSE]
    (tmp_path / "senses.jsonl").write_text(format_json_lines(documents))
    scores = flows.evaluate([str(tmp_path / "senses.jsonl")], str(trained_home), ablation=True)["senses"]
    rows = scores["ablation"]
    assert len(rows) == METHOD_COUNT + len(RETRAINED_VARIANTS) + PAPER_GRID_SIZE
    assert rows["default"]["accuracy"] == scores["accuracy"] == 1
    assert rows["prior alone"]["accuracy"] == pytest.approx(1 / 3)
    assert rows["topics × cosine-ngd"] == rows["paper"]
    # Only those two distinguish the senses. Without retraining, all variants would score the same.
    expected = dict.fromkeys(RETRAINED_VARIANTS, 1) | {"default, no context model or text around inlinks": 1 / 3}
    assert {name: rows[name]["accuracy"] for name in RETRAINED_VARIANTS} == pytest.approx(expected)
