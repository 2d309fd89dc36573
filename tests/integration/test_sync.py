import json
import subprocess

import fsspec
import pytest
from helpers import (
    WIKILINKER,
    export_table,
    get_snapshot_id,
    get_titles,
    open_snapshot,
    read_manifest,
    refresh_home,
    start_process,
    wait_until,
)
from wikis import BERGEN, add_daily_dump

from wikilinker import Linker, WikilinkerError
from wikilinker.rollback import roll_back_snapshot
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.replication import sync_snapshot


def test_sync_through_s3_resumes_and_propagates_refresh_and_rollback(home, site, bucket, tmp_path):
    replica = tmp_path / "replica"
    store_url = f"{bucket}/linker"

    def upload_and_download():
        return sync_snapshot(str(home), store_url), sync_snapshot(store_url, str(replica))

    filesystem = fsspec.filesystem("s3", use_listings_cache=False)
    with start_process(WIKILINKER, "sync", home, store_url, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: filesystem.find(store_url), interval_seconds=0.01)
        process.kill()
    with pytest.raises(WikilinkerError, match="no snapshot"):
        sync_snapshot(store_url, str(replica))
    upload, download = upload_and_download()
    assert upload.transferred_bytes < download.transferred_bytes == download.snapshot_bytes
    first_id = upload.snapshot_id

    add_daily_dump(site, "20261202", [BERGEN])
    second_id = refresh_home(home)
    for result in upload_and_download():
        assert 0 < result.transferred_bytes < result.snapshot_bytes / 2
    assert get_snapshot_id(replica) == second_id
    assert get_titles(Linker.open(replica).link("Bergen")) == ["Bergen"]
    assert [row["new_title"] for row in export_table(replica, "changes", first_id)] == ["Bergen"]

    roll_back_snapshot(Home(home))
    assert [result.transferred_bytes for result in upload_and_download()] == [0, 0]
    assert get_snapshot_id(replica) == first_id


def test_sync_rejects_file_with_wrong_checksum(home, tmp_path):
    path = open_snapshot(home).path / "own/own.json"
    path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(WikilinkerError, match="checksum"):
        sync_snapshot(str(home), str(tmp_path / "replica"))
    assert get_snapshot_id(tmp_path / "replica") is None


def test_sync_rejects_manifest_with_path_outside_snapshot(home, tmp_path):
    manifest = read_manifest(home) | {"files": {"../../x": {"size": 0, "sha256": ""}}}
    Home(home).get_manifest_path(manifest["id"]).write_text(json.dumps(manifest))
    with pytest.raises(WikilinkerError, match=r"manifest of snapshot \S+ at \S+ is corrupt"):
        sync_snapshot(str(home), str(tmp_path / "replica"))
    assert get_snapshot_id(tmp_path / "replica") is None
