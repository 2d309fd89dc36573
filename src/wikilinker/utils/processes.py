"""Single-threaded worker processes that exit with their parent."""

import fcntl
import gc
import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path

import psutil

from wikilinker.errors import ResourceError
from wikilinker.utils.filesystem import acquire_file_lock

GC_THRESHOLD = 100_000  # Imports allocate many objects and no garbage, so frequent collections only delay start-up.
_SUPERVISOR_LOCK_VARIABLE = "WIKILINKER_SUPERVISOR_LOCK"


def limit_native_threads() -> None:
    """Limit numerical libraries to one thread. Call this before they are imported."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")


def disable_openmp_spinning() -> None:
    """Make idle OpenMP threads sleep. On a busy machine, spinning slows scikit-learn's trees a hundredfold."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@contextmanager
def supervise_descendants(lock_path: Path, busy_message: str) -> Iterator[None]:
    """Hold `lock_path`. Descendants that call `exit_with_supervisor` exit when it is released, also by SIGKILL."""
    with acquire_file_lock(lock_path, busy_message):
        os.environ[_SUPERVISOR_LOCK_VARIABLE] = str(lock_path)
        yield


def exit_with_supervisor() -> None:
    def watch_lock(lock_path: str) -> None:
        with Path(lock_path).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            os._exit(1)

    if lock_path := os.environ.get(_SUPERVISOR_LOCK_VARIABLE):
        threading.Thread(target=watch_lock, args=[lock_path], daemon=True).start()


def _watch_parent() -> None:
    multiprocessing.connection.wait([multiprocessing.parent_process().sentinel])  # type: ignore[union-attr]
    os._exit(1)


def _initialize_worker() -> None:
    limit_native_threads()
    gc.set_threshold(GC_THRESHOLD)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_watch_parent, daemon=True).start()


@contextmanager
def create_process_pool(worker_count: int) -> Iterator[ProcessPoolExecutor]:
    """Yield a pool, and kill its workers on exit. They are spawned, since a process with a JVM must not fork."""
    pool = ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"), _initialize_worker)
    try:
        yield pool
    except BrokenProcessPool:
        raise ResourceError(
            "A worker process died, probably because it ran out of memory. Run again with fewer --workers."
        ) from None
    finally:
        pool.kill_workers()


def call_and_measure_memory[T](call: Callable[[], T]) -> tuple[T, int]:
    """Return the result of `call`, and this process's resident bytes afterwards, excluding memory-mapped files."""
    result = call()
    memory = psutil.Process().memory_info()
    return result, memory.rss - getattr(memory, "shared", 0)
