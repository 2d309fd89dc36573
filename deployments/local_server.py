"""Starting a Prefect server on loopback. Prefect reads its settings on import, so import it only afterwards."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Literal

from wikilinker.errors import WikilinkerError
from wikilinker.utils.network import create_listener
from wikilinker.utils.progress import LOGGER_NAME

RUN_RETENTION = timedelta(days=14)
_RUN_RETENTION_SETTING = "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD"
_STARTUP_TIMEOUT_SECONDS = 300
# The library also logs outside flow runs, which Prefect would report with a warning each time.
LOGGING_SETTINGS = {"PREFECT_LOGGING_EXTRA_LOGGERS": LOGGER_NAME, "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore"}
_DEFAULT_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    **LOGGING_SETTINGS,
}
# A temporary server's records are never read, and storing them delays SQLite.
_TEMPORARY_SERVER_SETTINGS = {
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_LOGGING_TO_API_ENABLED": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
}


def apply_default_settings() -> None:
    for name, value in _DEFAULT_SETTINGS.items():
        os.environ.setdefault(name, value)


def get_configured_api_url() -> str | None:
    return os.environ.get("PREFECT_API_URL") or None


@contextmanager
def _start_server(
    directory: Path, port: int, mode: Literal["temporary", "persistent"], settings: dict[str, str]
) -> Iterator[str]:
    """Yield the server's URL. Its socket listens before it has started, so early requests wait instead of failing."""
    directory.mkdir(parents=True, exist_ok=True)
    with create_listener("127.0.0.1", port) as listener, (directory / "server.log").open("w") as log_file:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        os.environ.update(
            settings,
            PREFECT_HOME=str(directory),
            PREFECT_API_URL=f"{url}/api",
            PREFECT_SERVER_DATABASE_CONNECTION_URL=f"sqlite+aiosqlite:///{directory}/prefect.db",
            no_proxy=f"127.0.0.1,{os.environ.get('no_proxy', '')}",
        )
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "wikilinker.deployments.server_process", mode, str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=log_file,
            stderr=log_file,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
    try:
        yield url
    finally:
        process.communicate()  # The server exits when its input closes, which also happens if this process dies.


def check_server_health(api_url: str, timeout_seconds: float = 30) -> None:
    import httpx

    try:
        httpx.get(f"{api_url.rstrip('/')}/health", timeout=timeout_seconds)
    except httpx.HTTPError as error:
        raise WikilinkerError(
            f"No Prefect server responds at {api_url} ({error}). Start it, or unset PREFECT_API_URL."
        ) from None


@contextmanager
def start_temporary_server() -> Iterator[None]:
    """Use the server at PREFECT_API_URL for one command's flows, or else start one whose files are deleted on exit."""
    apply_default_settings()
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    if api_url := get_configured_api_url():
        check_server_health(api_url)
        yield
        return
    with _start_server(Path(tempfile.mkdtemp(prefix="wikilinker-")), 0, "temporary", _TEMPORARY_SERVER_SETTINGS):
        try:
            yield
        finally:
            if "prefect" in sys.modules:  # Otherwise pending events would log errors at exit.
                from prefect.events.worker import EventsWorker

                EventsWorker.drain_all(timeout=5)


@contextmanager
def start_persistent_server(directory: Path, port: int) -> Iterator[str]:
    """Use the server at PREFECT_API_URL, or else start one with a UI and a database in `directory`. Yield its URL."""
    apply_default_settings()
    if api_url := get_configured_api_url():
        check_server_health(api_url)
        yield api_url.rstrip("/").removesuffix("/api")
        return
    settings = {
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(directory / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",
        _RUN_RETENTION_SETTING: os.environ.get(_RUN_RETENTION_SETTING, f"{RUN_RETENTION.total_seconds():.0f}"),
        # Any page in the user's browser can connect to loopback, and a flow run executes code. So allow only the UI.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://127.0.0.1:{port},http://localhost:{port}",
    }
    with _start_server(directory, port, "persistent", settings) as url:
        check_server_health(f"{url}/api", _STARTUP_TIMEOUT_SECONDS)
        yield url
