"""The execution context of a stage, and its resumable shard jobs."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from wikilinker.config import ResourceLimits
from wikilinker.utils.database import Connection, connect_database
from wikilinker.utils.filesystem import write_atomically
from wikilinker.utils.progress import logger


@dataclass(frozen=True)
class ShardJob:
    """`function(path, *arguments)` writes a file or directory at `path`, which is then renamed to `output_path`."""

    function: Callable[..., None]
    output_path: Path
    arguments: tuple[Any, ...]

    @property
    def name(self) -> str:
        return self.function.__name__

    def run(self) -> None:
        if not self.output_path.exists():
            with write_atomically(self.output_path) as temporary_path:
                self.function(temporary_path, *self.arguments)


class JobExecutor(Protocol):
    def run_jobs(self, label: str, jobs: Sequence[ShardJob]) -> None:
        """Run `jobs` on workers that share the home's file system, and report the progress under `label`."""


class SerialExecutor:
    """Runs jobs in the calling thread, for callers without a scheduler."""

    def run_jobs(self, label: str, jobs: Sequence[ShardJob]) -> None:
        for job in jobs:
            job.run()


@dataclass(frozen=True)
class StageContext:
    """Execution context of one stage.

    Completed shards are reused after a crash. `temporary_directory` is deleted when the stage succeeds.
    """

    name: str
    output_directory: Path
    resources: ResourceLimits
    executor: JobExecutor

    @property
    def temporary_directory(self) -> Path:
        directory = self.output_directory / ".temporary"
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    def create_jobs(self, function: Callable[..., None], items: Iterable[Any], *arguments: Any) -> list[ShardJob]:
        """Return one job per item, which calls `function(path, item, *arguments)` to write a temporary output."""
        return [
            ShardJob(function, self.temporary_directory / f"{function.__name__}-{index}", (item, *arguments))
            for index, item in enumerate(items)
        ]

    def run_jobs(self, jobs: Sequence[ShardJob]) -> list[Path]:
        """Run the jobs that have no output yet, and return the output paths of all `jobs`."""
        if pending_jobs := [job for job in jobs if not job.output_path.exists()]:
            if len(pending_jobs) < len(jobs):
                logger.info("%s: reusing %d of %d shards", self.name, len(jobs) - len(pending_jobs), len(jobs))
            job_names = ", ".join(dict.fromkeys(job.name for job in pending_jobs))
            self.executor.run_jobs(f"{self.name} ({job_names})", pending_jobs)
        return [job.output_path for job in jobs]

    def map_items(self, function: Callable[..., None], items: Iterable[Any], *arguments: Any) -> list[Path]:
        return self.run_jobs(self.create_jobs(function, items, *arguments))

    def connect_database(self, memory_share: float = 0.3) -> AbstractContextManager[Connection]:
        """Open DuckDB with `memory_share` of the memory limit. Idle workers occupy the remainder."""
        memory_bytes = int(self.resources.memory_bytes * memory_share)
        return connect_database(self.temporary_directory, memory_bytes, self.resources.process_count)

    def write_temporary_table(self, name: str, write: Callable[[Connection, Path], None]) -> Path:
        """Return the temporary Parquet file `name`. `write(database, path)` creates it, unless it exists."""
        path = self.temporary_directory / f"{name}.parquet"
        if not path.exists():
            with self.connect_database() as database, write_atomically(path) as temporary_path:
                write(database, temporary_path)
        return path
