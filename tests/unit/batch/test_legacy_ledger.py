"""Outboxes with a format-1 ledger."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from wikilinker.batch import outbox
from wikilinker.config import LinkOptions
from wikilinker.utils.hashing import compute_digest


def write_legacy_entry(driver, documents, snapshot_id=None):
    """Write the ledger entry with which release 0.1.0 committed `documents`, which are `(id, text)` pairs."""
    keys = []
    for document_id, text in documents:
        version = compute_digest({"id": document_id, "text": text, "headline": None, "mentions": None})
        keys += [version, compute_digest(version, snapshot_id or driver.snapshot.id)]
    path = driver.outbox / outbox.LEDGER_DIRECTORY / "20260101T000000000000-00000000"
    path.parent.mkdir(parents=True)
    path.write_bytes(np.array([int(key, 16) for key in keys], "<u8").tobytes())


@pytest.mark.parametrize("relink", [False, True])
def test_released_outbox_emits_nothing_again(legacy_driver, monkeypatch, relink):
    monkeypatch.setattr(outbox, "_MAX_LEDGER_ENTRIES", 0)
    for _ in range(3):
        assert legacy_driver.link_and_count(relink=relink) == (0, 0)
        for path in legacy_driver.inbox.iterdir():
            path.touch()


def test_released_outbox_is_relinked_with_new_options(legacy_driver):
    row_count = len(legacy_driver.read_rows())
    legacy_driver.link()
    assert legacy_driver.link_and_count(relink=True, options=LinkOptions(top_k=1)) == (row_count, 0)


def test_released_documents_without_ids_may_move_after_first_run(legacy_driver):
    legacy_driver.link()
    path = legacy_driver.inbox / "without-ids.jsonl"
    path.write_text('{"text": "Texas"}\n' + path.read_text())
    path.rename(legacy_driver.inbox / "renamed.jsonl")
    assert legacy_driver.link_and_get_texts() == ["Texas"]


def test_return_to_legacy_version_is_emitted(driver):
    write_legacy_entry(driver, [(1, "Oslo"), (1, "Rome")])
    driver.write_versions("a.jsonl", "Oslo", "Rome")
    assert driver.link_and_get_texts() == []
    driver.write_versions("b.jsonl", "Oslo")
    assert driver.link_and_get_texts() == ["Oslo"]


def test_lines_appended_before_first_run_are_emitted(driver):
    write_legacy_entry(driver, [(1, "Oslo")])
    driver.write_versions("a.jsonl", "Oslo", "Rome", "Oslo")
    assert driver.link_and_get_texts() == ["Rome", "Oslo"]


def test_touched_legacy_file_does_not_supersede_newer_file(driver):
    write_legacy_entry(driver, [(1, "Oslo"), (1, "Rome")], snapshot_id="earlier")
    driver.write_versions("old.jsonl", "Oslo")
    driver.write_versions("new.jsonl", "Rome")
    os.utime(driver.inbox / "new.jsonl", (0, 0))
    assert driver.link_and_get_texts() == []
    assert driver.link_and_get_texts(relink=True) == ["Rome"]


def test_legacy_file_that_first_run_defers_is_not_emitted_again(driver):
    write_legacy_entry(driver, [(1, "Oslo"), (1, "Rome")])
    driver.write_versions("a.jsonl", "Oslo", "Rome")
    with (driver.inbox / "a.jsonl").open("a"):
        assert driver.link().counts["files still being written"] == 1
    assert driver.link_and_get_texts() == []


def test_legacy_rows_with_binary_ids_are_not_emitted_again(driver):
    write_legacy_entry(driver, [("a.parquet:1", "Oslo")])
    pq.write_table(pa.table({"id": [b"one", b"two"], "text": ["Oslo", "Rome"]}), driver.inbox / "a.parquet")
    assert driver.link_and_get_texts() == ["Rome"]
