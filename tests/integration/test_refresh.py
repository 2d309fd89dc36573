import gc
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import (
    build_home,
    export_table,
    export_tables,
    find_spans,
    format_json_lines,
    get_article_titles,
    get_snapshot_id,
    get_titles,
    open_snapshot,
    read_manifest,
    refresh_home,
)
from stage_helpers import open_knowledge_base, open_searcher, search_titles
from wikis import BERGEN, FORMATS, PAGES, Page, add_daily_dump, add_full_dump, needs_shared, write_dump, write_yago

from wikilinker import Linker, Method, WikilinkerError, flows
from wikilinker.models.topics import ConceptTopics, Topics
from wikilinker.rollback import roll_back_snapshot
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.retention import prune_home
from wikilinker.utils.hashing import compute_checksum

DALLAS = PAGES[4]
OSLO = PAGES[8]
ROME = PAGES[9]
LARVIK = Page(51, "Larvik", "A port.", 99)


def test_daily_dump_is_applied_once_and_only_to_changed_pages(home, site):
    first_snapshot = open_snapshot(home)
    assert refresh_home(home) == first_snapshot.id
    add_daily_dump(site, "20261202", [BERGEN])
    add_daily_dump(site, "20261203", [replace(BERGEN, revision=101, text="Dry.")], status="in-progress")
    second_id = refresh_home(home)
    manifest = read_manifest(home)
    assert manifest["stages"]["extract"]["parsed"] == 1
    assert manifest["stages"]["index"]["indexed"] == 1
    assert manifest["data_reaches"] == "2026-12-02"
    assert refresh_home(home) == second_id != first_snapshot.id
    assert get_titles(Linker.open(home).link("Bergen")) == ["Bergen"]

    assert get_titles(Linker.open(home, first_snapshot.id).link("Bergen", [(0, 6)])) == [None]
    for name, entry in first_snapshot.manifest.files.items():
        assert compute_checksum(first_snapshot.path / name) == entry.sha256

    second_snapshot = open_snapshot(home)
    topics = ConceptTopics(Topics.from_directories(second_snapshot.directories))
    article_ids = np.flatnonzero(open_knowledge_base(second_snapshot).page_ids)
    assert topics.get_square_roots(article_ids).any(axis=1).sum() > 10

    assert flows.train(str(home)) != second_id
    assert not read_manifest(home)["stages"]["index"]["patched"]


class RandomWiki:
    """A wiki that is edited at random, by MediaWiki's rules. Page 1 is never edited."""

    TITLES = tuple(f"Name {index}" for index in range(22))

    def __init__(self, seed):
        self.generator = random.Random(seed)
        self.pages_by_id = {}
        self.last_revision = 0
        self.last_page_id = 0
        self.start_day("2026-12-01")
        self.save_page(None, "Anchor", "[[Name 1]]")
        for title in self.TITLES[:12]:
            self.save_page(None, title, self.generate_text())

    @property
    def pages(self):
        return list(self.pages_by_id.values())

    def start_day(self, day):
        self.day = day
        self.edited_ids = set()

    def list_edited_pages(self):
        return [self.pages_by_id[page_id] for page_id in sorted(self.edited_ids & self.pages_by_id.keys())]

    def generate_text(self):
        if self.generator.random() < 0.25:
            return f"#REDIRECT [[{self.generator.choice(self.TITLES)}]]"
        targets = self.generator.sample(self.TITLES, 4)
        links = [f"[[{target}|{self.generator.choice([target, 'it', 'Thing'])}]]" for target in targets]
        return " and ".join(links) + self.generator.choice(["."] * 9 + ["{{disambig}}"])

    def save_page(self, page_id, title, text):
        """Save a revision of `page_id`, or of a new page if that is None."""
        self.last_revision += 1
        if page_id is None:
            self.last_page_id += 1
            page_id = self.last_page_id
        self.pages_by_id[page_id] = Page(page_id, title, text, self.last_revision, self.day)
        self.edited_ids.add(page_id)

    def apply_random_edit(self, allow_deletion):
        page = self.generator.choice(self.pages[1:])
        used_titles = {page.title for page in self.pages}
        unused_titles = [title for title in [*self.TITLES, "Draft:A"] if title not in used_titles]
        actions = ["edit", "edit", "delete"] + (["create", "move", "move without redirect"] if unused_titles else [])
        action = self.generator.choice(actions)
        if action == "edit":
            self.save_page(page.id, page.title, self.generate_text())
        elif action == "delete":
            if allow_deletion:
                del self.pages_by_id[page.id]
        elif action == "create":
            self.save_page(None, self.generator.choice(unused_titles), self.generate_text())
        else:
            new_title = self.generator.choice(unused_titles)
            self.save_page(page.id, new_title, page.text)
            if action == "move":
                self.save_page(None, page.title, f"#REDIRECT [[{new_title}]]")


