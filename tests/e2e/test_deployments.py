"""The deployments, through the API and the UI of one shared server."""

import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from deployment_helpers import DEPLOYMENT_COUNT, DISTANT_CRON, EDITED_CRON, EVERYDAY_FLOWS, start_schedule_command
from helpers import (
    SCRIPTS_DIRECTORY,
    copy_home,
    format_json_lines,
    get_environment_without_prefect,
    get_snapshot_id,
    parse_json_lines,
    run_cli,
    start_process,
    wait_until,
)
from playwright.sync_api import expect
from wikis import BERGEN, PAGES, Page, add_daily_dump, add_full_dump

from wikilinker.snapshots.home import Home

pytestmark = pytest.mark.xdist_group("server")

NO_SCHEDULES = ["--refresh-cron", "none", "--train-cron", "none"]
MARKUP = "<b>bold</b> **strong** [link](x)"


@pytest.fixture(scope="module")
def served_directory(template_home, tmp_path_factory):
    """The directory with the server's `home`, `site`, `inbox` and `outbox`."""
    directory = tmp_path_factory.mktemp("server")
    add_full_dump(directory / "site", "20261201", PAGES)
    copy_home(template_home, directory / "home", directory / "site")
    (directory / "inbox").mkdir()
    return directory


@pytest.fixture(scope="module")
def server(served_directory):
    options = ["--inbox", served_directory / "inbox", "--outbox", served_directory / "outbox"]
    options += ["--id-field", "key", "--settle-seconds", 0]
    options += [f"--{flow_name}-cron={DISTANT_CRON}" for flow_name in ("refresh", "train", "link")]
    vacuum_interval = {"PREFECT_SERVER_SERVICES_DB_VACUUM_LOOP_SECONDS": "5"}
    with start_schedule_command(served_directory / "home", *options, **vacuum_interval) as server:
        yield server


def start_run_in_form(server, browser, flow_name, run_name):
    """Submit the deployment's run form without changing a parameter, and return the run when it has ended."""
    with server.open_page(browser, f"/deployments/deployment/{server.get_deployment(flow_name)['id']}/run") as page:
        page.get_by_text("The home directory.").wait_for()
        page.wait_for_load_state("networkidle")  # The form ignores Submit while it validates its initial values.
        page.get_by_role("textbox", name="Run Name").fill(run_name)
        with page.expect_response("**/create_flow_run") as response:
            page.get_by_role("button", name="Submit").click()
        run_id = response.value.json()["id"]
    return server.wait_for_run(run_id)


def edit_cron_in_dialog(server, browser, flow_name, cron):
    """Return the deployment after the edit."""
    with server.open_page(browser, f"/deployments/deployment/{server.get_deployment(flow_name)['id']}") as page:
        page.get_by_role("complementary").get_by_role("button", name="Open menu").click()
        page.get_by_role("menuitem", name="Edit").click()
        page.get_by_role("textbox", name="Value").fill(cron)
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("dialog")).to_be_hidden(timeout=60_000)
    return server.get_deployment(flow_name)


def test_deployments_are_tagged_and_described(server):
    for flow_name in (*EVERYDAY_FLOWS, "topics"):
        deployment = server.get_deployment(flow_name)
        assert sorted(deployment["tags"]) == [
            "everyday" if flow_name in EVERYDAY_FLOWS else "single-stage",
            "wikilinker",
        ]
        assert all(field.get("description") for field in deployment["parameter_openapi_schema"]["properties"].values())
    cross_origin_response = server.api.get("/health", headers={"Origin": "http://other.example"})
    assert "access-control-allow-origin" not in cross_origin_response.headers


