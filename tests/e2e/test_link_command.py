import csv
import gzip
import io
import json
import select
from subprocess import PIPE

from helpers import WIKILINKER, format_json_lines, parse_json_lines, run_cli, start_process
from playwright.sync_api import expect


def test_worker_processes_give_same_results_as_library(linker, shared_home):
    texts = [
        "The rodeo in Paris drew cattle from Dallas and all of Texas.",
        "",
        "The Seine flows through Paris, the capital of France.",
        "Al Gore met Zed Quux.",
    ] * 3
    lines = format_json_lines({"text": text} for text in texts).encode()
    rows = parse_json_lines(run_cli("link", "--home", shared_home, "--workers", 2, "-", stdin=lines).stdout)
    assert [row["mentions"] for row in rows] == [linker.link(text).to_dict()["mentions"] for text in texts]


def test_link_reads_directory_and_reports_each_invalid_document(shared_home, tmp_path):
    lines = [
        '\ufeff{"id": 7, "Text": "Oslo", "Mentions": [{"start": 0, "end": 4, "x": 1}]}',
        "",
        "{broken",
        '{"id": "b", "text": "a", "mentions": [{"start": 0, "end": 2}]}',
        '{"text": "\\ud800"}',
        '{"text": ""}',
    ]
    (tmp_path / "a.txt").write_bytes("\ufeff😀\r\nRome".encode())
    (tmp_path / "b.JSONL.gz").write_bytes(gzip.compress("\r\n".join(lines).encode()))
    (tmp_path / "c.txt").write_bytes("Rome".encode("utf-16"))
    rows = parse_json_lines(run_cli("link", tmp_path, "--home", shared_home, expected_status=1).stdout)
    text_file, valid_json, invalid_json, invalid_span, surrogate, empty_text, utf16_file = rows
    links = [(link["start"], link["end"], link["title"]) for link in text_file["mentions"] + valid_json["mentions"]]
    assert links == [(3, 7, "Rome"), (0, 4, "Oslo")]
    assert (valid_json["id"], invalid_span["id"]) == (7, "b")
    assert not any("error" in row for row in (text_file, valid_json, empty_text))
    assert "line 3" in invalid_json["error"]
    assert "outside the text" in invalid_span["error"]
    assert "error" in surrogate
    assert "UTF-8" in utf16_file["error"]


def test_output_formats_escape_document_text(shared_home):
    document = {"id": "@id", "text": "=1+1 </script>\x1b[2J", "mentions": [{"start": 0, "end": 18}]}

    def render_document(output_format):
        line = json.dumps(document).encode()
        return run_cli("link", "--home", shared_home, "--format", output_format, "-", stdin=line).stdout

    (row,) = csv.DictReader(io.StringIO(render_document("csv")))
    assert (row["id"], row["text"][:5]) == ("'@id", "'=1+1")
    assert "1 </script>" not in render_document("html")
    assert "\x1b" not in render_document("table")


def test_link_exits_without_error_when_stdout_is_closed(shared_home, tmp_path):
    path = tmp_path / "documents.jsonl"
    path.write_text(format_json_lines([{"text": "Oslo", "mentions": [{"start": 0, "end": 4}]}] * 5000))
    with start_process(WIKILINKER, "link", path, "--home", shared_home, stdout=PIPE, stderr=PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert [line for line in process.stderr if not line.startswith(b"link: ")] == []
        assert process.wait() == 0


def test_link_answers_each_stdin_line_before_next_is_sent(shared_home):
    with start_process(WIKILINKER, "link", "-", "--home", shared_home, stdin=PIPE, stdout=PIPE) as process:
        for name in ("Oslo", "Rome"):
            process.stdin.write(format_json_lines([{"text": name, "mentions": [{"start": 0, "end": 4}]}]).encode())
            process.stdin.flush()
            readable_files, _, _ = select.select([process.stdout], [], [], 180)
            assert readable_files
            assert json.loads(process.stdout.readline())["mentions"][0]["title"] == name


def test_html_output_is_interactive_without_server(shared_home, browser, tmp_path):
    result = run_cli("link", "--home", shared_home, "--format", "html", "--text", "😀\r\nRome </script>")
    (tmp_path / "linked.html").write_text(result.stdout)
    page = browser.new_page()
    page.goto((tmp_path / "linked.html").as_uri())
    page.get_by_role("button", name="Rome", exact=True).click()
    expect(page.locator("#details")).to_contain_text("Rome is an old city")
    expect(page.locator("#form")).to_be_hidden()
