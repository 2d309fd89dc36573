import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import (
    build_home,
    export_rows_by_title,
    export_table,
    find_spans,
    get_snapshot_id,
    get_titles,
    open_snapshot,
    read_manifest,
)
from prefect import flow
from stage_helpers import open_knowledge_base, open_searcher, search_titles
from wikis import FORMATS, HEADER, PAGES, add_full_dump, create_pages, needs_shared, write_dump

from wikilinker import Linker, WikilinkerError, flows
from wikilinker.config import BuildConfig
from wikilinker.flows import stages
from wikilinker.snapshots.home import Home


def test_concepts_table_has_ids_types_and_inlinks(shared_home):
    concepts = export_rows_by_title(shared_home, "concepts")
    columns = ("title", "page_id", "wikidata", "type", "inlinks")
    for row in [
        ("Paris", 1, "Q90", "location", 1),
        ("Oslo", 9, "Q100", "location", 2),
        ("Conan O'Brien", None, "Q101", "person", 2),
    ]:
        assert concepts[row[0]] == dict(zip(columns, row, strict=True))
    assert concepts["Marie Curie"]["type"] == "person"
    assert "Paris (disambiguation)" not in concepts


def test_redirects_table_resolves_chains(shared_home):
    assert export_table(shared_home, "redirects") == [
        {"title": "City of Light", "target": "Paris"},
        {"title": "Lutetia", "target": "Paris"},
    ]


def test_anchors_table_counts_links_per_target(shared_home):
    rows = [row for row in export_table(shared_home, "anchors") if row["anchor"] == "Paris"]
    assert [(row["title"], row["count"]) for row in rows] == [("Paris", 2), ("Paris, Texas", 1)]


def test_articles_table_has_link_offsets(shared_home):
    article = export_rows_by_title(shared_home, "articles")["Texas"]
    links = [(article["text"][link["start"] : link["end"]], link["target"]) for link in article["links"]]
    assert links == [("Paris", "Paris, Texas"), ("Dallas", "Dallas")]


@pytest.mark.parametrize(
    ("field", "term", "expected_title"),
    [
        ("titleLong", "mercury (PLANET)", "Mercury (planet)"),
        ("title", "Mercury", "Mercury (planet)"),
        ("abbreviation", "M. Curie", "Marie Curie"),
        ("abbreviation", "NYU", "New York University"),
        ("redirect", "Lutetia", "Paris"),
        ("meantBy", "bank", "Bank (geography)"),
        ("context", "crater", "Mercury (planet)"),
        ("type", "yago:City", "Oslo"),
        ("linkText", "AT&T", "Dallas"),
    ],
)
def test_lucene_index_has_fields_of_paper(shared_home, field, term, expected_title):
    snapshot = open_snapshot(shared_home)
    assert search_titles(open_searcher(snapshot), open_knowledge_base(snapshot), field, term, 1) == [expected_title]


def test_manifest_counts_dropped_pages_and_links(tmp_path):
    texts = {
        "ß": "[[SS]] [[A]] [[Mercury]] [[Nowhere]] [[Alien: Isolation]] [[Far]]",
        "SS": "[[ß]]",
        "Alien: Isolation": "",
        "A": "#REDIRECT [[B]]",
        "B": "#REDIRECT [[A]]",
        "C": "#REDIRECT [[C]]",
        "D": "#REDIRECT [[Category:X]]",
        "Far": "#REDIRECT [[Near]]",
        "Near": "#REDIRECT [[SS]]",
        "Mercury": "Flagged only.",
        "Draft:X": "[[SS]]",
    }
    props = "\n(10,'disambiguation','',NULL),\n(1,'x','(2,\\'disambiguation\\',',NULL)"
    home = tmp_path / "home"
    add_full_dump(tmp_path / "site", "20261201", create_pages(texts), props=props)
    build_home(home, wiki="testwiki", mirror=tmp_path / "site")
    inlink_counts = {row["title"]: row["inlinks"] for row in export_table(home, "concepts")}
    assert inlink_counts == {"ß": 1, "SS": 1, "Alien: Isolation": 1}
    assert read_manifest(home)["dropped"] == {
        "page outside the article namespace": 1,
        "redirect loop": 3,
        "redirect to another namespace or site": 1,
        "link to a dropped redirect": 1,
        "link to a disambiguation page": 1,
        "red link": 1,
    }
    linker = Linker.open(home)
    for name, expected_title in {"ß": "ß", "SS": "SS", "Nowhere": None}.items():
        assert get_titles(linker.link(name, [(0, len(name))])) == [expected_title]


