"""The link graph between concepts, as sorted adjacency lists in both directions."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from wikilinker.kb.statistics import ArrayName, LinkStatistics
from wikilinker.utils.arrays import Array, expand_offsets, load_array, save_array_blocks, save_arrays
from wikilinker.utils.database import Connection, fetch_array_blocks, fetch_column

_TARGETS_PER_BATCH = 20_000


def read_edges(statistics: LinkStatistics) -> Iterator[pa.Table]:
    """Yield all edges in tables with the concept ids `source` and `target`, in order of target."""
    source_ids = load_array(statistics.directory, ArrayName.INLINKS)
    all_offsets = load_array(statistics.directory, ArrayName.INLINK_OFFSETS)
    for first_target in range(0, len(all_offsets) - 1, _TARGETS_PER_BATCH):
        offsets = all_offsets[first_target : first_target + _TARGETS_PER_BATCH + 1]
        target_ids = (first_target + expand_offsets(offsets)).astype(np.int32)
        yield pa.table({"source": source_ids[offsets[0] : offsets[-1]], "target": target_ids})


def write_link_graph(database: Connection, output: LinkStatistics, id_count: int, base: LinkStatistics | None) -> None:
    """Write the edges to the concepts in scope, and the edges of `base` to all other concepts."""
    database.execute("""
        CREATE TABLE source_pages AS SELECT concept AS source, page_id, shard FROM all_concepts WHERE page_id > 0;
        CREATE TABLE concept_links AS SELECT source, concept AS target
        FROM scoped_links JOIN titles ON scoped_links.target = title JOIN source_pages USING (page_id, shard)
        WHERE source != concept;
        CREATE TABLE edges AS SELECT DISTINCT source, target FROM concept_links;
        DROP TABLE concept_links;
    """)
    if base:
        is_unaffected = np.ones(base.metadata.concept_id_count, bool)
        is_unaffected[fetch_column(database, "SELECT concept FROM previous_concepts")] = False
        for edges in read_edges(base):
            database.from_arrow(edges.filter(is_unaffected[edges["target"].to_numpy()])).insert_into("edges")
    _write_adjacency_lists(database, output, id_count, "target", "source", ArrayName.INLINKS, ArrayName.INLINK_OFFSETS)
    _write_adjacency_lists(
        database, output, id_count, "source", "target", ArrayName.OUTLINKS, ArrayName.OUTLINK_OFFSETS
    )


def _write_adjacency_lists(
    database: Connection,
    output: LinkStatistics,
    id_count: int,
    node_column: str,
    neighbor_column: str,
    neighbors_name: str,
    offsets_name: str,
) -> None:
    degrees = np.zeros(id_count, np.int64)

    def generate_neighbor_blocks() -> Iterator[dict[str, Array]]:
        # One packed 64-bit key sorts faster than two columns.
        query = f"SELECT ({node_column}::BIGINT << 32) + {neighbor_column} AS edge FROM edges ORDER BY edge"
        for block in fetch_array_blocks(database, query):
            np.add.at(degrees, block["edge"] >> 32, 1)
            yield {neighbors_name: (block["edge"] & 0xFFFFFFFF).astype(np.int32)}

    save_array_blocks(output.directory, generate_neighbor_blocks())
    save_arrays(output.directory, {offsets_name: np.cumulative_sum(degrees, include_initial=True)})
