"""The parts of inbox linking that need a flow run, another process or an object store. See also `unit/batch/`."""

import json
import os
import subprocess
import uuid

import fsspec
import pytest
from helpers import WIKILINKER, format_json_lines, open_snapshot, start_process, wait_until
from prefect import flow
from prefect.artifacts import Artifact

from wikilinker.batch.inbox import link_new_documents
from wikilinker.config import InboxConfig, LinkOptions, Method, ResourceLimits
from wikilinker.errors import WikilinkerError
from wikilinker.tasks.executor import open_executor
from wikilinker.tasks.link import link_documents


@pytest.fixture
def snapshot(released_directory):
    return open_snapshot(released_directory / "home")


@pytest.mark.parametrize("has_skipped_file", [False, True])
def test_task_publishes_rejects_artifact(snapshot, tmp_path, has_skipped_file):
    @flow
    def link_inbox():
        config = InboxConfig(settle_seconds=0, id_field="key")
        locations = str(tmp_path / "inbox"), str(tmp_path / "outbox")
        with open_executor(ResourceLimits()) as executor:
            return link_documents(executor, snapshot, *locations, config, LinkOptions(), Method())

    document_id = uuid.uuid4().hex
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox" / "a.jsonl").write_text(format_json_lines([{"key": document_id}]))
    if has_skipped_file:
        (tmp_path / "inbox" / "b.jsonl").write_text(format_json_lines([{"text": "Oslo"}]))
        with pytest.raises(WikilinkerError, match=r"no record of b\.jsonl has the id field 'key'"):
            link_inbox()
    else:
        assert link_inbox() == {"linked": 0, "rejected": 1, "files still being written": 0}
    expected = [{"File": "a.jsonl", "Id": document_id, "Error": "the field 'text' is missing or null"}]
    assert json.loads(Artifact.get("rejects").data) == expected


def test_killed_run_leaves_no_copy_of_input(snapshot, tmp_path):
    temporary_directory, inbox = tmp_path / "temporary", tmp_path / "inbox"
    temporary_directory.mkdir()
    inbox.mkdir()
    content = format_json_lines({"id": index, "text": "Oslo"} for index in range(50_000))
    (inbox / "a.jsonl").write_text(content)
    command = [WIKILINKER, "link-inbox", inbox, tmp_path / "outbox", "--home", snapshot.home.root, "--workers", 1]
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    with start_process(*command, "--settle-seconds", 0, env=environment, stderr=subprocess.DEVNULL) as process:
        # The file has more batches than are read ahead, so the copy is still open after the first commit.
        wait_until(lambda: list((tmp_path / "outbox").glob("*.jsonl")), interval_seconds=0.02)
        assert process.poll() is None
    assert len(content) not in [path.stat().st_size for path in temporary_directory.rglob("*")]


def test_object_store_distinguishes_renames_from_new_objects(snapshot, bucket):
    filesystem, root = fsspec.url_to_fs(f"{bucket}/inbox", use_listings_cache=False)

    def write_object(name, text):
        filesystem.pipe_file(f"{root}/{name}.jsonl", format_json_lines([{"id": 1, "text": text}]).encode())

    def count_linked():
        arguments = f"{bucket}/inbox", f"{bucket}/outbox", InboxConfig(), LinkOptions(), Method()
        return link_new_documents(snapshot, *arguments, lambda calls: (call() for call in calls)).counts["linked"]

    for name, text in (("a", "Oslo"), ("b", "Rome")):
        write_object(name, text)
        assert count_linked() == 1
    write_object("a", "Oslo")
    assert count_linked() == 0
    filesystem.mv(f"{root}/a.jsonl", f"{root}/renamed.jsonl")
    assert count_linked() == 0
    filesystem.rm(f"{root}/renamed.jsonl")
    assert count_linked() == 0
    write_object("c", "Oslo")
    assert count_linked() == 1
