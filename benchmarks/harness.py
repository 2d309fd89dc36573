"""What the benchmarks share: data paths, measured commands and Markdown table rows."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

PROJECT_DIRECTORY = Path(__file__).resolve().parents[1]
SHARED_DIRECTORY = Path(os.environ.get("WIKILINKER_SHARED", PROJECT_DIRECTORY.parent / "shared"))
WORK_DIRECTORY = Path(os.environ.get("WIKILINKER_BENCH", Path(tempfile.gettempdir()) / "wikilinker-bench"))
MIRROR = SHARED_DIRECTORY / "data/mirror"
YAGO = SHARED_DIRECTORY / "data/yago/yago-sample.zip"
WIKILINKER = Path(sys.executable).with_name("wikilinker")
NEWS_CORPORA = ("msnbc", "ace2004", "reuters-128")


class Measurement(NamedTuple):
    seconds: float
    peak_gigabytes: float  # Resident memory, summed over the process tree
    peak_private_gigabytes: float  # Excludes memory-mapped files, which each process counts and the kernel may evict


def measure_command(*command, core_count=None):
    """Run `command` to completion, on all cores or on the first `core_count`."""

    def set_affinity():
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:core_count])

    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    log_path = WORK_DIRECTORY / "last.log"
    peak_bytes = 0
    peak_private_bytes = 0
    with log_path.open("w") as log:
        start_time = time.monotonic()
        process = psutil.Popen(
            list(map(str, command)),
            stdout=subprocess.DEVNULL,
            stderr=log,
            preexec_fn=set_affinity if core_count else None,
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                usages = [member.memory_info() for member in (process, *process.children(recursive=True))]
                peak_bytes = max(peak_bytes, sum(usage.rss for usage in usages))
                peak_private_bytes = max(peak_private_bytes, sum(usage.rss - usage.shared for usage in usages))
                process.wait(0.2)
    if process.returncode:
        sys.exit(f"{command} failed:\n{log_path.read_text()[-2000:]}")
    return Measurement(time.monotonic() - start_time, peak_bytes / 1e9, peak_private_bytes / 1e9)


def reset_directory(name):
    """Delete the work directory's subdirectory `name`, and return its path."""
    shutil.rmtree(WORK_DIRECTORY / name, ignore_errors=True)
    return WORK_DIRECTORY / name


def ensure_combined_dump(name, *options):
    """Return the sample wiki as one file, which is written on first use."""
    path = WORK_DIRECTORY / f"{name}.xml.bz2"
    if not path.exists():
        measure_command(sys.executable, SHARED_DIRECTORY / "tools/recombine.py", path, *options)
    return path


def get_daily_dump(index):
    return sorted(MIRROR.glob("other/incr/*/*/*.xml.bz2"))[index]


def read_newest_manifest(home):
    status = json.loads(subprocess.check_output([WIKILINKER, "status", "--json", "--home", home]))
    return status["snapshots"][0]


def read_corpora(*names):
    documents = []
    for name in names:
        with gzip.open(SHARED_DIRECTORY / f"data/benchmarks/{name}.jsonl.gz") as file:
            documents += map(json.loads, file)
    return documents


def write_documents(name, documents, include_mentions=False):
    path = WORK_DIRECTORY / f"{name}.jsonl"
    fields = ["text", "mentions"] if include_mentions else ["text"]
    records = ({"id": index} | {field: document[field] for field in fields} for index, document in enumerate(documents))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def print_row(*cells):
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def print_header(*column_names):
    print_row(*column_names)
    print_row(*["---"] * len(column_names))
