"""Finding and downloading dumps from an HTTP mirror."""

import hashlib
import shutil
import threading
import time
from datetime import date
from functools import partial
from http import HTTPStatus
from http.client import HTTPMessage
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple, override

import pytest
from helpers import build_home, export_table, get_article_titles, refresh_home
from prefect import flow
from wikis import BERGEN, FORMATS, PAGES, add_daily_dump, add_full_dump, needs_shared, write_dump

from wikilinker.errors import WikilinkerError
from wikilinker.sources.download import RATE_LIMIT_DELAY_SECONDS, TransientError, fetch_remote_file
from wikilinker.sources.dump_catalog import DumpSite, describe_local_dumps
from wikilinker.tasks import download
from wikilinker.tasks.download import DOWNLOAD_RETRY_DELAYS_SECONDS
from wikilinker.utils import credentials
from wikilinker.utils.filesystem import list_files

MAX_ATTEMPTS = len(DOWNLOAD_RETRY_DELAYS_SECONDS) + 1


class Request(NamedTuple):
    path: str
    headers: HTTPMessage
    arrival_time: float


class MirrorServer(ThreadingHTTPServer):
    """Serves a directory. Each request for a dump consumes one of `faults`: a status, "truncate" or "corrupt"."""

    def __init__(self, directory):
        super().__init__(("127.0.0.1", 0), partial(MirrorHandler, directory=directory))
        self.url = f"http://127.0.0.1:{self.server_port}/site"
        self.dump_site = DumpSite(self.url, "testwiki")
        self.requests = []
        self.faults = []
        self.sends_retry_after = True
        self.required_concurrency = 1
        self.max_concurrency = 0
        self._concurrency = 0
        self._condition = threading.Condition()

    @property
    def dump_requests(self):
        return [request for request in self.requests if request.path.endswith(".bz2")]

    def wait_for_concurrency(self):
        """Block until `required_concurrency` downloads have overlapped, and then briefly, so that more can overlap."""
        with self._condition:
            self._concurrency += 1
            self.max_concurrency = max(self.max_concurrency, self._concurrency)
            self._condition.notify_all()
            if not self._condition.wait_for(lambda: self.max_concurrency >= self.required_concurrency, timeout=30):
                self.required_concurrency = 1
        time.sleep(0.05)
        with self._condition:
            self._concurrency -= 1


class MirrorHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    @override
    def do_GET(self):
        self.server.requests.append(Request(self.path, self.headers, time.monotonic()))
        if not self.path.endswith(".bz2"):
            super().do_GET()
            return
        fault = self.server.faults.pop(0) if self.server.faults else None
        first_byte = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        body = Path(self.translate_path(self.path)).read_bytes()[first_byte:]
        success_status = HTTPStatus.PARTIAL_CONTENT if first_byte else HTTPStatus.OK
        self.send_response(fault if isinstance(fault, int) else success_status)
        if self.server.sends_retry_after:
            self.send_header("Retry-After", "1" if fault == HTTPStatus.TOO_MANY_REQUESTS else "0")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.server.wait_for_concurrency()
        self.wfile.write({"truncate": body[: len(body) // 2], "corrupt": body[::-1]}.get(fault, body))


@pytest.fixture
def mirror(site, monkeypatch):
    """A server for `site`, whose base URL has a path. Retries have no delay of their own."""
    monkeypatch.setattr(download.download_file, "retry_delay_seconds", [0] * len(DOWNLOAD_RETRY_DELAYS_SECONDS))
    with MirrorServer(site.parent) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def download_in_flow(files, download_directory):
    @flow
    def download_files():
        download.download_remote_files(files, download_directory)

    download_files()


def add_export(site, day, pages):
    """Add a Content File Export of two parts, and return their paths."""
    directory = site / "other/mediawiki_content_current/testwiki" / day / "xml/bzip2"
    paths = [
        write_dump(directory / f"testwiki-{day}-p{part[0].id}p{part[-1].id}.xml.bz2", part)
        for part in (pages[:8], pages[8:])
    ]
    checksum_lines = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in paths]
    (directory / "SHA256SUMS").write_text("".join(checksum_lines))
    return paths


def test_build_retries_and_resumes_download(mirror, tmp_path):
    mirror.faults += [HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE, "corrupt", "truncate"]
    build_home(tmp_path / "home", wiki="testwiki", mirror=mirror.url)
    assert len(export_table(tmp_path / "home", "articles")) == 13
    attempts = mirror.dump_requests
    assert ["Range" in request.headers for request in attempts] == [False] * 4 + [True]
    assert attempts[1].arrival_time >= attempts[0].arrival_time + 1  # Retry-After
    assert all(request.headers["User-Agent"].startswith("wikilinker/") for request in mirror.requests)


@pytest.mark.parametrize(
    ("faults", "message", "expected_attempts"),
    [(["corrupt"] * (MAX_ATTEMPTS + 2), "checksum", MAX_ATTEMPTS), ([HTTPStatus.FORBIDDEN], "403", 1)],
)
def test_failed_download_leaves_no_file(mirror, tmp_path, faults, message, expected_attempts):
    mirror.faults += faults
    files = mirror.dump_site.find_full_dump().files
    with pytest.raises(WikilinkerError, match=message):
        download_in_flow(files, tmp_path / "downloads")
    assert not files[0].get_local_path(tmp_path / "downloads").exists()
    assert len(mirror.dump_requests) == expected_attempts


def test_unknown_wiki_fails_without_retries(mirror, tmp_path):
    with pytest.raises(WikilinkerError, match="no dumps of a wiki named 'english'"):
        build_home(tmp_path / "home", wiki="english", mirror=mirror.url)
    assert len(mirror.requests) == 2


def test_find_full_dump_selects_newest_complete_dump(mirror, site):
    add_full_dump(site, "20261101", PAGES)
    add_full_dump(site, "20270101", PAGES, status="in-progress")
    assert mirror.dump_site.find_full_dump().day == date(2026, 12, 1)
    assert mirror.dump_site.find_full_dump(day=date(2026, 11, 1)).day == date(2026, 11, 1)
    assert mirror.dump_site.find_full_dump(after=date(2026, 12, 1)) is None


def test_content_file_export_is_downloaded_over_exactly_two_connections(mirror, site, tmp_path):
    directory = site / "other/mediawiki_content_current/testwiki/2027-01-01/xml/bzip2"
    paths = [write_dump(directory / f"testwiki-2027-01-01-p{page.id}p{page.id}.xml.bz2", [page]) for page in PAGES[:11]]
    assert mirror.dump_site.find_full_dump().day == date(2026, 12, 1)  # The export is incomplete without checksums.
    checksum_lines = [f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in sorted(paths)]
    (directory / "SHA256SUMS").write_text("".join(checksum_lines))
    dump = mirror.dump_site.find_full_dump()
    assert [part.name for part in dump.parts] == [path.name for path in paths]

    mirror.required_concurrency = 2
    download_in_flow(dump.files, tmp_path / "downloads")
    assert mirror.max_concurrency == 2
    for part, path in zip(dump.parts, paths, strict=True):
        assert part.get_local_path(tmp_path / "downloads").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("kept_share", [None, 0, 0.9], ids=["missing", "empty", "growing"])
def test_build_uses_previous_export_while_next_is_arriving(mirror, site, tmp_path, kept_share):
    add_export(site, "2027-01-01", [*PAGES, BERGEN])
    _, last_part = add_export(site, "2027-02-01", PAGES)
    content = last_part.read_bytes()
    last_part.unlink()
    if kept_share is not None:
        last_part.write_bytes(content[: int(kept_share * len(content))])
    assert DumpSite(str(site), "testwiki").find_full_dump().day == date(2027, 1, 1)
    build_home(tmp_path / "home", wiki="testwiki", mirror=mirror.url, until="extract")
    assert {request.path.split("/")[5] for request in mirror.dump_requests if "Range" not in request.headers} == {
        "2027-01-01"
    }


def test_export_directory_and_all_its_files_describe_same_dump(site):
    parts = add_export(site, "2027-01-01", PAGES)
    directory = parts[0].parent
    (directory / "_SUCCESS").touch()
    for paths in ([directory], sorted(directory.iterdir(), reverse=True)):
        (dump,) = describe_local_dumps(list(map(str, paths)))
        assert {part.name for part in dump.parts} == {part.name for part in parts}


def test_interruptions_after_progress_consume_no_retry(mirror, tmp_path):
    mirror.faults += ["truncate"] * (MAX_ATTEMPTS + 1)
    (file,) = mirror.dump_site.find_full_dump().files
    fetch_remote_file(file, tmp_path / "download/dump", lambda _: None)
    assert (tmp_path / "download/dump").stat().st_size == file.size


def test_rate_limit_without_retry_after_waits_minutes(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("WIKILINKER_CONTACT", "zoë@x.example")
    mirror.faults.append(HTTPStatus.TOO_MANY_REQUESTS)
    mirror.sends_retry_after = False
    with pytest.raises(TransientError) as raised:
        fetch_remote_file(mirror.dump_site.find_full_dump().files[0], tmp_path / "download/dump", lambda _: None)
    assert raised.value.retry_after_seconds == RATE_LIMIT_DELAY_SECONDS
    assert "(zo%C3%AB@x.example)" in mirror.requests[0].headers["User-Agent"]


def test_missing_page_props_come_from_previous_dump(mirror, site):
    add_full_dump(site, "20261101", PAGES, props="(1,'wikibase_item','Q90',NULL)")
    assert mirror.dump_site.find_full_dump().page_props.name == "testwiki-20261101-page_props.sql.gz"


def test_incomplete_daily_dump_blocks_later_dumps_until_timeout(mirror, site):
    def find_days():
        return [dump.day.day for dump in mirror.dump_site.find_daily_dumps(date(2026, 12, 1), set())]

    for day, status in {"20261202": "done", "20261203": "in-progress", "20261204": "done:all"}.items():
        add_daily_dump(site, day, PAGES[:1], status)
    assert find_days() == [2]
    add_daily_dump(site, "20261206", PAGES[:1])
    assert find_days() == [2, 4, 6]


@needs_shared
def test_find_full_dump_reads_real_status_files_and_listing(mirror, site):
    status_files_by_day = {
        "20200901": "enwiki-20240801-dumpstatus.json",
        "20201001": "enwiki-20201001-dumpstatus-waiting.json",
        "20201020": "made-dumpstatus-in-progress.json",
    }
    for day, status_file in status_files_by_day.items():
        (site / "enwiki" / day).mkdir(parents=True)
        shutil.copy(FORMATS / "status" / status_file, site / "enwiki" / day / "dumpstatus.json")
    shutil.copy(FORMATS / "status/wiki-listing.html", site / "enwiki/index.html")
    dump = DumpSite(mirror.url, "enwiki").find_full_dump()
    first_page_ids = [int(part.name.rpartition("-p")[2].partition("p")[0]) for part in dump.parts]
    assert (dump.day, len(dump.parts)) == (date(2020, 9, 1), 67)
    assert first_page_ids == sorted(first_page_ids)
    assert dump.page_props.location == f"{mirror.url}/enwiki/20200901/enwiki-20240801-page_props.sql.gz"


def test_mirror_password_is_stored_only_in_credentials_file(mirror, site, tmp_path, caplog):
    home = tmp_path / "home"
    build_home(home, wiki="testwiki", mirror=mirror.url.replace("//", "//user:s3cr%40t@"))
    credentials._credentials_by_origin.clear()  # The refresh must load them, as a new process does.
    add_daily_dump(site, "20261202", [BERGEN])
    refresh_home(home)
    assert "Bergen" in get_article_titles(home)
    assert {request.headers["Authorization"] for request in mirror.requests} == {"Basic dXNlcjpzM2NyQHQ="}
    assert [path.name for path in list_files(home) if b"s3cr" in path.read_bytes()] == ["credentials.json"]
    assert (home / "credentials.json").stat().st_mode & 0o777 == 0o600
    assert "s3cr" not in caplog.text
