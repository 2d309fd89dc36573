"""Publishing stage outputs: the quality gate, the new snapshot, the pointer switch and pruning."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from wikilinker.errors import WikilinkerError
from wikilinker.evaluation.quality_gate import QualityCheck, run_quality_checks
from wikilinker.extraction.page_changes import PageChange, compare_pages
from wikilinker.extraction.pages import Pages
from wikilinker.kb.changelog import Comparison, write_changelog_entry
from wikilinker.kb.incremental import read_concept_changes
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.models.context_model import ContextModel
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.pipeline.stage_output import StageOutput, collect_directories
from wikilinker.planning.changes import has_new_yago
from wikilinker.snapshots.home import PAUSE_MESSAGE, Home
from wikilinker.snapshots.manifest import GateScore, Manifest
from wikilinker.snapshots.retention import clear_work_directory, prune_home
from wikilinker.snapshots.snapshot import Snapshot, create_snapshot, generate_snapshot_id
from wikilinker.utils.progress import logger


@dataclass(frozen=True)
class PublishResult:
    manifest: Manifest | None = None  # None if nothing was published
    checks: list[QualityCheck] = field(default_factory=list)  # Empty if nothing was new
    page_changes: list[PageChange] = field(default_factory=list)
    change_counts: dict[str, int] = field(default_factory=dict)  # Of concepts

    @property
    def is_cached(self) -> bool:
        return not self.checks

    @property
    def is_rejected(self) -> bool:
        return bool(self.checks) and not self.manifest


def format_failed_checks(checks: list[QualityCheck]) -> str:
    return "; ".join(str(check) for check in checks if not check.passed)


def publish_outputs(plan: BuildPlan, outputs: Sequence[StageOutput[Any]], seconds: dict[str, float]) -> PublishResult:
    """Publish `outputs`, unless they equal the parent's or the gate rejects them. `seconds` has the stage times."""
    home = plan.home
    parent = plan.open_parent()
    pending_build = None if plan.is_build else BuildPlan.load_pending(home)
    directories = collect_directories(*outputs)
    if parent and directories == plan.get_parent_directories() and parent.manifest.config == plan.config:
        logger.info("publish: nothing has changed, so snapshot %s remains current", parent.id)
        result = PublishResult()
    else:
        result = _check_and_publish(plan, outputs, seconds)
    if result.is_rejected and not plan.is_incremental:  # The outputs remain, so that --force reuses them.
        return result
    if result.is_rejected and len(plan.dumps) == 1 and not has_new_yago(plan):
        home.add_rejected_dump(plan.dumps[0].key, format_failed_checks(result.checks))
    if pending_build:
        _rebase_pending_build(pending_build, plan, parent)
        clear_work_directory(home, [output.key for output in outputs if not output.is_cached])
    else:
        home.pending_plan_path.unlink(missing_ok=True)
        clear_work_directory(home, [output.key for output in outputs] if plan.is_incremental else None)
    if gaps := Snapshot(home).manifest.gaps:
        days = ", ".join(map(str, gaps))
        logger.info("There is a gap: no daily dump was applied for %s. The next full dump closes it.", days)
    prune_home(home, plan.config.retention_days)
    return result


def _rebase_pending_build(pending_build: BuildPlan, plan: BuildPlan, parent: Snapshot | None) -> None:
    """Keep the build pending on top of the current snapshot, with the settings that `plan` has changed."""
    assert parent
    changed_fields = {name: value for name, value in plan.config if value != getattr(parent.manifest.config, name)}
    changed_fields.pop("dumps", None)
    config = pending_build.config.replace_fields(**changed_fields)
    attempt_time = plan.home.pending_plan_path.stat().st_mtime  # The build expires relative to its last attempt.
    pending_build.replace_fields(config=config, parent_id=plan.home.get_current_snapshot_id()).save_as_pending()
    os.utime(plan.home.pending_plan_path, (attempt_time, attempt_time))


