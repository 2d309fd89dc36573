"""The context model's scores of each candidate: for its mentions' contexts, and for its whole window."""

import numpy as np

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.candidate_table import CandidateTable
from wikilinker.linking.features import registry
from wikilinker.linking.features.common import compute_context_similarity
from wikilinker.linking.window_batch import WindowBatch
from wikilinker.models.context_features import POSITION_COLUMN_COUNT
from wikilinker.models.vector_math import sum_rows_per_group
from wikilinker.utils.arrays import Array, FloatArray, IntArray

_LOCATION = ENTITY_TYPES.index("location")
_ORGANIZATION = ENTITY_TYPES.index("organization")
_PERSON = ENTITY_TYPES.index("person")
_TYPICAL_SCORE = 2
_MIN_LOCATION_PRIOR = 0.1
_NO_SCORE = -1000


def _average_per_group(vectors: FloatArray, group_ids: IntArray, group_count: int) -> FloatArray:
    sums = sum_rows_per_group(vectors, np.arange(len(vectors)), group_ids, group_count)
    return sums / np.bincount(group_ids, minlength=group_count).clip(1)[:, None].astype(np.float32)


def has_apposition(text: str, end: int) -> bool:
    """Return whether a comma and a word or number, but no other name, follow the mention that ends at `end`."""
    return text.startswith(", ", end) and not text[end + 2 : end + 3].isupper()


def embed_mentions(artifacts: SnapshotArtifacts, batch: WindowBatch) -> FloatArray:
    """Return the context vector of each mention, in the order of `batch.mention_tokens`."""
    return artifacts.context_model.embed_contexts(batch.context_features)


def compute_context_model_features(
    artifacts: SnapshotArtifacts, batch: WindowBatch, candidates: CandidateTable
) -> dict[str, Array]:
    model = artifacts.context_model
    form_ids = batch.mention_tokens.form_ids
    form_count = len(batch.surface_forms)
    concept_vectors = model.get_concept_vectors(candidates.concept_ids)
    form_vectors = _average_per_group(embed_mentions(artifacts, batch), form_ids, form_count)
    position_vectors = model.embed_contexts(batch.context_features[:, :POSITION_COLUMN_COUNT])
    position_vectors = _average_per_group(position_vectors, form_ids, form_count)
    window_vectors = _average_per_group(form_vectors - position_vectors, batch.window_ids, len(batch.windows))
    scores = compute_context_similarity(concept_vectors, form_vectors, candidates.form_ids)
    position_scores = compute_context_similarity(concept_vectors, position_vectors, candidates.form_ids)
    window_scores = compute_context_similarity(concept_vectors, window_vectors, batch.window_ids[candidates.form_ids])
    posteriors = np.log(candidates.features[registry.RETRIEVAL_SCORE] + 0.01) + 0.3 * scores
    # Scores are lower in any text that is not an encyclopedia's, so only their differences are features. The exception
    # is a person's full name before a description, which may show that it is a namesake's.
    is_full_name = np.array(
        [
            len(form.tokens) > 1 and has_apposition(window.text, form.spans[0][1])
            for window in batch.windows
            for form in window.surface_forms
        ]
    )[candidates.form_ids]
    is_full_name &= artifacts.types.type_ids[candidates.concept_ids] == _PERSON
    groups = candidates.groups
    is_first = groups.ranks == 0  # Candidates are in the order of their retrieval.

    def compute_gap(values: FloatArray) -> FloatArray:
        return groups.reduce_per_group(np.add, values * is_first) - values

    return {
        registry.CONTEXT_GAP: compute_gap(scores),
        registry.POSITION_GAP: compute_gap(position_scores),
        registry.WINDOW_GAP: compute_gap(window_scores),
        registry.POSTERIOR_GAP: groups.compute_gap_to_best(posteriors),
        registry.PERSON_MISFIT: (_TYPICAL_SCORE - scores).clip(0) * is_full_name,
    } | _compute_metonymy_features(artifacts, batch, candidates, scores)


def _compute_metonymy_features(
    artifacts: SnapshotArtifacts, batch: WindowBatch, candidates: CandidateTable, scores: FloatArray
) -> dict[str, Array]:
    """Return how much the contexts prefer organisations to the places whose names they share.

    The margin is positive for the organisations and negative for the place. A text that names one team by its city
    usually names the others in that way too, so there is also a mean over the window.
    """
    groups = candidates.groups
    type_ids = artifacts.types.type_ids[candidates.concept_ids]
    priors = candidates.features[registry.PRIOR]
    is_location = (type_ids == _LOCATION) & (priors > _MIN_LOCATION_PRIOR)
    is_organization = (type_ids == _ORGANIZATION) & (priors > 0)
    location_scores = groups.reduce_per_group(np.maximum, np.where(is_location, scores, _NO_SCORE))
    organization_scores = groups.reduce_per_group(np.maximum, np.where(is_organization, scores, _NO_SCORE))
    has_both = (location_scores > _NO_SCORE) & (organization_scores > _NO_SCORE)
    margins = np.where(has_both, organization_scores - location_scores, 0)
    window_ids = batch.window_ids[candidates.form_ids]
    form_rows = groups.offsets[has_both[groups.offsets]]
    totals = np.bincount(window_ids[form_rows], margins[form_rows], len(batch.windows))
    window_margins = totals / (np.bincount(window_ids[form_rows], minlength=len(batch.windows)) + 0.5)
    signs = ((type_ids == _ORGANIZATION).astype(int) - is_location) * (location_scores > _NO_SCORE)
    own_margins = np.where(is_location, margins, scores - location_scores)
    # A margin below -1 is the normal case of a place, and gives 0.
    return {
        registry.METONYMY_MARGIN: np.where(signs != 0, signs * (own_margins + 1).clip(0), 0),
        registry.WINDOW_METONYMY_MARGIN: signs * (window_margins[window_ids] + 1).clip(0) * (own_margins > -1),
    }
