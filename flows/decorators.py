"""What every flow does around its function: its run name, its deployment's parameters, and its failure state."""

import inspect
from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from typing import Any

from prefect import Flow, flow
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext

from wikilinker.errors import WikilinkerError
from wikilinker.tasks.decorators import create_failed_state
from wikilinker.utils.processes import exit_with_supervisor


def _get_context() -> FlowRunContext:
    context = FlowRunContext.get()
    assert context
    return context


def _get_flow_run() -> FlowRun:
    flow_run = _get_context().flow_run
    assert flow_run
    return flow_run


def is_scheduled_run() -> bool:
    return _get_flow_run().auto_scheduled


def is_deployment_run() -> bool:
    return _get_flow_run().deployment_id is not None


def _generate_run_name() -> str:
    if is_deployment_run() and not is_scheduled_run():  # The user may have typed the name.
        return _get_flow_run().name
    return f"{getattr(_get_context().flow, 'name', '')} {datetime.now(UTC):%Y-%m-%d %H:%M}"


def _fill_empty_values(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Return `defaults` with the `values` that are not empty. Nested objects are merged field by field."""
    merged = dict(defaults)
    for name, value in values.items():
        if isinstance(value, dict):
            value = _fill_empty_values(value, defaults.get(name) or {})
        if value not in (None, "", {}):
            merged[name] = value
    return merged


def _read_deployment_run_parameters() -> dict[str, Any]:
    """Return the run's parameters over its deployment's. The UI's forms send null for a field that was left empty."""
    context = _get_context()
    flow_run = _get_flow_run()
    assert context.flow and flow_run.deployment_id
    deployment = context.client.read_deployment(flow_run.deployment_id)
    parameters = _fill_empty_values(flow_run.parameters, deployment.parameters)  # type: ignore[union-attr]
    return context.flow.validate_parameters(parameters)


def create_flow[**P, R](function: Callable[P, R], **options: Any) -> Flow[P, R]:
    @wraps(function)
    def wrapper(*arguments: P.args, **keywords: P.kwargs) -> Any:
        parameters = inspect.signature(function).bind(*arguments, **keywords).arguments
        if is_deployment_run():
            exit_with_supervisor()
            parameters = _read_deployment_run_parameters()
        try:
            return function(**parameters)  # type: ignore[call-arg]
        except WikilinkerError as error:
            return create_failed_state(error)

    return flow(flow_run_name=_generate_run_name, **options)(wrapper)
