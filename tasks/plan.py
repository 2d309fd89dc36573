"""Tasks that query the sources and return a run's plan."""

from wikilinker.config import BuildConfig, ResourceLimits
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.planning import plans
from wikilinker.snapshots.home import Home
from wikilinker.tasks.decorators import create_network_task

PLANNING_TIMEOUT_SECONDS = 3600  # Planning also verifies the checksums of the current snapshot.


@create_network_task(PLANNING_TIMEOUT_SECONDS)
def plan_build(home: Home, config: BuildConfig, resources: ResourceLimits, force: bool) -> BuildPlan:
    """Find the newest complete dump and the YAGO release."""
    return plans.create_build_plan(home, config, resources, force)


@create_network_task(PLANNING_TIMEOUT_SECONDS)
def plan_refresh(home: Home, request: plans.RefreshRequest, resources: ResourceLimits) -> BuildPlan:
    """Find the dumps and the YAGO release that the current snapshot lacks."""
    return plans.create_refresh_plan(home, request, resources)


@create_network_task(PLANNING_TIMEOUT_SECONDS)
def plan_stage(home: Home, config: BuildConfig | None, resources: ResourceLimits) -> BuildPlan:
    """Find the plan that a stage flow continues."""
    return plans.create_stage_plan(home, config, resources)
