"""Which changes of an inbox produce a row."""

import os
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.local import LocalFileSystem

from wikilinker.batch import inbox, outbox
from wikilinker.config import LinkOptions, Method

TEXTS = ["Oslo", "Rome", "Oslo"]


@pytest.mark.parametrize(("file_names", "mode"), [("aaa", "w"), ("abc", "w"), ("aaa", "a")])
def test_return_to_earlier_text_is_emitted(driver, file_names, mode):
    for file_name, text in zip(file_names, TEXTS, strict=True):
        driver.write_versions(f"{file_name}.jsonl", text, mode=mode)
        assert driver.link_and_get_texts() == [text]
    for path in list(driver.inbox.iterdir()):
        path.touch()
        assert driver.link_and_get_texts() == []
        path.rename(path.with_stem(f"renamed-{path.stem}"))
        assert driver.link_and_get_texts() == []


def test_new_file_is_not_mistaken_for_deleted_file_with_same_content(driver):
    for index, text in enumerate(TEXTS * 2):
        for path in list(driver.inbox.iterdir()):
            path.unlink()
        driver.write_versions(f"{index}.jsonl", text)
        driver.link()
    assert [row["mentions"][0]["text"] for row in driver.read_rows()] == ["Oslo", "Rome", "Oslo", "Rome", "Oslo"]


def test_files_of_one_run_are_read_in_modification_order(driver):
    for modified_at, (file_name, text) in enumerate(zip("cab", TEXTS, strict=True)):
        driver.write_versions(f"{file_name}.jsonl", text)
        os.utime(driver.inbox / f"{file_name}.jsonl", (modified_at, modified_at))
    assert driver.link_and_get_texts() == TEXTS


@pytest.mark.parametrize("action", ["touch", "rename", "replace", "append", "move_out_and_back", "copy_inbox"])
def test_old_file_does_not_supersede_newer_file(driver, tmp_path, action):
    path = driver.inbox / "old.jsonl"
    driver.write_versions("old.jsonl", "Oslo")
    driver.link()
    driver.write_versions("new.jsonl", "Rome")
    driver.link()
    match action:
        case "touch":
            path.touch()
        case "rename":
            path.rename(driver.inbox / "renamed.jsonl")
        case "replace":
            path.copy(tmp_path / "copy").replace(path)
        case "append":
            driver.write_records("old.jsonl", {"id": 2}, mode="a")
        case "move_out_and_back":
            path.rename(tmp_path / "outside")
            driver.link()
            (tmp_path / "outside").rename(path)
        case "copy_inbox":
            driver.inbox = driver.inbox.copy(tmp_path / "copy")
    assert driver.link_and_get_texts() == []
    assert driver.link_and_get_texts(relink=True, options=LinkOptions(top_k=1)) == ["Rome"]


def test_rotated_file_emits_only_appended_lines(driver):
    driver.write_versions("log.jsonl", "Oslo", "Rome")
    driver.link()
    driver.write_versions("log.jsonl", "Texas", mode="a")
    (driver.inbox / "log.jsonl").rename(driver.inbox / "log.1.jsonl")
    driver.write_versions("log.jsonl", "Oslo")
    assert driver.link_and_get_texts() == ["Texas", "Oslo"]


def test_valid_version_is_emitted_again_after_reject(driver):
    for text, expected in (("Oslo", (1, 0)), (None, (0, 1)), ("Oslo", (1, 0))):
        driver.write_versions("a.jsonl", text)
        assert driver.link_and_count() == expected


def test_documents_without_ids_are_identified_by_content(driver):
    driver.write_records("a.jsonl", {"text": "Oslo"}, {"text": "Rome"}, {"text": "Oslo"})
    assert driver.link_and_get_texts() == ["Oslo", "Rome"]
    driver.write_records("a.jsonl", {"text": "Texas"}, {"text": "Oslo"}, {"text": "Rome"})
    assert driver.link_and_get_texts() == ["Texas"]
    (driver.inbox / "a.jsonl").rename(driver.inbox / "b.jsonl")
    pq.write_table(pa.table({"text": ["Rome"]}), driver.inbox / "c.parquet")
    assert driver.link_and_get_texts() == []
    assert len({row["id"] for row in driver.read_rows()}) == 3


def test_replaced_file_with_same_size_and_mtime_is_read(driver):
    for text in TEXTS:
        driver.write_versions("a.jsonl", text)
        os.utime(driver.inbox / "a.jsonl", (0, 0))
        assert driver.link_and_get_texts() == [text]


@pytest.mark.parametrize(
    "changes", [{"options": LinkOptions(types=["person"])}, {"method": Method(ranker="prior")}], ids=str
)
def test_relink_follows_options_and_method(driver, changes):
    driver.write_versions("a.jsonl", *TEXTS)
    driver.write_records("b.jsonl", {"id": 2})
    assert driver.link_and_count() == (3, 1)
    assert driver.link_and_count(relink=True) == (0, 0)
    (driver.inbox / "a.jsonl").touch()
    assert driver.link_and_count(**changes) == (0, 0)
    assert driver.link_and_count(relink=True, **changes) == (1, 0)
    assert driver.link_and_count(relink=True, **changes) == (0, 0)
    assert driver.link_and_count(relink=True) == (1, 0)


def test_linked_at_increases_even_if_clock_goes_back(driver, monkeypatch):
    class FrozenDatetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime(2000, 1, 1, tzinfo=UTC)

    driver.write_versions("a.jsonl", *TEXTS)
    driver.link()
    monkeypatch.setattr(outbox, "datetime", FrozenDatetime)
    driver.write_versions("a.jsonl", "Rome", None, "Texas", mode="a")
    driver.link()
    rows = driver.read_rows()
    rows.insert(-1, *driver.read_rows("_rejects/*"))
    timestamps = [row["linked_at"] for row in rows]
    assert timestamps == sorted(set(timestamps))
    first_timestamp = datetime.fromisoformat(timestamps[0])
    assert timestamps[0] == f"{first_timestamp:%Y-%m-%dT%H:%M:%S.%f}+00:00"
    assert datetime.now(UTC) - first_timestamp < timedelta(minutes=5)


def test_parquet_rows_have_utc_timestamps(driver):
    driver.write_versions("a.jsonl", *TEXTS)
    driver.link(format="parquet")
    column = pq.read_table(driver.outbox)["linked_at"]
    assert column.type == pa.timestamp("us", "UTC")
    assert column.to_pylist() == sorted(set(column.to_pylist()))


@pytest.mark.parametrize("crash_index", range(10))
def test_crash_at_any_move_emits_each_change_once(driver, monkeypatch, crash_index):
    """Each document is a batch, and each run compacts the ledger."""
    monkeypatch.setattr(inbox, "BATCH_COST_LIMIT", 1)
    monkeypatch.setattr(outbox, "_MAX_LEDGER_ENTRIES", 1)
    driver.write_versions("a.jsonl", "Texas")
    driver.link()
    driver.write_versions("a.jsonl", *TEXTS, mode="a")
    driver.write_versions("b.jsonl", "Texas")
    move_file = LocalFileSystem.mv
    remaining_moves = iter(range(crash_index))

    def move_or_crash(filesystem, source, target):
        if next(remaining_moves, None) is None:
            raise InterruptedError
        move_file(filesystem, source, target)

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(LocalFileSystem, "mv", move_or_crash)
        driver.link()
    driver.link()
    assert [row["mentions"][0]["text"] for row in driver.read_rows()] == ["Texas", *TEXTS, "Texas"]
