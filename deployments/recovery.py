"""Ending the runs that a stopped `schedule` left unfinished, which would otherwise keep their concurrency slots."""

from collections.abc import Sequence
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.states import Crashed

from wikilinker.utils.progress import logger

_IS_UNFINISHED = {"type": {"any_": [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]}}
_MESSAGE = "`wikilinker schedule` stopped during this run. The next run reuses its completed work."


def _crash_flow_runs(client: SyncPrefectClient, relation: str, related_id: UUID) -> None:
    """Crash the unfinished flow runs whose field `relation` is `related_id`, with their tasks and subflows."""
    flow_run_filter = FlowRunFilter.model_validate({relation: {"any_": [related_id]}, "state": _IS_UNFINISHED})
    for flow_run in client.read_flow_runs(flow_run_filter=flow_run_filter):
        _crash_flow_runs(client, "parent_flow_run_id", flow_run.id)
        task_run_filter = TaskRunFilter.model_validate(
            {"flow_run_id": {"any_": [flow_run.id]}, "state": _IS_UNFINISHED}
        )
        for task_run in client.read_task_runs(task_run_filter=task_run_filter):
            client.set_task_run_state(task_run.id, Crashed(message=_MESSAGE), force=True)
        client.set_flow_run_state(flow_run.id, Crashed(message=_MESSAGE), force=True)
        logger.info("The interrupted run %r is marked as crashed.", flow_run.name)


def crash_orphaned_runs(deployments: Sequence[DeploymentResponse]) -> None:
    """Crash the unfinished runs of `deployments`, and free their slots. No runner may be serving them."""
    with get_client(sync_client=True) as client:
        for deployment in deployments:
            _crash_flow_runs(client, "deployment_id", deployment.id)
            if (limit := deployment.global_concurrency_limit) and limit.active_slots:
                client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))
