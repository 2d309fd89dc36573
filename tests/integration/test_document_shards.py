"""The number of document shards and Lucene segments does not affect any result."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from helpers import build_home, export_table, find_spans, open_snapshot, refresh_home
from stage_helpers import build_documents, open_knowledge_base, open_searcher, run_stage, search_titles
from wikis import BERGEN, PAGES, add_daily_dump, add_full_dump

from wikilinker import Linker, Method
from wikilinker.documents import concept_documents
from wikilinker.entity_typing.concept_types import ConceptTypes, build_concept_types
from wikilinker.models.context_model import ContextModel, build_context_model
from wikilinker.models.embeddings import Embeddings, build_embeddings
from wikilinker.models.forward_index import ForwardIndex, build_forward_index
from wikilinker.models.topics import Topics, build_topics

ONE_PAGE_SHARD_COST = 40
TEXT = "The rodeo in Paris drew cattle from Dallas, Texas and Lutetia, as Curie saw Mercury."


def build_model_arrays(documents):
    """Return the content of every array that the models derive from `documents`, by file name."""
    directory = documents.work_directory
    embeddings = run_stage(directory, Embeddings, build_embeddings, documents)
    types = run_stage(directory, ConceptTypes, build_concept_types, documents, [], [])
    outputs = [
        embeddings,
        run_stage(directory, ForwardIndex, build_forward_index, documents, embeddings),
        run_stage(directory, ContextModel, build_context_model, documents, types, None, 0),
        run_stage(directory, Topics, build_topics, documents, 3),
    ]
    return {
        f"{output.name}/{path.relative_to(output.directory)}": np.load(path).tolist()
        for output in outputs
        for path in output.directory.rglob("*.npy")
    }


def read_shards(documents):
    paths = sorted(documents.directory.glob("*.parquet"), key=lambda path: int(path.stem))
    return [pq.read_table(path) for path in paths]


def count_segments(home):
    return len(json.loads((open_snapshot(home).path / "index/segments.json").read_text()))


def assert_titles_are_indexed_once(home):
    snapshot = open_snapshot(home)
    searcher = open_searcher(snapshot)
    kb = open_knowledge_base(snapshot)
    for row in export_table(home, "concepts"):
        assert search_titles(searcher, kb, "titleLong", row["title"], 5) == [row["title"]]


def test_documents_and_models_are_independent_of_shard_count(tmp_path, monkeypatch):
    unsharded = build_documents(tmp_path / "unsharded", PAGES)
    expected_arrays = build_model_arrays(unsharded)
    monkeypatch.setattr(concept_documents, "SHARD_COST", ONE_PAGE_SHARD_COST)
    sharded = build_documents(tmp_path / "sharded", PAGES)
    assert build_model_arrays(sharded) == expected_arrays
    (expected_documents,) = read_shards(unsharded)
    assert len(read_shards(sharded)) > 10
    assert pa.concat_tables(read_shards(sharded)).to_pylist() == expected_documents.to_pylist()


def test_answers_are_independent_of_segment_count(template_home, site, tmp_path, monkeypatch):
    home = tmp_path / "home"
    monkeypatch.setattr(concept_documents, "SHARD_COST", ONE_PAGE_SHARD_COST)
    build_home(home, wiki="testwiki", mirror=site, partial=True)
    assert count_segments(template_home) == 1
    assert count_segments(home) > 2
    assert_titles_are_indexed_once(home)
    spans = find_spans(TEXT, "Paris", "Dallas", "Texas", "Lutetia", "Curie", "Mercury")
    for method in (Method(), Method.paper()):
        expected_links = Linker.open(template_home, method=method).link(TEXT, spans).mentions
        assert Linker.open(home, method=method).link(TEXT, spans).mentions == expected_links

    # The daily dump adds a segment with one page. The full dump deletes that page, so Lucene drops the segment.
    add_daily_dump(site, "20261202", [BERGEN])
    refresh_home(home)
    assert_titles_are_indexed_once(home)
    add_full_dump(site, "20261203", PAGES)
    segment_count = count_segments(home)
    refresh_home(home)
    assert count_segments(home) < segment_count
    assert_titles_are_indexed_once(home)