def test_edited_schedule_keeps_home_and_settings(server, served_directory, browser):
    documents = [{"key": "valid", "text": "Oslo"}, {"key": MARKUP}]
    (served_directory / "inbox/a.jsonl").write_text(format_json_lines(documents))
    for flow_name in ("refresh", "train", "link"):
        deployment = edit_cron_in_dialog(server, browser, flow_name, EDITED_CRON)
        (schedule,) = deployment["schedules"]
        assert (schedule["schedule"]["cron"], schedule["parameters"]) == (EDITED_CRON, {})

    run = server.wait_for_run(server.start_next_scheduled_run(deployment))
    assert run["state_name"] == "CompletedWithRejects"
    (result_path,) = (served_directory / "outbox").glob("*.jsonl")
    (result,) = parse_json_lines(result_path.read_text())
    assert (result["id"], result["mentions"][0]["title"]) == ("valid", "Oslo")
    assert result["snapshot"] == get_snapshot_id(served_directory / "home")

    (rejects,) = [
        artifact for artifact in server.list_run_records("artifacts", run["id"]) if artifact["key"] == "rejects"
    ]
    with server.open_page(browser, f"/artifacts/artifact/{rejects['id']}") as page:
        expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible(timeout=30_000)


def test_refresh_rollback_and_resume_from_ui(server, served_directory, browser):
    home = served_directory / "home"
    first_id = get_snapshot_id(home)
    add_daily_dump(served_directory / "site", "20261202", [BERGEN, Page(51, "Draft:Larvik", "A port.", 101)])
    with server.open_page(browser, f"/deployments/deployment/{server.get_deployment('refresh')['id']}") as page:
        page.get_by_role("button", name="Run", exact=True).first.click()
        with page.expect_response("**/create_flow_run") as response:
            page.get_by_text("Quick run").click()
        run_id = response.value.json()["id"]
        page.get_by_text("View run").click()
        expect(page.get_by_text("Completed", exact=True).first).to_be_visible(timeout=180_000)
    assert server.wait_for_run(run_id)["state_name"] == "Completed"
    second_id = get_snapshot_id(home)
    assert server.wait_for_event("wikilinker.snapshot.published")["payload"]["snapshot"] == second_id != first_id
    artifact_keys = {artifact["key"] for artifact in server.list_run_records("artifacts", run_id)}
    assert artifact_keys >= {"gate", "changes", "dropped", "stage-times", "snapshots"}

    def read_task_states():
        return {
            run["name"].partition("-")[0]: run["state_name"] for run in server.list_run_records("task_runs", run_id)
        }

    wait_until(lambda: read_task_states().get("publish_snapshot") == "Completed", interval_seconds=0.5)
    states = read_task_states()
    completed_tasks = ["plan_refresh", "parse_dump_shard", "compute_link_statistics", "align_yago_types"]
    assert {states[name] for name in (*completed_tasks, "build_lucene_index", "train_lda")} == {"Completed"}
    assert states["resolve_custom_entities"] == "Cached"

    run = start_run_in_form(server, browser, "rollback", "undo {today}")
    assert (run["state_name"], run["name"]) == ("Completed", "undo {today}")
    assert (get_snapshot_id(home), Home(home).is_publishing_paused()) == (first_id, True)
    event = server.wait_for_event("wikilinker.snapshot.rolled-back")
    assert event["payload"] == {"snapshot": first_id, "replaced": second_id}
    assert start_run_in_form(server, browser, "resume", "resume")["state_name"] == "Completed"
    assert not Home(home).is_publishing_paused()


def test_build_form_uses_recorded_settings(server, served_directory, browser):
    run = start_run_in_form(server, browser, "build", "rebuild")
    assert (run["state_name"], run["state"]["message"]) == ("Completed", None)
    assert (run["parameters"]["until"], run["parameters"]["force"]) == ("publish", False)


def test_rejected_run_shows_cause_and_emits_event(server, home, site):
    add_full_dump(site, "20261202", PAGES[::2])
    run = server.wait_for_run(server.create_run(server.get_deployment("refresh"), parameters={"home": str(home)}))
    assert run["state_name"] == "Rejected"
    assert run["state"]["message"].startswith("The gate rejected")
    assert "articles fell" in server.wait_for_event("wikilinker.snapshot.rejected")["payload"]["failed_checks"]
    assert "Traceback" not in str(server.post_json("/logs/filter", {"logs": {"flow_run_id": {"any_": [run["id"]]}}}))


