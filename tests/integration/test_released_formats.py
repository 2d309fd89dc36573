"""Every release opens, refreshes and trains what release 0.1.0 stored. See `fixtures/write_release_fixture.py`."""

import shutil
import stat
from dataclasses import replace

import pytest
from helpers import (
    EXPORTED_TABLES,
    export_table,
    get_modification_times,
    get_snapshot_id,
    parse_json_lines,
    read_manifest,
    refresh_home,
    run_cli,
)
from wikis import PAGES, Page, add_daily_dump

from wikilinker import Linker, Method, flows
from wikilinker.config import InboxConfig
from wikilinker.rollback import roll_back_snapshot
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.snapshot import Snapshot

METHODS = {"default": Method(), "paper": Method.paper()}
LARVIK = Page(6000, "Larvik", "'''Larvik''' is a port near [[Oslo]].", 6000, "2026-12-03")


@pytest.fixture
def released_home(released_directory, tmp_path):
    """A copy of the home. The mirror, YAGO release and custom files that it records do not exist."""
    return shutil.copytree(released_directory / "home", tmp_path / "home")


@pytest.fixture
def read_only_home(released_home):
    """File modes do not restrict root, so this also checks that no file was modified."""
    modification_times = get_modification_times(released_home)
    for path in modification_times:
        path.chmod(path.stat().st_mode & ~(stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))
    yield released_home
    for path in modification_times:
        path.chmod(path.stat().st_mode | stat.S_IWUSR)
    assert get_modification_times(released_home) == modification_times


@pytest.fixture
def documents(released_directory):
    return parse_json_lines((released_directory / "documents.jsonl").read_text())


@pytest.fixture
def read_expected(released_directory):
    return lambda name: parse_json_lines((released_directory / "expected" / f"{name}.jsonl").read_text())


def list_answers(results):
    """Return everything but the probabilities and the predicted types, which depend on the release's algorithms."""
    fields = ("start", "end", "text", "title", "url", "page_id", "wikidata", "id", "overridden")
    return [
        (result["id"], result["snapshot"], [[link[name] for name in fields] for link in result["mentions"]])
        for result in results
    ]


def assert_same_concepts(home, documents, expected_results):
    """Check each mention's title, custom entity and override, which a refresh or training must not change."""
    links = [link for result in Linker.open(home).link_many(documents) for link in result.mentions]
    expected_links = [link for result in expected_results for link in result["mentions"]]
    assert any(link["id"] for link in expected_links)
    assert any(link["overridden"] for link in expected_links)
    expected = [(link["title"], link["id"], link["overridden"]) for link in expected_links]
    assert [(link.title, link.id, link.overridden) for link in links] == expected


@pytest.mark.parametrize("method_name", METHODS)
def test_read_only_home_gives_stored_answers(read_only_home, documents, read_expected, method_name):
    results = Linker.open(read_only_home, method=METHODS[method_name]).link_many(documents)
    assert list_answers(result.to_dict() for result in results) == list_answers(read_expected(method_name))


def test_link_command_prints_stored_answers(released_home, released_directory, read_expected):
    result = run_cli("link", released_directory / "documents.jsonl", "--home", released_home)
    assert list_answers(parse_json_lines(result.stdout)) == list_answers(read_expected("default"))


@pytest.mark.parametrize("table", EXPORTED_TABLES)
def test_read_only_home_exports_stored_table(read_only_home, read_expected, table):
    assert export_table(read_only_home, table) == read_expected(table)


def test_home_refreshes_once_and_rolls_back(released_home, documents, read_expected, tmp_path):
    released_id = get_snapshot_id(released_home)
    snapshot_directory = Home(released_home).snapshots_directory / released_id
    modification_times = get_modification_times(snapshot_directory)
    edited_dallas = replace(PAGES[4], text=PAGES[4].text + " It is far from [[Larvik]].", revision=6001)
    dump = add_daily_dump(tmp_path / "site", "20261203", [LARVIK, edited_dallas])

    refreshed_id = refresh_home(released_home, dumps=[dump])
    manifest = read_manifest(released_home)
    assert refreshed_id != released_id
    assert (manifest["data_reaches"], manifest["gaps"]) == ("2026-12-03", [])
    assert Snapshot(Home(released_home), manifest["parent"]).manifest.parent == released_id
    assert (
        manifest["stages"]["tagger"]["training_span_count"] > 0 < manifest["stages"]["context"]["training_link_count"]
    )
    assert manifest["stages"]["extract"]["parsed"] == 2
    (link,) = Linker.open(released_home).link("Larvik", [(0, 6)]).mentions
    assert [candidate.title for candidate in link.candidates] == ["Larvik"]
    assert Linker.open(released_home).concept("Larvik")["summary"] == "Larvik is a port near Oslo."
    assert [row["new_title"] for row in export_table(released_home, "changes", released_id)] == ["Larvik"]
    assert_same_concepts(released_home, documents, read_expected("default"))

    snapshot_ids = Home(released_home).list_snapshot_ids()
    assert refresh_home(released_home, dumps=[dump]) == refreshed_id
    assert Home(released_home).list_snapshot_ids() == snapshot_ids

    roll_back_snapshot(Home(released_home), released_id)
    results = Linker.open(released_home).link_many(documents)
    assert list_answers(result.to_dict() for result in results) == list_answers(read_expected("default"))
    assert get_modification_times(snapshot_directory) == modification_times


def test_home_trains_with_stored_corpus(released_home, documents, read_expected):
    released_manifest = read_manifest(released_home)
    assert flows.train(str(released_home)) != released_manifest["id"]
    ranker_summary = read_manifest(released_home)["stages"]["ranker"]
    assert ranker_summary["key"] != released_manifest["stages"]["ranker"]["key"]
    assert ranker_summary["corpus"] == released_manifest["stages"]["ranker"]["corpus"] is not None
    assert_same_concepts(released_home, documents, read_expected("default"))


def test_outbox_emits_no_processed_document_again(released_home, released_directory, tmp_path):
    inbox = shutil.copytree(released_directory / "inbox", tmp_path / "inbox")
    outbox = shutil.copytree(released_directory / "outbox", tmp_path / "outbox")
    stored_paths = set(outbox.rglob("*.jsonl"))

    def link_new_documents():
        flows.link_inbox(str(inbox), str(outbox), str(released_home), InboxConfig(settle_seconds=0))
        new_paths = set(outbox.rglob("*.jsonl")) - stored_paths
        return [row["id"] for path in new_paths for row in parse_json_lines(path.read_text())]

    assert link_new_documents() == []
    # A blank line changes a file but none of its documents, so the ledger's entry for each document is used.
    for path in inbox.glob("*.jsonl"):
        path.write_text(path.read_text() + "\n")
    for path in inbox.glob("*.txt"):
        path.touch()
    (inbox / "new.txt").write_text("Oslo")
    assert link_new_documents() == ["new.txt"]
