"""The refresh flow."""

from contextlib import suppress

from wikilinker.config import DEFAULT_MAX_AGE_DAYS, ResourceLimits
from wikilinker.errors import ResourceError, WikilinkerError
from wikilinker.flows.build import run_stages
from wikilinker.flows.common import create_paused_state, create_waiting_state, execute_plan, lock_home
from wikilinker.flows.decorators import create_flow, is_scheduled_run
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.planning.changes import has_changes_besides_dumps, has_new_yago, has_outdated_models
from wikilinker.planning.plans import RefreshRequest, create_training_plan
from wikilinker.publishing import check_freshness
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.tasks.plan import plan_refresh
from wikilinker.tasks.publish import CustomFileError


@create_flow
def apply_plan(plan: BuildPlan) -> None:
    """Apply one part of a refresh that failed as a whole."""
    execute_plan(plan, run_stages)


def _apply_parts_separately(plan: BuildPlan, combined_error: WikilinkerError) -> list[WikilinkerError]:
    """Apply each dump alone and then the other changes, so that one bad dump blocks nothing. Return the errors."""
    home = plan.home
    is_cause_unknown = len(plan.dumps) > 1 or has_new_yago(plan)
    errors = [] if is_cause_unknown else [combined_error]

    def apply_part(part: BuildPlan) -> None:
        try:
            apply_plan(part.replace_fields(parent_id=home.get_current_snapshot_id()))
        except ResourceError:
            raise
        except WikilinkerError as error:
            errors.append(error)

    for dump in plan.dumps if is_cause_unknown else []:
        apply_part(plan.replace_fields(dumps=[dump], yago_files=None))
    current = Snapshot(home)
    config = plan.config.replace_fields(dumps=current.manifest.config.dumps)
    remainder = plan.replace_fields(dumps=[], config=config, parent_id=current.id)
    if has_changes_besides_dumps(remainder):
        apply_part(remainder)
    return errors


@create_flow
def upgrade_models(plan: BuildPlan) -> None:
    """Train the models that an earlier version of wikilinker did not build, from the stored pages."""
    execute_plan(plan, run_stages)


def _execute_refresh(plan: BuildPlan) -> None:
    try:
        execute_plan(plan, run_stages)
    except WikilinkerError as error:
        if isinstance(error, CustomFileError | ResourceError) or not plan.dumps:
            raise
        if errors := _apply_parts_separately(plan, error):
            raise type(errors[0])(" ".join(dict.fromkeys(map(str, errors)))) from None


@create_flow
def refresh(
    home: str | None = None,
    dumps: list[str] | None = None,
    yago: str | None = None,
    entities: str | None = None,
    overrides: str | None = None,
    gate_corpus: str | None = None,
    resources: ResourceLimits | None = None,
    force: bool = False,
    scheduled: bool = False,
    max_age_days: float = DEFAULT_MAX_AGE_DAYS,
    own_files_only: bool = False,
) -> str | None:
    """Apply the changes at the recorded source, and publish the result if it passes the quality gate.

    Args:
        home: The home directory.
        dumps: The files of a newer dump, instead of the recorded source.
        yago: A YAGO release that replaces the recorded one.
        entities: A file of custom entities that replaces the recorded one, or 'none'.
        overrides: A file of forced links that replaces the recorded one, or 'none'.
        gate_corpus: A labelled corpus for the gate that replaces the recorded one, or 'none'.
        resources: Limits on workers and memory.
        force: Publish even if the quality gate rejects the result, and apply rejected or rolled-back dumps.
        scheduled: Behave as a scheduled run: publish nothing after a rollback, and check the data's age.
        max_age_days: A scheduled run fails if the data is older than this.
        own_files_only: Publish only the entities and overrides, and look for no dumps.
    """
    home_directory = Home.from_path(home)
    scheduled = scheduled or is_scheduled_run()
    locations = {"yago": yago, "entities": entities, "overrides": overrides, "gate_corpus": gate_corpus}
    config_changes = {name: location for name, location in locations.items() if location}
    request = RefreshRequest(config_changes, dumps or [], force, own_files_only)
    with lock_home(home_directory, scheduled):
        if scheduled and not home_directory.get_current_snapshot_id():
            return create_waiting_state(home_directory, None)
        is_paused = scheduled and home_directory.is_publishing_paused()
        if not is_paused:
            if has_outdated_models(Snapshot(home_directory)):
                with suppress(CustomFileError):  # The refresh reports it, unless it replaces the file.
                    upgrade_models(create_training_plan(home_directory, resources or ResourceLimits(), None, force))
            _execute_refresh(plan_refresh(home_directory, request, resources or ResourceLimits()))
    if scheduled:
        check_freshness(home_directory, max_age_days)
    return create_paused_state(home_directory) if is_paused else home_directory.get_current_snapshot_id()
