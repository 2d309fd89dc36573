"""Creating the plan of a build, a refresh or a training run."""

from dataclasses import dataclass

from wikilinker.config import BuildConfig, ResourceLimits
from wikilinker.entity_typing.concept_types import ConceptTypes
from wikilinker.errors import WikilinkerError
from wikilinker.extraction.pages import Pages, read_dump_site_info
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.planning.settings import inherit_recorded_config, resolve_config
from wikilinker.planning.source_selection import (
    find_new_dumps,
    find_yago_files,
    read_rollback_reasons,
    read_skip_reasons,
    refuse_skipped_dumps,
)
from wikilinker.snapshots.home import MANIFEST_FILE, Home
from wikilinker.snapshots.integrity import find_corrupt_files, verify_snapshot
from wikilinker.snapshots.snapshot import Snapshot, find_manifest, list_manifests, read_recorded_config
from wikilinker.sources.download import is_url
from wikilinker.sources.dump_catalog import DumpSite, describe_local_dump, describe_local_dumps, parse_day
from wikilinker.utils.progress import logger


def _find_corrupt_parent_files(home: Home) -> list[str]:
    if not (snapshot_id := home.get_current_snapshot_id()):
        return []
    corrupt_files = find_corrupt_files(Snapshot(home)) if find_manifest(home, snapshot_id) else [MANIFEST_FILE]
    if corrupt_files:
        logger.warning("Repairing the current snapshot's corrupt files: %s", ", ".join(corrupt_files))
    return corrupt_files


def create_build_plan(home: Home, given_config: BuildConfig, resources: ResourceLimits, force: bool) -> BuildPlan:
    """Find the dump to build from."""
    config = inherit_recorded_config(home, given_config)
    if bool(config.wiki) == bool(config.dumps):
        raise WikilinkerError("Give either a wiki's name (--wiki) or dump files (--dump).")
    config = resolve_config(home, config)
    if not config.wiki:
        dump = describe_local_dump(config.dumps)
    else:
        site = DumpSite(config.dump_site, config.wiki)
        if not (site_dump := site.find_full_dump(parse_day(config.date) if config.date else None)):
            raise WikilinkerError(f"{site.root} has no complete dump of {config.wiki} for {config.date or 'any date'}.")
        dump = site_dump
    skip_reasons = {} if force else read_rollback_reasons(home)
    refuse_skipped_dumps([dump], skip_reasons)
    plan = BuildPlan.create_for_home(
        home, config, resources=resources, force=force, dumps=[dump], corrupt_files=_find_corrupt_parent_files(home)
    )
    if config.dumps and (manifests := list_manifests(home)) and not any(is_url(path) for path in config.dumps):
        read_dump_site_info([dump], home.download_directory, manifests[0].wiki)  # Before the plan becomes pending
    is_yago_required = bool(given_config.yago) or not plan.find_parent_output(ConceptTypes)
    return plan.replace_fields(yago_files=find_yago_files(config, skip_reasons, is_yago_required))


def create_training_plan(home: Home, resources: ResourceLimits, corpora: list[str] | None, force: bool) -> BuildPlan:
    """Keep the current pages and statistics, and refit every model that refreshes have updated."""
    verify_snapshot(Snapshot(home))
    config = resolve_config(home, read_recorded_config(home))
    return BuildPlan.create_for_home(home, config, resources=resources, force=force, corpora=corpora)


def create_stage_plan(home: Home, config: BuildConfig | None, resources: ResourceLimits) -> BuildPlan:
    """Return the plan for a stage flow: a new build of `config`, or else the pending build, or else a training."""
    if config and config != BuildConfig():  # The UI's form sends an empty recipe.
        return create_build_plan(home, config, resources, force=False)
    if not (plan := BuildPlan.load_pending(home)):
        return create_training_plan(home, resources, None, force=False)
    refuse_skipped_dumps(plan.dumps, read_rollback_reasons(home))
    return plan.replace_fields(
        config=resolve_config(home, plan.config),
        resources=resources,
        force=False,
        corrupt_files=_find_corrupt_parent_files(home),
    )


@dataclass(frozen=True)
class RefreshRequest:
    config_changes: dict[str, str]
    dump_paths: list[str]  # Without any, the recorded source is queried.
    force: bool
    own_files_only: bool


def create_refresh_plan(home: Home, request: RefreshRequest, resources: ResourceLimits) -> BuildPlan:
    """Find the dumps and the YAGO release that the current snapshot lacks."""
    current = Snapshot(home)
    verify_snapshot(current)
    config = resolve_config(home, read_recorded_config(home).replace_fields(**request.config_changes))
    plan = BuildPlan.create_for_home(home, config, resources=resources, force=request.force, is_incremental=True)
    if request.own_files_only:
        if request.dump_paths or "yago" in request.config_changes:
            raise WikilinkerError("--own-files-only can't be combined with --dump or --yago.")
        return plan
    pages = Pages.from_directories(current.directories)
    if pages.is_outdated:
        logger.warning("The stored pages were parsed by an earlier version. `wikilinker build` parses them again.")
    skip_reasons = {} if request.force else read_skip_reasons(home)
    if request.dump_paths:
        given_config = resolve_config(home, config.replace_fields(dumps=request.dump_paths))
        dumps = describe_local_dumps(given_config.dumps)
        if config.dumps and dumps[0].type == "full":
            config = given_config
    else:
        dumps = find_new_dumps(config, pages.metadata.ingestion, skip_reasons)
    dumps = [dump for dump in dumps if not pages.metadata.ingestion.contains_dump(dump)]
    refuse_skipped_dumps(dumps, skip_reasons)
    yago_files = find_yago_files(config, skip_reasons, is_required="yago" in request.config_changes)
    return plan.replace_fields(config=config, dumps=dumps, yago_files=yago_files)
