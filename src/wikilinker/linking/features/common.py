"""Computations that several groups of features share."""

import numpy as np

from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.candidate_table import CandidateTable
from wikilinker.linking.features.registry import GAP_FEATURES
from wikilinker.linking.window_batch import WindowBatch
from wikilinker.models.vector_math import compute_dot_products
from wikilinker.text.tokenizer import TokenizedBatch, tokenize_texts
from wikilinker.utils.arrays import Array, FloatArray, HashArray, IntArray, select_top_k_per_group

LOCAL_CONTEXT_RADIUS = 15  # Tokens on each side of a mention
_MAX_KEYWORD_CHARACTERS = 40


def add_features(candidates: CandidateTable, features: dict[str, Array]) -> None:
    """Add `features` to `candidates`, and the gap features that the registry declares for them."""
    for name, values in features.items():
        candidates.features[name] = values
        if gap_name := GAP_FEATURES.get(name):
            candidates.features[gap_name] = candidates.groups.compute_gap_to_best(values)


def salt_hashes(hashes: HashArray, group_ids: IntArray) -> HashArray:
    """Return token hashes that are equal only within one group."""
    return hashes + group_ids.astype(np.uint64)


def compute_context_similarity(row_vectors: FloatArray, form_vectors: FloatArray, form_ids: IntArray) -> FloatArray:
    """Return the dot product of `row_vectors[n]` and `form_vectors[form_ids[n]]` for each row n."""
    return compute_dot_products(row_vectors, np.arange(len(form_ids)), form_vectors, form_ids)


def select_keywords(artifacts: SnapshotArtifacts, tokens: TokenizedBatch, k: int) -> IntArray:
    """Return the token indices of each text's `k` distinct words with the highest tf-idf."""
    text_ids = tokens.text_ids
    _, first_indices, counts = np.unique(salt_hashes(tokens.hashes, text_ids), return_index=True, return_counts=True)
    is_word = tokens.ends[first_indices] - tokens.starts[first_indices] < _MAX_KEYWORD_CHARACTERS
    tf_idf = np.log1p(counts) * artifacts.word_embeddings.get_idf(tokens.hashes[first_indices]) * is_word
    return first_indices[select_top_k_per_group(text_ids[first_indices], tf_idf, first_indices, k)]


def embed_contexts(artifacts: SnapshotArtifacts, batch: WindowBatch) -> tuple[FloatArray, FloatArray]:
    """Return for each surface form the vector of its window, with the headline twice, and of its local context."""
    if batch.word_vectors:
        return batch.word_vectors
    embeddings = artifacts.word_embeddings
    headline_tokens = tokenize_texts([f"{window.headline} {window.headline}" for window in batch.windows])
    hashes = np.concatenate([batch.tokens.hashes, headline_tokens.hashes])
    window_ids = np.concatenate([batch.tokens.text_ids, headline_tokens.text_ids])
    window_vectors = embeddings.embed_bags(hashes, window_ids, len(batch.windows))
    local_vectors = embeddings.embed_bags(*batch.collect_context_tokens(LOCAL_CONTEXT_RADIUS), len(batch.surface_forms))
    batch.word_vectors = window_vectors[batch.window_ids], local_vectors
    return batch.word_vectors
