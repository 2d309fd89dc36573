"""The flows that roll back and resume."""

from wikilinker.flows.decorators import create_flow, is_deployment_run
from wikilinker.rollback import roll_back_snapshot
from wikilinker.snapshots.home import Home
from wikilinker.tasks.reporting import publish_snapshots_table, report_rollback


@create_flow
def rollback(home: str | None = None, to: str | None = None) -> str:
    """Switch to an earlier snapshot, and pause scheduled publishing. Your entities and overrides remain in use.

    Args:
        home: The home directory.
        to: The id of a snapshot in the artifact `snapshots`; by default the previous one.
    """
    home_directory = Home.from_path(home)
    replaced_id, snapshot_id = roll_back_snapshot(home_directory, to, wait_for_lock=is_deployment_run())
    report_rollback(home_directory, replaced_id, snapshot_id)
    publish_snapshots_table(home_directory)
    return snapshot_id


@create_flow
def resume(home: str | None = None) -> None:
    """Let scheduled runs publish again after a rollback. The rolled-back dumps remain skipped.

    Args:
        home: The home directory.
    """
    home_directory = Home.from_path(home)
    home_directory.resume_publishing()
    publish_snapshots_table(home_directory)