@pytest.mark.parametrize("seed", range(4))
def test_refreshed_tables_equal_rebuilt_tables(tmp_path, seed):
    """Full dumps arrive days late, and some refreshes are skipped. Only a full dump can reveal a deletion."""
    wiki = RandomWiki(seed)
    site = tmp_path / "site"
    home = tmp_path / "home"
    is_partial = bool(seed % 2)
    full_dump_days = (3, 6)
    full_dumps_by_arrival_day = {}
    add_full_dump(site, "20261201", wiki.pages)
    build_home(home, wiki="testwiki", mirror=site, partial=is_partial)
    for day in range(2, 10):
        wiki.start_day(f"2026-12-0{day}")
        for _ in range(5):
            wiki.apply_random_edit(allow_deletion=day <= full_dump_days[-1])
        add_daily_dump(site, f"2026120{day}", wiki.list_edited_pages() or wiki.pages[:1])
        if day in full_dump_days:  # The dump contains this day's edits, so it has the next day's date.
            full_dumps_by_arrival_day[day + wiki.generator.randint(1, 3)] = f"2026120{day + 1}", wiki.pages
        if day in full_dumps_by_arrival_day:
            add_full_dump(site, *full_dumps_by_arrival_day[day])
        if day == 9 or wiki.generator.random() < 0.6:
            refresh_home(home, force=True)
    build_home(tmp_path / "rebuilt", dumps=[write_dump(tmp_path / "final.xml", wiki.pages)], partial=is_partial)
    assert export_tables(home) == export_tables(tmp_path / "rebuilt")
    snapshot = open_snapshot(home)
    searcher = open_searcher(snapshot)
    kb = open_knowledge_base(snapshot)
    for row in export_table(home, "concepts"):
        assert search_titles(searcher, kb, "titleLong", row["title"], 5) == [row["title"]]


def test_refreshed_answers_equal_rebuilt_answers(home, site, tmp_path):
    edits = [
        BERGEN,
        replace(ROME, title="Roma", revision=101),
        Page(51, "Rome", "#REDIRECT [[Roma]]", 102),
        Page(52, "Mercury (element)", "'''Mercury''' is a toxic liquid metal, which [[Marie Curie]] used.", 103),
        replace(DALLAS, text="A mine near [[Texas]] yields the metal [[Mercury (element)|Mercury]].", revision=104),
    ]
    add_daily_dump(site, "20261202", edits)
    refresh_home(home, force=True)
    final_pages = list(({page.id: page for page in PAGES + edits}).values())
    build_home(tmp_path / "rebuilt", dumps=[write_dump(tmp_path / "final.xml", final_pages)], partial=True)
    titles_by_text = {
        "Bergen is wetter than Rome.": {"Bergen": "Bergen", "Rome": "Roma"},
        "Dallas mines the toxic metal Mercury.": {"Dallas": "Dallas", "Mercury": "Mercury (element)"},
        "The planet Mercury is in orbit around the Sun.": {"Mercury": "Mercury (planet)", "Sun": "Sun"},
        "The Seine flows through Paris, not past AT&T.": {"Seine": "Seine", "Paris": "Paris", "AT&T": None},
    }

    def link_texts(home, method):
        linker = Linker.open(home, method=method)
        results = [linker.link(text, find_spans(text, *titles)) for text, titles in titles_by_text.items()]
        return [link for result in results for link in result.mentions]

    def get_answers(home, method):
        """Omit the scores, because a refresh reuses models that a rebuild fits again."""
        return [
            (link.title, link.page_id, link.url, {candidate.title for candidate in link.candidates})
            for link in link_texts(home, method)
        ]

    def get_scores(home, method):
        return [
            {candidate.title: candidate.score for candidate in link.candidates} for link in link_texts(home, method)
        ]

    expected_titles = [title for titles in titles_by_text.values() for title in titles.values()]
    assert [link.title for link in link_texts(home, Method())] == expected_titles
    for method in (Method(), Method.paper()):
        assert get_answers(home, method) == get_answers(tmp_path / "rebuilt", method)
    assert get_scores(home, Method(ranker="prior")) == get_scores(tmp_path / "rebuilt", Method(ranker="prior"))


