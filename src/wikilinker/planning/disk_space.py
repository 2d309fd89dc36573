"""Estimating the disk space that a plan needs."""

from wikilinker.extraction.pages import Pages
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.utils.filesystem import compute_directory_size

# Disk use per byte of bzip2 dump, measured on the sample wiki
BUILD_DISK_FACTOR = 14  # The work directory and one snapshot
REFRESH_DISK_FACTOR = 4
_COMPRESSION_RATIO = 4
_REWRITE_DISK_FACTOR = 3  # Per byte of an output that a run writes again, including its temporary files


def count_dump_bytes(plan: BuildPlan) -> int:
    """Return the size of the plan's dumps, as if they were compressed."""
    parts = [part for dump in plan.dumps for part in dump.parts]
    return sum(part.size if part.name.endswith((".bz2", ".gz")) else part.size // _COMPRESSION_RATIO for part in parts)


def estimate_disk_bytes(plan: BuildPlan) -> int:
    """Estimate the disk space for the stage outputs, minus what an earlier attempt has written."""
    dump_bytes = count_dump_bytes(plan)
    if plan.is_incremental:  # Only changed pages are parsed, but the statistics are rewritten.
        statistics_bytes = compute_directory_size(plan.get_parent_output(LinkStatistics).directory) if dump_bytes else 0
        required_bytes = REFRESH_DISK_FACTOR * dump_bytes + _REWRITE_DISK_FACTOR * statistics_bytes
    elif plan.dumps:
        required_bytes = BUILD_DISK_FACTOR * dump_bytes
    else:
        directories = plan.get_parent_directories()
        rewritten = [
            directory for name, directory in directories.items() if name not in (Pages.name, LinkStatistics.name)
        ]
        required_bytes = _REWRITE_DISK_FACTOR * sum(map(compute_directory_size, rewritten))
    return max(required_bytes - compute_directory_size(plan.home.work_directory), 0)
