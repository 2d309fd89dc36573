"""Time wikilinker and its peers in one run. Usage: peers.py [build] [link] [serve] [other]"""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import psutil
from harness import (
    NEWS_CORPORA,
    SHARED_DIRECTORY,
    WIKILINKER,
    WORK_DIRECTORY,
    YAGO,
    ensure_combined_dump,
    get_daily_dump,
    measure_command,
    print_header,
    print_row,
    read_corpora,
    reset_directory,
    write_documents,
)

from wikilinker import Linker
from wikilinker.linking.custom_matching import CustomMatcher
from wikilinker.linking.detection.detector import MentionDetector
from wikilinker.text.cleaning import clean_text
from wikilinker.text.pipelines import locate

HOME = WORK_DIRECTORY / "home"
SPACY_MODEL = "en_core_web_sm"
# Arguments: the model, a JSON-lines file, and optionally a home for the wikilinker component.
SPACY_SCRIPT = """
import json, sys, spacy
nlp = spacy.load(sys.argv[1])
if len(sys.argv) > 3:
    nlp.add_pipe("wikilinker", config={"home": sys.argv[3]})
for doc in nlp.pipe(json.loads(line)["text"] for line in open(sys.argv[2])):
    pass
"""
WORDS_PER_REQUEST = 200
CLIENT_COUNT = 8
WARM_UP_SECONDS = 15
LOAD_SECONDS = 60.0


def print_comparison(workload, seconds, peer_name, peer_seconds, target=""):
    print_row(workload, seconds, peer_name, peer_seconds, f"{peer_seconds / seconds:.2f}×", target)


def print_measurement(workload, value, target=""):
    print_row(workload, value, "", "", "", target)


def install_peers():
    """Return the scripts directory of a separate environment, on a Python for which wikipedia2vec has a wheel."""
    scripts_directory = WORK_DIRECTORY / "peers" / "bin"
    if not scripts_directory.exists():
        uv = WIKILINKER.with_name("uv")
        packages = ["wikiextractor==3.1.0", "wikipedia2vec==2.0.0"]
        measure_command(uv, "venv", "--python", ">=3.10,<3.13", scripts_directory.parent)
        measure_command(uv, "pip", "install", "--compile-bytecode", "--python", scripts_directory / "python", *packages)
    return scripts_directory


def time_wikiextractor(dump, output_directory):
    options = ["--json", "--links", "--no-templates", "--processes", 2, "-o", output_directory / "text"]
    return measure_command(install_peers() / "wikiextractor", *options, dump).seconds


def time_wikipedia2vec(dump, output_directory):
    database = output_directory / "db"
    dictionary = output_directory / "dictionary"
    steps = [
        ("build-dump-db", dump, database),
        ("build-dictionary", database, dictionary),
        ("build-link-graph", database, dictionary, output_directory / "graph"),
        ("build-mention-db", database, dictionary, output_directory / "mentions"),
    ]
    return sum(measure_command(install_peers() / "wikipedia2vec", *step, "--pool-size", 2).seconds for step in steps)


def run_build_benchmarks():
    dump = ensure_combined_dump("sample")
    output_directory = reset_directory("peer-output")
    output_directory.mkdir()
    wikiextractor_seconds = time_wikiextractor(dump, output_directory)
    wikipedia2vec_seconds = time_wikipedia2vec(dump, output_directory)

    def measure_build(*options):
        return measure_command(WIKILINKER, "build", "--dump", dump, "--home", reset_directory(HOME.name), *options)

    statistics_seconds = measure_build("--until", "statistics").seconds
    print_comparison("`build --until statistics`", statistics_seconds, "wikiextractor", wikiextractor_seconds, "2×")
    print_comparison("`build --until statistics`", statistics_seconds, "wikipedia2vec", wikipedia2vec_seconds, "8×")
    full_build = measure_build("--yago", YAGO)
    workload = f"Full build, in {full_build.peak_gigabytes:.1f} GB"
    print_comparison(workload, full_build.seconds, "wikipedia2vec", wikipedia2vec_seconds, "1×")
    for index in (0, 1):
        refresh = measure_command(WIKILINKER, "refresh", "--dump", get_daily_dump(index), "--home", HOME)
        print_comparison(f"Refresh, day {index + 1}", refresh.seconds, "full build", full_build.seconds, "10×")


def time_link(path, worker_count=1):
    options = ["--workers", worker_count] if worker_count > 1 else []
    return measure_command(WIKILINKER, "link", path, "--home", HOME, *options, core_count=worker_count).seconds


def time_spacy(path, *component_home):
    command = [sys.executable, "-c", SPACY_SCRIPT, locate(SPACY_MODEL), path, *component_home]
    return measure_command(*command, core_count=1).seconds


def concatenate_documents(documents):
    text = ""
    mentions = []
    for document in documents:
        offset = len(text)
        mentions += [{"start": span["start"] + offset, "end": span["end"] + offset} for span in document["mentions"]]
        text += document["text"] + "\n\n"
    return {"text": text, "mentions": mentions}


def measure_detection(texts):
    """Return the words per second of cleaning and detection alone, after a warm-up."""
    artifacts = Linker.open(HOME).artifacts
    detector = MentionDetector(artifacts, CustomMatcher(artifacts))
    detector.find_mentions([clean_text(texts[0])], include_concepts=False)
    start_time = time.process_time()
    detector.find_mentions(list(map(clean_text, texts)), include_concepts=False)
    return sum(len(text.split()) for text in texts) / (time.process_time() - start_time)


