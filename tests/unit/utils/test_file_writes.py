import errno
import os
import resource

import numpy as np
import pytest

from wikilinker.pipeline.stage_context import ShardJob
from wikilinker.utils.arrays import save_arrays


def test_short_array_write_reports_errno(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError) as failure:
            save_arrays(tmp_path, {"large": np.zeros(100_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG


def test_shard_is_flushed_before_it_is_renamed(tmp_path, monkeypatch):
    def write_shard(path):
        path.mkdir()
        (path / "table").write_text("rows")

    shard = tmp_path / "shard"
    is_renamed_by_inode = {}
    monkeypatch.setattr(os, "fsync", lambda file: is_renamed_by_inode.setdefault(os.fstat(file).st_ino, shard.exists()))
    ShardJob(write_shard, shard, ()).run()
    assert [is_renamed_by_inode[path.stat().st_ino] for path in (shard / "table", shard, tmp_path)] == [
        False,
        False,
        True,
    ]
