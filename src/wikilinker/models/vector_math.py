"""Vector operations whose result for one row does not depend on the other rows. BLAS does not guarantee that."""

import numpy as np
from numba import njit

from wikilinker.utils.arrays import FloatArray, IntArray


def normalize_rows(vectors: FloatArray) -> FloatArray:
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return vectors / np.maximum(norms, 1e-9)[:, None]


def compute_sigmoid(log_odds: FloatArray) -> FloatArray:
    return 1 / (1 + np.exp(-log_odds.clip(-30, 30)))


@njit(cache=True, nogil=True, fastmath=True)
def compute_dot_products(left: FloatArray, left_rows: IntArray, right: FloatArray, right_rows: IntArray) -> FloatArray:
    """Return the dot product of `left[left_rows[n]]` and `right[right_rows[n]]` for each n."""
    products = np.empty(len(left_rows), np.float32)
    for pair in range(len(left_rows)):
        left_vector = left[left_rows[pair]]
        right_vector = right[right_rows[pair]]
        total = np.float32(0)
        for dimension in range(len(left_vector)):
            total += left_vector[dimension] * right_vector[dimension]
        products[pair] = total
    return products


@njit(cache=True, nogil=True, fastmath=True)
def sum_rows_per_group(vectors: FloatArray, rows: IntArray, group_ids: IntArray, group_count: int) -> FloatArray:
    """Return the sum of `vectors[rows]` per group. `group_ids` is parallel to `rows`, and negative rows are skipped."""
    sums = np.zeros((group_count, vectors.shape[1]), np.float32)
    for index, row in enumerate(rows):
        if row >= 0:
            total = sums[group_ids[index]]
            vector = vectors[row]
            for dimension in range(len(vector)):
                total[dimension] += vector[dimension]
    return sums