def test_older_daily_dump_does_not_restore_deleted_page(home, site, tmp_path):
    edited_rome = replace(ROME, revision=90, day="2026-12-02")
    edited_oslo = replace(OSLO, revision=91, day="2026-12-02")
    refresh_home(home, dumps=[write_dump(tmp_path / "newer.xml", [*PAGES[:8], edited_oslo, *PAGES[10:]])])
    assert read_manifest(home)["stages"]["extract"]["parsed"] == 1
    add_daily_dump(site, "20261202", [edited_rome, edited_oslo, BERGEN])
    refresh_home(home)
    assert {"Rome", "Bergen"} & get_article_titles(home) == {"Bergen"}
    with pytest.raises(WikilinkerError, match="older"):
        refresh_home(home, dumps=[write_dump(tmp_path / "older.xml", PAGES)])


@needs_shared
def test_refresh_applies_dumps_written_by_mediawiki(tmp_path):
    dump_directory = FORMATS / "daily/made"
    home = tmp_path / "home"
    build_home(home, dumps=[dump_directory / "before.xml"], partial=False)
    refresh_home(home, dumps=[next(dump_directory.glob("*pages-meta-hist-incr.xml.bz2"))])
    build_home(tmp_path / "rebuilt", dumps=[dump_directory / "after.xml"], partial=False)
    assert get_article_titles(home) == get_article_titles(tmp_path / "rebuilt") | {"Doomed page"}
    refresh_home(home, dumps=[dump_directory / "after.xml"])
    assert export_tables(home) == export_tables(tmp_path / "rebuilt")


def test_quality_gate_rejects_incomplete_full_dump_but_not_daily_dumps(home, site):
    original_titles = get_article_titles(home)
    add_full_dump(site, "20261202", PAGES[::2])
    add_daily_dump(site, "20261202", [BERGEN])
    with pytest.raises(WikilinkerError, match="articles fell from 13 to 7"):
        refresh_home(home)
    add_daily_dump(site, "20261203", [replace(LARVIK, revision=102)])
    refresh_home(home)
    assert get_article_titles(home) == original_titles | {"Bergen", "Larvik"}
    refresh_home(home, force=True)
    assert len(get_article_titles(home)) == 9


def test_quality_gate_rejects_accuracy_loss_on_user_corpus(home, site, tmp_path):
    document = {"text": "Rome", "mentions": [{"start": 0, "end": 4, "title": "Rome"}]}
    (tmp_path / "gold.jsonl").write_text(format_json_lines([document] * 5))
    snapshot_id = refresh_home(home, gate_corpus=str(tmp_path / "gold.jsonl"))
    add_daily_dump(site, "20261202", [replace(ROME, revision=100, text=ROME.text + "{{disambig}}")])
    with pytest.raises(WikilinkerError, match="accuracy on your corpus fell from 1 to 0"):
        refresh_home(home)
    assert get_snapshot_id(home) == snapshot_id


def test_new_yago_release_updates_only_stages_that_use_types(home, tmp_path):
    old_stages = read_manifest(home)["stages"]
    refresh_home(home, yago=str(write_yago(tmp_path / "yago.zip", {"Rome": "yago:City"})))
    stages = read_manifest(home)["stages"]
    assert {name for name in stages if stages[name]["key"] != old_stages[name]["key"]} == {"types", "index", "context"}
    assert stages["index"]["indexed"] == 1
    assert Linker.open(home).concept("Rome")["type"] == "location"


