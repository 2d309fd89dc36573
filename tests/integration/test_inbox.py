import os
import subprocess

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.local import LocalFileSystem
from helpers import WIKILINKER, format_json_lines, parse_json_lines, refresh_home, start_process, wait_until
from wikis import BERGEN, add_daily_dump

from wikilinker import flows
from wikilinker.config import InboxConfig


class SimulatedCrashError(Exception):
    pass


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def outbox(tmp_path):
    return tmp_path / "outbox"


def link_inbox(home, inbox, outbox, **config_fields):
    """Return the counts of linked documents, rejected documents and deferred files."""
    counts = flows.link_inbox(str(inbox), str(outbox), str(home), InboxConfig(settle_seconds=0, **config_fields))
    return tuple(counts.values())


def read_outbox(outbox, pattern="*.jsonl"):
    filesystem, root = fsspec.url_to_fs(str(outbox), use_listings_cache=False)
    paths = sorted(filesystem.glob(f"{root}/{pattern}"))
    return [row for path in paths for row in parse_json_lines(filesystem.cat_file(path).decode())]


def test_each_document_version_is_emitted_once(home, site, inbox, outbox):
    unchanged_documents = [{"id": 2, "text": "Bergen"}, {"id": 3}]
    (inbox / "a.jsonl").write_text(format_json_lines([{"id": 1, "text": "Oslo"}, *unchanged_documents]))
    (inbox / "b.txt").write_text("Rome")
    assert link_inbox(home, inbox, outbox) == (3, 1, 0)
    assert link_inbox(home, inbox, outbox) == (0, 0, 0)
    assert [(row["id"], row["source"]) for row in read_outbox(outbox, "_rejects/*")] == [(3, "a.jsonl")]

    for path in outbox.glob("*.jsonl"):  # A consumer deletes the results.
        path.unlink()
    (inbox / "a.jsonl").write_text(format_json_lines([{"id": 1, "text": "Texas"}, *unchanged_documents]))
    assert link_inbox(home, inbox, outbox) == (1, 0, 0)
    assert [(row["id"], row["mentions"][0]["title"]) for row in read_outbox(outbox)] == [(1, "Texas")]

    add_daily_dump(site, "20261202", [BERGEN])
    snapshot_id = refresh_home(home)
    assert [link_inbox(home, inbox, outbox, relink=relink)[0] for relink in (False, True, True)] == [0, 3, 0]
    relinked_rows = [row for row in read_outbox(outbox) if row["snapshot"] == snapshot_id]
    assert [row["mentions"][0]["title"] for row in relinked_rows] == ["Texas", "Bergen", "Rome"]


def test_parquet_input_and_output_with_custom_field_names(shared_home, inbox, outbox):
    pq.write_table(pa.table({"key": [7, 8], "body": ["In Oslo.", None], "id": ["x", "y"]}), inbox / "a.parquet")
    assert link_inbox(shared_home, inbox, outbox, id_field="key", text_field="body", format="parquet") == (1, 1, 0)
    (row,) = pq.read_table(outbox).to_pylist()
    assert (row["id"], row["mentions"][0]["title"]) == ("7", "Oslo")


def test_partially_written_files_are_deferred(shared_home, inbox, outbox):
    complete_content = format_json_lines([{"id": 1, "text": "Oslo"}, {"id": 2, "text": "Rome"}])
    (inbox / "a.jsonl").write_text(complete_content[:-6])
    (inbox / "b.parquet").write_bytes(b"PAR1 half")
    (inbox / "c.txt.part").write_text("Os")
    with (inbox / "d.txt").open("w") as open_file:
        print("Os", file=open_file, flush=True)
        assert link_inbox(shared_home, inbox, outbox) == (0, 0, 3)
    (inbox / "a.jsonl").write_text(complete_content)
    os.utime(inbox / "b.parquet", (0, 0))  # A truncated file that is old is rejected.
    assert link_inbox(shared_home, inbox, outbox) == (3, 1, 0)


@pytest.mark.parametrize("is_committed", [False, True])
def test_document_is_emitted_once_after_crash(shared_home, inbox, outbox, monkeypatch, is_committed):
    """Moving the ledger entry commits a batch. The results are moved afterwards."""
    move_file = LocalFileSystem.mv

    def move_or_crash(filesystem, source, target, **options):
        if not (is_committed and "/_wikilinker/done/" in target):
            raise SimulatedCrashError
        move_file(filesystem, source, target, **options)

    (inbox / "a.txt").write_text("Oslo")
    with monkeypatch.context() as patch, pytest.raises(SimulatedCrashError):
        patch.setattr(LocalFileSystem, "mv", move_or_crash)
        link_inbox(shared_home, inbox, outbox)
    assert read_outbox(outbox) == []
    assert link_inbox(shared_home, inbox, outbox) == (0 if is_committed else 1, 0, 0)
    assert [row["id"] for row in read_outbox(outbox)] == ["a.txt"]


def test_killed_run_on_s3_resumes_without_duplicates(shared_home, bucket):
    inbox = f"{bucket}/inbox"
    outbox = f"{bucket}/outbox"
    document = {"text": "Oslo" + " " * 20_000, "mentions": [{"start": 0, "end": 4}]}
    with fsspec.open(f"{inbox}/a.jsonl", "w") as file:
        file.write(format_json_lines(document | {"id": index} for index in range(1000)))
    command = [WIKILINKER, "link-inbox", inbox, outbox, "--home", shared_home, "--workers", 1]
    with start_process(*command, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: read_outbox(outbox), interval_seconds=0.02)
        process.kill()
    assert 0 < link_inbox(shared_home, inbox, outbox)[0] < 1000
    assert sorted(row["id"] for row in read_outbox(outbox)) == list(range(1000))


def test_surrogates_invalid_file_names_and_symlinks_do_not_fail_run(shared_home, inbox, outbox, tmp_path):
    document = {"text": "Oslo", "mentions": [{"start": 0, "end": 4, "type": "\ud83d"}]}
    (inbox / "a.jsonl").write_text(format_json_lines([document]))
    (inbox / os.fsdecode(b"b\xff.txt")).write_text("Oslo")
    (tmp_path / "target.txt").write_text("Rome")
    (inbox / "c.txt").symlink_to(tmp_path / "target.txt")
    assert link_inbox(shared_home, inbox, outbox) == (2, 1, 0)
