import pytest
from helpers import (
    build_home,
    get_article_titles,
    get_entity_titles,
    get_snapshot_id,
    refresh_home,
    write_entities,
)
from wikis import BERGEN, PAGES, Page, add_daily_dump, add_full_dump

from wikilinker import Linker, WikilinkerError, flows
from wikilinker.flows import stages
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.retention import prune_home


def test_rolled_back_dump_is_skipped_until_forced(home, site, tmp_path):
    add_daily_dump(site, "20261202", [BERGEN])
    rolled_back_id = refresh_home(home)
    flows.rollback(str(home))
    refresh_home(home, entities=write_entities(tmp_path / "entities.csv", "Acme"))
    flows.resume(str(home))
    add_daily_dump(site, "20261203", [Page(51, "Larvik", "A port.", 101)])
    refresh_home(home)
    prune_home(Home(home), keep_days=0)
    assert rolled_back_id not in Home(home).list_snapshot_ids()
    refresh_home(home)
    assert {"Bergen", "Larvik"} & get_article_titles(home) == {"Larvik"}
    refresh_home(home, force=True)
    assert "Bergen" in get_article_titles(home)


def test_rolled_back_dump_file_is_refused_and_skipped_at_mirror(home, site):
    dump = add_daily_dump(site, "20261202", [BERGEN])
    refresh_home(home, dumps=[dump])
    flows.rollback(str(home))
    with pytest.raises(WikilinkerError, match="was rolled back"):
        refresh_home(home, dumps=[dump])
    refresh_home(home)  # The mirror has the same dump.
    assert "Bergen" not in get_article_titles(home)


def test_own_files_are_published_alone(home, site, tmp_path):
    add_daily_dump(site, "20261202", [BERGEN])
    refresh_home(home, entities=write_entities(tmp_path / "entities.csv", "Acme"), own_files_only=True)
    assert get_entity_titles(home) == {"Acme"}
    assert "Bergen" not in get_article_titles(home)


def test_rollback_to_id_keeps_entities_and_overrides(home, site, tmp_path):
    first_id = get_snapshot_id(home)
    add_daily_dump(site, "20261202", [BERGEN])
    refresh_home(home)
    overrides = tmp_path / "overrides.csv"
    overrides.write_text("mention,title\nOslo,Rome\nParis,Bergen\n")
    refresh_home(home, entities=write_entities(tmp_path / "entities.csv", "Acme"), overrides=str(overrides))
    overrides.unlink()
    with pytest.raises(WikilinkerError, match="has no snapshot unknown"):
        flows.rollback(str(home), to="unknown")
    flows.rollback(str(home), to=first_id)
    for _ in range(2):
        assert "Bergen" not in get_article_titles(home)
        links = Linker.open(home).link("Acme, Oslo, Paris", [(0, 4), (6, 10), (12, 17)]).mentions
        assert [link.title for link in links] == ["Acme", "Rome", "Paris"]
        refresh_home(home)


def test_rolled_back_build_is_not_pending(home, site):
    titles = get_article_titles(home)
    add_full_dump(site, "20261202", PAGES[::2])
    build_home(home, force=True)
    flows.rollback(str(home))
    assert BuildPlan.load_pending(Home(home)) is None
    stages.publish(str(home))
    with pytest.raises(WikilinkerError, match="was rolled back"):
        build_home(home)
    assert get_article_titles(home) == titles
