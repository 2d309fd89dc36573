"""Wikidata ids and disambiguation flags from the SQL dump of `page_props`."""

import gzip
import re
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from wikilinker.errors import WikilinkerError
from wikilinker.sources.xml_reader import open_compressed

_SCHEMA = pa.schema({"page_id": pa.int64(), "wikidata": pa.int64(), "disambiguation": pa.bool_()})
_BLOCK_BYTES = 16 << 20
# Quotes inside a value are escaped, so no value can match as a row.
_ROW = re.compile(rb"\((\d+),'(?:wikibase_item','Q(\d+)'|disambiguation',)")


def convert_page_props(output_path: Path, source_path: Path | None) -> None:
    """Write a Parquet row for each Wikidata id and disambiguation flag. Without `source_path` the table is empty."""
    with pq.ParquetWriter(output_path, _SCHEMA) as writer:
        if not source_path:
            return
        try:
            with open_compressed(source_path) as file:
                while block := file.read(_BLOCK_BYTES) + file.readline():
                    rows = _ROW.findall(block)
                    page_ids = [int(page_id) for page_id, _ in rows]
                    item_ids = [int(item_id) if item_id else None for _, item_id in rows]
                    is_disambiguation = [item_id is None for item_id in item_ids]
                    writer.write_table(pa.table([page_ids, item_ids, is_disambiguation], schema=_SCHEMA))
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise WikilinkerError(f"{source_path} is truncated or corrupt ({error}). Download it again.") from None
