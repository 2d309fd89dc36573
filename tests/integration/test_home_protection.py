"""No ordinary mistake in a build, a refresh or a sync loses data."""

import os
from dataclasses import replace

import pytest
from helpers import (
    build_home,
    copy_home,
    get_article_titles,
    get_entity_titles,
    get_snapshot_id,
    read_manifest,
    refresh_home,
    write_entities,
)
from wikis import BERGEN, HEADER, PAGES, Page, add_daily_dump, write_dump

from wikilinker import WikilinkerError, flows
from wikilinker.config import BuildConfig
from wikilinker.errors import ResourceError
from wikilinker.extraction import page_shards
from wikilinker.extraction.pages import Pages
from wikilinker.flows import stages
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.rollback import roll_back_snapshot
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.replication import sync_snapshot
from wikilinker.snapshots.retention import prune_home

OTHER_HEADER = HEADER.replace("testwiki", "otherwiki").replace("en.wikipedia.org", "other.example")


def test_build_refuses_another_wiki(home, site, tmp_path):
    snapshot_id = get_snapshot_id(home)
    with pytest.raises(WikilinkerError, match="testwiki, not otherwiki"):
        build_home(home, wiki="otherwiki", mirror=site, force=True)
    other_dump = write_dump(tmp_path / "other.xml", PAGES, OTHER_HEADER)
    for apply_dumps in (build_home, refresh_home):
        with pytest.raises(WikilinkerError, match=r"otherwiki.*, not of testwiki"):
            apply_dumps(home, dumps=[other_dump], force=True)
    assert get_snapshot_id(home) == snapshot_id
    assert BuildPlan.load_pending(Home(home)) is None


def test_sync_refuses_unrelated_target(home, shared_home):
    snapshot_ids = Home(home).list_snapshot_ids()
    with pytest.raises(WikilinkerError, match="Nothing was copied"):
        sync_snapshot(str(shared_home), str(home))
    assert Home(home).list_snapshot_ids() == snapshot_ids


def test_sync_refuses_swapped_arguments_and_keeps_replaced_snapshot(home, site, tmp_path):
    replica = tmp_path / "replica"
    first_id = sync_snapshot(str(home), str(replica)).snapshot_id
    os.utime(Home(replica).get_manifest_path(first_id), (0, 0))
    refresh_home(home, entities=write_entities(tmp_path / "entities.csv", "Acme"))
    add_daily_dump(site, "20261202", [BERGEN])
    third_id = refresh_home(home)
    with pytest.raises(WikilinkerError, match="FROM TO"):
        sync_snapshot(str(replica), str(home))
    sync_snapshot(str(home), str(replica))
    assert Home(replica).list_snapshot_ids() == [third_id, first_id]

    _, second_id = roll_back_snapshot(Home(home))
    with pytest.raises(WikilinkerError, match="switched later"):
        sync_snapshot(str(replica), str(home))
    assert sync_snapshot(str(home), str(replica)).snapshot_id == second_id == get_snapshot_id(home)


@pytest.mark.parametrize("name_pattern", ["part{index}.xml", "part{index}.xml-p{first_id}p{last_id}.bz2"])
def test_refresh_refuses_dump_without_one_part(create_shared_directory, site, tmp_path, name_pattern):
    pages = [Page(page_id, f"Page {page_id}", "[[Page 1]]") for page_id in range(1, 251)]

    def populate_directory(directory):
        build_home(directory / "home", dumps=[write_dump(directory / "dump.xml", pages)])

    home = copy_home(create_shared_directory("250-pages", populate_directory) / "home", tmp_path / "home", site)
    parts = [
        write_dump(tmp_path / name_pattern.format(index=index, first_id=part[0].id, last_id=part[-1].id), part)
        for index, part in enumerate([pages[:100], pages[105:]])
    ]
    with pytest.raises(WikilinkerError, match="ids from 101 to 105") as failure:
        refresh_home(home, dumps=parts)
    assert "--force" not in str(failure.value)
    assert len(get_article_titles(home)) == len(pages)


