import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import psutil
import pytest
import rdflib
from helpers import SCRIPTS_DIRECTORY, WIKILINKER, find_free_port, refresh_home, run_cli, start_process, wait_until
from playwright.sync_api import expect
from wikis import BERGEN, add_daily_dump

from wikilinker.service.app import MAX_BODY_BYTES

NIF = rdflib.Namespace("http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#")
ITS = rdflib.Namespace("http://www.w3.org/2005/11/its/rdf#")

pytestmark = pytest.mark.xdist_group("service")  # One worker runs these tests, so they share one `client`.


@contextmanager
def start_service(home):
    port = find_free_port()
    with (
        start_process(WIKILINKER, "serve", "--home", home, "--port", port) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client,
    ):
        wait_until(lambda: client.get("/health").is_success)
        yield client, process


@pytest.fixture(scope="module")
def client(shared_home):
    with start_service(shared_home) as (client, _):
        yield client


def test_link_endpoint_accepts_document_or_batch(client, linker):
    document = {"id": "a", "text": "Al Gore flew to Paris."}
    expected = linker.link(document["text"], top_k=1).to_dict() | {"id": "a"}
    assert client.post("/link?top_k=1", json=document).json() == expected
    valid, blank, invalid = client.post("/link?top_k=1", json=[document, {"text": " "}, {"id": 3}]).json()
    assert valid == expected
    assert blank["mentions"] == []
    assert invalid == {"id": 3, "error": "the field 'text' is missing or null"}
    person_links = client.post("/link?types=person", json=document).json()["mentions"]
    assert [link["title"] for link in person_links] == ["Al Gore"]


@pytest.mark.parametrize(
    ("path", "body", "expected_status", "cause"),
    [
        ("/link", b"{", 400, "not valid JSON"),
        ("/link", b"[" * 100_000, 400, "not valid JSON"),
        ("/link", b"\xff", 400, "UTF-8"),
        ("/link", b'{"text": "a", "mentions": [{"start": 0, "end": 9}]}', 422, "outside the text"),
        ("/link?top_k=-1", b'{"text": "a"}', 422, "top_k"),
        ("/link?types=dog", b'{"text": "a"}', 422, "not a type"),
        ("/nif", b"nonsense", 422, "Turtle"),
    ],
    ids=["truncated", "nested", "encoding", "span", "top_k", "types", "turtle"],
)
def test_invalid_request_error_names_cause(client, path, body, expected_status, cause):
    response = client.post(path, content=body)
    assert response.status_code == expected_status
    assert cause in response.json()["detail"]


def test_oversized_request_is_rejected(client):
    response = client.post("/link", content=b" " * (MAX_BODY_BYTES + 1))
    assert response.status_code == 413
    assert "limit" in response.json()["detail"]


def test_health_endpoint_reports_snapshot(client, linker):
    expected = {"status": "ok", "snapshot": linker.snapshot, "data_reaches": "2026-12-01", "problem": None}
    assert client.get("/health").json() == expected


def test_concept_endpoint_resolves_redirects(client):
    assert client.get("/concept", params={"title": "lutetia"}).json()["summary"] == "Paris is the capital of France."
    assert client.get("/concept", params={"title": "Atlantis"}).status_code == 404


@pytest.mark.parametrize("has_mention", [True, False])
def test_nif_endpoint_links_given_or_detected_mentions(client, has_mention):
    context = "<http://a.example/0#char=0,13>"
    turtle = f'@prefix nif: <{NIF}> . {context} a nif:Context ; nif:isString "😀 Rome, Oslo."@en .'
    expected = [(2, 6, "http://dbpedia.org/resource/Rome")]
    if has_mention:
        turtle += f'<http://a.example/0#m> nif:referenceContext {context} ; nif:beginIndex "2" ; nif:endIndex 6 .'
    else:
        expected.append((8, 12, "http://dbpedia.org/resource/Oslo"))
    response = client.post("/nif", content=turtle, headers={"Content-Type": "application/x-turtle; charset=UTF-8"})
    graph = rdflib.Graph().parse(data=response.text, format="turtle")
    phrases = [
        (int(graph.value(node, NIF.beginIndex)), int(graph.value(node, NIF.endIndex)), str(reference))
        for node in graph.subjects(NIF.referenceContext, rdflib.URIRef(context.strip("<>")))
        for reference in graph.objects(node, ITS.taIdentRef)
    ]
    assert sorted(phrases) == expected


def test_schemathesis_finds_no_server_error(client, tmp_path):
    options = ["--checks", "not_a_server_error", "--max-examples", "60", "--seed", "1"]
    command = [SCRIPTS_DIRECTORY / "schemathesis", "run", f"{client.base_url}/openapi.json", *options]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout


def test_no_request_fails_during_publish_and_rollback(home, site):
    stop_event = threading.Event()
    with start_service(home) as (client, process), ThreadPoolExecutor(8) as pool:

        def send_requests():
            document = {"text": "Bergen", "mentions": [{"start": 0, "end": 6}]}
            answers = set()
            while not stop_event.wait(0.05):
                result = client.post("/link", json=document).raise_for_status().json()
                answers.add((result["snapshot"], result["mentions"][0]["title"]))
            return answers

        def get_served_snapshot_id():
            return client.get("/health").json()["snapshot"]

        def is_memory_mapped(snapshot_id):
            return any(snapshot_id in region.path for region in psutil.Process(process.pid).memory_maps())

        first_id = get_served_snapshot_id()
        futures = [pool.submit(send_requests) for _ in range(8)]
        try:
            add_daily_dump(site, "20261202", [BERGEN])
            second_id = refresh_home(home)
            wait_until(lambda: get_served_snapshot_id() == second_id)
            run_cli("rollback", "--home", home)
            wait_until(lambda: get_served_snapshot_id() == first_id)
        finally:
            stop_event.set()
        assert set().union(*(future.result() for future in futures)) == {(first_id, None), (second_id, "Bergen")}
        wait_until(lambda: not is_memory_mapped(second_id), timeout_seconds=20)


def test_page_works_by_keyboard_on_narrow_screen(client, browser):
    page = browser.new_page(viewport={"width": 360, "height": 640})
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(str(client.base_url))
    page.keyboard.press("Tab")
    page.keyboard.insert_text("😀 <i>x</i> In Paris, a rodeo from Texas met Zed Quux.")
    page.keyboard.press("Control+Enter")
    mentions = page.locator(".text .mention")
    expect(mentions).to_have_text(["Paris", "Texas", "Zed Quux"], timeout=120_000)
    expect(page.locator(".text .nil")).to_have_text(["Zed Quux"])
    expect(page.locator(".text")).to_contain_text("<i>x</i>")
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    for expected_text in ("Paris is a town in Texas", "Coherence", "Prior"):
        expect(page.locator("#details")).to_contain_text(expected_text)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator("#threshold").press("End")
    expect(mentions.first).to_have_class("mention below-threshold")
    assert all(url.startswith(str(client.base_url)) for url in requested_urls)
