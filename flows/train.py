"""The train flow."""

from wikilinker.config import ResourceLimits
from wikilinker.flows.build import run_stages
from wikilinker.flows.common import create_paused_state, create_waiting_state, execute_plan, lock_home
from wikilinker.flows.decorators import create_flow, is_scheduled_run
from wikilinker.planning.plans import create_training_plan
from wikilinker.snapshots.home import Home


@create_flow
def train(
    home: str | None = None,
    corpora: list[str] | None = None,
    resources: ResourceLimits | None = None,
    force: bool = False,
    scheduled: bool = False,
) -> str | None:
    """Refit the models on the current pages, and the rankers also on your labelled documents.

    Args:
        home: The home directory.
        corpora: Labelled corpora. If unset, those of the last training are used; an empty list removes them.
        resources: Limits on workers and memory.
        force: Publish even if the quality gate rejects the result.
        scheduled: Behave as a scheduled run: publish nothing after a rollback.
    """
    home_directory = Home.from_path(home)
    scheduled = scheduled or is_scheduled_run()
    with lock_home(home_directory, scheduled):
        if scheduled and not home_directory.get_current_snapshot_id():
            return create_waiting_state(home_directory, None)
        if scheduled and home_directory.is_publishing_paused():
            return create_paused_state(home_directory)
        execute_plan(create_training_plan(home_directory, resources or ResourceLimits(), corpora, force), run_stages)
    return home_directory.get_current_snapshot_id()
