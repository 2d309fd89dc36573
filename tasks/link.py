"""The task that links an inbox."""

from prefect import task

from wikilinker.batch.inbox import InboxResult, SkippedFilesError, link_new_documents
from wikilinker.config import InboxConfig, LinkOptions, Method
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.tasks.decorators import TASK_OPTIONS
from wikilinker.tasks.executor import ShardExecutor
from wikilinker.tasks.reporting import publish_table
from wikilinker.utils.progress import logger

_MAX_LOGGED_REJECTS = 5


def _report_result(result: InboxResult, snapshot_id: str) -> None:
    counts = result.counts
    logger.info("link: %s", ", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    for reject in result.rejects[:_MAX_LOGGED_REJECTS]:
        logger.warning("link: rejected %s in %s: %s", reject.id, reject.file, reject.error)
    if any(counts.values()):
        publish_table("linked", f"Documents, linked with snapshot {snapshot_id}", ("Outcome", "Count"), counts.items())
    title = f"{len(result.rejects)} of {counts['rejected']} rejected documents. All are in _rejects/ in the outbox."
    publish_table("rejects", title, ("File", "Id", "Error"), result.rejects)


@task(**TASK_OPTIONS)
def link_documents(
    executor: ShardExecutor,
    snapshot: Snapshot,
    inbox: str,
    outbox: str,
    inbox_config: InboxConfig,
    options: LinkOptions,
    method: Method,
) -> dict[str, int]:
    """Link the new documents of `inbox` into `outbox`, with one `link_batch` task per batch."""
    try:
        result = link_new_documents(
            snapshot,
            inbox,
            outbox,
            inbox_config,
            options,
            method,
            lambda calls: executor.map_calls(("link_batch", call) for call in calls),
        )
    except SkippedFilesError as error:
        if error.result:
            _report_result(error.result, snapshot.id)
        raise
    _report_result(result, snapshot.id)
    return result.counts