def test_pruning_keeps_open_snapshots_and_changelog(home, site):
    open_linker = Linker.open(home)
    first_id = open_linker.snapshot
    rename = [replace(ROME, title="Roma", revision=101), Page(51, "Rome", "#REDIRECT [[Roma]]", 102)]
    add_daily_dump(site, "20261202", [BERGEN, *rename])
    rolled_back_id = refresh_home(home)
    roll_back_snapshot(Home(home))
    add_daily_dump(site, "20261203", [replace(DALLAS, text="#REDIRECT [[Texas]]", revision=103)])
    refresh_home(home, force=True)  # It also applies the rolled-back dump.
    add_daily_dump(site, "20261204", [replace(ROME, title="Eternal City", revision=104)])
    refresh_home(home)

    prune_home(Home(home), keep_days=0)
    assert first_id in Home(home).list_snapshot_ids()
    assert rolled_back_id not in Home(home).list_snapshot_ids()
    assert get_titles(open_linker.link("In Rome", [(3, 7)])) == ["Rome"]
    del open_linker
    gc.collect()
    prune_home(Home(home), keep_days=0)
    assert len(Home(home).list_snapshot_ids()) == 2

    def export_page_changes(since):
        rows = export_table(home, "changes", since)
        return {tuple(row.values()) for row in rows if row["old_page_id"] or row["new_page_id"]}

    merge = ("merged", "Dallas", "Texas", 5, 4)
    creation = ("created", None, "Bergen", None, 50)
    assert export_page_changes(first_id) == {creation, ("renamed", "Rome", "Eternal City", 10, 10), merge}
    assert export_page_changes(rolled_back_id) == {("renamed", "Roma", "Eternal City", 10, 10), merge}
    all_changes = {tuple(row.values()) for row in export_table(home, "changes", first_id)}
    assert ("deleted", "AT&T", None, None, None) in all_changes


def test_moved_home_refreshes(home, site, tmp_path):
    refresh_home(home, yago=str(write_yago(tmp_path / "yago.zip", {"Rome": "yago:City"})))  # Written at the old path
    moved_home = shutil.move(home, tmp_path / "moved")
    add_daily_dump(site, "20261202", [BERGEN])
    refresh_home(moved_home)
    assert "Bergen" in get_article_titles(moved_home)


def test_pruning_keeps_user_directories(site, tmp_path):
    user_directories = [tmp_path / "project" / name / "mine" for name in ("work", "downloads", "snapshots")]
    for directory in user_directories:
        directory.mkdir(parents=True)
    build_home(tmp_path / "project", wiki="testwiki", mirror=site, keep_days=0)
    assert all(directory.exists() for directory in user_directories)


def test_corrupt_daily_dump_does_not_block_later_dumps(home, site):
    add_daily_dump(site, "20261202", [LARVIK]).write_bytes(b"BZh9")
    add_daily_dump(site, "20261203", [BERGEN])
    with pytest.raises(WikilinkerError, match="checksum"):
        refresh_home(home)
    assert "Bergen" in get_article_titles(home)
    assert read_manifest(home)["gaps"] == ["2026-12-02"]


def test_local_daily_dumps_are_dated_separately(home, site, tmp_path):
    daily_dumps = [add_daily_dump(site, "20261202", [LARVIK]), add_daily_dump(site, "20261209", [BERGEN])]
    stub_dump = write_dump(tmp_path / "testwiki-20261209-stubs-meta-hist-incr.xml.gz", [replace(BERGEN, text="")])
    refresh_home(home, dumps=[stub_dump, *daily_dumps])
    refresh_home(home, dumps=[write_dump(tmp_path / "testwiki-20261205-pages.xml", PAGES)])
    new_texts = {row["title"]: row["text"] for row in export_table(home, "articles") if row["page_id"] > len(PAGES)}
    assert new_texts == {"Bergen": "Bergen is wetter than Oslo."}


def test_disambiguation_flag_is_cleared_when_template_is_removed(site, tmp_path):
    home = tmp_path / "home"
    pages = [Page(20, "Flagged", "{{local marker}}"), Page(21, "Marked", "{{disambig}}")]
    add_full_dump(site, "20261201", PAGES + pages, props="(20,'disambiguation','',NULL),(21,'disambiguation','',NULL)")
    build_home(home, wiki="testwiki", mirror=site)
    edits = [replace(page, text="{{local marker}} Edited.", revision=100 + page.id) for page in pages]
    add_daily_dump(site, "20261202", edits)
    refresh_home(home)
    assert {"Flagged", "Marked"} & get_article_titles(home) == {"Marked"}
