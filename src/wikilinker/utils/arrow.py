"""Conversions between Arrow, NumPy and Python types."""

from collections.abc import Sequence
from dataclasses import is_dataclass
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa

from wikilinker.utils.arrays import Array, IntArray

type Texts = Sequence[str] | pa.Array | pa.ChunkedArray

_SCALAR_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def encode_texts(texts: Texts) -> tuple[Array, IntArray]:
    """Return `(data, offsets)`, where `data[offsets[n]:offsets[n + 1]]` is text n in UTF-8."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    if isinstance(texts, pa.Array):
        array = texts.cast(pa.large_string())
        _, offset_buffer, data_buffer = array.buffers()
        offsets = np.frombuffer(offset_buffer or bytes(8), np.int64)[array.offset : array.offset + len(array) + 1]
        return np.frombuffer(memoryview(data_buffer or b"").toreadonly(), np.uint8), offsets.copy()
    encoded_texts = [text.encode() for text in texts]
    return np.frombuffer(b"".join(encoded_texts), np.uint8), np.cumsum([0, *map(len, encoded_texts)])


def flatten_lists(lists: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, IntArray]:
    """Return `(items, offsets)`, where `items[offsets[n]:offsets[n + 1]]` is list n. A null list is empty."""
    array = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
    sizes = array.value_lengths().fill_null(0).to_numpy()
    return array.flatten(), np.r_[0, sizes.cumsum()]


def derive_arrow_type(annotation: Any) -> pa.DataType:
    """Return the Arrow type for a scalar, list or dataclass annotation. A union maps to its first member."""
    if is_dataclass(annotation):
        return pa.struct({name: derive_arrow_type(hint) for name, hint in get_type_hints(annotation).items()})
    members = [member for member in get_args(annotation) if member is not NoneType]
    if get_origin(annotation) is list:
        return pa.list_(derive_arrow_type(members[0]))
    return derive_arrow_type(members[0]) if members else _SCALAR_TYPES[annotation]
