"""Digests, checksums and name hashes. All of them are stored, so their values must not change."""

import hashlib
from pathlib import Path
from typing import Any

import orjson


def compute_digest(*values: Any) -> str:
    """Return 16 hexadecimal digits that identify JSON-serialisable `values`."""
    return hashlib.sha256(orjson.dumps(values, option=orjson.OPT_SORT_KEYS, default=str)).hexdigest()[:16]


def compute_checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def hash_name(name: str) -> int:
    """Return a 64-bit hash that equals DuckDB's `md5_number_lower(name)`."""
    return int.from_bytes(hashlib.md5(name.encode(), usedforsecurity=False).digest()[8:], "little")
