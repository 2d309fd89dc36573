"""Unusual files, invalid records, id fields and the lock."""

import gzip
import os
import uuid

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.local import LocalFileSystem

from wikilinker.batch.inbox import MAX_RETURNED_REJECTS, Reject, SkippedFilesError
from wikilinker.batch.inputs import FieldNames, read_input_files
from wikilinker.batch.outbox import open_outbox
from wikilinker.errors import WikilinkerError

UUID = uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")


def test_lock_covers_symlinks_and_other_cache_directories(driver, tmp_path, monkeypatch):
    with open_outbox(str(driver.outbox), "jsonl"):
        monkeypatch.setenv("WIKILINKER_CACHE", str(tmp_path / "cache"))
        (tmp_path / "alias").symlink_to(driver.outbox)
        driver.outbox = tmp_path / "alias"
        with pytest.raises(WikilinkerError, match="Another run is writing"):
            driver.link()


def test_outbox_in_inbox_is_ignored_through_symlink(driver, tmp_path):
    (tmp_path / "alias").symlink_to(driver.inbox)
    driver.outbox = tmp_path / "alias" / "results"
    driver.write_versions("a.jsonl", "Oslo")
    assert [driver.link_and_count(), driver.link_and_count()] == [(1, 0), (0, 0)]


def test_special_files_do_not_block_other_files(driver, tmp_path):
    (driver.inbox / "directory").symlink_to(tmp_path)
    (driver.inbox / "cycle").symlink_to(driver.inbox / "cycle")
    (driver.inbox / "dangling").symlink_to(tmp_path / "missing")
    os.mkfifo(driver.inbox / "fifo")
    driver.write_versions("z.jsonl", "Oslo")
    assert driver.link().counts == {"linked": 1, "rejected": 0, "files still being written": 0}


def test_unreadable_file_is_rejected_once_and_retried(driver, monkeypatch):
    """File modes do not restrict root, so the error is injected."""

    def deny_access(*arguments, **options):
        raise PermissionError

    driver.write_versions("a.jsonl", "Oslo")
    with monkeypatch.context() as patch:
        patch.setattr("wikilinker.batch.inbox_reader.copy_inbox_file", deny_access)
        assert [driver.link_and_count(), driver.link_and_count()] == [(0, 1), (0, 0)]
    assert driver.link_and_count() == (1, 0)


@pytest.mark.parametrize("relink", [False, True])
def test_unchanged_inbox_is_not_read_and_adds_no_ledger_entry(driver, monkeypatch, relink):
    driver.write_versions("a.jsonl", "Oslo", None)
    driver.link()
    outbox_paths = set(driver.outbox.rglob("*"))
    opened_paths = []
    open_file = LocalFileSystem._open

    def record_open(filesystem, path, *arguments, **options):
        opened_paths.append(path)
        return open_file(filesystem, path, *arguments, **options)

    monkeypatch.setattr(LocalFileSystem, "_open", record_open)
    driver.link(relink=relink)
    assert str(driver.inbox / "a.jsonl") not in opened_paths
    assert set(driver.outbox.rglob("*")) == outbox_paths


@pytest.mark.parametrize(
    ("file_name", "contents"),
    [
        ("a.jsonl", [b"{one\n", b"{two\n"]),
        ("a.jsonl", [b'{"body": "one"}\n', b'{"body": "two"}\n']),
        ("a.jsonl", [b'{"id": 1, "text": 1}\n', b'{"id": 1, "text": 2}\n']),
        ("a.jsonl.gz", [gzip.compress(b"\r\n{one\r\n"), gzip.compress(b"\r\n{two\r\n")]),
        ("a.txt", [b"\xff one", b"\xff two"]),
        ("a.zip", [b"one", b"two"]),
    ],
)
def test_each_different_invalid_document_is_rejected(driver, file_name, contents):
    for content in [*contents, contents[0]]:
        (driver.inbox / file_name).write_bytes(content)
        assert driver.link_and_count() == (0, 1)
    (driver.inbox / file_name).touch()
    assert driver.link_and_count() == (0, 0)


def test_moved_invalid_line_is_not_rejected_again(driver):
    (driver.inbox / "a.jsonl").write_text("{broken\n")
    assert driver.link_and_count() == (0, 1)
    (driver.inbox / "a.jsonl").write_text('{"text": "Oslo"}\n{broken\n')
    assert driver.link_and_count() == (1, 0)
    (driver.inbox / "a.jsonl").rename(driver.inbox / "b.jsonl")
    assert driver.link_and_count() == (0, 0)


def test_result_has_first_rejects(driver):
    driver.write_records("a.jsonl", *({"id": index} for index in range(MAX_RETURNED_REJECTS + 1)))
    result = driver.link()
    assert (result.counts["rejected"], len(result.rejects)) == (201, 200)
    assert result.rejects[0] == Reject("a.jsonl", 0, "the field 'text' is missing or null")


def test_binary_ids_are_decoded_for_inbox_and_command(driver):
    path = driver.inbox / "a.parquet"
    pq.write_table(pa.table({"ID": ["é".encode(), UUID.bytes, b"\xff\x00"], "text": ["Oslo"] * 3}), path)
    expected = ["é", str(UUID), "ff00"]
    driver.link()
    assert [row["id"] for row in driver.read_rows()] == expected
    assert [item.id for item in read_input_files([path], FieldNames())] == expected


@pytest.mark.parametrize("file_name", ["a.jsonl", "a.parquet"])
def test_missing_id_field_is_error_and_loses_nothing(driver, file_name):
    record = {"key": 7, "text": "Oslo"}
    if file_name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist([record]), driver.inbox / file_name)
    else:
        driver.write_records(file_name, record)
    (driver.inbox / "b.txt").write_text("Rome")
    message = r"has the id field 'kye' \(--id-field\); its fields are 'key', 'text'"
    for linked_count in (1, 0):
        with pytest.raises(SkippedFilesError, match=f"{file_name} {message}") as error:
            driver.link(id_field="kye")
        assert error.value.result.counts["linked"] == linked_count
    driver.link(id_field="KEY")
    assert [row["id"] for row in driver.read_rows()] == ["b.txt", 7]
    *_, failure = read_input_files([driver.inbox / file_name], FieldNames(id="kye"))
    assert "'kye'" in failure.error
