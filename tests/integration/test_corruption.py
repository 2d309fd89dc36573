"""Finding and repairing corrupt snapshots."""

import pytest
from helpers import (
    build_home,
    corrupt_file,
    export_table,
    export_tables,
    get_entity_titles,
    get_snapshot_id,
    open_snapshot,
    refresh_home,
    write_entities,
)
from wikis import BERGEN, PAGES, add_daily_dump, add_full_dump

from wikilinker import WikilinkerError, flows
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.integrity import find_corrupt_files, verify_snapshot
from wikilinker.snapshots.replication import sync_snapshot
from wikilinker.snapshots.snapshot import get_status

CONCEPTS_FILE = "statistics/concepts.parquet"


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:20])


@pytest.mark.parametrize("modify_file", [corrupt_file, truncate_file])
def test_build_repairs_every_output_and_refresh_reuses_none(home, modify_file):
    snapshot = open_snapshot(home)
    expected_tables = export_tables(home)
    entries = snapshot.manifest.files
    names_by_output = {name.partition("/")[0]: name for name in sorted(entries, key=lambda name: entries[name].size)}
    names = {*names_by_output.values(), CONCEPTS_FILE}
    for name in names:
        modify_file(snapshot.path / name)
    assert set(find_corrupt_files(snapshot)) >= names
    for publish in (flows.refresh, flows.train):
        with pytest.raises(WikilinkerError, match=f"is corrupt.*{CONCEPTS_FILE}"):
            publish(str(home))
    build_home(home)
    verify_snapshot(open_snapshot(home))
    assert export_tables(home) == expected_tables
    assert export_table(home, "changes", snapshot.id) == []


@pytest.mark.parametrize(("name", "modify_file"), [(CONCEPTS_FILE, corrupt_file), ("manifest.json", truncate_file)])
def test_sync_repairs_replica(home, tmp_path, name, modify_file):
    replica = tmp_path / "replica"
    sync_snapshot(str(home), str(replica))
    modify_file(open_snapshot(replica).path / name)
    sync_snapshot(str(home), str(replica))
    verify_snapshot(open_snapshot(replica))


def test_sync_does_not_reuse_corrupt_file_of_older_snapshot(home, tmp_path):
    replica = tmp_path / "replica"
    sync_snapshot(str(home), str(replica))
    corrupt_file(open_snapshot(replica).path / CONCEPTS_FILE)
    refresh_home(home, entities=write_entities(tmp_path / "entities.csv", "Acme"))
    sync_snapshot(str(home), str(replica))
    verify_snapshot(open_snapshot(replica))


def test_changes_across_corrupt_concepts_are_an_error(home, site):
    snapshot = open_snapshot(home)
    corrupt_file(snapshot.path / CONCEPTS_FILE)
    add_full_dump(site, "20261202", [*PAGES, BERGEN])
    build_home(home)
    with pytest.raises(WikilinkerError, match="are unknown"):
        export_table(home, "changes", snapshot.id)


def test_build_with_corrupt_entities_needs_their_file(home, tmp_path):
    path = tmp_path / "entities.csv"
    refresh_home(home, entities=write_entities(path, "Acme"))
    truncate_file(open_snapshot(home).path / "own/own.json")
    path.unlink()
    with pytest.raises(WikilinkerError, match=r"entities\.csv"):
        build_home(home)
    write_entities(path, "Acme")
    build_home(home)
    assert get_entity_titles(home) == {"Acme"}


def test_build_repairs_manifest_and_keeps_entities(home, tmp_path):
    refresh_home(home, entities=write_entities(tmp_path / "entities.csv", "Acme"))
    (tmp_path / "entities.csv").unlink()
    truncate_file(Home(home).get_manifest_path(get_snapshot_id(home)))
    with pytest.raises(WikilinkerError, match="`wikilinker build` repairs"):
        refresh_home(home)
    snapshot_id = build_home(home)
    assert refresh_home(home) == get_status(Home(home))["current"] == snapshot_id
    assert get_entity_titles(home) == {"Acme"}


@pytest.mark.parametrize("name", ["manifest.json", "own/own.json"])
def test_rollback_leaves_corrupt_snapshot_and_keeps_entities(home, site, tmp_path, name):
    add_daily_dump(site, "20261202", [BERGEN])
    refresh_home(home, entities=write_entities(tmp_path / "entities.csv", "Acme"))
    path = open_snapshot(home).path / name
    path.write_text(path.read_text().replace("Acme", "Acne").replace('"format"', ""))
    flows.rollback(str(home))
    refresh_home(home)
    verify_snapshot(open_snapshot(home))
    assert get_entity_titles(home) == {"Acme"}
