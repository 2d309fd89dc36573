"""Finding the dumps and the YAGO release to apply, except rejected and rolled-back ones."""

from collections.abc import Collection
from pathlib import Path

from wikilinker.config import DISABLED, WIKIMEDIA_DUMP_SITE, BuildConfig
from wikilinker.errors import WikilinkerError
from wikilinker.extraction.revisions import IngestionState
from wikilinker.rollback import compute_yago_key, update_rolled_back_sources
from wikilinker.snapshots.home import Home
from wikilinker.sources import yago
from wikilinker.sources.download import RemoteFile
from wikilinker.sources.dump_catalog import Dump, DumpSite, describe_local_dump
from wikilinker.utils.progress import logger

_ROLLED_BACK = "was rolled back"


def find_yago_files(config: BuildConfig, skipped_keys: Collection[str], is_required: bool) -> list[RemoteFile] | None:
    """Return the YAGO release's files, or None to keep the current types."""
    is_wikimedia = config.wiki and config.dump_site == WIKIMEDIA_DUMP_SITE
    location = config.yago or (yago.LATEST_YAGO_URL if is_wikimedia else DISABLED)
    try:
        files = [] if location == DISABLED else yago.list_release_files(location)
        if compute_yago_key([file.key for file in files]) in skipped_keys:
            raise WikilinkerError(f"The YAGO release {location} {_ROLLED_BACK}. --force applies it again.")
    except WikilinkerError as error:
        if is_required:
            raise
        logger.info("Keeping the current YAGO types. %s", error)
        return None
    return files


def read_rollback_reasons(home: Home) -> dict[str, str]:
    return dict.fromkeys(update_rolled_back_sources(home), _ROLLED_BACK)


def read_skip_reasons(home: Home) -> dict[str, str]:
    """Return why a source is not applied without `force`, by its key."""
    rejections = {key: f"was rejected by the gate ({reason})" for key, reason in home.read_rejected_dumps().items()}
    return rejections | read_rollback_reasons(home)


def _get_skip_reason(dump: Dump, skip_reasons: dict[str, str]) -> str | None:
    return skip_reasons.get(dump.key) or skip_reasons.get(dump.date_key)


def refuse_skipped_dumps(dumps: list[Dump], skip_reasons: dict[str, str]) -> None:
    for dump in dumps:
        if reason := _get_skip_reason(dump, skip_reasons):
            raise WikilinkerError(f"Nothing was applied, because {dump} {reason}. If it is correct, use --force.")


def find_new_dumps(config: BuildConfig, ingestion: IngestionState, skip_reasons: dict[str, str]) -> list[Dump]:
    """Return a newer full dump if there is one, followed by the daily dumps since, except the skipped ones."""

    def remove_skipped(*dumps: Dump | None) -> list[Dump]:
        accepted_dumps = []
        for dump in filter(None, dumps):
            if (reason := _get_skip_reason(dump, skip_reasons)) and not ingestion.contains_dump(dump):
                logger.info("Skipping %s, which %s. If it is correct, `refresh --force` applies it.", dump, reason)
            else:
                accepted_dumps.append(dump)
        return accepted_dumps

    if not config.wiki:
        if all(Path(path).exists() for path in config.dumps):
            return remove_skipped(describe_local_dump(config.dumps))
        logger.info("The dump files that this home was built from no longer exist. Give newer ones with --dump.")
        return []
    site = DumpSite(config.dump_site, config.wiki)
    full_dumps = remove_skipped(site.find_full_dump(after=ingestion.full_dump_day))
    first_day = (full_dumps[0].day if full_dumps else None) or ingestion.full_dump_day
    return full_dumps + remove_skipped(*site.find_daily_dumps(first_day, ingestion.daily_dump_keys))
