import os
import shutil
import subprocess
import tarfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from helpers import SCRIPTS_DIRECTORY, build_home, copy_home, find_free_port, start_process, wait_until
from hypothesis import HealthCheck, settings
from wikis import PAGES, add_full_dump, generate_ambiguous_pages, write_dump, write_yago

import wikilinker
from wikilinker.utils.filesystem import acquire_file_lock
from wikilinker.utils.processes import limit_native_threads

TESTS_DIRECTORY = Path(__file__).parent
SERVER_STACK = pytest.StashKey[ExitStack]()

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_configure(config):
    if "PYTEST_XDIST_WORKER" in os.environ:
        limit_native_threads()  # OpenMP threads busy-wait, which is slow while other workers occupy the cores.


def pytest_collectstart(collector):
    """Start this process's Prefect server before the first module outside `unit/` is imported.

    A fixture would be too late, because Prefect reads its settings on import.
    """
    needs_server = isinstance(collector, pytest.Module) and not collector.path.is_relative_to(TESTS_DIRECTORY / "unit")
    if needs_server and SERVER_STACK not in collector.config.stash:
        from wikilinker.deployments.local_server import start_temporary_server

        os.environ.pop("PREFECT_API_URL", None)
        collector.config.stash[SERVER_STACK] = ExitStack()
        collector.config.stash[SERVER_STACK].enter_context(start_temporary_server())


def pytest_unconfigure(config):
    if SERVER_STACK in config.stash:
        config.stash[SERVER_STACK].close()


@pytest.fixture(scope="session")
def create_shared_directory(tmp_path_factory):
    """A function that returns the directory `name`, which `populate(directory)` fills once for all xdist workers."""
    base_directory = tmp_path_factory.getbasetemp()
    run_directory = base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory

    def create_directory(name, populate):
        directory = run_directory / name
        completion_marker = run_directory / f"{name}.complete"
        with acquire_file_lock(run_directory / f"{name}.lock"):
            if not completion_marker.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                populate(directory)
                completion_marker.touch()
        return directory

    return create_directory


@pytest.fixture(scope="session")
def shared_home(create_shared_directory):
    """A home built from `PAGES` with a parse and YAGO. Tests must not modify it."""

    def populate_directory(directory):
        add_full_dump(directory / "site", "20261201", PAGES, props="(1,'wikibase_item','Q90',NULL)")
        yago = write_yago(directory / "yago.zip", {"Oslo": "yago:City", "Conan_O%27Brien": "schema:Person"})
        site = directory / "site"
        build_home(
            directory / "home",
            wiki="testwiki",
            mirror=site,
            yago=yago,
            spacy_model=None,
            context_tokens=2000,
            partial=True,
        )

    return create_shared_directory("shared", populate_directory) / "home"


@pytest.fixture(scope="session")
def linker(shared_home):
    return wikilinker.Linker.open(shared_home)


@pytest.fixture(scope="session")
def trained_home(create_shared_directory):
    """A home with enough articles to train the rankers. Tests must not modify it."""

    def populate_directory(directory):
        build_home(directory / "home", dumps=[write_dump(directory / "dump.xml", generate_ambiguous_pages())])

    return create_shared_directory("trained", populate_directory) / "home"


@pytest.fixture(scope="session")
def released_directory(create_shared_directory):
    """The content of `fixtures/format-1.tar.xz`, which release 0.1.0 wrote. Tests must not modify it."""

    def extract_archive(directory):
        with tarfile.open(TESTS_DIRECTORY / "fixtures" / "format-1.tar.xz") as archive:
            archive.extractall(directory, filter="data")

    return create_shared_directory("format-1", extract_archive)


@pytest.fixture(scope="session")
def template_home(create_shared_directory):
    """The original of `home`, built from `PAGES` without spaCy and YAGO."""

    def populate_directory(directory):
        add_full_dump(directory / "site", "20261201", PAGES)
        build_home(directory / "home", wiki="testwiki", mirror=directory / "site", partial=True)

    return create_shared_directory("template", populate_directory) / "home"


@pytest.fixture
def site(tmp_path):
    """This test's dump site, with one full dump of `PAGES`."""
    add_full_dump(tmp_path / "site", "20261201", PAGES)
    return tmp_path / "site"


@pytest.fixture
def home(template_home, site, tmp_path):
    """This test's copy of `template_home`, with `site` as its recorded mirror."""
    return copy_home(template_home, tmp_path / "home", site)


@pytest.fixture
def browser():
    """Chromium. Its scope is one test, because Playwright runs an event loop in the test's thread."""
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not executable:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable) as chromium:
        yield chromium


@pytest.fixture
def bucket(monkeypatch):
    """The URL of a bucket on an S3 server on loopback."""
    import s3fs

    port = find_free_port()
    endpoint_url = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint_url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    s3fs.S3FileSystem.clear_instance_cache()
    with start_process(SCRIPTS_DIRECTORY / "moto_server", "-H", "127.0.0.1", "-p", port, stderr=subprocess.DEVNULL):
        wait_until(lambda: httpx.put(f"{endpoint_url}/bucket").is_success)
        yield "s3://bucket"
