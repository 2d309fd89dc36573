"""Helpers that run `wikilinker schedule`, and use its server's API and UI."""

import os
import re
import signal
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx
import psutil
from helpers import WIKILINKER, find_free_port, get_environment_without_prefect, start_process, wait_until

from wikilinker.config import STAGES

EVERYDAY_FLOWS = {"build", "refresh", "train", "evaluate", "link", "rollback", "resume"}
DEPLOYMENT_COUNT = len(STAGES) + len(EVERYDAY_FLOWS)
# No run becomes due during a test, which starts the next one itself.
DISTANT_CRON = f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"
EDITED_CRON = f"5 {(datetime.now(UTC).hour + 12) % 24} * * *"
_TERMINAL_STATES = {"COMPLETED", "FAILED", "CRASHED", "CANCELLED"}
_POLL_SECONDS = 0.3


class Server:
    """A client of the server that `schedule` starts. It does not retry, so a 503 fails the test."""

    def __init__(self, api):
        self.api = api

    def get_json(self, path):
        return self.api.get(path).raise_for_status().json()

    def post_json(self, path, body):
        return self.api.post(path, json=body).raise_for_status().json()

    def get_deployment(self, flow_name, name="wikilinker"):
        return self.get_json(f"/deployments/name/{flow_name}/{name}")

    def count_deployments_polled_since(self, start_time):
        return sum(
            deployment["status"] == "READY" and datetime.fromisoformat(deployment["last_polled"]) > start_time
            for deployment in self.post_json("/deployments/filter", {})
        )

    def create_run(self, deployment, **fields):
        return self.post_json(f"/deployments/{deployment['id']}/create_flow_run", fields)["id"]

    def start_next_scheduled_run(self, deployment):
        """Make the next run that the scheduler has created due now, and return its id."""
        run_filter = {"deployment_id": {"any_": [deployment["id"]]}, "state": {"name": {"any_": ["Scheduled"]}}}
        query = {"flow_runs": run_filter, "sort": "EXPECTED_START_TIME_ASC", "limit": 1}
        (run,) = wait_until(lambda: self.post_json("/flow_runs/filter", query), 90, interval_seconds=_POLL_SECONDS)
        assert run["auto_scheduled"]
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": datetime.now(UTC).isoformat()}}
        self.post_json(f"/flow_runs/{run['id']}/set_state", {"state": state, "force": True})
        return run["id"]

    def wait_for_run(self, run_id, state_types=_TERMINAL_STATES):
        """Return the flow run when its state has one of `state_types`."""

        def find_run():
            run = self.get_json(f"/flow_runs/{run_id}")
            return run if run["state_type"] in state_types else None

        return wait_until(find_run, interval_seconds=_POLL_SECONDS)

    def list_run_records(self, collection, run_id):
        return self.post_json(f"/{collection}/filter", {"flow_runs": {"id": {"any_": [run_id]}}})

    def wait_for_event(self, name):
        query = {"filter": {"event": {"name": [name]}}}
        return wait_until(lambda: self.post_json("/events/filter", query)["events"], interval_seconds=_POLL_SECONDS)[0]

    def open_page(self, browser, path):
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(90_000)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        page.goto(str(self.api.base_url.join(path)))
        return page


@contextmanager
def start_schedule_command(home, *options, stop_signal=signal.SIGINT, **variables):
    """Yield a `Server`. On exit, SIGINT goes to the process group, as Ctrl-C does, and SIGKILL only to the command."""
    port = find_free_port()
    command = [WIKILINKER, "schedule", "--home", home, "--port", port, *options]
    headers = {"Connection": "close"}  # The server closes a connection after a 503, and a reset would hide that status.
    start_time = datetime.now(UTC)
    environment = (
        get_environment_without_prefect() | {"PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2"} | variables
    )
    with (
        start_process(*command, env=environment, preexec_fn=_restore_sigint) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api", timeout=120, headers=headers) as api,
    ):
        server = Server(api)
        wait_until(lambda: server.count_deployments_polled_since(start_time) == DEPLOYMENT_COUNT, interval_seconds=0.5)
        yield server
        descendants = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if stop_signal == signal.SIGINT else os.kill)(process.pid, stop_signal)
        process.wait(60)
        wait_until(lambda: not any(map(_is_running, descendants)), timeout_seconds=30)


def _restore_sigint():
    """A shell starts background jobs with SIGINT ignored, which the command would inherit from pytest."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def _is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
