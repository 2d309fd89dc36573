"""The states, messages and artifacts of flow runs."""

import threading
from dataclasses import replace

import pytest
from helpers import get_snapshot_id, read_table_artifacts, refresh_home, wait_until
from prefect import flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from wikis import BERGEN, PAGES, add_daily_dump, add_full_dump

from wikilinker import WikilinkerError, flows
from wikilinker.config import InboxConfig
from wikilinker.errors import RejectionError
from wikilinker.planning import plans
from wikilinker.snapshots.home import PAUSE_MESSAGE, Home
from wikilinker.sources.download import TransientError
from wikilinker.tasks.decorators import create_stage_task


def test_finished_refresh_reports_page_changes(home, site, caplog):
    add_full_dump(site, "20261202", [replace(PAGES[0], revision=99), *PAGES[1:12], *PAGES[13:], BERGEN])
    artifacts = read_table_artifacts(flows.refresh(str(home), return_state=True))
    assert artifacts.keys() >= {"gate", "changes", "stage-times", "snapshots"}
    assert [tuple(row.values()) for row in artifacts["changes"][:3]] == [
        ("pages added", 1, "Bergen"),
        ("pages edited", 1, "Paris"),
        ("pages removed", 1, "Sun"),
    ]
    assert "pages: 1 added (such as Bergen), 1 edited (such as Paris), 1 removed (such as Sun)" in caplog.text
    assert [row["Snapshot"] for row in artifacts["snapshots"]] == Home(home).list_snapshot_ids()


def test_rejected_refresh_has_cause_as_message_and_runs_stages_once(home, site, caplog):
    add_full_dump(site, "20261202", PAGES[::2])
    state = flows.refresh(str(home), return_state=True)
    assert (state.name, state.is_failed()) == ("Rejected", True)
    assert state.message.startswith("The gate rejected")
    with pytest.raises(RejectionError, match="articles fell from 13 to 7"):
        state.result()
    assert read_table_artifacts(state)["changes"][2]["Count"] == 8
    assert len({record.created for record in caplog.records if record.message.startswith("extract:")}) == 1
    assert "Traceback" not in caplog.text


def test_submitted_stage_task_raises_its_error():
    @create_stage_task
    def fail_stage():
        raise WikilinkerError("The cause.")

    with pytest.raises(WikilinkerError, match="The cause"):
        flow(lambda: fail_stage.submit().result(), name="submitting")()


def test_planning_retries_transient_error(home, monkeypatch):
    errors = [TransientError("HTTP 503.")]
    create_refresh_plan = plans.create_refresh_plan

    def fail_once(*arguments):
        if errors:
            raise errors.pop()
        return create_refresh_plan(*arguments)

    monkeypatch.setattr(plans, "create_refresh_plan", fail_once)
    assert (refresh_home(home), errors) == (get_snapshot_id(home), [])


def test_scheduled_runs_name_the_pause(home, site):
    add_daily_dump(site, "20261202", [BERGEN])
    refresh_home(home)
    flows.rollback(str(home))
    for state in (
        flows.refresh(str(home), scheduled=True, max_age_days=1e6, return_state=True),
        flows.train(str(home), scheduled=True, return_state=True),
    ):
        assert (state.name, state.message) == ("PublishingPaused", PAUSE_MESSAGE)
    with pytest.raises(WikilinkerError, match=r"days old.*paused since a rollback"):
        refresh_home(home, scheduled=True, max_age_days=1)


def test_scheduled_runs_wait_for_first_build(tmp_path):
    for scheduled_flow in (flows.refresh, flows.train):
        state = scheduled_flow(str(tmp_path), scheduled=True, return_state=True)
        assert (state.name, state.is_completed()) == ("WaitingForBuild", True)


def test_scheduled_refresh_queues_behind_another_writer(home, site, caplog):
    add_daily_dump(site, "20261202", [BERGEN])
    first_id = get_snapshot_id(home)
    is_locked = threading.Event()

    def hold_lock():
        with Home(home).acquire_write_lock():
            is_locked.set()
            wait_until(lambda: "queued" in caplog.text, timeout_seconds=30)

    threading.Thread(target=hold_lock).start()
    is_locked.wait()
    assert refresh_home(home, scheduled=True, max_age_days=1e6) != first_id
    assert "queued" in caplog.text


def test_link_run_with_invalid_documents_has_own_state_and_artifact(shared_home, tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/a.jsonl").write_text('{"id": "valid", "text": "Oslo"}\n{"id": "invalid"}\n')
    paths = map(str, (tmp_path / "inbox", tmp_path / "outbox", shared_home))
    state = flows.link_inbox(*paths, InboxConfig(settle_seconds=0), return_state=True)
    assert (state.name, state.result()["rejected"]) == ("CompletedWithRejects", 1)
    expected_row = {"File": "a.jsonl", "Id": "invalid", "Error": "the field 'text' is missing or null"}
    assert read_table_artifacts(state)["rejects"] == [expected_row]


def test_subflow_records_its_parameters(home, site):
    add_daily_dump(site, "20261202", [BERGEN]).write_bytes(b"BZh9")
    add_daily_dump(site, "20261203", [BERGEN])
    state = flows.refresh(str(home), return_state=True)
    with get_client(sync_client=True) as client:
        is_subflow = FlowRunFilter(parent_flow_run_id={"any_": [state.state_details.flow_run_id]})
        subflow_runs = client.read_flow_runs(flow_run_filter=is_subflow, sort="EXPECTED_START_TIME_ASC")
    assert [(run.state_name, run.parameters["plan"]["runs"][0]["day"]) for run in subflow_runs] == [
        ("Failed", "2026-12-02"),
        ("Completed", "2026-12-03"),
    ]
