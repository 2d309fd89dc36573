"""Running shard jobs as Prefect tasks: in this process, in a process pool, or on a Dask cluster."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import chain, islice
from typing import Any

from prefect import Task, task
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from wikilinker.config import ResourceLimits
from wikilinker.errors import WikilinkerError
from wikilinker.pipeline.stage_context import SerialExecutor, ShardJob
from wikilinker.tasks.decorators import TASK_OPTIONS
from wikilinker.utils.processes import call_and_measure_memory, create_process_pool
from wikilinker.utils.progress import Progress

MAX_IDLE_WORKER_BYTES = 520_000_000
_QUEUED_CALLS_PER_WORKER = 4
_QUEUED_CALLS_ON_DASK = 256

type NamedCall[T] = tuple[str, Callable[[], T]]


@task(**TASK_OPTIONS)
def run_shard(call: Callable[[], Any]) -> Any:
    return call()


@cache
def _get_shard_task(name: str) -> Task[..., Any]:
    """Return the task for the library function `name`. It is defined here, so workers don't import Prefect."""
    return run_shard.with_options(name=name)


def _create_dask_runner(address: str) -> TaskRunner[Any]:
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise WikilinkerError("--dask-address needs prefect-dask. Install wikilinker[dask].") from None
    return DaskTaskRunner(address=address)


class _WorkerPool:
    """A process pool that starts on first use, and restarts between steps if a worker retains too much memory."""

    def __init__(self, worker_count: int, stack: ExitStack) -> None:
        self._worker_count = worker_count
        self._pool_stack = stack.enter_context(ExitStack())
        self._pool: ProcessPoolExecutor | None = None
        self._lock = threading.Lock()
        self._active_step_count = 0
        self._max_worker_bytes = 0

    @property
    def is_started(self) -> bool:
        return self._pool is not None

    @contextmanager
    def start_step(self) -> Iterator[None]:
        """Keep the pool running during the block. Several steps may share it concurrently."""
        with self._lock:
            self._pool = self._pool or self._pool_stack.enter_context(create_process_pool(self._worker_count))
            self._active_step_count += 1
        yield
        with self._lock:
            self._active_step_count -= 1
            # Workers retain a step's libraries, models and JVM. Restart them to free that memory for DuckDB.
            if not self._active_step_count and self._max_worker_bytes > MAX_IDLE_WORKER_BYTES:
                self._pool_stack.close()
                self._pool = self._pool_stack.enter_context(create_process_pool(self._worker_count))
                self._max_worker_bytes = 0

    def run_call[T](self, call: Callable[[], T]) -> T:
        assert self._pool
        result, worker_bytes = self._pool.submit(call_and_measure_memory, call).result()
        self._max_worker_bytes = max(self._max_worker_bytes, worker_bytes)
        return result


class ShardExecutor:
    """The workers that all stages of one run share. With `in_process`, calls run one at a time in this process."""

    def __init__(self, resources: ResourceLimits, in_process: bool, stack: ExitStack) -> None:
        self._resources = resources
        self._in_process = in_process or resources.process_count == 1
        self._in_process_lock = threading.Lock()
        address = resources.dask_address
        runner = _create_dask_runner(address) if address else ThreadPoolTaskRunner(resources.process_count)
        self._task_runner = stack.enter_context(runner)
        self._pool = _WorkerPool(resources.process_count, stack)

    def __reduce__(self) -> tuple[Any, ...]:
        """prefect-dask pickles the calling task's parameters, which include this object. Pools can't be pickled."""
        return SerialExecutor, ()

    def map_calls[T](self, named_calls: Iterable[NamedCall[T]]) -> Iterator[T]:
        """Run each call as a task with its name, and yield the results in order."""
        if self._resources.dask_address:
            yield from self._submit_calls(named_calls, _QUEUED_CALLS_ON_DASK)
            return
        remaining_calls = iter(named_calls)
        first_calls = list(islice(remaining_calls, 2))
        named_calls = chain(first_calls, remaining_calls)
        if self._in_process or (len(first_calls) < 2 and not self._pool.is_started):
            for name, call in named_calls:
                with self._in_process_lock:
                    result = _get_shard_task(name)(call)
                yield result
            return
        with self._pool.start_step():
            pooled_calls = ((name, partial(self._pool.run_call, call)) for name, call in named_calls)
            yield from self._submit_calls(pooled_calls, _QUEUED_CALLS_PER_WORKER * self._resources.process_count)

    def _submit_calls[T](self, named_calls: Iterable[NamedCall[T]], max_pending: int) -> Iterator[T]:
        futures: deque[PrefectFuture[T]] = deque()
        for name, call in named_calls:
            futures.append(self._task_runner.submit(_get_shard_task(name), {"call": call}))
            if len(futures) >= max_pending:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()

    def run_jobs(self, label: str, jobs: Sequence[ShardJob]) -> None:
        progress = Progress(label, len(jobs))
        artifact_id: Any = None
        for _ in self.map_calls((job.name, job.run) for job in jobs):
            if progress.add_completed():
                artifact_id = artifact_id or create_progress_artifact(0, description=label)
                update_progress_artifact(artifact_id, progress.percent)
        if artifact_id:
            update_progress_artifact(artifact_id, 100)


@contextmanager
def open_executor(resources: ResourceLimits, in_process: bool = False) -> Iterator[ShardExecutor]:
    with ExitStack() as stack:
        yield ShardExecutor(resources, in_process, stack)
