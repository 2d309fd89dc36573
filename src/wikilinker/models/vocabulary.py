"""A memory-mapped hash table from token or phrase hashes to row indices."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numba import njit

from wikilinker.utils.arrays import HashArray, IntArray, load_array, save_arrays

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@njit(cache=True, nogil=True, inline="always")
def _find_bucket(keys: HashArray, buckets: IntArray, key: np.uint64) -> np.int64:
    """Return the bucket that contains `key`, or the empty bucket at which linear probing ends."""
    mask = len(buckets) - 1
    bucket = np.int64(key >> np.uint64(8)) & mask
    while buckets[bucket] >= 0 and keys[buckets[bucket]] != key:
        bucket = (bucket + 1) & mask
    return bucket


@njit(cache=True, nogil=True)
def _insert_keys(keys: HashArray, buckets: IntArray) -> None:
    for row, key in enumerate(keys):
        buckets[_find_bucket(keys, buckets, key)] = row


@njit(cache=True, nogil=True)
def _lookup_keys(keys: HashArray, buckets: IntArray, query_keys: HashArray) -> IntArray:
    rows = np.empty(len(query_keys), np.int32)
    for index, key in enumerate(query_keys):
        rows[index] = buckets[_find_bucket(keys, buckets, key)]
    return rows


class HashedVocabulary:
    def __init__(self, directory: Path) -> None:
        self._keys = load_array(directory, "keys")
        self._buckets = load_array(directory, "table")

    @classmethod
    def create_files(cls, directory: Path, keys: HashArray) -> HashedVocabulary:
        """Write and open a vocabulary in which `keys[n]` has the row n. `keys` must be distinct."""
        buckets = np.full(2 << (2 * len(keys)).bit_length(), -1, np.int32)
        _insert_keys(keys, buckets)
        save_arrays(directory, {"keys": keys, "table": buckets})
        return cls(directory)

    def __len__(self) -> int:
        return len(self._keys)

    def lookup_rows(self, hashes: HashArray) -> IntArray:
        """Return the row of each hash, or -1, in the shape of `hashes`."""
        return _lookup_keys(self._keys, self._buckets, np.array(hashes, np.uint64).ravel()).reshape(hashes.shape)

    def build_count_matrix(self, hashes: HashArray, bag_ids: IntArray, bag_count: int) -> csr_matrix:
        """Return a (bag_count, vocabulary size) matrix of counts. `bag_ids` is parallel to `hashes`."""
        from scipy.sparse import csr_matrix

        columns = self.lookup_rows(hashes)
        in_vocabulary = columns >= 0
        ones = np.ones(in_vocabulary.sum(), np.float32)
        return csr_matrix((ones, (bag_ids[in_vocabulary], columns[in_vocabulary])), (bag_count, len(self)))


def select_frequent_hashes(hashes: HashArray, limit: int, min_count: int = 2) -> HashArray:
    """Return up to `limit` distinct hashes in descending order of frequency."""
    distinct_hashes, counts = np.unique(hashes, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:limit]
    return distinct_hashes[order[counts[order] >= min_count]]
