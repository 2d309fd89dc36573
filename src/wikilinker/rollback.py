"""Switching to another retained snapshot, and remembering the sources that this undid."""

from contextlib import suppress
from datetime import UTC, datetime

from wikilinker.entity_typing.concept_types import ConceptTypes
from wikilinker.errors import WikilinkerError
from wikilinker.extraction.pages import Pages
from wikilinker.kb.changelog import list_ancestors, write_changelog_entry
from wikilinker.kb.custom_entities import (
    CUSTOM_FILE_FIELDS,
    CustomEntities,
    build_custom_entities,
    read_custom_files,
    recover_custom_data,
    resolve_custom_data,
)
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.pipeline.stage_cache import StageRunner
from wikilinker.pipeline.stage_context import SerialExecutor
from wikilinker.snapshots.home import PAUSE_MESSAGE, Home
from wikilinker.snapshots.integrity import verify_snapshot
from wikilinker.snapshots.retention import clear_work_directory
from wikilinker.snapshots.snapshot import (
    Snapshot,
    create_snapshot,
    find_manifest,
    generate_snapshot_id,
    read_recorded_config,
)
from wikilinker.sources.dump_catalog import format_date_key
from wikilinker.utils.hashing import compute_digest
from wikilinker.utils.progress import logger


def compute_yago_key(file_keys: list[str]) -> str:
    return compute_digest("yago", file_keys)


def _list_source_keys(snapshot: Snapshot) -> set[str]:
    """Return the keys of the snapshot's dumps and YAGO release."""
    ingestion = Pages.from_directories(snapshot.directories).metadata.ingestion
    keys = {ingestion.full_dump_key, *ingestion.daily_dump_keys.values()}
    keys |= {format_date_key("daily", day) for day in ingestion.daily_dump_keys}
    if ingestion.has_dump_date:
        keys.add(format_date_key("full", ingestion.full_dump_day))
    if yago_file_keys := ConceptTypes.from_directories(snapshot.directories).metadata.yago_file_keys:
        keys.add(compute_yago_key(yago_file_keys))
    return keys


def update_rolled_back_sources(home: Home) -> set[str]:
    """Record and return the keys of the sources that only rolled-back snapshots contain. They outlast pruning."""
    ancestor_ids = list_ancestors(home, home.get_current_snapshot_id())
    recorded_keys = home.read_rolled_back_sources()
    rolled_back_keys = set(recorded_keys)
    accepted_keys: set[str] = set()
    for snapshot_id in home.list_snapshot_ids():
        with suppress(WikilinkerError, OSError, ValueError):  # A corrupt snapshot must not block its replacement.
            keys = accepted_keys if snapshot_id in ancestor_ids else rolled_back_keys
            keys |= _list_source_keys(Snapshot(home, snapshot_id))
    rolled_back_keys -= accepted_keys
    if rolled_back_keys != recorded_keys:
        home.write_rolled_back_sources(rolled_back_keys)
    return rolled_back_keys


def _find_predecessor(home: Home, current_id: str) -> str:
    """Return the newest retained ancestor. A restored copy has the predecessor of its original."""
    manifest = find_manifest(home, current_id)
    retained_ids = home.list_snapshot_ids()
    for snapshot_id in list_ancestors(home, (manifest and manifest.restored) or current_id)[1:]:
        if snapshot_id in retained_ids:
            return snapshot_id
    raise WikilinkerError(f"Can't roll back: no snapshot older than {current_id} is retained.")


def _restore_with_custom_data(target: Snapshot, current_id: str) -> str:
    """Return the id of a snapshot with the data of `target`, and the entities and overrides of `current_id`."""
    home = target.home
    recorded = read_recorded_config(home)
    kb = KnowledgeBase(LinkStatistics.from_directories(target.directories))
    target_data = CustomEntities.from_directories(target.directories).read_data()
    if not (current_data := recover_custom_data(home, current_id)):
        files = read_custom_files(recorded, None, target_data, kb)
        current_data = files.data
        for field, error in files.errors.items():
            logger.warning("The stored %s are corrupt, so those of %s are used. %s", field, target.id, error)
    if current_data.has_same_rows(target_data):
        return target.id
    data = resolve_custom_data(current_data, kb)
    latest_fields = recorded.model_dump(include={*CUSTOM_FILE_FIELDS, "gate_corpus", "keep_days"})
    config = target.manifest.config.replace_fields(**latest_fields)
    runner = StageRunner(BuildPlan(home_path=home.root, config=config), SerialExecutor())
    output = runner.run_cached_stage(
        CustomEntities, data.cache_inputs, lambda context: build_custom_entities(context, data)
    )
    changed_fields = {
        "id": generate_snapshot_id(home, [target.id, output.key]),
        "parent": target.id,
        "restored": target.manifest.restored or target.id,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "config": config,
        "seconds": {},
        "stages": target.manifest.stages | {output.name: output.metadata.summarize_fields()},
    }
    manifest = target.manifest.model_copy(update=changed_fields)
    directories = {name: target.path / name for name in manifest.stages} | {output.name: output.directory}
    write_changelog_entry(home, manifest.id, target.id, None)
    create_snapshot(home, directories, manifest, target)
    clear_work_directory(home, [output.key])
    logger.info("Snapshot %s is %s with your current entities and overrides.", manifest.id, target.id)
    return manifest.id


def roll_back_snapshot(home: Home, target_id: str | None = None, wait_for_lock: bool = False) -> tuple[str, str]:
    """Switch to `target_id` or else the predecessor, and pause scheduled publishing. Return the old and the new id."""
    if not home.get_current_snapshot_id():
        raise WikilinkerError(f"{home.root} has no snapshot yet. Run `wikilinker build` first, or give --home.")
    with home.acquire_write_lock(wait_for_lock):
        current_id = home.get_current_snapshot_id() or ""  # That snapshot may be corrupt, so it is not opened.
        target = Snapshot(home, target_id or _find_predecessor(home, current_id))
        if target.id == current_id:
            raise WikilinkerError(f"Snapshot {target.id} is already current.")
        verify_snapshot(target)
        snapshot_id = _restore_with_custom_data(target, current_id)
        home.pause_marker_path.touch()
        home.pending_plan_path.unlink(missing_ok=True)
        home.set_current_snapshot_id(snapshot_id)
        update_rolled_back_sources(home)
    logger.info("Snapshot %s is current. %s", snapshot_id, PAUSE_MESSAGE)
    return current_id, snapshot_id
