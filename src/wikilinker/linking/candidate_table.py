"""The candidates of a batch as one flat table, with operations over each surface form's rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numba import njit

from wikilinker.linking.features.registry import CALIBRATION_FEATURES
from wikilinker.models.calibration import compute_calibration_features
from wikilinker.models.rankers import Features
from wikilinker.utils.arrays import Array, FloatArray, IntArray


@njit(cache=True, nogil=True)
def _sort_within_groups(offsets: IntArray, scores: FloatArray, tie_breakers: IntArray) -> IntArray:
    """Return the rows of each group by descending score. Groups are short, so insertion sort beats `np.lexsort`."""
    order = np.arange(len(scores))
    for group, start in enumerate(offsets):
        end = offsets[group + 1] if group + 1 < len(offsets) else len(scores)
        for row in range(start + 1, end):
            index = row
            key = -scores[row], tie_breakers[row]
            while index > start and key < (-scores[order[index - 1]], tie_breakers[order[index - 1]]):
                order[index] = order[index - 1]
                index -= 1
            order[index] = row
    return order


@dataclass
class RowGroups:
    """Consecutive groups of rows. `group_ids` ascends, and need not include every id."""

    group_ids: IntArray

    @cached_property
    def _is_first_row(self) -> Array:
        is_first_row = np.ones(len(self.group_ids), bool)
        is_first_row[1:] = self.group_ids[1:] != self.group_ids[:-1]
        return is_first_row

    @cached_property
    def _dense_ids(self) -> IntArray:
        return np.cumsum(self._is_first_row) - 1

    @cached_property
    def offsets(self) -> IntArray:
        """The first row of each group."""
        return np.flatnonzero(self._is_first_row)

    @property
    def ranks(self) -> IntArray:
        """Each row's index within its group."""
        return np.arange(len(self.group_ids)) - self.offsets[self._dense_ids]

    def reduce_per_group(self, operation: np.ufunc, values: Array) -> Array:
        """Return for each row the sum, maximum or minimum of `values` over its group."""
        return operation.reduceat(values, self.offsets)[self._dense_ids] if len(self.group_ids) else values

    def normalize_per_group(self, values: Array, smoothing: float = 1e-9) -> FloatArray:
        return values / (self.reduce_per_group(np.add, values) + smoothing)

    def compute_gap_to_best(self, values: Array) -> Array:
        return self.reduce_per_group(np.maximum, values) - values

    def compute_calibration_features(self, sorted_scores: FloatArray, features: Features) -> Features:
        """Return one row per group, from scores that descend within each group, and the same rows' `features`."""
        next_rows = np.minimum(self.offsets + 1, len(sorted_scores) - 1)
        has_second = (next_rows > self.offsets) & ~self._is_first_row[next_rows]
        second_scores = np.where(has_second, sorted_scores[next_rows], -np.inf)
        top_features = {name: features[name][self.offsets] for name in CALIBRATION_FEATURES if name in features}
        return top_features | compute_calibration_features(sorted_scores[self.offsets], second_scores)


@dataclass
class CandidateTable:
    """Row n proposes `concept_ids[n]` for the surface form `form_ids[n]`. `form_ids` ascends."""

    form_ids: IntArray
    concept_ids: IntArray
    features: dict[str, Array] = field(default_factory=dict)  # By the names in `features.registry`

    def __len__(self) -> int:
        return len(self.form_ids)

    @cached_property
    def groups(self) -> RowGroups:
        return RowGroups(self.form_ids)

    def select_rows(self, rows: IntArray) -> CandidateTable:
        features = {name: values[rows] for name, values in self.features.items()}
        return CandidateTable(self.form_ids[rows], self.concept_ids[rows], features)

    def select_top_rows(self, scores: FloatArray, k: int) -> IntArray:
        """Return the rows of each surface form's `k` highest `scores`, in descending order of score."""
        order = _sort_within_groups(self.groups.offsets, scores.astype(np.float64), self.concept_ids.astype(np.int64))
        return order[self.groups.ranks < k]


@dataclass
class Ranking:
    """Candidates with one score per row. `reasons` has the columns that explain an answer to the user."""

    candidates: CandidateTable
    scores: FloatArray
    reasons: dict[str, FloatArray] = field(default_factory=dict)

    def sort_by_score(self, k: int) -> Self:
        """Return each surface form's top `k` candidates, in descending order of score."""
        rows = self.candidates.select_top_rows(self.scores, k)
        reasons = {name: values[rows] for name, values in self.reasons.items()}
        return replace(self, candidates=self.candidates.select_rows(rows), scores=self.scores[rows], reasons=reasons)
