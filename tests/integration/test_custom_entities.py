from dataclasses import replace

import pytest
from helpers import build_home, export_rows_by_title, find_spans, get_snapshot_id, read_manifest, refresh_home
from wikis import PAGES, add_daily_dump

from wikilinker import Linker, WikilinkerError

ROME = PAGES[9]
ENTITIES = (
    "title,id,aliases,description,type,url\n"
    'Mercury (billing),svc-7,MBS|Quicksilver,"Our billing service, which sends invoices to customers",product,'
    "https://intra.example/7\n"
)


def link_name(home, text, name):
    return Linker.open(home).link(text, find_spans(text, name)).mentions[0]


def test_context_selects_between_custom_entity_and_concept(home, tmp_path):
    (tmp_path / "entities.csv").write_text(ENTITIES)
    old_stages = read_manifest(home)["stages"]
    refresh_home(home, entities=str(tmp_path / "entities.csv"))
    assert [name for name, stage in read_manifest(home)["stages"].items() if stage != old_stages[name]] == ["own"]

    service = link_name(home, "Mercury failed to send the invoices to our customers.", "Mercury")
    assert (service.title, service.id) == ("Mercury (billing)", "svc-7")
    assert (service.url, service.page_id) == ("https://intra.example/7", None)
    planet = link_name(home, "Mercury is a planet with a short orbit around the Sun.", "Mercury")
    assert (planet.title, planet.id, planet.candidates[1].title) == ("Mercury (planet)", None, "Mercury (billing)")
    assert [link.id for link in Linker.open(home).link("Restart Quicksilver.").mentions] == ["svc-7"]
    assert "Mercury (billing)" in export_rows_by_title(home, "concepts")


def test_overrides_follow_file_edits_and_page_renames(home, site, tmp_path):
    path = tmp_path / "overrides.csv"
    path.write_text("mention,title,context\nParis,Rome,pasta wine\nOslo,,\n")
    refresh_home(home, overrides=str(path))
    links = [
        link_name(home, "Wine and pasta in PARIS", "PARIS"),
        link_name(home, "Wine in Paris", "Paris"),
        link_name(home, "Oslo", "Oslo"),
    ]
    assert [(link.title, link.overridden) for link in links] == [("Rome", True), ("Paris", False), (None, True)]

    add_daily_dump(site, "20261202", [replace(ROME, title="Roma", revision=100)])
    path.write_text("mention,title,context\nParis,Rome,pasta\n")
    refresh_home(home)
    assert link_name(home, "Paris pasta", "Paris").title == "Roma"
    assert link_name(home, "Oslo", "Oslo").title == "Oslo"

    add_daily_dump(site, "20261203", [replace(ROME, title="Urbs", revision=101)])
    path.write_text("mention,title\nOslo,Texas\nParis,Atlantis\n")
    with pytest.raises(WikilinkerError, match=r"line 3: the wiki has no concept 'Atlantis'\. The last valid"):
        refresh_home(home)
    assert link_name(home, "Paris pasta", "Paris").title == "Urbs"
    assert link_name(home, "Oslo", "Oslo").title == "Oslo"

    path.unlink()
    refresh_home(home)
    assert link_name(home, "Paris pasta", "Paris").title == "Urbs"
    refresh_home(home, overrides="none")
    assert link_name(home, "Paris pasta", "Paris").title == "Paris"


def test_invalid_overrides_fail_first_build(site, tmp_path):
    (tmp_path / "overrides.csv").write_text("mention,title\n\nParis,Atlantis\n")
    with pytest.raises(WikilinkerError, match="line 3"):
        build_home(tmp_path / "home", wiki="testwiki", mirror=site, overrides=tmp_path / "overrides.csv")
    assert get_snapshot_id(tmp_path / "home") is None


def test_custom_name_detection_respects_case_sentences_and_symbols(home, tmp_path):
    (tmp_path / "entities.csv").write_text("title\nWHO\nAcme Cloud\nC#\n")
    refresh_home(home, entities=str(tmp_path / "entities.csv"))
    result = Linker.open(home).link("Who left Acme. Cloud costs rose, says WHO. So acme cloud drops C for C#.")
    assert [link.text for link in result.mentions if link.title] == ["WHO", "acme cloud", "C#"]
