"""Memory-mapped arrays, and operations on sorted and grouped arrays."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

# These aliases document element types. They are not checked, since NumPy's stubs lose types in arithmetic.
type Array = NDArray[Any]
type IntArray = NDArray[Any]
type FloatArray = NDArray[Any]
type BoolArray = NDArray[Any]
type HashArray = NDArray[Any]  # uint64


def load_array(directory: Path, name: str) -> Array:
    """Memory-map `name`.npy read-only, so that all processes share its pages."""
    return np.asarray(np.load(directory / f"{name}.npy", mmap_mode="r", allow_pickle=False))


def _create_array_file(directory: Path, name: str) -> IO[bytes]:
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{name}.npy"
    path.unlink(missing_ok=True)  # It may be a hard link into a snapshot.
    return path.open("wb")


def save_arrays(directory: Path, arrays: dict[str, Any]) -> None:
    for name, array in arrays.items():
        with _create_array_file(directory, name) as file:
            # Given a real file, NumPy writes through C and reports a short write without its errno.
            np.lib.format.write_array(SimpleNamespace(write=file.write), np.asanyarray(array), allow_pickle=False)


def save_array_blocks(directory: Path, blocks: Iterable[dict[str, Array]]) -> None:
    """Write arrays that need not fit in memory, as concatenated blocks. Each needs one block, if only empty."""
    directory.mkdir(parents=True, exist_ok=True)
    files: dict[str, IO[bytes]] = {}
    headers: dict[str, dict[str, Any]] = {}
    with ExitStack() as stack:
        for block in blocks:
            for name, array in block.items():
                row_shape = array.shape[1:]
                if name not in files:
                    files[name] = stack.enter_context(_create_array_file(directory, name))
                    headers[name] = {"descr": array.dtype.str, "fortran_order": False, "shape": (0, *row_shape)}
                    # NumPy pads the header, so it can be overwritten with the final row count.
                    np.lib.format.write_array_header_1_0(files[name], headers[name])
                files[name].write(np.ascontiguousarray(array).tobytes())
                headers[name]["shape"] = (headers[name]["shape"][0] + len(array), *row_shape)
        for name, file in files.items():
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, headers[name])


def expand_sizes(sizes: IntArray | list[int]) -> IntArray:
    """Return the group id of each element, for consecutive groups with these `sizes`."""
    return np.repeat(np.arange(len(sizes)), np.asarray(sizes, np.int64))


def expand_offsets(offsets: IntArray) -> IntArray:
    """Return the group id of each element, where group n has the elements `offsets[n]:offsets[n + 1]`."""
    return expand_sizes(np.diff(offsets))


def expand_ranges(starts: IntArray, ends: IntArray) -> tuple[IntArray, IntArray]:
    """Return `(indices, range_ids)`: every index in the ranges `starts[n]:ends[n]`, and the n of its range."""
    sizes = ends - starts
    range_ids = expand_sizes(sizes)
    shifts = ends - np.cumsum(sizes)
    return np.arange(len(range_ids)) + shifts[range_ids], range_ids


def find_equal_ranges(
    sorted_keys: Array, query_keys: Array, limit: int | IntArray | None = None
) -> tuple[IntArray, IntArray]:
    """Return `(key_indices, query_indices)` for up to `limit` matches of each of `query_keys` in `sorted_keys`."""
    starts = sorted_keys.searchsorted(query_keys)
    ends = sorted_keys.searchsorted(query_keys, "right")
    return expand_ranges(starts, ends if limit is None else np.minimum(ends, starts + limit))


def _search_sorted(sorted_keys: Array, query_keys: Array) -> tuple[IntArray, BoolArray]:
    indices = np.minimum(sorted_keys.searchsorted(query_keys), len(sorted_keys) - 1)
    return indices, sorted_keys[indices] == query_keys


def lookup_sorted(sorted_keys: Array, values: Array, query_keys: Array, default: float = 0) -> Array:
    """Return the value of each of `query_keys`, or `default`. `values` is parallel to `sorted_keys`."""
    if not len(sorted_keys):
        return np.full(query_keys.shape, default, values.dtype)
    indices, is_match = _search_sorted(sorted_keys, query_keys)
    return np.where(is_match, values[indices], default)


def contains_sorted(sorted_keys: Array, query_keys: Array) -> BoolArray:
    """Return whether each of `query_keys` is in `sorted_keys`."""
    return _search_sorted(sorted_keys, query_keys)[1] if len(sorted_keys) else np.zeros(query_keys.shape, bool)


def select_top_k_per_group(group_ids: IntArray, scores: FloatArray, tie_breakers: IntArray, k: int) -> IntArray:
    """Return the row indices of each group's `k` highest `scores`, ordered by group and then by descending score."""
    sorted_rows = np.lexsort((tie_breakers, -scores, group_ids))
    sorted_group_ids = group_ids[sorted_rows]
    ranks = np.arange(len(sorted_rows)) - sorted_group_ids.searchsorted(sorted_group_ids)
    return sorted_rows[ranks < k]