def run_link_benchmarks():
    """Time complete commands on one core, including the start-up of both systems."""
    news = read_corpora(*NEWS_CORPORA)
    documents_by_workload = {
        "news": news * 5,
        "posts": read_corpora("tweeki", "reddit-posts") * 10,
        "2 MB": [concatenate_documents(news * 9)],
    }
    for workload, documents in documents_by_workload.items():
        raw_path = write_documents("raw", documents)
        mentions_path = write_documents("mentions", documents, include_mentions=True)
        # spaCy rejects a text of 2 MB, so it gets the same text as separate documents.
        spacy_seconds = time_spacy(write_documents("separate", news * 9) if workload == "2 MB" else raw_path)
        print_comparison(f"Raw text, {workload}", time_link(raw_path), SPACY_MODEL, spacy_seconds, "4×")
        print_comparison(f"Given mentions, {workload}", time_link(mentions_path), SPACY_MODEL, spacy_seconds, "4×")
        if workload == "news":
            print_comparison("spaCy with the component, news", time_spacy(raw_path, HOME), SPACY_MODEL, spacy_seconds)
    words_per_second = measure_detection([document["text"] for document in news])
    print_measurement("Finding mentions in news, words/s", words_per_second, "150,000")
    path = write_documents("raw", news * 20)
    print_comparison("`link --workers 2`", time_link(path, worker_count=2), "one worker", time_link(path), "1.7×")
    cold_start = measure_command(WIKILINKER, "link", "--text", "Gore flew to Paris.", "--home", HOME)
    print_measurement(f"`link --text`, in {cold_start.peak_gigabytes:.2f} GB", cold_start.seconds, "5 s, 1 GB")


def time_request(client, text):
    start_time = time.monotonic()
    client.post("/link", json={"text": text}).raise_for_status()
    return time.monotonic() - start_time


def measure_p95_milliseconds(client, texts):
    return 1000 * np.percentile([time_request(client, text) for text in texts], 95)


def generate_load(client, texts, duration_seconds):
    """Send requests for `duration_seconds`, and return their count."""
    deadline = time.monotonic() + duration_seconds
    request_count = 0
    while time.monotonic() < deadline:
        request_count += 1
        time_request(client, texts[request_count % len(texts)])
    return request_count


def measure_service(server, client):
    words = concatenate_documents(read_corpora(*NEWS_CORPORA))["text"].split(" ")
    starts = range(0, len(words) - WORDS_PER_REQUEST, WORDS_PER_REQUEST)
    texts = [" ".join(words[start : start + WORDS_PER_REQUEST]) for start in starts]
    workload = f"`POST /link`, {WORDS_PER_REQUEST} words, 95th percentile in ms"
    print_measurement(workload, measure_p95_milliseconds(client, texts), "100 ms")
    with ThreadPoolExecutor(CLIENT_COUNT + 1) as pool:
        large_request = pool.submit(time_request, client, " ".join(words * 9))
        time.sleep(1)
        print_measurement("The same during a 2 MB request", measure_p95_milliseconds(client, texts[:40]))
        large_request.result()

        def start_clients(duration_seconds):
            return [pool.submit(generate_load, client, texts, duration_seconds) for _ in range(CLIENT_COUNT)]

        for future in start_clients(WARM_UP_SECONDS):
            future.result()
        initial_bytes = server.memory_info().rss
        futures = start_clients(LOAD_SECONDS)
        for arguments in (["rollback"], ["refresh", "--force", "--dump", get_daily_dump(1)]):
            time.sleep(5)
            measure_command(WIKILINKER, *arguments, "--home", HOME)
        request_count = sum(future.result() for future in futures)
    memory = f"{initial_bytes / 1e9:.2f} GB, then {server.memory_info().rss / 1e9:.2f} GB"
    summary = f"{request_count} requests, none failed; {memory}"
    print_measurement(f"{CLIENT_COUNT} clients during a rollback and a publish: {summary}", LOAD_SECONDS)


def run_service_benchmarks():
    server = psutil.Popen([WIKILINKER, "serve", "--home", HOME, "--port", "0"], stderr=subprocess.PIPE, text=True)
    try:
        url = re.search(r"http://[\d.]+:\d+", server.stderr.readline())[0]
        with httpx.Client(base_url=url, timeout=300) as client:
            measure_service(server, client)
    finally:
        server.kill()


def run_other_benchmarks():
    inbox = reset_directory("inbox")
    outbox = reset_directory("outbox")
    write_documents("inbox/news", read_corpora(*NEWS_CORPORA) * 5)
    flow_run = measure_command(WIKILINKER, "link-inbox", inbox, outbox, "--home", HOME, "--settle-seconds", 0)
    print_comparison("The linking flow, news", flow_run.seconds, "`link --workers 2`", time_link(inbox, worker_count=2))
    evaluation = measure_command(WIKILINKER, "evaluate", *SHARED_DIRECTORY.glob("data/benchmarks/*"), "--home", HOME)
    print_measurement("`evaluate`, all seven corpora", evaluation.seconds)
    for table in ("articles", "concepts", "anchors"):
        print_measurement(f"`export {table}`", measure_command(WIKILINKER, "export", table, "--home", HOME).seconds)


BENCHMARKS = {
    "build": run_build_benchmarks,
    "link": run_link_benchmarks,
    "serve": run_service_benchmarks,
    "other": run_other_benchmarks,
}

if __name__ == "__main__":
    print_header("Workload", "wikilinker, s", "Peer", "Peer's time, s", "Speed-up", "Target")
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
