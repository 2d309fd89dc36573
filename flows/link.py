"""The flow that links an inbox."""

from functools import partial

from wikilinker.config import InboxConfig, LinkOptions, Method, ResourceLimits
from wikilinker.flows.common import create_waiting_state
from wikilinker.flows.decorators import create_flow, is_scheduled_run
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.tasks.decorators import create_completed_state
from wikilinker.tasks.executor import open_executor
from wikilinker.tasks.link import link_documents


@partial(create_flow, name="link")
def link_inbox(
    inbox: str,
    outbox: str,
    home: str | None = None,
    intake: InboxConfig | None = None,
    options: LinkOptions | None = None,
    method: Method | None = None,
    resources: ResourceLimits | None = None,
) -> dict[str, int]:
    """Link the documents that are new or changed in an inbox. Each version is written exactly once.

    Args:
        inbox: A directory or fsspec URL with text, JSON-lines or Parquet files.
        outbox: A directory or fsspec URL for the results, the rejects and the ledger.
        home: The home directory.
        intake: Field names, the output format, and whether to link processed documents again.
        options: Which mentions and fields a result contains.
        method: How mentions are disambiguated.
        resources: Limits on workers and memory.
    """
    home_directory = Home.from_path(home)
    if is_scheduled_run() and not home_directory.get_current_snapshot_id():
        return create_waiting_state(home_directory, {})
    snapshot = Snapshot(home_directory)
    with open_executor(resources or ResourceLimits()) as executor:
        counts = link_documents(
            executor, snapshot, inbox, outbox, intake or InboxConfig(), options or LinkOptions(), method or Method()
        )
    if counts["rejected"]:
        message = f"{counts['rejected']:,} of the documents were rejected. The outbox has each error in _rejects."
        return create_completed_state("CompletedWithRejects", message, counts)
    return counts
