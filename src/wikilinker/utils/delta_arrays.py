"""Arrays indexed by id, stored as an immutable base and a small delta that each update rewrites."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from wikilinker.utils.arrays import (
    Array,
    IntArray,
    expand_ranges,
    load_array,
    lookup_sorted,
    save_array_blocks,
    save_arrays,
)
from wikilinker.utils.filesystem import create_hard_links

type RowBlock = tuple[IntArray, Array]
"""Ascending ids of shape (n,), and their rows of shape (n, ...)."""

_DELTA_IDS = "{}-patched"
_DELTA_ROWS = "{}-patch"
_DELTA_ITEMS = "{}-added"
_RANGES = "{}-ranges"
_SHARD_IDS = "concepts"


def create_shard_block(ids: IntArray, **arrays: Array) -> dict[str, Array]:
    """Return a block for `save_array_blocks`, of a shard that `read_row_blocks` can read."""
    return {_SHARD_IDS: ids} | arrays


def read_row_blocks(shard_directories: Iterable[Path], name: str) -> Iterator[RowBlock]:
    for directory in shard_directories:
        yield load_array(directory, _SHARD_IDS), load_array(directory, name)


def _fill_gaps(blocks: Iterable[RowBlock]) -> Iterator[Array]:
    """Yield consecutive dense blocks, with a row of zeros for each missing id."""
    next_id = 0
    for ids, rows in blocks:
        dense_block = np.zeros((ids[-1] + 1 - next_id, *rows.shape[1:]), rows.dtype)
        dense_block[ids - next_id] = rows
        next_id += len(dense_block)
        yield dense_block


class DeltaMatrix:
    """One fixed-size row per id. An id without a row reads as zeros."""

    def __init__(self, directory: Path, name: str) -> None:
        self._base = load_array(directory, name)
        self._delta_ids = load_array(directory, _DELTA_IDS.format(name))
        self._delta_rows = load_array(directory, _DELTA_ROWS.format(name))
        self._delta_indices = np.arange(len(self._delta_ids))

    def __getitem__(self, ids: IntArray) -> Array:
        rows = self._base.take(ids, axis=0, mode="clip")
        rows[ids >= len(self._base)] = 0
        if len(self._delta_ids):
            delta_indices = lookup_sorted(self._delta_ids, self._delta_indices, ids, -1)
            is_in_delta = delta_indices >= 0
            rows[is_in_delta] = self._delta_rows[delta_indices[is_in_delta]]
        return rows

    @staticmethod
    def write(directory: Path, name: str, blocks: Iterable[RowBlock], base_directory: Path | None = None) -> None:
        """Write `blocks`, which are in ascending order of id, as a new base or as a delta on `base_directory`."""
        if base_directory:
            previous = DeltaMatrix(base_directory, name)
            create_hard_links(base_directory / f"{name}.npy", directory / f"{name}.npy")
            id_blocks, row_blocks = zip(*blocks, (previous._delta_ids, previous._delta_rows), strict=True)
            delta_ids, newest_indices = np.unique(np.concatenate(id_blocks), return_index=True)
            delta_rows = np.concatenate(row_blocks)[newest_indices]
        else:
            save_array_blocks(directory, ({name: block} for block in _fill_gaps(blocks)))
            delta_ids = np.zeros(0, np.int32)
            delta_rows = load_array(directory, name)[:0]
        save_arrays(directory, {_DELTA_IDS.format(name): delta_ids, _DELTA_ROWS.format(name): delta_rows})


class DeltaRaggedArray:
    """One list per id. An update appends the items of the changed lists to the delta."""

    def __init__(self, directory: Path, name: str) -> None:
        self._base_items = load_array(directory, name)
        self._delta_items = load_array(directory, _DELTA_ITEMS.format(name))
        self._ranges = DeltaMatrix(directory, _RANGES.format(name))

    def __getitem__(self, ids: IntArray) -> tuple[Array, IntArray]:
        """Return the concatenated lists of `ids`, and for each item the index of its id in `ids`."""
        item_indices, id_indices = expand_ranges(*self._ranges[ids].T)
        is_in_delta = item_indices >= len(self._base_items)
        items = np.empty(len(item_indices), self._base_items.dtype)
        items[~is_in_delta] = self._base_items[item_indices[~is_in_delta]]
        items[is_in_delta] = self._delta_items[item_indices[is_in_delta] - len(self._base_items)]
        return items, id_indices

    @staticmethod
    def write(directory: Path, name: str, shard_directories: list[Path], base_directory: Path | None = None) -> None:
        """Merge shards with the arrays `items` and `sizes`, as a new base or as a delta on `base_directory`."""
        item_blocks = (items for _, items in read_row_blocks(shard_directories, "items"))
        delta_name = _DELTA_ITEMS.format(name)
        if base_directory:
            previous = DeltaRaggedArray(base_directory, name)
            create_hard_links(base_directory / f"{name}.npy", directory / f"{name}.npy")
            save_array_blocks(directory, ({delta_name: block} for block in chain([previous._delta_items], item_blocks)))
            first_offset = len(previous._base_items) + len(previous._delta_items)
        else:
            save_array_blocks(directory, ({name: block} for block in item_blocks))
            save_arrays(directory, {delta_name: load_array(directory, name)[:0]})
            first_offset = 0
        ranges = _compute_ranges(read_row_blocks(shard_directories, "sizes"), first_offset)
        DeltaMatrix.write(directory, _RANGES.format(name), ranges, base_directory)


def _compute_ranges(size_blocks: Iterable[RowBlock], offset: int) -> Iterator[RowBlock]:
    """Convert list sizes to `(start, end)` rows, with the first list at `offset`."""
    for ids, sizes in size_blocks:
        ends = offset + sizes.cumsum()
        yield ids, np.stack([ends - sizes, ends], axis=1)
        offset = ends[-1]
