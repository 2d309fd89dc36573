import signal

from deployment_helpers import DISTANT_CRON, EDITED_CRON, start_schedule_command
from helpers import get_article_titles, wait_until
from wikis import BERGEN, add_daily_dump

from wikilinker.snapshots.home import Home


def start_blocked_refresh(server):
    """Start a scheduled refresh, and return its id when it waits for the write lock that the test holds."""
    run_id = server.start_next_scheduled_run(server.get_deployment("refresh"))
    query = {"logs": {"flow_run_id": {"any_": [run_id]}}}
    wait_until(lambda: "queued" in str(server.post_json("/logs/filter", query)), interval_seconds=0.5)
    return run_id


def test_schedules_and_edits_survive_ctrl_c_and_sigkill_during_a_run(home, site, tmp_path):
    add_daily_dump(site, "20261202", [BERGEN])
    inbox_options = ["--inbox", tmp_path / "inbox", "--outbox", tmp_path / "outbox", "--id-field", "key"]
    crons = ["--refresh-cron", DISTANT_CRON, "--link-cron", DISTANT_CRON, "--train-cron", "none"]
    with Home(home).acquire_write_lock():
        with start_schedule_command(home, *inbox_options, *crons, "--max-age-days", 1e6) as server:
            interrupted_id = start_blocked_refresh(server)
            refresh = server.get_deployment("refresh")
            schedule_path = f"/deployments/{refresh['id']}/schedules/{refresh['schedules'][0]['id']}"
            server.api.patch(schedule_path, json={"schedule": {"cron": EDITED_CRON}}).raise_for_status()
            build_parameters = {"home": str(home), "recipe": {"keep_days": 90}}
            build_path = f"/deployments/{server.get_deployment('build')['id']}"
            server.api.patch(build_path, json={"parameters": build_parameters}).raise_for_status()
        with start_schedule_command(home, "--link-cron", "none", "--relink", stop_signal=signal.SIGKILL) as server:
            killed_id = start_blocked_refresh(server)

    with start_schedule_command(home) as server:
        for run_id in (interrupted_id, killed_id):
            assert server.get_json(f"/flow_runs/{run_id}")["state_name"] == "Crashed"
        refresh = server.get_deployment("refresh")
        assert server.wait_for_run(server.start_next_scheduled_run(refresh))["state_name"] == "Completed"
        assert "Bergen" in get_article_titles(home)

        (schedule,) = refresh["schedules"]
        assert (schedule["schedule"]["cron"], schedule["active"]) == (EDITED_CRON, True)
        assert server.get_deployment("build")["parameters"] == build_parameters
        link = server.get_deployment("link")
        assert link["schedules"] == []
        assert link["parameters"]["inbox"] == str(tmp_path / "inbox")
        assert link["parameters"]["intake"] == {"id_field": "key", "relink": True}
