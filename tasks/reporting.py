"""What a run shows in Prefect besides its states: table artifacts and events."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from prefect.artifacts import create_table_artifact
from prefect.events import emit_event

from wikilinker.snapshots.home import PAUSE_MESSAGE, Home
from wikilinker.snapshots.snapshot import tabulate_snapshots


def publish_table(key: str, title: str, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Attach a table artifact to the current run, unless it has no rows."""
    if table := [dict(zip(header, row, strict=True)) for row in rows]:
        create_table_artifact(table, key, title)


def emit_snapshot_event(action: Literal["published", "rejected", "rolled-back"], home: Home, **payload: Any) -> None:
    resource = {"prefect.resource.id": f"wikilinker.home.{home.root}", "prefect.resource.name": str(home.root)}
    emit_event(f"wikilinker.snapshot.{action}", resource, payload=payload)


def publish_snapshots_table(home: Home) -> None:
    title = f"Retained snapshots. {PAUSE_MESSAGE}" if home.is_publishing_paused() else "Retained snapshots"
    publish_table("snapshots", title, *tabulate_snapshots(home))


def report_rollback(home: Home, replaced_id: str, snapshot_id: str) -> None:
    emit_snapshot_event("rolled-back", home, snapshot=snapshot_id, replaced=replaced_id)
