import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from helpers import format_json_lines, open_snapshot, parse_json_lines

from wikilinker.batch.inbox import link_new_documents
from wikilinker.config import InboxConfig, LinkOptions, Method
from wikilinker.snapshots.snapshot import Snapshot


@dataclass
class InboxDriver:
    """Writes files to an inbox, links it in this process, and reads the outbox."""

    snapshot: Snapshot
    inbox: Path
    outbox: Path

    def write_records(self, file_name, *records, mode="w"):
        with (self.inbox / file_name).open(mode) as file:
            file.write(format_json_lines(records))

    def write_versions(self, file_name, *texts, mode="w"):
        """Write `texts` as versions of one document."""
        self.write_records(file_name, *({"id": 1, "text": text} for text in texts), mode=mode)

    def link(self, options=None, method=None, **config_fields):
        config = InboxConfig(settle_seconds=0, **config_fields)
        locations = str(self.inbox), str(self.outbox)
        settings = config, options or LinkOptions(), method or Method()
        return link_new_documents(self.snapshot, *locations, *settings, lambda calls: (call() for call in calls))

    def link_and_count(self, **arguments):
        counts = self.link(**arguments).counts
        return counts["linked"], counts["rejected"]

    def link_and_get_texts(self, **arguments):
        """Return the first mention of each new row."""
        row_count = len(self.read_rows())
        self.link(**arguments)
        return [row["mentions"][0]["text"] for row in self.read_rows()[row_count:]]

    def read_rows(self, pattern="*.jsonl"):
        return [row for path in sorted(self.outbox.glob(pattern)) for row in parse_json_lines(path.read_text())]


@pytest.fixture
def driver(released_directory, tmp_path):
    (tmp_path / "inbox").mkdir()
    return InboxDriver(open_snapshot(released_directory / "home"), tmp_path / "inbox", tmp_path / "outbox")


@pytest.fixture
def legacy_driver(driver, released_directory):
    """A driver whose inbox and outbox release 0.1.0 processed."""
    shutil.copytree(released_directory / "inbox", driver.inbox, dirs_exist_ok=True)
    shutil.copytree(released_directory / "outbox", driver.outbox)
    return driver