def test_excerpt_never_deletes_pages(home, tmp_path, caplog):
    titles = get_article_titles(home)
    excerpt = write_dump(tmp_path / "excerpt.xml", [*PAGES[:2], BERGEN])
    with pytest.raises(WikilinkerError, match="incomplete: it contains only 2 of") as failure:
        refresh_home(home, dumps=[excerpt])
    assert "--force" not in str(failure.value)
    refresh_home(home, dumps=[excerpt], force=True)
    assert get_article_titles(home) == titles | {"Bergen"}
    assert "deleting no pages" in caplog.text


@pytest.mark.parametrize("force", [False, True])
def test_refresh_refuses_older_dump(home, tmp_path, force):
    older_dump = write_dump(tmp_path / "testwiki-20261101-pages.xml", PAGES[:-1])
    with pytest.raises(WikilinkerError, match="older than") as failure:
        refresh_home(home, dumps=[older_dump], force=force)
    assert "--force" not in str(failure.value)


def test_overruled_check_is_a_warning(home, site, caplog):
    add_daily_dump(site, "20261202", [replace(page, text="Blank.", revision=100 + page.id) for page in PAGES[:13]])
    refresh_home(home, force=True)
    (warning,) = {record.message for record in caplog.records if record.levelname == "WARNING"}
    assert warning.startswith("--force overruled the quality gate: links fell")
    assert "links fell" in read_manifest(home)["overruled"]


def test_training_and_refresh_keep_unfinished_build(home, site, tmp_path):
    build_home(home, dumps=[write_dump(tmp_path / "dump.xml", [*PAGES, BERGEN])], until="statistics", keep_days=0)
    output_times = {path: path.stat().st_mtime_ns for path in home.glob("work/*/stage.json")}
    attempt_time = Home(home).pending_plan_path.stat().st_mtime
    add_daily_dump(site, "20261202", [Page(51, "Larvik", "A port.", 99)])
    refresh_home(home)
    flows.train(str(home), scheduled=True)
    prune_home(Home(home), keep_days=0)
    assert {path: path.stat().st_mtime_ns for path in output_times} == output_times != {}
    assert Home(home).pending_plan_path.stat().st_mtime == pytest.approx(attempt_time, abs=0.001)
    stages.publish(str(home), BuildConfig())  # The UI sends an empty recipe.
    assert "Bergen" in get_article_titles(home)


def test_build_keeps_recorded_settings_until_they_are_changed(home, tmp_path):
    corpus = tmp_path / "gold.jsonl"
    corpus.write_text('{"text": "Rome", "mentions": [{"start": 0, "end": 4, "title": "Rome"}]}\n')
    snapshot_id = build_home(home, keep_days=90, gate_corpus=corpus)
    assert flows.build(home=str(home)) == snapshot_id
    build_home(home, gate_corpus="none")
    settings = read_manifest(home)["settings"]
    assert (settings["keep_days"], settings["gate_corpus"], settings["partial"]) == (90, "none", True)


def test_entities_file_without_rows_keeps_last_valid_entities(home, tmp_path):
    refresh_home(home, entities=write_entities(tmp_path / "entities.csv", "Acme"))
    write_entities(tmp_path / "entities.csv")
    for publish in (refresh_home, build_home):
        with pytest.raises(WikilinkerError, match="has no rows"):
            publish(home)
        assert get_entity_titles(home) == {"Acme"}


def test_new_stage_version_runs_stage_again(home, monkeypatch, caplog):
    old_stages = read_manifest(home)["stages"]
    monkeypatch.setattr(Pages, "version", Pages.version + 1)
    refresh_home(home)
    assert "parsed by an earlier version" in caplog.text
    build_home(home)
    assert read_manifest(home)["stages"]["extract"]["key"] != old_stages["extract"]["key"]


def test_memory_exhaustion_is_not_tried_for_each_dump(home, site, monkeypatch):
    attempts = []

    def parse_dump_shard(*arguments):
        attempts.append(arguments)
        raise ResourceError("Out of memory.")

    monkeypatch.setattr(page_shards, "parse_dump_shard", parse_dump_shard)
    add_daily_dump(site, "20261202", [BERGEN])
    add_daily_dump(site, "20261203", [replace(BERGEN, revision=101)])
    with pytest.raises(ResourceError):
        refresh_home(home)
    assert len(attempts) == 1
    assert Home(home).read_rejected_dumps() == {}
