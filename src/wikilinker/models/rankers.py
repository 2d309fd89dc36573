"""Linear and boosted-tree scorers, and their training. The fields of both classes are stored as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from wikilinker.utils.arrays import BoolArray, FloatArray, IntArray

type Features = Mapping[str, FloatArray]
"""One value per row, by feature name."""

MAX_LEAVES = 31  # Per tree, so that a uint32 has one bit per leaf
_ALL_LEAVES = 0xFFFFFFFF


def _stack_features(features: Features, names: Sequence[str]) -> FloatArray:
    """Return a (rows, features) matrix in column-major order."""
    return np.array([features[name] for name in names], np.float32).T


@dataclass
class LinearModel:
    weights: dict[str, float]
    bias: float

    def score(self, features: Features) -> FloatArray:
        terms = (features[name] * np.float64(weight) for name, weight in self.weights.items())
        return np.asarray(sum(terms, self.bias))


@njit(cache=True, nogil=True)
def _sum_leaf_values(
    feature_values: FloatArray, split_features: IntArray, thresholds: FloatArray, masks: IntArray, leaves: FloatArray
) -> FloatArray:
    """Score the rows of the (features, rows) matrix `feature_values`. The other arrays are `TreeEnsemble`'s fields."""
    row_count = feature_values.shape[1]
    scores = np.zeros(row_count)
    reachable_leaves = np.empty(row_count, np.uint32)
    for tree in range(len(leaves)):
        reachable_leaves[:] = _ALL_LEAVES
        for split in range(MAX_LEAVES - 1):
            values = feature_values[split_features[tree, split]]
            threshold = thresholds[tree, split]
            mask = masks[tree, split]
            for row in range(len(values)):
                reachable_leaves[row] &= mask if values[row] > threshold else np.uint32(_ALL_LEAVES)
        for row in range(row_count):
            scores[row] += leaves[tree, trailing_zeros(reachable_leaves[row])]  # type: ignore[index, call-arg]
    return scores


@dataclass
class TreeEnsemble:
    """Boosted trees, evaluated on many rows at once and without branches.

    Bit n stands for a tree's nth leaf from the left. A value above a split's threshold applies that split's mask, which
    clears the leaves of its left subtree. The lowest remaining bit is the row's leaf.
    """

    names: list[str]
    bias: float
    columns: IntArray  # (trees, splits): indices in `names`
    thresholds: FloatArray  # (trees, splits)
    masks: IntArray  # (trees, splits)
    leaves: FloatArray  # (trees, leaves)

    def __post_init__(self) -> None:
        self.columns = np.array(self.columns, np.int32)
        self.thresholds = np.array(self.thresholds, np.float32)
        self.masks = np.array(self.masks, np.uint32)
        self.leaves = np.array(self.leaves, np.float64)

    def score(self, features: Features) -> FloatArray:
        feature_values = _stack_features(features, self.names).T
        return self.bias + _sum_leaf_values(feature_values, self.columns, self.thresholds, self.masks, self.leaves)

    @classmethod
    def from_sklearn(cls, model: Any, names: Sequence[str]) -> TreeEnsemble:
        """Convert a fitted HistGradientBoostingClassifier."""
        split_shape = model.n_iter_, MAX_LEAVES - 1
        columns = np.zeros(split_shape, np.int32)
        thresholds = np.zeros(split_shape)
        masks = np.full(split_shape, _ALL_LEAVES, np.uint32)
        leaves = np.zeros((model.n_iter_, MAX_LEAVES))

        def convert_subtree(tree: int, node_index: int, first_leaf: int) -> int:
            """Convert a subtree whose leftmost leaf has the index `first_leaf`, and return the next leaf index."""
            node = model._predictors[tree][0].nodes[node_index]
            if node["is_leaf"]:
                leaves[tree, first_leaf] = node["value"]
                return first_leaf + 1
            first_right_leaf = convert_subtree(tree, node["left"], first_leaf)
            split = first_right_leaf - 1
            columns[tree, split] = node["feature_idx"]
            thresholds[tree, split] = node["num_threshold"]
            masks[tree, split] = _ALL_LEAVES - ((1 << first_right_leaf) - (1 << first_leaf))
            return convert_subtree(tree, node["right"], first_right_leaf)

        for tree in range(model.n_iter_):
            convert_subtree(tree, 0, 0)
        # Thresholds are rounded down, so that they split float32 values as the float64 thresholds do.
        rounded = thresholds.astype(np.float32)
        rounded = np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        return cls(list(names), model._baseline_prediction.item(), columns, rounded, masks, leaves)


type Ranker = LinearModel | TreeEnsemble


def deserialize_ranker(stored: dict[str, Any]) -> Ranker:
    return LinearModel(**stored) if "weights" in stored else TreeEnsemble(**stored)


def fit_trees(
    features: Features, is_correct: BoolArray, weights: FloatArray, tree_count: int, constraints: list[int]
) -> TreeEnsemble:
    """Fit the log-odds that a candidate is correct. `constraints` has each feature's monotonic constraint."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    model = HistGradientBoostingClassifier(
        max_iter=tree_count,
        learning_rate=min(0.2, 14 / tree_count),
        max_leaf_nodes=MAX_LEAVES,
        min_samples_leaf=40,
        l2_regularization=10,
        max_features=0.3,
        max_bins=63,
        monotonic_cst=constraints,
        early_stopping=False,
        random_state=0,
    )
    model.fit(_stack_features(features, list(features)), is_correct, sample_weight=weights if np.ptp(weights) else None)
    return TreeEnsemble.from_sklearn(model, list(features))


def fit_ranking_svm(features: Features, group_ids: IntArray, is_correct: BoolArray) -> LinearModel:
    """Fit a linear Ranking SVM. Each group also has a NIL candidate, whose only feature is f0 and whose score is 0."""
    from sklearn.svm import LinearSVC

    _, group_ids = np.unique(group_ids, return_inverse=True)
    raw_rows = _stack_features(features, list(features))
    means = raw_rows.mean(axis=0)
    scales = raw_rows.std(axis=0) + 1e-6
    rows = np.c_[(raw_rows - means) / scales, np.zeros(len(raw_rows))]
    nil_row = np.eye(rows.shape[1])[-1]
    correct_rows = np.tile(nil_row, (int(group_ids.max()) + 1, 1))
    correct_rows[group_ids[is_correct]] = rows[is_correct]
    differences = np.r_[(correct_rows[group_ids] - rows)[~is_correct], rows[is_correct] - nil_row]
    signs = np.resize([1, -1], len(differences))  # The classifier needs two classes.
    model = LinearSVC(C=0.1, fit_intercept=False, dual=False).fit(differences * signs[:, None], signs)
    weights = model.coef_[0][:-1] / scales
    nil_weight = model.coef_[0][-1]
    return LinearModel(dict(zip(features, weights.tolist(), strict=True)), float(-weights @ means - nil_weight))


def fit_logistic_regression(features: Features, labels: BoolArray) -> LinearModel:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(max_iter=500).fit(_stack_features(features, list(features)), labels)
    return LinearModel(dict(zip(features, model.coef_[0].tolist(), strict=True)), model.intercept_.item())
