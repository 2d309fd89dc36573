"""Second-pass features that compare each candidate with the probable candidates of its window's other surface forms."""

import numpy as np

from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.candidate_table import CandidateTable
from wikilinker.linking.features import registry
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.linking.relatedness import compute_relatedness, count_shared_inlinks
from wikilinker.linking.window_batch import WindowBatch
from wikilinker.models.vector_math import compute_dot_products, compute_sigmoid, normalize_rows
from wikilinker.utils.arrays import Array, FloatArray, select_top_k_per_group

MAX_CONTEXT_CONCEPTS = 48  # Per window
MIN_CONTEXT_PROBABILITY = 0.1
_HALF_WEIGHT_DISTANCE = 6  # Tokens


class _ContextPairs:
    """Pair n compares the candidate `rows[n]` with the context concept `context_rows[n]` of another surface form."""

    def __init__(self, batch: WindowBatch, candidates: CandidateTable, probabilities: FloatArray) -> None:
        form_ids = candidates.form_ids
        top_rows = select_top_k_per_group(batch.window_ids[form_ids], probabilities, form_ids, MAX_CONTEXT_CONCEPTS)
        rows, context_rows = batch.find_window_pairs(
            form_ids, top_rows[probabilities[top_rows] > MIN_CONTEXT_PROBABILITY]
        )
        is_other_form = form_ids[rows] != form_ids[context_rows]
        self.rows = rows[is_other_form]
        self.context_rows = context_rows[is_other_form]
        self._row_count = len(candidates)
        self.is_same_concept = candidates.concept_ids[self.rows] == candidates.concept_ids[self.context_rows]
        self.weights = probabilities[self.context_rows] * ~self.is_same_concept
        mentions = batch.mention_tokens
        first_token_indices = mentions.starts[mentions.form_ids.searchsorted(form_ids)]
        distances = np.abs(first_token_indices[self.rows] - first_token_indices[self.context_rows])
        self._local_weights = self.weights / (1 + distances / _HALF_WEIGHT_DISTANCE)
        self.total_weights = self._sum_per_row(self.weights)
        self._total_local_weights = self._sum_per_row(self._local_weights)

    def _sum_per_row(self, pair_values: Array) -> FloatArray:
        return np.bincount(self.rows, pair_values, self._row_count)

    def compute_mean(self, pair_values: Array) -> FloatArray:
        return self._sum_per_row(pair_values * self.weights) / (self.total_weights + 0.1)

    def compute_local_mean(self, pair_values: Array) -> FloatArray:
        return self._sum_per_row(pair_values * self._local_weights) / (self._total_local_weights + 0.1)

    def compute_maximum(self, pair_values: Array) -> FloatArray:
        maxima = np.zeros(self._row_count)
        np.maximum.at(maxima, self.rows, pair_values)
        return maxima

    def compute_similarities(self, row_vectors: FloatArray) -> FloatArray:
        return compute_dot_products(row_vectors, self.rows, row_vectors, self.context_rows)


def compute_coherence_features(
    artifacts: SnapshotArtifacts,
    statistics: LeaveOneOutStatistics,
    batch: WindowBatch,
    candidates: CandidateTable,
    first_pass_scores: FloatArray,
) -> dict[str, Array]:
    concept_ids = candidates.concept_ids
    window_ids = batch.window_ids[candidates.form_ids]
    independent_probabilities = compute_sigmoid(first_pass_scores)
    form_totals = candidates.groups.reduce_per_group(np.add, independent_probabilities)
    probabilities = independent_probabilities / np.maximum(form_totals, 1)
    window_totals = np.bincount(window_ids, probabilities)[window_ids]
    other_form_totals = window_totals - candidates.groups.reduce_per_group(np.add, probabilities)
    inlink_counts = statistics.count_inlinks(concept_ids)
    type_ids = artifacts.types.type_ids[concept_ids]

    # These arrays have one entry per pair.
    pairs = _ContextPairs(batch, candidates, probabilities)
    shared_counts, direct_counts = count_shared_inlinks(
        statistics, concept_ids[pairs.rows], concept_ids[pairs.context_rows]
    )
    candidate_inlinks = inlink_counts[pairs.rows]
    context_inlinks = inlink_counts[pairs.context_rows]
    article_count = artifacts.kb.article_count
    relatedness = compute_relatedness(shared_counts, candidate_inlinks, context_inlinks, article_count)
    inlink_pmi = np.log((shared_counts + 0.2) / (candidate_inlinks * context_inlinks / article_count + 0.2))
    word_similarities = pairs.compute_similarities(artifacts.word_embeddings.get_vectors(concept_ids))
    context_similarities = pairs.compute_similarities(
        normalize_rows(artifacts.context_model.get_concept_vectors(concept_ids))
    )
    topic_similarities = pairs.compute_similarities(artifacts.topics.get_square_roots(concept_ids))
    return {
        registry.FIRST_PASS_SCORE: first_pass_scores,
        registry.FIRST_PASS_PROBABILITY: probabilities,
        # If the wiki covers few of the other surface forms, it probably lacks this one's concept too.
        registry.CONTEXT_COVERAGE: (other_form_totals + 1.4) / (batch.form_counts[window_ids] + 1),
        registry.CONTEXT_POPULARITY: pairs.compute_mean(np.log1p(context_inlinks)),
        registry.CONTEXT_WEIGHT: pairs.total_weights,
        registry.PROBABILITY_FOR_OTHER_FORM: pairs.compute_maximum(
            probabilities[pairs.context_rows] * pairs.is_same_concept
        ),
        registry.LOCAL_TYPE_AGREEMENT: pairs.compute_local_mean(type_ids[pairs.rows] == type_ids[pairs.context_rows]),
        registry.MEAN_RELATEDNESS: pairs.compute_mean(relatedness),
        registry.LOCAL_RELATEDNESS: pairs.compute_local_mean(relatedness),
        registry.MAX_RELATEDNESS: pairs.compute_maximum(relatedness * pairs.weights),
        registry.MEAN_INLINK_PMI: pairs.compute_mean(inlink_pmi),
        registry.LOCAL_INLINK_PMI: pairs.compute_local_mean(inlink_pmi),
        registry.DIRECT_LINKS: pairs.compute_mean(direct_counts),
        registry.MEAN_VECTOR_COHERENCE: pairs.compute_mean(word_similarities),
        registry.LOCAL_VECTOR_COHERENCE: pairs.compute_local_mean(word_similarities),
        registry.LOCAL_CONTEXT_COHERENCE: pairs.compute_local_mean(context_similarities),
        registry.TOPIC_COHERENCE: pairs.compute_mean(topic_similarities),
    }
