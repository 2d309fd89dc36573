import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    WIKILINKER,
    build_home,
    export_tables,
    get_environment_without_prefect,
    get_snapshot_id,
    get_titles,
    read_manifest,
    run_cli,
    start_process,
    wait_until,
)
from wikis import BERGEN, PAGES, write_dump

from wikilinker import Linker
from wikilinker.config import STAGES

# Runs the command with the arrays of the index stage redirected to /dev/full, where every write fails with ENOSPC.
RUN_WITH_FULL_DISK = """
from pathlib import Path
from wikilinker.cli import main

open_path = Path.open

def open_on_full_disk(path, mode="r", *arguments, **options):
    is_redirected = mode == "wb" and path.match("*.npy") and "/work/index-" in str(path)
    return open_path(Path("/dev/full") if is_redirected else path, mode, *arguments, **options)

Path.open = open_on_full_disk
main()
"""


@pytest.fixture
def dump(tmp_path):
    return write_dump(tmp_path / "dump.xml", [*PAGES, BERGEN])


def assert_snapshot_is_usable(home, snapshot_id):
    assert get_snapshot_id(home) == snapshot_id
    assert get_titles(Linker.open(home).link("Oslo", [(0, 4)])) == ["Oslo"]


def test_build_resumes_after_kill_in_each_stage(home, dump, tmp_path):
    arguments = ["build", "--dump", dump, "--home", home, "--partial", "--workers", 2]
    snapshot_id = get_snapshot_id(home)
    completion_times = {}
    for stage in ("extract", "statistics", "types", "index", "topics", "context", "ranker"):
        with start_process(WIKILINKER, *arguments, stderr=subprocess.DEVNULL) as process:
            wait_until(lambda stage=stage: any(home.glob(f"work/{stage}-*")), interval_seconds=0.002)
            process.kill()
            assert process.wait() == -signal.SIGKILL
        assert_snapshot_is_usable(home, snapshot_id)
        assert {path: path.stat().st_mtime_ns for path in completion_times} == completion_times
        completion_times = {path: path.stat().st_mtime_ns for path in home.glob("work/*/stage.json")}
    assert "topics: up to date" in run_cli(*arguments).stderr
    build_home(tmp_path / "uninterrupted", dumps=[dump], partial=True)
    assert export_tables(home) == export_tables(tmp_path / "uninterrupted")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="/dev/full does not exist")
def test_build_reports_disk_full_error_and_resumes(home, dump):
    arguments = ["build", "--dump", dump, "--home", home, "--partial", "--spacy-model", "none"]
    snapshot_id = get_snapshot_id(home)
    failure = run_cli(*arguments, expected_status=1, launcher=[sys.executable, "-c", RUN_WITH_FULL_DISK])
    assert failure.stderr.splitlines()[-1].startswith("Error: The disk is full. Free some space")
    assert_snapshot_is_usable(home, snapshot_id)
    resumed_log = run_cli(*arguments).stderr
    assert "statistics: up to date" in resumed_log
    assert "index: done" in resumed_log
    assert get_titles(Linker.open(home).link("Bergen", [(0, 6)])) == ["Bergen"]


def test_build_reports_file_size_limit_error_and_resumes(home, dump):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    arguments = ["build", "--dump", dump, "--home", home, "--partial", "--spacy-model", "none"]
    snapshot_id = get_snapshot_id(home)
    failure = run_cli(*arguments, expected_status=1, preexec_fn=limit_file_size)
    assert failure.stderr.splitlines()[-1].startswith("Error: ")
    assert "File too large" in failure.stderr.splitlines()[-1]
    assert_snapshot_is_usable(home, snapshot_id)
    assert "statistics: up to date" in run_cli(*arguments).stderr


def test_demo_runs_without_prefect_server_and_logs_only_progress(tmp_path):
    (tmp_path / "tasks.py").write_text("raise SystemExit('The working directory must not be on the import path')")
    result = run_cli("demo", "--home", tmp_path / "home", env=get_environment_without_prefect(), cwd=tmp_path)
    rows_by_span = {line.split("  ")[0]: line for line in result.stdout.splitlines()}
    assert rows_by_span["39-47"].split()[1:4] == ["Einstein", "Albert", "Einstein"]
    assert rows_by_span["58-73"].split()[3:6] == ["Abraham", "Lincoln", "person"]
    assert "(none)" in rows_by_span["119-133"]
    expected_prefixes = (
        *STAGES,
        *read_manifest(tmp_path / "home")["stages"],
        "documents",
        "Try your own",
        "Downloading",
    )
    assert [line for line in result.stderr.splitlines() if not line.startswith(expected_prefixes)] == []