@pytest.mark.parametrize(
    "texts", [{"Oslo": "Cold."}, {"Oslo": "A city in [[Norway]].", "Norway": "A land.", "Bergen": "Rain."}]
)
def test_tiny_dump_builds_in_path_with_special_characters(tmp_path, texts):
    home = tmp_path / "a [b] 'c'"
    build_home(home, dumps=[write_dump(tmp_path / "dump.xml", create_pages(texts))])
    assert get_titles(Linker.open(home).link("We left Oslo.")) == ["Oslo"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(None, "does not exist", id="missing"),
        pytest.param("", "not a MediaWiki XML dump", id="empty"),
        pytest.param("BZh9 hello", "not a MediaWiki XML dump", id="corrupt"),
        pytest.param("<html><page/></html>", "not a MediaWiki XML dump", id="html"),
        pytest.param(HEADER + PAGES[0].to_xml(), "truncated", id="truncated"),
        pytest.param(HEADER + PAGES[-1].to_xml() + "</mediawiki>", "no articles", id="only-redirects"),
    ],
)
def test_invalid_dump_leaves_current_snapshot(home, tmp_path, content, message):
    snapshot_id = get_snapshot_id(home)
    if content is not None:
        (tmp_path / "dump.xml").write_text(content)
    with pytest.raises(WikilinkerError, match=message):
        build_home(home, dumps=[tmp_path / "dump.xml"])
    assert Home(home).list_snapshot_ids() == [get_snapshot_id(home)] == [snapshot_id]


def test_build_rejects_mirror_file_with_wrong_checksum(site, tmp_path):
    write_dump(next(site.glob("*/*/*.bz2")), PAGES[:3])
    with pytest.raises(WikilinkerError, match="checksum"):
        build_home(tmp_path / "home", wiki="testwiki", mirror=site)


def test_linker_rejects_newer_snapshot_format(home):
    manifest_path = Home(home).get_manifest_path(get_snapshot_id(home))
    manifest_path.write_text(json.dumps(read_manifest(home) | {"format": 99}))
    with pytest.raises(WikilinkerError, match="Upgrade wikilinker"):
        Linker.open(home)


def test_snapshot_contains_no_pickle(shared_home):
    paths = [path for path in open_snapshot(shared_home).path.rglob("*.*") if "lucene" not in path.parts]
    assert {path.suffix for path in paths} == {".npy", ".json", ".jsonl", ".parquet"}
    assert all(np.load(path, allow_pickle=False).dtype != object for path in paths if path.suffix == ".npy")


def test_stage_flows_run_separately_and_reuse_outputs(site, tmp_path):
    home = tmp_path / "home"
    stages.extract(str(home), BuildConfig(wiki="testwiki", mirror=str(site), spacy_model="none"))
    extracted_inode = next(home.glob("work/extract-*/live.parquet")).stat().st_ino
    stages.index(str(home))
    assert get_snapshot_id(home) is None
    stages.publish(str(home))
    snapshot = open_snapshot(home)
    assert (snapshot.path / "extract/live.parquet").stat().st_ino == extracted_inode
    assert build_home(home, wiki="testwiki", mirror=site) == snapshot.id
    assert flows.train(str(home)) == snapshot.id


def test_flows_run_as_subflows_of_user_flow(site, tmp_path):
    home = tmp_path / "home"

    @flow
    def build_and_refresh():
        return build_home(home, wiki="testwiki", mirror=site), flows.refresh(str(home))

    built_id, refreshed_id = build_and_refresh()
    assert built_id
    assert built_id == refreshed_id == get_snapshot_id(home)


def test_build_checks_free_disk_space(site, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
    with pytest.raises(WikilinkerError, match="GB of disk"):
        build_home(tmp_path / "home", wiki="testwiki", mirror=site)


@needs_shared
@pytest.mark.parametrize(
    "path", ["xml/bgwiki-0.10.xml.bz2", "xml/ltgwiki-0.10.xml.bz2", "multistream/elwikivoyage-multistream.xml.bz2"]
)
def test_build_supports_other_languages(tmp_path, path):
    build_home(tmp_path, dumps=[FORMATS / path], spacy_model=None)
    anchors = export_table(tmp_path, "anchors")
    title_anchors = [row for row in anchors if row["anchor"] == row["title"] and row["anchor"].isalpha()]
    title = max(title_anchors, key=lambda row: row["count"])["title"]
    text = f"… {title} …"
    linker = Linker.open(tmp_path)
    assert get_titles(linker.link(text, find_spans(text, title))) == [title]
    assert title in get_titles(linker.link(f"{title}.", find="concepts"))
    namespace_prefixes = ("Категория:", "Kategoreja:", "Αρχείο:")
    assert not [row for row in export_table(tmp_path, "concepts") if row["title"].startswith(namespace_prefixes)]
