"""What the flows that write to a home share: the lock, the pause after a rollback, and running the stages."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from wikilinker.config import Stage
from wikilinker.flows.decorators import is_deployment_run
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.pipeline.stage_cache import StageRunner
from wikilinker.snapshots.home import PAUSE_MESSAGE, Home
from wikilinker.tasks.decorators import create_completed_state
from wikilinker.tasks.executor import open_executor

MAX_IN_PROCESS_DUMP_BYTES = 3_000_000  # Below it, starting worker processes takes longer than the work.


def lock_home(home: Home, is_scheduled: bool = False) -> AbstractContextManager[None]:
    """Hold the write lock. An unattended run queues behind another writer, and a command fails at once."""
    return home.acquire_write_lock(wait=is_scheduled or is_deployment_run())


def create_paused_state(home: Home) -> Any:
    return create_completed_state("PublishingPaused", PAUSE_MESSAGE, home.get_current_snapshot_id())


def create_waiting_state(home: Home, result: Any) -> Any:
    return create_completed_state("WaitingForBuild", f"{home.root} has no snapshot until a build finishes.", result)


def execute_plan(
    plan: BuildPlan, run_stages: Callable[[StageRunner], Iterator[Stage]], until: Stage = "publish"
) -> None:
    """Start the workers, and advance `run_stages` until it has completed the stage `until`."""
    if plan.is_build:
        plan.save_as_pending()
    dump_bytes = sum(dump.size for dump in plan.dumps)
    is_short_run = bool(plan.is_incremental or plan.dumps) and dump_bytes < MAX_IN_PROCESS_DUMP_BYTES
    with open_executor(plan.resources, in_process=is_short_run and not plan.resources.workers) as executor:
        for completed_stage in run_stages(StageRunner(plan, executor)):
            if completed_stage == until:
                break
