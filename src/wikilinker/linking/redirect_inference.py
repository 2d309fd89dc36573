"""Inferring the redirects that a partial dump lacks.

In a partial dump, [[Flu]] and [[Influenza]] are two concepts, although one only redirects to the other. A redirect has
no page and no YAGO entity, is almost never the target of a piped link, and has a more popular target with a similar
spelling, or to which editors pipe its title.
"""

import numpy as np

from wikilinker.index.alias_index import MatchType
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.candidate_generation import get_match_strength
from wikilinker.linking.candidate_table import CandidateTable
from wikilinker.linking.features import registry
from wikilinker.utils.arrays import FloatArray, IntArray

_REDIRECT_BASE_RATE = 0.1  # Among the link targets without piped links, measured where the dump has their pages


def estimate_redirect_probability(artifacts: SnapshotArtifacts, concept_ids: IntArray) -> FloatArray:
    """Return the probability that each concept redirects to a non-candidate. Held-out links can't teach this."""
    piped_shares = artifacts.kb.piped_link_counts[concept_ids] / (artifacts.kb.link_counts[concept_ids] + 0.5)
    return np.where(artifacts.is_article(concept_ids), 0, _REDIRECT_BASE_RATE * np.exp(-5 * piped_shares))


def infer_redirect_targets(artifacts: SnapshotArtifacts, candidates: CandidateTable) -> tuple[IntArray, FloatArray]:
    """Return for each row the row of the same surface form that it may redirect to, and the probability of that."""
    if not artifacts.kb.statistics.metadata.is_partial:
        return np.arange(len(candidates)), np.zeros(len(candidates))
    features = candidates.features
    log_inlinks = features[registry.INLINKS]
    is_article = features[registry.IS_ARTICLE]
    # Piped links and pages indicate a canonical title. Plain links lead to redirects equally often.
    canonical_scores = log_inlinks + np.log(0.1 + features[registry.PIPED_LINK_SHARE]) + 2 * is_article
    has_similar_title = features[registry.TITLE_MATCH] >= get_match_strength(MatchType.LOOSE)
    has_same_stem = features[registry.TITLE_MATCH] >= get_match_strength(MatchType.STEM)
    is_inflection = has_same_stem & (features[registry.LOWERCASE_LINK_SHARE] > 0.3)
    folded_shares = features[registry.MATCH_SHARE[MatchType.FOLDED]]
    piping_evidence = features[registry.PIPED_SHARE] * np.minimum(1, 2 * folded_shares + 0.5)
    full_name_evidence = 0.7 * features[registry.MATCH_SHARE[MatchType.FULL_NAME]]
    target_evidence = np.maximum.reduce([has_similar_title, 0.8 * is_inflection, piping_evidence, full_name_evidence])
    top_rows = candidates.select_top_rows(target_evidence * (canonical_scores + 3), 1)
    target_rows = top_rows[np.searchsorted(candidates.form_ids[top_rows], candidates.form_ids)]

    vectors = artifacts.word_embeddings.get_vectors(candidates.concept_ids)
    similarities = np.einsum("ij,ij->i", vectors, vectors[target_rows])
    expected_similarities = (0.2 + 0.1 * log_inlinks).clip(max=0.7)  # The vector of a concept with few links is noisy.
    agreement = (similarities / expected_similarities).clip(0.3, 1)
    margins = ((canonical_scores[target_rows] - canonical_scores) / 1.5).clip(0, 1)
    may_be_redirect = has_similar_title & ~is_article
    # "Denver" may redirect to "Denver, Colorado", or the reverse.
    target_matches_base_title = features[registry.BASE_TITLE_MATCH][target_rows] >= get_match_strength(MatchType.FOLDED)
    is_direction_ambiguous = target_matches_base_title & ~has_similar_title[target_rows] & (log_inlinks > 2)
    max_probabilities = np.where(is_direction_ambiguous, 0.45, 0.9) * may_be_redirect
    return target_rows, max_probabilities * margins * agreement * np.minimum(1, 1.3 * target_evidence[target_rows])
