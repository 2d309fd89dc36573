"""The task that publishes a snapshot."""

from typing import Any

from wikilinker.documents.concept_documents import ConceptDocuments
from wikilinker.errors import RejectionError, WikilinkerError
from wikilinker.extraction.pages import Pages
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.pipeline.stage_output import StageOutput, collect_directories
from wikilinker.publishing import PublishResult, count_dropped_items, format_failed_checks, publish_outputs
from wikilinker.snapshots.snapshot import read_recorded_config
from wikilinker.tasks.decorators import create_stage_task
from wikilinker.tasks.download import SourceFiles
from wikilinker.tasks.reporting import emit_snapshot_event, publish_snapshots_table, publish_table
from wikilinker.tasks.statistics import CustomEntitiesResult


class CustomFileError(WikilinkerError):
    """A custom file is invalid. Everything else was published."""


@create_stage_task
def publish_snapshot(
    plan: BuildPlan,
    outputs: list[StageOutput[Any]],
    custom_entities: CustomEntitiesResult,
    intermediates: list[SourceFiles | ConceptDocuments],
) -> PublishResult:
    """Run the quality gate, and switch to a new snapshot of `outputs`. `intermediates` contribute only their times."""
    outputs = [*outputs, custom_entities.output]
    steps: list[Any] = [*intermediates, *outputs]
    seconds = {step.name: step.elapsed_seconds for step in steps if not step.is_cached}
    directories = collect_directories(*outputs)
    pages = Pages.from_directories(directories).metadata
    dropped = count_dropped_items(directories)
    # The manifest names only sources that were applied: neither an invalid custom file, nor an incomplete dump.
    unapplied_fields = set(custom_entities.errors)
    if plan.is_incremental and pages.ingestion.full_dump_key not in (dump.key for dump in plan.dumps):
        unapplied_fields.add("dumps")
    if unapplied_fields:
        recorded_fields = read_recorded_config(plan.home).model_dump(include=unapplied_fields)
        plan = plan.replace_fields(config=plan.config.replace_fields(**recorded_fields))

    result = publish_outputs(plan, outputs, seconds)
    if not result.is_cached:
        _report_result(plan, result, pages.parsed_page_count)
        publish_table("dropped", "Dropped pages and links", ("Reason", "Count"), dropped.items())
        publish_table("stage-times", "Stage times", ("Stage", "Seconds"), seconds.items())
    if plan.home.get_current_snapshot_id():
        publish_snapshots_table(plan.home)
    errors = [f"{error} The last valid {field} remain in use." for field, error in custom_entities.errors.items()]
    if result.is_rejected:
        subject = " and ".join(map(str, plan.dumps)) or "the new snapshot"
        rejection = f"The gate rejected {subject}: {format_failed_checks(result.checks)}."
        advice = "If this change is correct, --force publishes it."
        raise RejectionError(" ".join([rejection, advice, *errors]))
    if errors:
        raise CustomFileError(" ".join(errors))
    return result


def _report_result(plan: BuildPlan, result: PublishResult, parsed_page_count: int) -> None:
    dump_names = list(map(str, plan.dumps))
    if manifest := result.manifest:
        emit_snapshot_event(
            "published", plan.home, snapshot=manifest.id, parent=manifest.parent, data_reaches=str(manifest.watermark)
        )
    else:
        emit_snapshot_event("rejected", plan.home, dumps=dump_names, failed_checks=format_failed_checks(result.checks))
    check_rows = [
        (
            check.name,
            check.current,
            check.candidate,
            round(check.minimum, 3),
            "passed" if check.passed else "failed",
        )
        for check in result.checks
    ]
    title = f"Quality gate: {f'published {manifest.id}' if manifest else 'rejected'}"
    publish_table("gate", title, ("Check", "Current", "Candidate", "Minimum", "Result"), check_rows)
    change_rows: list[tuple[str, int, str]] = [
        (f"pages {change.name}", change.page_count, "; ".join(change.example_titles)) for change in result.page_changes
    ]
    if dump_names:
        change_rows += [("dumps read", len(dump_names), "; ".join(dump_names)), ("pages parsed", parsed_page_count, "")]
    change_rows += [(f"concepts {change}", count, "") for change, count in result.change_counts.items()]
    publish_table("changes", "Changes", ("Item", "Count", "Examples"), change_rows)
