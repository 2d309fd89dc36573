"""Tasks that download and verify the source files."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path

from prefect.task_runners import ThreadPoolTaskRunner

from wikilinker.pipeline.plan import BuildPlan
from wikilinker.planning.changes import has_new_yago
from wikilinker.planning.disk_space import estimate_disk_bytes
from wikilinker.sources.download import RemoteFile, fetch_remote_file, is_url, verify_local_file
from wikilinker.sources.dump_catalog import Dump
from wikilinker.tasks.decorators import create_network_task, create_stage_task
from wikilinker.utils.progress import Progress, logger

MAX_CONNECTIONS = 2
DOWNLOAD_TIMEOUT_SECONDS = 6 * 3600  # Per attempt. The next attempt resumes the download.
DOWNLOAD_RETRY_DELAYS_SECONDS = [1.0, 5.0, 15.0, 60.0, 120.0, 300.0]
_MIN_ANNOUNCED_BYTES = 100_000_000


@dataclass(frozen=True)
class SourceFiles:
    """Dumps whose files are verified, at their local paths under `download_directory`."""

    dumps: list[Dump]
    download_directory: Path
    elapsed_seconds: float | None  # None if the plan needs no file

    name = "download"

    @property
    def is_cached(self) -> bool:
        return self.elapsed_seconds is None


@create_network_task(DOWNLOAD_TIMEOUT_SECONDS, DOWNLOAD_RETRY_DELAYS_SECONDS, task_run_name="download_file {file.name}")
def download_file(file: RemoteFile, path: Path, on_bytes_received: Callable[[int], None]) -> None:
    """Download one file and verify its checksum. A local file is only verified."""
    if is_url(file.location):
        fetch_remote_file(file, path, on_bytes_received)
    else:
        verify_local_file(file)
        on_bytes_received(file.size)


def download_remote_files(files: Sequence[RemoteFile], download_directory: Path) -> None:
    """Make each file available at its local path, over at most `MAX_CONNECTIONS` connections."""
    pending_files = [file for file in files if not is_url(file.location) or file.needs_download(download_directory)]
    progress = Progress("download", sum(file.size for file in pending_files))
    is_cancelled = threading.Event()

    def record_bytes(byte_count: int) -> None:
        if is_cancelled.is_set():
            raise CancelledError("Another download failed, or the run was interrupted.")
        progress.add_completed(byte_count)

    with ThreadPoolTaskRunner[None](MAX_CONNECTIONS) as runner:
        try:
            futures = [
                runner.submit(
                    download_file,
                    {"file": file, "path": file.get_local_path(download_directory), "on_bytes_received": record_bytes},
                )
                for file in pending_files
            ]
            for future in futures:
                future.result()
        finally:
            is_cancelled.set()


@create_stage_task
def download_files(plan: BuildPlan) -> SourceFiles:
    """Check the free disk space, and download the plan's dumps and a new YAGO release."""
    start_time = time.monotonic()
    download_directory = plan.home.download_directory
    files = [file for dump in plan.dumps for file in dump.files]
    if plan.yago_files and has_new_yago(plan):
        files += plan.yago_files
    download_bytes = sum(file.size for file in files if file.needs_download(download_directory))
    required_bytes = download_bytes + estimate_disk_bytes(plan)
    if download_bytes > _MIN_ANNOUNCED_BYTES:
        logger.info(
            "download: %.1f GB; this run needs about %.1f GB of disk", download_bytes / 1e9, required_bytes / 1e9
        )
    plan.home.check_free_space(required_bytes, "This run")
    download_remote_files(files, download_directory)
    logger.info("download: %s", f"{', '.join(map(str, plan.dumps))} verified" if plan.dumps else "up to date")
    return SourceFiles(plan.dumps, download_directory, round(time.monotonic() - start_time, 1) if files else None)
