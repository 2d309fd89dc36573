"""The task options that all steps share."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun
from prefect.states import Completed, Failed
from prefect.transactions import Transaction, get_transaction

from wikilinker.errors import RejectionError, WikilinkerError
from wikilinker.sources.download import TransientError
from wikilinker.utils.credentials import remove_credentials
from wikilinker.utils.progress import logger

RETRY_DELAYS_SECONDS = [0.5, 1.0, 2.0, 4.0, 8.0, 16.0]
MAX_RETRY_AFTER_SECONDS = 3600

# Results are paths into the home, which Prefect must neither hash nor store.
TASK_OPTIONS: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}


class Cacheable(Protocol):
    @property
    def is_cached(self) -> bool: ...


def create_failed_state(error: WikilinkerError) -> Any:
    """Return a flow's state whose message is the cause. It raises `error` to a flow's caller, but not to a task's."""
    name = "Rejected" if isinstance(error, RejectionError) else "Failed"
    return Failed(name=name, message=remove_credentials(str(error)), data=error)


def create_completed_state(name: str, message: str, result: Any) -> Any:
    """Return a successful state with its own `name`. The run's caller receives `result`."""
    logger.info("%s", message)
    return Completed(name=name, message=message, data=result)


def create_stage_task[**P, R: Cacheable](function: Callable[P, R]) -> Task[P, R]:
    """Decorate a stage. Its run ends in the state `Cached` if the stage cache supplied its result."""

    @wraps(function)
    def wrapper(*arguments: P.args, **keywords: P.kwargs) -> R:
        output = function(*arguments, **keywords)
        if output.is_cached and isinstance(transaction := get_transaction(), Transaction):
            transaction.commit()  # Prefect names a run Cached if its transaction is already committed.
        return output

    return task(**TASK_OPTIONS)(wrapper)


def _should_retry(failed_task: Task[..., Any], task_run: TaskRun, state: State) -> bool:
    """Return whether the failure is transient. Prefect's delays are fixed, so this also waits for `Retry-After`."""
    error = state.data
    if not isinstance(error, TransientError | TimeoutError):
        return False
    if task_run.run_count <= failed_task.retries:
        logger.info("%s Retrying.", error)
        time.sleep(min(max(getattr(error, "retry_after_seconds", 0), 0), MAX_RETRY_AFTER_SECONDS))
    return True


def create_network_task[**P, R](
    timeout_seconds: float, retry_delays: list[float] = RETRY_DELAYS_SECONDS, **options: Any
) -> Callable[[Callable[P, R]], Task[P, R]]:
    """Decorate a step that makes requests. `timeout_seconds` limits each attempt."""
    return task(
        retries=len(retry_delays),
        retry_delay_seconds=retry_delays,
        retry_condition_fn=_should_retry,
        timeout_seconds=timeout_seconds,
        **TASK_OPTIONS | options,
    )
