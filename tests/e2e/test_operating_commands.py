import gzip
import json

import pyarrow.parquet as pq
import pytest
from helpers import (
    corrupt_file,
    format_json_lines,
    get_article_titles,
    get_modification_times,
    get_snapshot_id,
    open_snapshot,
    parse_json_lines,
    read_manifest,
    refresh_home,
    run_cli,
)
from wikis import BERGEN, PAGES, Page, add_daily_dump, add_full_dump

from wikilinker import WikilinkerError, flows
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.snapshot import get_status


def test_export_writes_same_rows_to_parquet_and_stdout(shared_home, tmp_path):
    run_cli("export", "articles", "--home", shared_home, "--output", tmp_path / "articles.parquet")
    printed_rows = parse_json_lines(run_cli("export", "articles", "--home", shared_home).stdout)
    assert pq.read_table(tmp_path / "articles.parquet").to_pylist() == printed_rows


def test_commands_report_empty_home(tmp_path):
    assert "wikilinker build" in run_cli("link", "--text", "Oslo", "--home", tmp_path, expected_status=1).stderr
    assert json.loads(run_cli("status", "--json", "--home", tmp_path).stdout)["current"] is None


def test_gap_is_reported_until_next_full_dump(home, site):
    add_daily_dump(site, "20261204", [BERGEN])
    assert "gap" in run_cli("refresh", "--home", home).stderr
    assert get_status(Home(home))["gaps"] == ["2026-12-02", "2026-12-03"]
    add_full_dump(site, "20261205", [*PAGES, BERGEN])
    refresh_home(home)
    assert get_status(Home(home))["gaps"] == []


def test_rollback_pauses_scheduled_publishing_until_resume(home, site):
    first_id = get_snapshot_id(home)
    assert "no snapshot older than" in run_cli("rollback", "--home", home, expected_status=1).stderr
    add_daily_dump(site, "20261202", [BERGEN])
    refresh_home(home)
    assert run_cli("rollback", "--home", home).stdout.strip() == first_id
    assert refresh_home(home, scheduled=True, max_age_days=1e6) == first_id
    assert flows.train(str(home), scheduled=True) == first_id
    run_cli("resume", "--home", home)
    add_daily_dump(site, "20261203", [Page(51, "Larvik", "A port.", 101)])
    with pytest.raises(WikilinkerError, match="as of 2026-12-03"):
        refresh_home(home, scheduled=True, max_age_days=1)
    assert {"Bergen", "Larvik"} & get_article_titles(home) == {"Larvik"}


def test_verify_names_corrupt_file(home):
    assert "are intact" in run_cli("verify", "--home", home).stdout
    corrupt_file(open_snapshot(home).path / "statistics/concepts.parquet")
    assert "statistics/concepts.parquet" in run_cli("verify", "--home", home, expected_status=1).stderr


def test_refresh_fails_while_write_lock_is_held(home):
    with Home(home).acquire_write_lock():
        assert "Another run" in run_cli("refresh", "--home", home, expected_status=1).stderr


def test_link_reads_only_snapshots_and_writes_nothing(shared_home, tmp_path):
    run_cli("sync", shared_home, tmp_path)
    (tmp_path / "writer.lock").unlink()
    modification_times = get_modification_times(tmp_path)
    assert '"title":"Oslo"' in run_cli("link", "--home", tmp_path, "--text", "We left Oslo.").stdout
    assert get_modification_times(tmp_path) == modification_times
    assert [path.name for path in tmp_path.iterdir()] == ["snapshots"]
    assert read_manifest(tmp_path)["spacy_model"] == {"name": "en_core_web_sm", "version": "3.8.0"}


def test_evaluate_scores_snapshot_and_its_predictions_equally(shared_home, tmp_path):
    documents = [
        {
            "id": 1,
            "text": "<b>Oslo</b> and Rome",
            "mentions": [{"start": 3, "end": 7, "title": "Texas"}, {"start": 16, "end": 20, "title": "Rome"}],
        },
        {"id": 2, "text": "Lutetia", "mentions": [{"start": 0, "end": 7, "title": "City_of_Light"}]},
    ]
    corpus_path = tmp_path / "news.jsonl.gz"
    corpus_path.write_bytes(gzip.compress(format_json_lines(documents).encode()))

    def evaluate_corpus(*options):
        return json.loads(run_cli("evaluate", corpus_path, "--home", shared_home, "--json", *options).stdout)["news"]

    snapshot_scores = evaluate_corpus("--report", tmp_path / "report.html")
    assert snapshot_scores["accuracy"] == pytest.approx(2 / 3)
    assert snapshot_scores["intervals"]["accuracy"] == [0.5, 1]
    report = (tmp_path / "report.html").read_text()
    assert "<svg" in report
    assert "&lt;b&gt;<mark>Oslo</mark>" in report

    (tmp_path / "predictions.jsonl").write_text(run_cli("link", corpus_path, "--home", shared_home).stdout)
    prediction_scores = evaluate_corpus("--predictions", tmp_path / "predictions.jsonl")
    for measure in ("accuracy", "bot_f1", "map", "kulkarni_f1", "b_cubed_plus_f1", "ece"):
        assert prediction_scores[measure] == snapshot_scores[measure], measure
