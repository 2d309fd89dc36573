"""Helpers that run the command and the flows. Importing this module does not import Prefect."""

import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from wikilinker.config import DISABLED, BuildConfig
from wikilinker.kb.custom_entities import CustomEntities
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.snapshot import Snapshot

SCRIPTS_DIRECTORY = Path(sys.executable).parent
WIKILINKER = str(SCRIPTS_DIRECTORY / "wikilinker")
EXPORTED_TABLES = ("articles", "concepts", "redirects", "anchors")


def get_environment_without_prefect():
    """Return the environment of a user who has no Prefect server."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}


def run_cli(*arguments, stdin=None, expected_status=0, launcher=(WIKILINKER,), **subprocess_options):
    """Run the command, and check its exit status and that it prints no traceback or warning."""
    command = [*launcher, *map(str, arguments)]
    result = subprocess.run(command, input=stdin, capture_output=True, **subprocess_options)
    result.stdout = result.stdout.decode()  # Text mode would translate line endings.
    result.stderr = result.stderr.decode()
    assert result.returncode == expected_status, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    assert "Warning" not in result.stderr, result.stderr
    return result


def parse_json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def build_home(home, force=False, until="publish", dumps=(), **config_fields):
    """Run the build flow. spaCy is disabled for speed, unless `config_fields` has `spacy_model`."""
    from wikilinker import flows

    fields = {name: str(value) if isinstance(value, Path) else value for name, value in config_fields.items()}
    config = BuildConfig(dumps=list(map(str, dumps)), **{"spacy_model": DISABLED} | fields)
    return flows.build(config, str(home), force=force, until=until)


def refresh_home(home, dumps=(), **parameters):
    from wikilinker import flows

    return flows.refresh(str(home), dumps=list(map(str, dumps)) or None, **parameters)


def open_snapshot(home):
    return Snapshot(Home(home))


def get_snapshot_id(home):
    return Home(home).get_current_snapshot_id()


def read_manifest(home):
    """Return the current snapshot's manifest, with the field names that are stored."""
    return json.loads(Home(home).get_manifest_path(get_snapshot_id(home)).read_text())


def copy_home(source, target, mirror):
    """Copy the home `source` to `target`, and record the dump site `mirror` in the copy."""
    shutil.copytree(source, target)
    manifest = read_manifest(target)
    manifest["settings"]["mirror"] = str(mirror)
    Home(target).get_manifest_path(manifest["id"]).write_text(json.dumps(manifest))
    return target


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in (directory, *directory.rglob("*"))}


def export_table(home, table, since=None):
    from wikilinker.export import write_json_lines

    output = io.BytesIO()
    write_json_lines(output, open_snapshot(home), table, since)
    return parse_json_lines(output.getvalue().decode())


def export_rows_by_title(home, table):
    return {row["title"]: row for row in export_table(home, table)}


def export_tables(home):
    """Return every exported table. Types are omitted, because they are inferred by a model that refreshes reuse."""
    tables = {table: export_table(home, table) for table in EXPORTED_TABLES}
    return tables | {"concepts": [row | {"type": None} for row in tables["concepts"]]}


def get_titles(result):
    return [link.title for link in result.mentions]


def find_spans(text, *names):
    return [(text.index(name), text.index(name) + len(name)) for name in names]


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout_seconds=180, interval_seconds=0.1):
    """Return the first true value of `condition()`. A server that does not listen yet counts as false."""
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        with suppress(httpx.ConnectError):
            if value := condition():
                return value
        time.sleep(interval_seconds)
    raise AssertionError(f"The condition was still false after {timeout_seconds} s")


@contextmanager
def start_process(*command, **subprocess_options):
    """Yield a process in a new process group, and kill that group on exit."""
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **subprocess_options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def get_article_titles(home):
    return set(export_rows_by_title(home, "articles"))


def get_entity_titles(home):
    data = CustomEntities.from_directories(open_snapshot(home).directories).read_data()
    return {entity.title for entity in data.entities}


def write_entities(path, *titles):
    path.write_text("".join(f"{line}\n" for line in ("title", *titles)))
    return str(path)


def corrupt_file(path):
    """Change one byte in place, so that every hard link to the file is corrupt too."""
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def read_table_artifacts(state):
    """Return the rows of each table artifact of the flow run that ended in `state`, by key."""
    body = {"artifacts": {"flow_run_id": {"any_": [str(state.state_details.flow_run_id)]}, "type": {"any_": ["table"]}}}
    response = httpx.post(f"{os.environ['PREFECT_API_URL']}/artifacts/filter", json=body, timeout=60)
    return {artifact["key"]: json.loads(artifact["data"]) for artifact in response.raise_for_status().json()}