def _check_and_publish(
    plan: BuildPlan, outputs: Sequence[StageOutput[Any]], seconds: dict[str, float]
) -> PublishResult:
    directories = collect_directories(*outputs)
    parent_pages = plan.find_parent_output(Pages)
    page_changes = (
        compare_pages(parent_pages, Pages.from_directories(directories)) if parent_pages and plan.dumps else []
    )
    if page_changes:
        logger.info("pages: %s", ", ".join(map(str, page_changes)))
    checks, scores = run_quality_checks(plan, directories)
    if failed_checks := format_failed_checks(checks):
        if not plan.force:
            return PublishResult(None, checks, page_changes)
        logger.warning("--force overruled the quality gate: %s.", failed_checks)
    manifest = _create_manifest(plan, outputs, seconds, scores, checks)
    return PublishResult(manifest, checks, page_changes, _switch_to_new_snapshot(plan, outputs, manifest))


def count_dropped_items(directories: Mapping[str, Path]) -> dict[str, int]:
    """Return the number of dropped pages, redirects and links, by reason."""
    pages = Pages.from_directories(directories)
    return pages.metadata.dropped | LinkStatistics.from_directories(directories).metadata.dropped


def _create_manifest(
    plan: BuildPlan,
    outputs: Sequence[StageOutput[Any]],
    seconds: dict[str, float],
    scores: dict[str, GateScore],
    checks: list[QualityCheck],
) -> Manifest:
    directories = collect_directories(*outputs)
    pages = Pages.from_directories(directories).metadata
    statistics = LinkStatistics.from_directories(directories).metadata
    spacy_model = ContextModel.from_directories(directories).metadata.spacy_model
    return Manifest(
        id=generate_snapshot_id(plan.home, [[output.key for output in outputs], plan.to_json_value(), seconds]),
        parent=plan.parent_id,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        package_version=version("wikilinker"),
        wiki=pages.site_info.model_dump(include={"name", "language", "base"}),
        watermark=pages.ingestion.watermark,
        gaps=pages.ingestion.gaps,
        sources=pages.sources,
        config=plan.config,
        spacy_model=spacy_model.model_dump() if spacy_model else None,
        counts=statistics.counts,
        dropped=count_dropped_items(directories),
        seconds=seconds,
        stages={output.name: output.metadata.summarize_fields() for output in outputs},
        scores=scores,
        declines={check.name: check.decline for check in checks},
        overruled_checks=format_failed_checks(checks) or None,
    )


def _switch_to_new_snapshot(plan: BuildPlan, outputs: Sequence[StageOutput[Any]], manifest: Manifest) -> dict[str, int]:
    """Create the snapshot and make it current. Return the number of changed concepts by type of change."""
    parent = plan.open_parent()
    directories = collect_directories(*outputs)
    change_counts = _record_concept_changes(plan, manifest.id, LinkStatistics.from_directories(directories))
    create_snapshot(plan.home, directories, manifest, parent)
    plan.home.set_current_snapshot_id(manifest.id)
    logger.info("publish: snapshot %s is current, with data up to %s", manifest.id, manifest.watermark)
    return change_counts


def _record_concept_changes(plan: BuildPlan, snapshot_id: str, statistics: LinkStatistics) -> dict[str, int]:
    parent = plan.open_parent()
    if not plan.parent_id or (parent and parent.manifest.stages[statistics.name]["key"] == statistics.key):
        return write_changelog_entry(plan.home, snapshot_id, plan.parent_id, None)
    old = LinkStatistics(plan.home.snapshots_directory / plan.parent_id / statistics.name)
    if not parent or old.get_table_path("concepts") in (parent.path / name for name in plan.corrupt_files):
        logger.warning("The replaced snapshot is corrupt, so `export changes` can't span snapshot %s.", snapshot_id)
        return write_changelog_entry(plan.home, snapshot_id, plan.parent_id, None, is_difference_recorded=False)
    changes = read_concept_changes(old, statistics) if plan.is_incremental else None
    return write_changelog_entry(plan.home, snapshot_id, parent.id, Comparison(old, statistics, changes))


def check_freshness(home: Home, max_age_days: float) -> None:
    manifest = Snapshot(home).manifest
    if (age_days := (datetime.now(UTC).date() - manifest.watermark).days) <= max_age_days:
        return
    if home.is_publishing_paused():
        cause = PAUSE_MESSAGE
    elif home.list_snapshot_ids()[0] != manifest.id or manifest.restored:
        cause = "The newer dumps were rolled back, and none has arrived since."
    else:
        cause = "Check whether the mirror is still being updated, and whether this run's log shows skipped dumps."
    raise WikilinkerError(
        f"The data is as of {manifest.watermark}, which is {age_days} days old; the maximum is {max_age_days:g}. "
        + cause
    )
