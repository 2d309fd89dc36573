"""DuckDB connections with a memory limit.

DuckDB spills one large join, aggregation or sort to disk, but several in one query can exceed the limit. Queries over
a whole wiki therefore have one such operator per statement.
"""

import glob
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from wikilinker.errors import ResourceError
from wikilinker.utils.arrays import Array

Connection = duckdb.DuckDBPyConnection


@contextmanager
def connect_database(
    spill_directory: Path | None = None, memory_bytes: int = 600_000_000, thread_count: int = 1
) -> Iterator[Connection]:
    """Open an in-memory database. Data over `memory_bytes` goes to `spill_directory`."""
    with tempfile.TemporaryDirectory(prefix=".duckdb-", dir=spill_directory) as temporary_directory:
        config: dict[str, Any] = {
            "memory_limit": f"{memory_bytes}B",
            "threads": thread_count,
            "temp_directory": temporary_directory,
            "autoinstall_known_extensions": False,
        }
        try:
            with duckdb.connect(config=config) as database:
                database.execute("SET enable_progress_bar = false")
                yield database
        except duckdb.IOException as error:
            raise OSError(str(error)) from None
        except duckdb.OutOfMemoryException as error:
            cause = str(error).splitlines()[0]
            raise ResourceError(f"DuckDB ran out of memory or spill space ({cause}). Raise --memory.") from None


def create_parquet_views(database: Connection, **paths_by_view: Path | Iterable[Path]) -> None:
    """Create a view over each Parquet file or list of files, so that no query text contains a path."""
    for view, paths in paths_by_view.items():
        patterns = [glob.escape(str(path)) for path in ([paths] if isinstance(paths, Path) else paths)]
        database.read_parquet(patterns, hive_partitioning=False).create_view(view)


def write_parquet(database: Connection, query: str, path: Path, row_group_size: int = 122_880) -> None:
    path.unlink(missing_ok=True)  # It may be a hard link into a snapshot.
    database.sql(query).write_parquet(str(path), compression="zstd", row_group_size=row_group_size)


def fetch_row(database: Connection, query: str) -> dict[str, Any]:
    """Return the only row of `query`, by column name."""
    result = database.execute(query)
    return dict(zip((column[0] for column in result.description), result.fetchall()[0], strict=True))


def fetch_column(database: Connection, query: str, parameters: Iterable[Any] = ()) -> Array:
    """Return the only column of `query`."""
    (column,) = database.execute(query, list(parameters)).fetchnumpy().values()
    return column


def fetch_record_batches(database: Connection, query: str, batch_size: int = 500_000) -> Iterator[pa.RecordBatch]:
    """Yield the result of `query` in batches. An empty result is one empty batch."""
    reader = database.sql(query).to_arrow_reader(batch_size)
    yield next(reader, pa.RecordBatch.from_pylist([], reader.schema))
    yield from reader


def fetch_array_blocks(database: Connection, query: str) -> Iterator[dict[str, Array]]:
    for batch in fetch_record_batches(database, query):
        yield {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}
