"""YAGO 4.5 and 4.6: finding the files of a release, and streaming the triples about types and identity."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from wikilinker.errors import WikilinkerError
from wikilinker.sources.download import RemoteFile, is_url, probe_file

LATEST_YAGO_URL = "https://yago-knowledge.org/data/yago4.6/yago-4.6-facts.zip"

_SCHEMA = pa.schema(dict.fromkeys(["subject", "predicate", "object"], pa.string()))
_PREDICATES = ["rdf:type", "rdfs:subClassOf", "owl:sameAs", "schema:url", "schema:mainEntityOfPage"]
_IGNORED_FILE = re.compile(r"beyond|schema|labels|meta|-log\b|\.jsonl")
_BLOCK_BYTES = 32 << 20


def list_release_files(location: str) -> list[RemoteFile]:
    """Return the files of the release at a URL, file or directory. A facts file implies its sibling taxonomy file."""
    if not is_url(location) and Path(location).is_dir():
        paths = [path for path in sorted(Path(location).iterdir()) if path.suffix in (".zip", ".ttl")]
        locations = [str(path) for path in paths if not _IGNORED_FILE.search(path.name)]
    else:
        siblings = (re.sub(r"(facts|taxonomy)(?=\.(zip|ttl)$)", name, location) for name in ("facts", "taxonomy"))
        locations = list(dict.fromkeys(siblings))
    files = [file for file in map(probe_file, locations) if file]
    if not files or len(files) < len(locations):
        raise WikilinkerError(f"There is no YAGO release at {' and '.join(locations) or location}.")
    return files


def _open_turtle_files(path: Path) -> Iterator[IO[bytes]]:
    if path.suffix == ".ttl":
        yield path.open("rb")
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".ttl") and not _IGNORED_FILE.search(Path(name).name):
                yield archive.open(name)


def _parse_triples(block: bytes) -> pa.Table:
    table = csv.read_csv(
        io.BytesIO(block),
        csv.ReadOptions(column_names=[*_SCHEMA.names, "terminator"], use_threads=False, block_size=len(block) + 1),
        csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=lambda _: "skip"),
        csv.ConvertOptions(include_columns=_SCHEMA.names, column_types=_SCHEMA),
    )
    return table.filter(pc.is_in(table["predicate"], pa.array(_PREDICATES)))


def convert_yago_file(output_path: Path, source_path: Path) -> None:
    """Copy the triples about types and identity to Parquet, one block at a time."""
    triple_count = 0
    try:
        with pq.ParquetWriter(output_path, _SCHEMA) as writer:
            for file in _open_turtle_files(source_path):
                with file:
                    while block := file.read(_BLOCK_BYTES) + file.readline():
                        triples = _parse_triples(block)
                        writer.write_table(triples)
                        triple_count += len(triples)
    except (zipfile.BadZipFile, zlib.error, EOFError, pa.ArrowInvalid) as error:
        raise WikilinkerError(
            f"{source_path} is corrupt or not a YAGO zip file ({error}). Delete it and run again."
        ) from None
    if not triple_count:
        raise WikilinkerError(f"{source_path} contains no YAGO 4.5 or 4.6 facts.")
