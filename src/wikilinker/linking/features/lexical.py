"""Second-pass features that compare a candidate's title and document with the words of the window."""

import numpy as np

from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.candidate_table import CandidateTable, RowGroups
from wikilinker.linking.features import registry
from wikilinker.linking.features.common import compute_context_similarity, embed_contexts, salt_hashes, select_keywords
from wikilinker.linking.window_batch import WindowBatch
from wikilinker.models.embeddings import TokenBags
from wikilinker.models.vector_math import compute_dot_products, compute_sigmoid
from wikilinker.text.tokenizer import tokenize_texts
from wikilinker.utils.arrays import Array, BoolArray, FloatArray, IntArray, contains_sorted
from wikilinker.wikitext.titles import remove_qualifier

KEYWORD_COUNT = 40
_NEARBY_RADIUS = 4  # Tokens on each side of a mention
_MIN_TITLE_SIMILARITY = 0.8


def compute_title_features(
    artifacts: SnapshotArtifacts, batch: WindowBatch, candidates: CandidateTable, first_pass_scores: FloatArray
) -> dict[str, Array]:
    """Return the idf-weighted shares of each title's tokens that occur in the name, near it and in the window."""
    embeddings = artifacts.word_embeddings
    row_count = len(candidates)
    titles = artifacts.kb.get_titles(candidates.concept_ids)
    base_titles = list(map(remove_qualifier, titles))
    title_tokens = tokenize_texts(titles)
    name_tokens = tokenize_texts([form.text for form in batch.surface_forms])

    # These arrays have one entry per title token.
    token_rows = title_tokens.text_ids
    token_form_ids = candidates.form_ids[token_rows]
    token_idf = embeddings.get_idf(title_tokens.hashes)
    is_qualifier = title_tokens.starts >= np.array(list(map(len, base_titles)))[token_rows]

    def is_in_bag(bag_ids: IntArray, bags: TokenBags) -> BoolArray:
        return contains_sorted(np.sort(salt_hashes(*bags)), salt_hashes(title_tokens.hashes, bag_ids))

    def compute_share(is_match: BoolArray, is_included: BoolArray) -> FloatArray:
        """Return each row's share of matches among its included tokens, or -1 if it has none."""
        totals = np.bincount(token_rows, token_idf * is_included, row_count)
        matches = np.bincount(token_rows, token_idf * is_included * is_match, row_count)
        return np.where(totals > 0, matches / (totals + 1e-9), -1)

    in_name = is_in_bag(token_form_ids, TokenBags(name_tokens.hashes, name_tokens.text_ids))
    in_window = is_in_bag(batch.window_ids[token_form_ids], TokenBags(batch.tokens.hashes, batch.tokens.text_ids))
    is_nearby = is_in_bag(token_form_ids, batch.collect_context_tokens(_NEARBY_RADIUS))
    is_extra = ~in_name

    form_idf = np.bincount(name_tokens.text_ids, embeddings.get_idf(name_tokens.hashes), len(batch.surface_forms))
    matched_idf = np.bincount(token_rows, token_idf * in_name, row_count)
    extra_vectors = embeddings.embed_bags(title_tokens.hashes[is_extra], token_rows[is_extra], row_count)
    rows_with_extra_tokens = np.unique(token_rows[is_extra])
    window_vectors, local_vectors = embed_contexts(artifacts, batch)
    form_ids = candidates.form_ids
    return {
        registry.EXTRA_TOKENS_DOCUMENT_SIMILARITY: compute_context_similarity(extra_vectors, window_vectors, form_ids),
        registry.EXTRA_TOKENS_LOCAL_SIMILARITY: compute_context_similarity(extra_vectors, local_vectors, form_ids),
        registry.SIMILAR_TITLES: _score_similar_titles(
            batch, form_ids, extra_vectors, rows_with_extra_tokens, first_pass_scores
        ),
        registry.TITLE_IN_NAME: compute_share(in_name, ~is_qualifier),
        registry.NAME_IN_TITLE: matched_idf / (form_idf[form_ids] + 1e-9),
        registry.EXTRA_TOKENS_IN_WINDOW: compute_share(in_window, is_extra & ~is_qualifier),
        registry.QUALIFIER_IN_WINDOW: compute_share(in_window, is_extra & is_qualifier),
        registry.EXTRA_TOKENS_NEARBY: compute_share(is_nearby, is_extra),
        registry.QUALIFIER_STYLE: np.array(list(map(_classify_qualifier, titles, base_titles, strict=True))),
        registry.TITLE_STARTS_WITH_YEAR: np.array([title[:4].isdigit() for title in titles]),
    }


def _classify_qualifier(title: str, base_title: str) -> int:
    """Return 0 for no qualifier, 1 for one after a comma, and 2 for one in parentheses."""
    return 0 if title == base_title else 1 + title.endswith(")")


def _score_similar_titles(
    batch: WindowBatch, form_ids: IntArray, extra_vectors: FloatArray, other_rows: IntArray, scores: FloatArray
) -> FloatArray:
    """Score the other surface forms' candidates whose extra title tokens are similar to each row's.

    The names in a list are often short for titles of one pattern, such as "… national rugby union team". `form_ids`,
    `extra_vectors` and `scores` are by row, and `other_rows` are the rows that have extra tokens.
    """
    rows, paired_rows = batch.find_window_pairs(form_ids, other_rows)
    similarities = compute_dot_products(extra_vectors, rows, extra_vectors, paired_rows)
    is_similar = (similarities > _MIN_TITLE_SIMILARITY) & (form_ids[rows] != form_ids[paired_rows])
    sums = np.bincount(rows[is_similar], np.sqrt(compute_sigmoid(scores))[paired_rows[is_similar]], len(form_ids))
    return sums / np.sqrt(batch.form_counts)[batch.window_ids[form_ids]]


def compute_bm25_features(
    artifacts: SnapshotArtifacts, batch: WindowBatch, candidates: CandidateTable
) -> dict[str, Array]:
    """Return the BM25 score of each candidate's document for its window's keywords."""
    tokens = tokenize_texts([f"{window.headline}\n{window.text}" for window in batch.windows])
    keyword_indices = select_keywords(artifacts, tokens, KEYWORD_COUNT)
    keywords = TokenBags(tokens.hashes[keyword_indices], tokens.text_ids[keyword_indices])
    window_ids = batch.window_ids[candidates.form_ids]
    scores = artifacts.forward_index.score_concepts(candidates.concept_ids, window_ids, keywords)
    window_maxima = RowGroups(window_ids).reduce_per_group(np.maximum, scores)
    return {registry.RELATIVE_BM25: scores / (window_maxima + 1e-9), registry.BM25: scores}
