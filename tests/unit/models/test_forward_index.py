from dataclasses import replace

import numpy as np
import pytest
from stage_helpers import build_documents, run_stage
from wikis import create_pages

from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.models.embeddings import Embeddings, TokenBags, build_embeddings
from wikilinker.models.forward_index import (
    MAX_TERMS,
    QUANTIZATION_SCALE,
    ForwardIndex,
    ForwardIndexReader,
    build_forward_index,
    update_forward_index,
)
from wikilinker.text.tokenizer import tokenize_texts

RARE_WORDS = [f"w{index}" for index in range(MAX_TERMS + 50)]
TEXTS = {
    "Band": "the guitar guitar guitar album",
    "River": "the bridge bridge valley",
    "Ship": "the cargo bridge",
    "Glossary": " ".join(["the", *RARE_WORDS, "valley", "valley", "valley"]),
} | {f"Stub {index}": "the stub" for index in range(16)}


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    return build_documents(tmp_path_factory.mktemp("forward-index"), create_pages(TEXTS))


@pytest.fixture(scope="module")
def embeddings(documents):
    return run_stage(documents.work_directory, Embeddings, build_embeddings, documents)


@pytest.fixture(scope="module")
def forward_index(documents, embeddings):
    return run_stage(documents.work_directory, ForwardIndex, build_forward_index, documents, embeddings)


def score_pairs(forward_index, documents, *pairs):
    """Return the score of each `(title, query)`, from one call."""
    titles, queries = zip(*pairs, strict=True)
    concept_ids = KnowledgeBase(documents.statistics).lookup_titles(titles)
    tokens = tokenize_texts(queries)
    bags = TokenBags(tokens.hashes, tokens.text_ids)
    return ForwardIndexReader(forward_index).score_concepts(concept_ids, np.arange(len(pairs)), bags).tolist()


def compute_bm25(title, term):
    """Return BM25 with k1 = 1.2, b = 0.75 and an average length of 150, without the constant factor k1 + 1."""
    words = TEXTS[title].split()
    document_frequency = sum(term in text.split() for text in TEXTS.values())
    idf = np.log((len(TEXTS) + 1) / (document_frequency + 0.5))
    return idf * words.count(term) / (words.count(term) + 1.2 * (0.25 + 0.75 * len(words) / 150))


def test_scores_match_bm25_formula(forward_index, documents):
    pairs = [("Band", "guitar"), ("River", "bridge"), ("Ship", "bridge"), ("Glossary", "valley"), ("Ship", "guitar")]
    expected_scores = [compute_bm25(title, term) for title, term in pairs]
    assert score_pairs(forward_index, documents, *pairs) == pytest.approx(expected_scores, abs=1 / QUANTIZATION_SCALE)


def test_score_is_sum_over_distinct_query_terms(forward_index, documents):
    pairs = [("River", "bridge"), ("River", "valley"), ("River", "Valley, bridge and BRIDGE")]
    bridge_score, valley_score, combined_score = score_pairs(forward_index, documents, *pairs)
    assert combined_score == bridge_score + valley_score > bridge_score > 0


def test_frequent_terms_are_not_indexed(forward_index, documents):
    assert score_pairs(forward_index, documents, ("Band", "the")) == [0]


def test_concept_has_at_most_max_terms(forward_index, documents):
    scores = score_pairs(forward_index, documents, *(("Glossary", term) for term in [*RARE_WORDS, "valley"]))
    assert np.count_nonzero(scores) == MAX_TERMS
    assert scores[-1] == max(scores)


def test_update_replaces_entries_of_changed_concepts_only(forward_index, documents, embeddings, tmp_path):
    edited = build_documents(tmp_path, create_pages(TEXTS | {"Ship": "the guitar", "River": "the album"}))
    changed = replace(edited, concept_ids=KnowledgeBase(edited.statistics).lookup_titles(["Ship"]))
    updated_index = run_stage(tmp_path, ForwardIndex, update_forward_index, forward_index, changed, embeddings)
    pairs = [("Ship", "guitar"), ("Ship", "bridge"), ("River", "bridge"), ("River", "album")]
    assert [score > 0 for score in score_pairs(updated_index, edited, *pairs)] == [True, False, True, False]
    assert [score > 0 for score in score_pairs(forward_index, documents, *pairs)] == [False, True, True, False]