def test_null_parameters_keep_deployment_values_and_link_waits_for_build(server, served_directory, tmp_path):
    """A schedule that an earlier release's dialog saved has such nulls."""
    deployment = server.get_deployment("link")
    (served_directory / "inbox/b.jsonl").write_text(format_json_lines([{"key": "second", "text": "Rome"}]))
    run = server.wait_for_run(server.create_run(deployment, parameters={"home": None, "intake": None}))
    assert run["state_type"] == "COMPLETED"
    assert any('"id":"second"' in path.read_text() for path in (served_directory / "outbox").glob("*.jsonl"))

    schedule_path = f"/deployments/{deployment['id']}/schedules/{deployment['schedules'][0]['id']}"
    server.api.patch(schedule_path, json={"parameters": {"home": str(tmp_path)}}).raise_for_status()
    assert server.wait_for_run(server.start_next_scheduled_run(deployment))["state_name"] == "WaitingForBuild"
    server.api.patch(schedule_path, json={"parameters": {}}).raise_for_status()


def test_old_runs_are_pruned(server, served_directory):
    deployment = server.get_deployment("evaluate")
    state = {"type": "COMPLETED"}
    old_id, recent_id = (server.create_run(deployment, parameters={"corpora": []}, state=state) for _ in range(2))
    with closing(sqlite3.connect(served_directory / "home/prefect/prefect.db", timeout=60)) as database, database:
        for run_id, age_days in ((old_id, 15), (recent_id, 13)):
            query = "UPDATE flow_run SET end_time = datetime('now', ?) WHERE id = ?"
            database.execute(query, [f"-{age_days} days", run_id])
    wait_until(lambda: server.api.get(f"/flow_runs/{old_id}").status_code == 404, 90, interval_seconds=0.5)
    assert server.api.get(f"/flow_runs/{recent_id}").is_success


def test_process_worker_runs_deployments(server, home, site, tmp_path):
    add_daily_dump(site, "20261202", [BERGEN])
    first_id = get_snapshot_id(home)
    environment = get_environment_without_prefect() | {
        "PREFECT_API_URL": str(server.api.base_url).rstrip("/"),
        "PREFECT_HOME": str(tmp_path),
        "DO_NOT_TRACK": "1",
    }
    deploy_arguments = ["deploy", "--pool", "processes", "--home", home, "--name", "pooled", *NO_SCHEDULES]
    assert "no work pool" in run_cli(*deploy_arguments, env=environment, expected_status=1).stderr
    worker_command = [SCRIPTS_DIRECTORY / "prefect", "worker", "start", "--pool", "processes", "--type", "process"]
    with start_process(*worker_command, env=environment | {"PREFECT_WORKER_QUERY_SECONDS": "1"}, cwd=tmp_path):
        wait_until(lambda: server.post_json("/work_pools/filter", {}), interval_seconds=0.5)
        assert len(run_cli(*deploy_arguments, env=environment).stdout.split()) == DEPLOYMENT_COUNT
        for flow_name in ("refresh", "topics"):
            run_id = server.create_run(server.get_deployment(flow_name, "pooled"))
            assert server.wait_for_run(run_id)["state_type"] == "COMPLETED"
    assert get_snapshot_id(home) != first_id


def test_server_accepts_concurrent_writes_without_503(server):
    """SQLite fails a deferred transaction at once if it reads and then writes while another transaction writes."""
    deployment_id = server.get_deployment("evaluate")["id"]
    creation = {"parameters": {"corpora": []}, "state": {"type": "PENDING"}}  # A pending run is never started.
    completion = {"state": {"type": "COMPLETED"}, "force": True}

    def write_flow_run(index):
        response = server.api.post(f"/deployments/{deployment_id}/create_flow_run", json=creation)
        if not response.is_success:
            return [response]
        run_path = f"/flow_runs/{response.json()['id']}"
        return [
            response,
            server.api.post(f"{run_path}/set_state", json=completion),
            server.api.patch(f"{run_path}/labels", json={"index": index}),
        ]

    with ThreadPoolExecutor(12) as pool:
        responses = [response for run_responses in pool.map(write_flow_run, range(60)) for response in run_responses]
    assert Counter(response.status_code for response in responses if not response.is_success) == {}
