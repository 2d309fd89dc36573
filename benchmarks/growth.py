"""How the build scales with the wiki, and a projection to English Wikipedia. Usage: growth.py [COPY_COUNT]"""

import bz2
import io
import re
import subprocess
import sys
import time

import numpy as np
from harness import (
    NEWS_CORPORA,
    WIKILINKER,
    WORK_DIRECTORY,
    YAGO,
    ensure_combined_dump,
    get_daily_dump,
    measure_command,
    print_header,
    print_row,
    read_corpora,
    read_newest_manifest,
    reset_directory,
    write_documents,
)

from wikilinker.linking.leave_one_out import NO_ARTICLE
from wikilinker.linking.relatedness import intersect_inlink_lists
from wikilinker.sources.xml_reader import open_compressed

# The size of English Wikipedia relative to the sample wiki. Links are assumed to scale with bytes. Concept documents
# are weighted as in `partition_concepts`, assuming that every article has the maximum number of anchor contexts.
BYTE_RATIO = 118e9 / 418e6
ARTICLE_RATIO = 7_259_919 / 16_440
DOCUMENT_RATIO = 7_259_919 * 82 / 3.6e6
RATIOS_BY_STAGE = (
    dict.fromkeys(["extract", "statistics"], BYTE_RATIO)
    | dict.fromkeys(["documents", "types", "index", "topics", "embeddings", "forward_index"], DOCUMENT_RATIO)
    | {"link_probability": DOCUMENT_RATIO, "context": ARTICLE_RATIO, "ranker": 1}
)
MEASURED_CORE_COUNT = 2
PROJECTED_CORE_COUNT = 16
EDITED_PAGE_SHARE = 0.03
LARGE_REFRESH = f"A refresh that edits {EDITED_PAGE_SHARE:.0%} of the pages, s"


def measure_disk_gigabytes(directory):
    return int(subprocess.check_output(["du", "-sb", directory]).split()[0]) / 1e9


def edit_page(page_xml, page_index):
    """Return the page with a higher revision id and one more link."""
    page_xml = re.sub(r"(<revision>\s*<id>)(\d+)", lambda match: f"{match[1]}{int(match[2]) + 10**8}", page_xml)
    return page_xml.replace("</text>", f" See [[Oslo|note {page_index}]].</text>")


def write_large_daily_dump(full_dump):
    """Write a daily dump that edits `EDITED_PAGE_SHARE` of the pages, as one bzip2 stream without an index."""
    path = WORK_DIRECTORY / "samplewiki-20261204-pages-meta-hist-incr.xml.bz2"
    stride = round(1 / EDITED_PAGE_SHARE)
    page_index = -1
    page_lines = []
    with (
        io.TextIOWrapper(open_compressed(full_dump, thread_count=2), "utf-8") as source,
        bz2.open(path, "wt") as output,
    ):
        for line in source:
            page_index += line == "  <page>\n"
            if page_index < 0:
                output.write(line)
            elif page_index % stride == 0 and line != "</mediawiki>\n":
                page_lines.append(line)
            if line == "  </page>\n" and page_lines:
                output.write(edit_page("".join(page_lines), page_index))
                page_lines = []
        output.write("</mediawiki>\n")
    return path


def measure_coherence_milliseconds():
    """Time one window's coherence: 400 candidates by 48 context concepts, which have 500,000 inlinks each."""
    generator = np.random.default_rng(0)
    inlink_counts = [500_000] * 48 + [10, 100, 1000, 10_000] * 88
    inlink_lists = [np.sort(generator.choice(7_000_000, count, replace=False)) for count in inlink_counts]
    inlinks = np.concatenate(inlink_lists).astype(np.int32)
    arguments = inlinks, np.cumsum([0, *inlink_counts]), *np.indices((400, 48)).reshape(2, -1), NO_ARTICLE
    intersect_inlink_lists(*arguments)  # The first call compiles the function.
    start_time = time.monotonic()
    intersect_inlink_lists(*arguments)
    return 1000 * (time.monotonic() - start_time)


def measure_wiki(dump, news_path):
    """Build, link and refresh. Return the measurements by name, and the snapshot's gigabytes by stage."""
    home = reset_directory("growth")
    build = measure_command(WIKILINKER, "build", "--dump", dump, "--yago", YAGO, "--home", home, "--memory", "4GB")
    manifest = read_newest_manifest(home)
    snapshot_directory = home / "snapshots" / manifest["id"]
    stored_stages = RATIOS_BY_STAGE.keys() & manifest["stages"].keys()
    gigabytes_by_stage = {stage: measure_disk_gigabytes(snapshot_directory / stage) for stage in stored_stages}

    def time_refresh(daily_dump):
        return measure_command(WIKILINKER, "refresh", "--dump", daily_dump, "--home", home).seconds

    measurements = {
        "Build, s": build.seconds,
        "Memory, GB": build.peak_gigabytes,
        "Without mapped files, GB": build.peak_private_gigabytes,
        "Snapshot, GB": measure_disk_gigabytes(home),
        "Linking news, s": measure_command(WIKILINKER, "link", news_path, "--home", home, core_count=1).seconds,
        "One day's refresh, s": time_refresh(get_daily_dump(0)),
        LARGE_REFRESH: time_refresh(write_large_daily_dump(dump)),
    }
    measurements |= {f"Stage {stage}, s": float(manifest["seconds"][stage]) for stage in RATIOS_BY_STAGE}
    return measurements, gigabytes_by_stage


def main(copy_count):
    news_path = write_documents("raw", read_corpora(*NEWS_CORPORA) * 10)
    sample_results, _ = measure_wiki(ensure_combined_dump("sample"), news_path)
    scaled_dump = ensure_combined_dump(f"sample-{copy_count}", "--copies", copy_count)
    scaled_results, gigabytes_by_stage = measure_wiki(scaled_dump, news_path)
    print_header("Measure", "Sample wiki", f"{copy_count} copies", "Ratio")
    for name, sample_value in sample_results.items():
        print_row(name, sample_value, scaled_results[name], scaled_results[name] / sample_value)
    print_row("Coherence of 64 names with 500,000 inlinks each, ms", "", measure_coherence_milliseconds(), "")

    def project_minutes(name, size_ratio):
        """Keep the fixed cost. Scale the cost per copy by `size_ratio`, and divide it among the cores."""
        seconds_per_copy = max(scaled_results[name] - sample_results[name], 0) / (copy_count - 1)
        fixed_seconds = max(sample_results[name] - seconds_per_copy, 0)
        return (fixed_seconds + seconds_per_copy * size_ratio * MEASURED_CORE_COUNT / PROJECTED_CORE_COUNT) / 60

    minutes_by_stage = {stage: project_minutes(f"Stage {stage}, s", ratio) for stage, ratio in RATIOS_BY_STAGE.items()}
    rounded_minutes = {stage: round(minutes) for stage, minutes in minutes_by_stage.items()}
    print(f"\nProjection to English Wikipedia on {PROJECTED_CORE_COUNT} cores, in minutes: {rounded_minutes}")
    build_minutes = sum(minutes_by_stage.values())
    refresh_minutes = project_minutes(LARGE_REFRESH, BYTE_RATIO)
    gigabytes = sum(size / copy_count * RATIOS_BY_STAGE[stage] for stage, size in gigabytes_by_stage.items())
    print(f"Build {build_minutes:.0f} min, refresh {refresh_minutes:.0f} min, snapshot {gigabytes:.0f} GB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
