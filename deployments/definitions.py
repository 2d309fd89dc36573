"""Which flows are deployed, with which parameters and schedules."""

import inspect
from typing import Any, cast

from prefect import Flow, get_client, serve
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy, DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import EntrypointType, RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

from wikilinker import flows
from wikilinker.config import DISABLED, DeploymentConfig
from wikilinker.deployments.local_server import LOGGING_SETTINGS
from wikilinker.deployments.recovery import crash_orphaned_runs
from wikilinker.errors import WikilinkerError
from wikilinker.flows.stages import STAGE_FLOWS
from wikilinker.snapshots.home import Home

MAIN_FLOWS: tuple[Flow[..., Any], ...] = (
    flows.build,
    flows.refresh,
    flows.train,
    flows.link_inbox,
    flows.evaluate,
    flows.rollback,
    flows.resume,
)
DEFAULT_CRONS = {"refresh": "0 18 * * *", "train": "0 2 * * 0", "link": "* * * * *"}  # In UTC
_POLL_SECONDS = 3


def _create_schedules(cron: str) -> list[DeploymentScheduleCreate]:
    try:
        return [] if cron == DISABLED else [DeploymentScheduleCreate(schedule=CronSchedule(cron=cron, timezone="UTC"))]
    except ValueError:
        raise WikilinkerError(f"{cron!r} is not a cron schedule, such as '0 18 * * *', or 'none'.") from None


def _read_deployment(flow: Flow[..., Any], config: DeploymentConfig) -> DeploymentResponse | None:
    try:
        with get_client(sync_client=True) as client:
            return client.read_deployment_by_name(f"{flow.name}/{config.name}")
    except ObjectNotFound:
        return None


def _is_runnable(flow_name: str, parameters: dict[str, Any]) -> bool:
    return flow_name != "link" or bool(parameters.get("inbox"))


def _merge_parameters(stored: dict[str, Any], option_values: dict[str, Any]) -> dict[str, Any]:
    """Return `stored` with the values in `option_values`. Nested objects are merged field by field."""
    return stored | {
        name: (stored.get(name) or {}) | value if isinstance(value, dict) else value
        for name, value in option_values.items()
    }


def _copy_schedule(
    schedule: DeploymentSchedule, flow: Flow[..., Any], option_values: dict[str, Any]
) -> DeploymentScheduleCreate:
    """Copy `schedule`. Its parameters take precedence over the deployment's, so `option_values` changes them too."""
    parameters = {name: value for name, value in (schedule.parameters or {}).items() if value is not None}
    if "home" in (schedule.parameters or {}) and "home" not in parameters:  # The UI stored all of the form's defaults.
        defaults = {name: parameter.default for name, parameter in inspect.signature(flow.fn).parameters.items()}
        parameters = {name: value for name, value in parameters.items() if value != defaults.get(name)}
    parameters = _merge_parameters(
        parameters, {name: option_values[name] for name in option_values.keys() & parameters.keys()}
    )
    return DeploymentScheduleCreate(
        **schedule.model_dump(include={"schedule", "active", "slug"}), parameters=parameters
    )


def _create_deployment(
    flow: Flow[..., Any], config: DeploymentConfig, option_values: dict[str, Any], pool: str | None
) -> RunnerDeployment:
    """Return a deployment that keeps the UI's edits, except where `config` or `option_values` replace them."""
    existing = _read_deployment(flow, config)
    parameters = _merge_parameters(existing.parameters if existing else {}, option_values)
    if existing and _is_runnable(flow.name, existing.parameters) and flow.name not in config.crons:
        schedules = [_copy_schedule(schedule, flow, option_values) for schedule in existing.schedules]
    else:
        cron = config.crons.get(flow.name) or DEFAULT_CRONS.get(flow.name, DISABLED)
        schedules = _create_schedules(cron if _is_runnable(flow.name, parameters) else DISABLED)
    job_variables = (existing and existing.job_variables) or {}
    environment = LOGGING_SETTINGS | {"WIKILINKER_HOME": option_values["home"]}
    tags = {"wikilinker", "everyday" if flow in MAIN_FLOWS else "single-stage", *(existing.tags if existing else [])}
    # Link runs that become due during another one would accumulate in the queue.
    strategy = ConcurrencyLimitStrategy.CANCEL_NEW if flow.name == "link" else ConcurrencyLimitStrategy.ENQUEUE
    deployment = flow.to_deployment(
        config.name,
        schedules=schedules,
        parameters=parameters,
        paused=bool(existing and existing.paused),
        tags=sorted(tags),
        concurrency_limit=ConcurrencyLimitConfig(limit=1, collision_strategy=strategy),
        work_pool_name=pool,
        job_variables=_merge_parameters(job_variables, {"env": environment}) if pool else None,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    return _remove_null_defaults(cast(RunnerDeployment, deployment))


def _remove_null_defaults(deployment: RunnerDeployment) -> RunnerDeployment:
    """The UI's schedule dialog saves the schema's null defaults, which would replace the deployment's parameters."""
    schema = deployment._parameter_openapi_schema
    for fields in (schema.properties, *(model.get("properties", {}) for model in schema.definitions.values())):
        for field in fields.values():
            if field.get("default") is None:
                field.pop("default", None)
    return deployment


def create_deployments(home: Home, config: DeploymentConfig, pool: str | None = None) -> list[RunnerDeployment]:
    inbox_config = config.inbox_config.model_dump(exclude_unset=True) if config.inbox_config else None
    parameters_by_flow: dict[str, dict[str, Any]] = {
        "refresh": {"max_age_days": config.max_age_days},
        "link": {"inbox": config.inbox, "outbox": config.outbox, "intake": inbox_config},
    }
    deployments = []
    for flow in (*MAIN_FLOWS, *STAGE_FLOWS):
        parameters = {name: value for name, value in parameters_by_flow.get(flow.name, {}).items() if value is not None}
        deployments.append(_create_deployment(flow, config, {"home": str(home.root)} | parameters, pool))
    return deployments


def _recover_served_deployments(config: DeploymentConfig) -> None:
    deployments = filter(None, (_read_deployment(flow, config) for flow in (*MAIN_FLOWS, *STAGE_FLOWS)))
    crash_orphaned_runs([deployment for deployment in deployments if not deployment.work_pool_name])


def serve_deployments(home: Home, config: DeploymentConfig) -> None:
    """Run the deployments until interrupted. Their schedules stay active, so missed runs start after a restart."""
    _recover_served_deployments(config)
    deployments = create_deployments(home, config)
    serve(*deployments, print_starting_message=False, pause_on_shutdown=False, query_seconds=_POLL_SECONDS)
    _recover_served_deployments(config)


def get_api_url() -> str:
    """Return the server that the user's environment or Prefect profile names."""
    if not (url := get_current_settings().api.url):
        raise WikilinkerError(
            "There is no Prefect server to deploy to. Set PREFECT_API_URL, or use `wikilinker schedule`."
        )
    return url


def register_deployments(home: Home, config: DeploymentConfig, pool: str) -> list[str]:
    """Register the deployments on a work pool, and return their names. Its workers need wikilinker and the home."""
    try:
        with get_client(sync_client=True) as client:
            client.read_work_pool(pool)
    except ObjectNotFound:
        raise WikilinkerError(f"There is no work pool {pool!r}. Create one with `prefect work-pool create`.") from None
    deployments = create_deployments(home, config, pool)
    for deployment in deployments:
        deployment.apply()
    return [deployment.full_name for deployment in deployments]
