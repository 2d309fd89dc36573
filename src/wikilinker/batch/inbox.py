"""Linking the new and changed documents of an inbox into an outbox."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from typing import NamedTuple, Protocol

from wikilinker.batch.changes import LinkSettings
from wikilinker.batch.inbox_reader import InboxEntry, InboxReader
from wikilinker.batch.inputs import FieldNames
from wikilinker.batch.jobs import LinkJob, RenderedResult, estimate_cost
from wikilinker.batch.ledger import compute_key
from wikilinker.batch.listing import InboxDirectory
from wikilinker.batch.outbox import Outbox, Row, open_outbox
from wikilinker.config import InboxConfig, LinkOptions, Method
from wikilinker.errors import WikilinkerError
from wikilinker.linking.schema import InputItem, OutputItem
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.utils.batching import batch_by_size
from wikilinker.utils.storage import translate_storage_errors

BATCH_COST_LIMIT = 1_000_000  # In characters
MAX_RETURNED_REJECTS = 200


class Reject(NamedTuple):
    file: str
    id: str | int | float | None
    error: str


@dataclass(frozen=True)
class InboxResult:
    counts: dict[str, int]
    """The numbers of linked documents, rejected documents and deferred files. The keys are public output."""
    rejects: list[Reject]
    """The first `MAX_RETURNED_REJECTS` rejects of the run."""


class SkippedFilesError(WikilinkerError):
    """Files were skipped because they lack the id field. `result` describes the other files, which were linked."""

    result: InboxResult | None = None


class CallMapper(Protocol):
    """Runs `calls`, possibly in other processes, and yields their results in order."""

    def __call__[T](self, calls: Iterable[Callable[[], T]], /) -> Iterator[T]: ...


def _render_row(item: InputItem, result: OutputItem) -> Row:
    return asdict(result)


def _compute_settings_key(snapshot_id: str, options: LinkOptions, method: Method) -> int:
    """Defaults are omitted, so that a release with a new option does not relink every document."""
    option_values = options.model_dump(exclude_defaults=True) | {"types": sorted(set(options.types))}
    return compute_key(snapshot_id, option_values, method.model_dump(exclude_defaults=True))


def _commit_entries(
    outbox: Outbox, entries: list[InboxEntry], results: list[RenderedResult]
) -> tuple[list[Row], list[Row]]:
    """Commit a batch, and return `(linked_rows, rejected_rows)`. `results` is parallel to the entries with items."""
    linked_rows: list[Row] = []
    rejected_rows: list[Row] = []
    item_entries = [entry for entry in entries if entry.item]
    for entry, result in zip(item_entries, results, strict=True):
        rows = rejected_rows if result.is_failure else linked_rows
        version = f"{entry.version:016x}"
        rows.append(
            result.output | {"version": version, "source": entry.file_name, "linked_at": outbox.generate_timestamp()}
        )
    outbox.commit_batch(linked_rows, rejected_rows, [record for entry in entries for record in entry.ledger_records])
    return linked_rows, rejected_rows


def _link_entries(reader: InboxReader, job: LinkJob, outbox: Outbox, map_calls: CallMapper) -> InboxResult:
    pending_batches: deque[list[InboxEntry]] = deque()

    def generate_calls() -> Iterator[Callable[[], list[RenderedResult]]]:
        for batch in batch_by_size(
            reader.read_new_entries(), BATCH_COST_LIMIT, lambda entry: estimate_cost(entry.item)
        ):
            pending_batches.append(batch)
            yield partial(job.link_batch, [entry.item for entry in batch if entry.item])

    counts = {"linked": 0, "rejected": 0}
    rejects: list[Reject] = []
    for results in map_calls(generate_calls()):
        linked_rows, rejected_rows = _commit_entries(outbox, pending_batches.popleft(), results)
        counts["linked"] += len(linked_rows)
        counts["rejected"] += len(rejected_rows)
        returned_rows = rejected_rows[: MAX_RETURNED_REJECTS - len(rejects)]
        rejects += [Reject(row["source"], row["id"], row["error"]) for row in returned_rows]
    return InboxResult(counts | {"files still being written": reader.deferred_file_count}, rejects)


def link_new_documents(
    snapshot: Snapshot,
    inbox: str,
    outbox: str,
    inbox_config: InboxConfig,
    options: LinkOptions,
    method: Method,
    map_calls: CallMapper,
) -> InboxResult:
    """Write one row to `outbox` for each change of a document in `inbox`.

    If files lack `inbox_config.id_field`, link the other files and then raise a SkippedFilesError.
    """
    job = LinkJob(str(snapshot.home.root), snapshot.id, method, options, _render_row)
    settings = LinkSettings(snapshot.id, _compute_settings_key(snapshot.id, options, method), inbox_config.relink)
    with translate_storage_errors(f"{inbox} or {outbox}"):
        directory = InboxDirectory(inbox, outbox, FieldNames(inbox_config.id_field, inbox_config.text_field))
        with open_outbox(outbox, inbox_config.format) as writer:
            reader = InboxReader(directory, inbox_config, writer.ledger, settings)
            result = _link_entries(reader, job, writer, map_calls)
    if reader.id_field_errors:
        error = SkippedFilesError(
            f"{len(reader.id_field_errors)} of the inbox's files were skipped, and every run retries them: "
            f"{reader.id_field_errors[0]}."
        )
        error.result = result
        raise error
    return result
