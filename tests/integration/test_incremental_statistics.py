"""Statistics that are updated after each edit equal those that are built from the same pages."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from stage_helpers import run_stage

from wikilinker.extraction.page_shards import SCHEMAS, get_table_path
from wikilinker.extraction.pages import Pages, PagesMetadata
from wikilinker.extraction.revisions import IngestionState
from wikilinker.kb.builder import build_link_statistics, update_link_statistics
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.wikitext.site_info import SiteInfo

TITLES = [f"Name {index}" for index in range(12)] + ["Name 1 (band)", "Name 2 (disambiguation)"]
CURRENT_PAGES_SCHEMA = pa.schema(
    dict.fromkeys(["page_id", "revision", "shard"], pa.int64())
    | dict.fromkeys(["title", "kind", "redirect"], pa.string())
    | {"templated": pa.bool_()}
)


def apply_random_edit(pages_by_id, generator, revision):
    """Delete, create, rewrite or move a page."""
    page_id = generator.randrange(2, 12)
    old_page = pages_by_id.pop(page_id, None)
    if old_page and generator.random() < 0.2:
        return
    page_type = generator.choice(["article", "article", "redirect", "redirect", "disambiguation"])
    used_titles = {page["title"] for page in pages_by_id.values()}
    unused_titles = [title for title in TITLES if title not in used_titles]
    link_targets = [] if page_type == "redirect" else generator.choices(TITLES, k=2)
    pages_by_id[page_id] = {
        "page_id": page_id,
        "revision": revision,
        "shard": revision,
        "title": old_page["title"] if old_page and generator.random() < 0.6 else generator.choice(unused_titles),
        "kind": page_type,
        "redirect": generator.choice([*TITLES, None]) if page_type == "redirect" else None,
        "templated": False,
        "links": [{"target": target, "anchor": generator.choice([target, "it"])} for target in link_targets],
    }


def write_pages(context, pages):
    """Write the files of the pages artefact that the statistics read."""
    output = Pages(context.output_directory)
    output.get_shard_directory(0).mkdir(parents=True)
    links = [page | link for page in pages for link in page["links"]]
    pq.write_table(
        pa.Table.from_pylist(links, SCHEMAS["links"]), get_table_path(output.get_shard_directory(0), "links")
    )
    pq.write_table(pa.Table.from_pylist(pages, CURRENT_PAGES_SCHEMA), output.current_pages_path)
    pq.write_table(pa.table({"page_id": [0], "disambiguation": [False]}), output.page_props_path)
    return PagesMetadata(site_info=SiteInfo(), ingestion=IngestionState(), sources=[], parsed_page_count=0, dropped={})


def describe_statistics(statistics):
    """Return the content of `statistics` with titles instead of concept ids, which depend on the edit history."""
    kb = KnowledgeBase(statistics)
    titles = kb.get_titles(np.arange(len(kb)))

    def get_titles(concept_ids):
        return [titles[concept_id] if concept_id >= 0 else "(red link)" for concept_id in concept_ids]

    inlinks = np.split(kb.inlinks, kb.inlink_offsets[1:-1])
    outlinks = np.split(kb.outlinks, kb.outlink_offsets[1:-1])
    concept_arrays = [kb.page_ids, kb.link_counts, kb.piped_link_counts, kb.anchor_counts, kb.lowercase_link_counts]
    concepts = {
        title: {
            "inlinks": sorted(get_titles(inlinks[concept_id])),
            "outlinks": sorted(get_titles(outlinks[concept_id])),
            "values": [array[concept_id] for array in concept_arrays],
        }
        for concept_id, title in enumerate(titles)
        if title
    }
    name_arrays = [kb.name_hashes, kb.name_link_counts, kb.name_piped_counts, kb.name_flags]
    surface_forms = sorted(zip(get_titles(kb.name_concept_ids), *name_arrays, strict=True))
    return statistics.metadata.counts, statistics.metadata.dropped, concepts, surface_forms


@pytest.mark.parametrize("is_partial", [False, True])
@settings(max_examples=2, phases=[Phase.generate])  # An example takes seconds, so it is not shrunk.
@given(generator=st.randoms(use_true_random=True))
def test_updated_statistics_equal_rebuilt_statistics(tmp_path_factory, is_partial, generator):
    pages_by_id = {1: {"page_id": 1, "revision": 1, "shard": 1, "title": "Anchor", "kind": "article", "links": []}}
    base = None
    for step in range(12):
        directory = tmp_path_factory.mktemp("statistics")
        for edit_index in range(generator.randint(1, 2) if step else 12):
            apply_random_edit(pages_by_id, generator, revision=100 * step + edit_index + 2)
        pages = run_stage(directory, Pages, write_pages, list(pages_by_id.values()))
        rebuilt = run_stage(directory, LinkStatistics, build_link_statistics, pages, is_partial)
        updated = run_stage(directory, LinkStatistics, update_link_statistics, *base, pages) if base else rebuilt
        assert describe_statistics(updated) == describe_statistics(rebuilt)
        base = updated, pages
