"""The features of the first pass, which scores the candidates of each surface form independently."""

import numpy as np

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.index.alias_index import MatchType
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.candidate_table import CandidateTable
from wikilinker.linking.features import registry
from wikilinker.linking.features.common import add_features, compute_context_similarity, embed_contexts
from wikilinker.linking.features.context import compute_context_model_features
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.linking.redirect_inference import infer_redirect_targets
from wikilinker.linking.window_batch import WindowBatch
from wikilinker.text.tokenizer import hash_phrases
from wikilinker.utils.arrays import Array

_MAX_CHARACTER_COUNT = 12


def add_local_features(
    artifacts: SnapshotArtifacts, statistics: LeaveOneOutStatistics, batch: WindowBatch, candidates: CandidateTable
) -> None:
    form_features = _compute_surface_form_features(artifacts, batch)
    add_features(candidates, {name: values[candidates.form_ids] for name, values in form_features.items()})
    add_features(candidates, _compute_concept_features(artifacts, statistics, batch, candidates))
    add_features(candidates, _compute_redirect_features(artifacts, candidates))
    add_features(candidates, _compute_word_vector_features(artifacts, batch, candidates))
    add_features(candidates, compute_context_model_features(artifacts, batch, candidates))
    add_features(candidates, {name: candidates.features[name] for name in (registry.INLINKS, registry.RETRIEVAL_SCORE)})


def _compute_surface_form_features(artifacts: SnapshotArtifacts, batch: WindowBatch) -> dict[str, Array]:
    """Return one value per surface form."""
    forms = batch.surface_forms
    texts = [form.text for form in forms]
    link_probabilities, lowercase_probabilities = artifacts.link_probability.get_probabilities(hash_phrases(texts))
    first_ends = [(window.text, form.spans[0][1]) for window in batch.windows for form in window.surface_forms]
    return {
        registry.TOKEN_COUNT: np.array([len(form.tokens) for form in forms]),
        registry.CHARACTER_COUNT: np.array([min(len(text), _MAX_CHARACTER_COUNT) for text in texts]),
        registry.LETTER_CASE: np.array([text.islower() + 2 * text.isupper() for text in texts]),
        registry.STARTS_WITH_DIGIT: np.array([text[:1].isdigit() for text in texts]),
        registry.TRAILING_PERIODS: np.array([text[end - 1 : end + 1].count(".") for text, end in first_ends]),
        registry.FULL_NAME_COUNT: np.array([len(form.full_names) for form in forms]),
        registry.LONGER_NAME_COUNT: np.array([len(form.longer_names) for form in forms]),
        registry.LINK_PROBABILITY: link_probabilities,
        registry.LOWERCASE_PROBABILITY: lowercase_probabilities,
        registry.WINDOW_FORM_COUNT: np.log(batch.form_counts)[batch.window_ids],
        registry.WINDOW_TOKEN_COUNT: np.log1p(np.diff(batch.tokens.offsets))[batch.window_ids],
    }


def _compute_concept_features(
    artifacts: SnapshotArtifacts, statistics: LeaveOneOutStatistics, batch: WindowBatch, candidates: CandidateTable
) -> dict[str, Array]:
    concept_ids = candidates.concept_ids
    smoothed_link_counts = statistics.count_links(concept_ids) + 0.5
    concept_type_ids = artifacts.types.type_ids[concept_ids]
    mention_type_ids = np.array([ENTITY_TYPES.index(form.type) for form in batch.surface_forms])[candidates.form_ids]
    is_type_unknown = (mention_type_ids == 0) | (concept_type_ids == 0)
    return {
        registry.HAS_PAGE: artifacts.kb.page_ids[concept_ids] > 0,
        registry.IS_ARTICLE: artifacts.is_article(concept_ids),
        registry.PIPED_LINK_SHARE: statistics.count_piped_links(concept_ids) / smoothed_link_counts,
        registry.LOWERCASE_LINK_SHARE: statistics.count_lowercase_links(concept_ids) / smoothed_link_counts,
        registry.ANCHOR_COUNT: np.log1p(statistics.count_anchors(concept_ids)),
        registry.CONCEPT_TYPE: concept_type_ids,
        registry.TYPE_AGREEMENT: np.where(is_type_unknown, 0.5, mention_type_ids == concept_type_ids),
    }


def _compute_redirect_features(artifacts: SnapshotArtifacts, candidates: CandidateTable) -> dict[str, Array]:
    target_rows, probabilities = infer_redirect_targets(artifacts, candidates)
    shares = candidates.features[registry.MATCH_SHARE[MatchType.FOLDED]]
    redirected_shares = np.bincount(target_rows, shares * probabilities, len(candidates))
    return {
        registry.REDIRECT_PROBABILITY: probabilities,
        registry.SHARE_WITH_REDIRECTS: shares * (1 - probabilities) + redirected_shares,
    }


def _compute_word_vector_features(
    artifacts: SnapshotArtifacts, batch: WindowBatch, candidates: CandidateTable
) -> dict[str, Array]:
    concept_vectors = artifacts.word_embeddings.get_vectors(candidates.concept_ids)
    window_vectors, local_vectors = embed_contexts(artifacts, batch)
    return {
        registry.DOCUMENT_SIMILARITY: compute_context_similarity(concept_vectors, window_vectors, candidates.form_ids),
        registry.LOCAL_SIMILARITY: compute_context_similarity(concept_vectors, local_vectors, candidates.form_ids),
    }
