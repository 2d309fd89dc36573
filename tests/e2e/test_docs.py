"""Every example in the docs runs, against a home built from a local mirror."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest
from helpers import (
    SCRIPTS_DIRECTORY,
    build_home,
    copy_home,
    find_free_port,
    get_environment_without_prefect,
    get_snapshot_id,
    start_process,
    wait_until,
)
from wikis import BERGEN, PAGES, add_daily_dump, add_full_dump, write_dump, write_yago

from wikilinker import Document, Link

PROJECT_DIRECTORY = Path(__file__).resolve().parents[2]
DOC_PAGES = [PROJECT_DIRECTORY / "README.md", *sorted(PROJECT_DIRECTORY.glob("docs/*.md"))]
# These install the project, run this test suite, or benchmark for minutes on the data in ../shared.
SKIPPED_COMMAND = re.compile(r"make |source |\.venv/|.*\.\./shared")
SERVER_COMMAND = re.compile(r"wikilinker (serve|schedule)[^#]*")
NO_SCHEDULES = ["--refresh-cron=none", "--train-cron=none", "--link-cron=none"]


class CodeBlock(NamedTuple):
    language: str
    file_name: str
    code: str


def read_code_blocks(page):
    return [CodeBlock(*groups) for groups in re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", page.read_text(), re.M | re.S)]


def has_examples(page):
    return any(block.language in ("sh", "python") for block in read_code_blocks(page))


@pytest.fixture
def home(create_shared_directory, site, tmp_path):
    """A home that is built without `--partial`, like those in the examples, so that the gate accepts their builds."""

    def populate_directory(directory):
        add_full_dump(directory / "site", "20261201", PAGES)
        build_home(directory / "home", wiki="testwiki", mirror=directory / "site")

    return copy_home(create_shared_directory("docs", populate_directory) / "home", tmp_path / "home", site)


@pytest.fixture
def working_directory(tmp_path):
    """A directory with the files that the examples name."""
    write_dump(tmp_path / "export.xml", PAGES)
    write_yago(tmp_path / "yago.zip", {"Oslo": "yago:City"})
    labelled = json.dumps({"id": 1, "text": "Oslo", "mentions": [{"start": 0, "end": 4, "title": "Oslo"}]})
    contents = {"news.jsonl": labelled, "theirs.jsonl": labelled, "notes/a.txt": "Rome", "inbox/a.txt": "Rome"}
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    return tmp_path


@pytest.mark.parametrize("page", list(filter(has_examples, DOC_PAGES)), ids=lambda page: page.name)
def test_examples_run(page, working_directory, home, site):
    add_daily_dump(site, "20261202", [BERGEN])
    service_port = find_free_port()
    variables = {
        "WIKILINKER_HOME": str(home),
        "SNAPSHOT": get_snapshot_id(home),
        "PATH": f"{SCRIPTS_DIRECTORY}{os.pathsep}{os.environ['PATH']}",
    }

    def rewrite_command(command):
        """Replace Wikimedia's dump site with `site`, and the default port with `service_port`."""
        command = re.sub(r" --mirror \S+", "", command).replace("8000", str(service_port))
        return re.sub(r"--wiki \w+", f"--wiki testwiki --mirror {site}", command)

    def run_command(*command):
        subprocess.run(command, cwd=working_directory, env=os.environ | variables, check=True)

    def start_server(command, is_service):
        port = service_port if is_service else find_free_port()
        arguments = [*rewrite_command(command).split(), "--port", port, *([] if is_service else NO_SCHEDULES)]
        environment = get_environment_without_prefect() | variables
        servers.enter_context(start_process(*arguments, cwd=working_directory, env=environment))
        wait_until(lambda: httpx.get(f"http://127.0.0.1:{port}/", timeout=120).is_success)

    with ExitStack() as servers:
        for block in read_code_blocks(page):
            if block.language == "csv":
                (working_directory / block.file_name).write_text(block.code)
            elif block.language == "python":
                (working_directory / "example.py").write_text(block.code)
                run_command(sys.executable, "example.py")
            elif block.language == "sh":
                for line in block.code.splitlines():
                    if match := SERVER_COMMAND.match(line):
                        start_server(match[0], is_service=match[1] == "serve")
                    elif not SKIPPED_COMMAND.match(line):
                        run_command("bash", "-o", "pipefail", "-c", rewrite_command(line))


def test_json_examples_match_schema():
    blocks = read_code_blocks(PROJECT_DIRECTORY / "docs/linking.md")
    document, result = (json.loads(block.code) for block in blocks if block.language == "json")
    assert Document.model_validate(document).model_dump() == document
    assert list(result["mentions"][0]) == list(vars(Link(0, 0, "")))


@pytest.mark.parametrize("page", DOC_PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            assert re.search(rf"^#+ {anchor.replace('-', '.')}$", path.read_text(), re.M | re.I), anchor
