import signal

from helpers import (
    SCRIPTS_DIRECTORY,
    WIKILINKER,
    build_home,
    export_tables,
    find_free_port,
    parse_json_lines,
    run_cli,
    start_process,
    wait_until,
)
from wikis import PAGES, write_dump

DASK = SCRIPTS_DIRECTORY / "dask"
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# A worker's preload script. The worker kills itself when it starts its fifth task.
KILL_DURING_TASK = """
import os, signal
from distributed import WorkerPlugin

class KillDuringTask(WorkerPlugin):
    started_task_count = 0

    def transition(self, key, start, finish, **_):
        self.started_task_count += finish == "executing"
        if self.started_task_count == 5:
            os.kill(os.getpid(), signal.SIGKILL)

async def dask_setup(worker):
    await worker.plugin_add(KillDuringTask())
"""


def test_cluster_gives_local_result_after_worker_is_killed_during_task(tmp_path):
    dumps = [write_dump(tmp_path / f"part{page.id}.xml.bz2", [page]) for page in PAGES]
    home = tmp_path / "home"
    inbox = tmp_path / "inbox"
    outbox = tmp_path / "outbox"
    inbox.mkdir()
    (inbox / "a.txt").write_text("Oslo")
    (tmp_path / "preload.py").write_text(KILL_DURING_TASK)
    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    worker_options = [*LOOPBACK_OPTIONS, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path]
    cluster_options = ["--home", home, "--dask-address", address]
    with (
        start_process(DASK, "scheduler", "--port", port, *LOOPBACK_OPTIONS),
        start_process(DASK, "worker", address, *worker_options, "--preload", tmp_path / "preload.py") as first_worker,
        start_process(WIKILINKER, "build", "--dump", *dumps, *cluster_options, "--spacy-model", "none") as build,
    ):
        wait_until(lambda: first_worker.poll() is not None or build.poll() is not None)
        assert (first_worker.poll(), build.poll()) == (-signal.SIGKILL, None)
        with start_process(DASK, "worker", address, *worker_options):
            assert build.wait() == 0
            run_cli("link-inbox", inbox, outbox, *cluster_options, "--settle-seconds", 0)
    build_home(tmp_path / "local", dumps=dumps)
    assert export_tables(home) == export_tables(tmp_path / "local")
    (result_path,) = outbox.glob("*.jsonl")
    assert parse_json_lines(result_path.read_text())[0]["mentions"][0]["title"] == "Oslo"
