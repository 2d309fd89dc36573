"""Relatedness between concepts: by shared inlinks, and by the articles that link the same names."""

import numpy as np
from numba import njit

from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.utils.arrays import FloatArray, IntArray, expand_ranges

ENSEMBLE_ARTICLE_COUNT = 30
# Of the shorter list. An overlap of 1% is then missed in fewer than one pair in 10,000, whatever the lists' sizes.
MAX_TESTED_INLINKS = 1024
_INLINKS_PER_PASS = 128
_SUFFICIENT_HIT_COUNT = 25  # The estimate's standard error is then at most 20%.


@njit(cache=True, nogil=True)
def _search_from(sorted_values: IntArray, start: int, value: int) -> tuple[int, bool]:
    """Return the insertion index of `value` at or after `start`, and whether it is there, by exponential search."""
    step = 1
    low = start
    while low + step < len(sorted_values) and sorted_values[low + step] < value:
        low += step
        step *= 2
    high = min(low + step, len(sorted_values))
    while low < high:
        middle = (low + high) // 2
        if sorted_values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low, low < len(sorted_values) and sorted_values[low] == value


@njit(cache=True, nogil=True)
def intersect_inlink_lists(
    inlinks: IntArray, offsets: IntArray, left_ids: IntArray, right_ids: IntArray, excluded_id: int
) -> tuple[FloatArray, FloatArray]:
    """Implement `count_shared_inlinks`, where concept c has the sorted list `inlinks[offsets[c]:offsets[c + 1]]`."""
    shared_counts = np.zeros(len(left_ids))
    direct_counts = np.zeros(len(left_ids))
    for pair in range(len(left_ids)):
        left_id = left_ids[pair]
        right_id = right_ids[pair]
        shorter = inlinks[offsets[left_id] : offsets[left_id + 1]]
        longer = inlinks[offsets[right_id] : offsets[right_id + 1]]
        direct_counts[pair] = _search_from(shorter, 0, right_id)[1] + _search_from(longer, 0, left_id)[1]
        if len(shorter) > len(longer):
            shorter, longer = longer, shorter
        # Each pass tests every stride-th inlink, until the count is exact or its relative error is small.
        stride = 1 + len(shorter) // _INLINKS_PER_PASS
        tested_count = 0
        hit_count = 0
        for offset in range(stride):
            index = 0
            for source_id in shorter[offset::stride]:
                index, is_shared = _search_from(longer, index, source_id)
                hit_count += is_shared and source_id != excluded_id
                tested_count += 1
            if hit_count >= _SUFFICIENT_HIT_COUNT or tested_count >= MAX_TESTED_INLINKS:
                break
        shared_counts[pair] = hit_count * len(shorter) / max(tested_count, 1)
    return shared_counts, direct_counts


def count_shared_inlinks(
    statistics: LeaveOneOutStatistics, left_ids: IntArray, right_ids: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return for each pair of concepts the number of articles that link to both, and of links between the two."""
    kb = statistics.kb
    return intersect_inlink_lists(
        kb.inlinks, kb.inlink_offsets, left_ids.astype(np.int64), right_ids.astype(np.int64), statistics.article_id
    )


def compute_relatedness(
    shared_counts: FloatArray, left_counts: IntArray, right_counts: IntArray, article_count: int
) -> FloatArray:
    """Return Milne and Witten's measure in [0, 1] from inlink counts. It is 0 without a shared inlink."""
    larger_counts = np.maximum(left_counts, right_counts).clip(1)
    smaller_counts = np.minimum(left_counts, right_counts).clip(1)
    distances = np.log(larger_counts / shared_counts.clip(1, smaller_counts)) / np.log(
        (article_count + 1) / smaller_counts
    )
    return np.where(shared_counts > 0, 1 - distances, 0).clip(0, 1)


@njit(cache=True, nogil=True)
def _sum_source_scores(
    outlinks: IntArray, offsets: IntArray, article_ids: IntArray, scores: FloatArray, sorted_concept_ids: IntArray
) -> FloatArray:
    """Return for each concept the sum of the `scores` of those `article_ids` that link to it."""
    sums = np.zeros(len(sorted_concept_ids))
    for article_index, article_id in enumerate(article_ids):
        target_ids = outlinks[offsets[article_id] : offsets[article_id + 1]]
        index = 0
        for row in range(len(sorted_concept_ids)):
            index, is_linked = _search_from(target_ids, index, sorted_concept_ids[row])
            sums[row] += is_linked * scores[article_index]
    return sums


class EnsembleQuery:
    """The articles whose link texts best match all `names` together."""

    def __init__(self, artifacts: SnapshotArtifacts, statistics: LeaveOneOutStatistics, names: list[str]) -> None:
        query = artifacts.searcher.build_or_query("linkText", names)
        article_ids, scores = artifacts.searcher.search(query, ENSEMBLE_ARTICLE_COUNT + 1)
        keep_mask = article_ids != statistics.article_id
        self._kb = artifacts.kb
        self._article_ids = article_ids[keep_mask][:ENSEMBLE_ARTICLE_COUNT]
        self._scores = scores[keep_mask][:ENSEMBLE_ARTICLE_COUNT]

    def list_link_targets(self) -> IntArray:
        offsets = self._kb.outlink_offsets
        link_indices, _ = expand_ranges(offsets[self._article_ids], offsets[self._article_ids + 1])
        return np.unique(self._kb.outlinks[link_indices])

    def compute_weights(self, concept_ids: IntArray) -> FloatArray:
        """Return equation 2's w(c): the share of the articles' scores that links to each concept."""
        distinct_ids, indices = np.unique(concept_ids.astype(int), return_inverse=True)
        kb = self._kb
        sums = _sum_source_scores(kb.outlinks, kb.outlink_offsets, self._article_ids, self._scores, distinct_ids)
        return sums[indices] / max(self._scores.sum(), 1e-9)
