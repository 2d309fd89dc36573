import re
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, product

import pytest
import spacy
from helpers import find_spans, get_titles
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy import displacy

from wikilinker import Linker, Method, WikilinkerError, to_dataframe
from wikilinker.text.pipelines import locate

TEXAS_TEXT = "The rodeo in Paris drew cattle from Dallas and all of Texas."
FRANCE_TEXT = "The Seine flows through Paris, the capital of France."
COVERAGES = ("name", "type", "context", "topics")
BEST_FITS = ("none", "ngd", "topics", "cosine-ngd", "cosine")
METHODS = [
    Method(),
    Method(ranker="prior"),
    Method(ranker="completion"),
    Method(ranker="none"),
    Method(expansion=False),
    Method(syntax=True),
    Method.paper(expansion=False),
    Method.paper(ranker="none"),
    *(Method.paper(coverage=coverage, best_fit=best_fit) for coverage, best_fit in product(COVERAGES, BEST_FITS)),
]
FRAGMENTS = [
    "Paris", "New York", "University", "O’Brien", "The", "İ", "😀", "e\u0301", "北京", "AND", "title:*", "^1e-05",
    *" \t\n\r,.()\"\\~&'\0", " ", " ",
]  # fmt: skip


@st.composite
def generate_text_with_spans(draw):
    text = "".join(draw(st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=25)))
    offset_pairs = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True)
    return text, [tuple(sorted(draw(offset_pairs))) for _ in range(3)]


def detect_links(linker, text, **options):
    return [(link.start, link.end, link.title) for link in linker.link(text, **options).mentions]


@pytest.mark.parametrize("method", [Method(), Method(syntax=True)], ids=["default", "syntax"])
def test_context_disambiguates_name(shared_home, method):
    linker = Linker.open(shared_home, method=method)
    assert get_titles(linker.link(TEXAS_TEXT, find_spans(TEXAS_TEXT, "Paris", "Dallas", "Texas")))[0] == "Paris, Texas"
    assert get_titles(linker.link(FRANCE_TEXT, find_spans(FRANCE_TEXT, "Paris", "Seine", "France")))[0] == "Paris"


@pytest.mark.parametrize("method", METHODS, ids=lambda method: "-".join(map(str, method.model_dump().values())))
def test_each_method_links_concept_and_nil(shared_home, method):
    text = "Oslo, not Qwfpx or !"
    result = Linker.open(shared_home, method=method).link(text, find_spans(text, "Oslo", "Qwfpx", "!"), headline="Cold")
    assert get_titles(result) == ["Oslo", None, None]
    assert all(0 <= link.confidence <= 1 for link in result.mentions)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Oslo is cold.\tWe left Oslo.", [(0, 4, "Oslo"), (22, 26, "Oslo")]),
        ("😀\r\nRome", [(3, 7, "Rome")]),
        ("İzmir and Rome", [(0, 5, "İzmir"), (10, 14, "Rome")]),
        ("She studied at New York University.", [(15, 34, "New York University")]),
        ("We met O'Brien and O’Brien's dog.", [(7, 14, "Conan O'Brien"), (19, 26, "Conan O'Brien")]),
        ("He left AT&T for St. Louis.", [(8, 12, "AT&T"), (17, 26, "St. Louis")]),
        ("He ate at McDonald's in New\nYork.", [(10, 20, "McDonald's"), (24, 32, "New York")]),
        ("marie curie", [(0, 11, "Marie Curie")]),
        ("MARIE CURIE", [(0, 11, "Marie Curie")]),
        ("Al Gore spoke. Then Gore left.", [(0, 7, "Al Gore"), (20, 24, "Al Gore")]),
        ("", []),
        (" \n", []),
    ],
)
def test_mentions_are_detected_with_exact_offsets(linker, text, expected):
    assert detect_links(linker, text) == expected


def test_link_has_all_output_fields(linker):
    paris, company = linker.link("LUTETIA, AT&T", [(0, 7), (9, 13)], top_k=1).to_dict()["mentions"]
    assert paris == {
        "start": 0,
        "end": 7,
        "text": "LUTETIA",
        "title": "Paris",
        "url": "https://en.wikipedia.org/wiki/Paris",
        "page_id": 1,
        "wikidata": "Q90",
        "type": "location",
        "confidence": paris["confidence"],
        "nil_cluster": None,
        "candidates": [{"title": "Paris", "score": paris["confidence"]}],
        "id": None,
        "overridden": False,
    }
    assert (company["url"], company["page_id"]) == ("https://en.wikipedia.org/wiki/AT%26T", None)


def test_each_given_span_gets_one_link(linker):
    text = "New York University"
    spans = [(0, 19), (0, 8), (0, 19)]
    assert get_titles(linker.link(text, spans)) == ["New York University", "New York", "New York University"]
    assert get_titles(linker.link(text, spans, min_confidence=1)) == [None] * 3
    assert linker.link(text, []).mentions == []


@pytest.mark.parametrize("span", [(0, 20), (3, 3), (-1, 2)])
def test_invalid_span_raises_error(linker, span):
    with pytest.raises(WikilinkerError):
        linker.link("New York University", [span])


def test_options_select_mentions(linker):
    text = "Marie Curie sat on the bank in Paris."
    assert "Bank (geography)" in get_titles(linker.link(text, find="concepts"))
    assert get_titles(linker.link(text, types=["PER"])) == ["Marie Curie"]
    assert detect_links(linker, text, top_k=0) == detect_links(linker, text, top_k=20)


def test_explain_adds_summary_and_reasons(linker):
    town, capital, *_ = linker.link(TEXAS_TEXT, explain=True).mentions[0].candidates
    assert town.summary == "Paris is a town in Texas, near Dallas."
    assert list(town.reasons) == ["prior", "coherence", "context", "type"]
    assert town.reasons["coherence"] > capital.reasons["coherence"]
    assert town.reasons["prior"] < capital.reasons["prior"]


def test_nil_cluster_is_derived_from_expanded_name(linker):
    text = "Zed Quux met Ann Blorp. Quux left."
    full_name, other_name, surname = linker.link(text, [(0, 8), (13, 22), (24, 28)]).mentions
    (in_other_document,) = linker.link("Ask ZED QUUX", [(4, 12)]).mentions
    assert full_name.nil_cluster == surname.nil_cluster == in_other_document.nil_cluster != other_name.nil_cluster


@pytest.mark.parametrize("method", [Method(), Method.paper()], ids=["default", "paper"])
@settings(max_examples=100)
@given(text_with_spans=generate_text_with_spans())
def test_offsets_are_valid_for_arbitrary_text(shared_home, method, text_with_spans):
    text, spans = text_with_spans
    linker = Linker.open(shared_home, method=method)
    links = linker.link(text, find="concepts").mentions
    assert all(link.text == text[link.start : link.end] == link.text.strip() for link in links)
    assert all(previous.end <= following.start for previous, following in pairwise(links))
    assert [(link.start, link.end) for link in linker.link(text, spans).mentions] == spans


def test_long_document_is_linked_completely(linker):
    text = " ".join(f"Qz{index}" for index in range(3000)) + " Oslo"
    spans = [word.span() for word in re.finditer(r"\w+", text)]
    assert get_titles(linker.link(text, spans)) == [None] * 3000 + ["Oslo"]
    text = "We left Rome at dawn. " * 1500
    assert detect_links(linker, text) == [(*match.span(), "Rome") for match in re.finditer("Rome", text)]


@settings(max_examples=50)
@given(st.lists(generate_text_with_spans(), min_size=2, max_size=4))
def test_detected_links_are_independent_of_batch(linker, texts_with_spans):
    texts = [text for text, _ in texts_with_spans]
    assert linker.link_many(texts) == list(map(linker.link, texts))


def test_threads_and_batches_give_same_results(linker):
    texts = [TEXAS_TEXT, "", FRANCE_TEXT, "Al Gore met Zed Quux."] * 3
    expected = [linker.link(text) for text in texts]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(linker.link, texts)) == expected
    assert linker.link_many(texts) == expected


def test_dataframe_has_one_row_per_mention(linker):
    results = linker.link_many([TEXAS_TEXT, "", FRANCE_TEXT])
    assert list(to_dataframe(results)["title"]) == get_titles(results[0]) + get_titles(results[2])


@pytest.mark.parametrize("method", [{}, {"syntax": True}], ids=["default", "syntax"])
def test_spacy_component_sets_entity_attributes(shared_home, method):
    nlp = spacy.load(locate("en_core_web_sm"))
    nlp.add_pipe("wikilinker", config={"home": str(shared_home), "method": method})
    doc = nlp("Al Gore flew to Rome on Monday.")
    entities = [(entity.text, entity.kb_id_, entity._.page_id) for entity in doc.ents]
    assert entities == [("Al Gore", "Al Gore", 8), ("Rome", "Rome", 10), ("Monday", "", None)]
    piped_docs = nlp.pipe(["", "We left Oslo.", doc.text], batch_size=2)
    piped_titles = [[entity.kb_id_ for entity in piped_doc.ents] for piped_doc in piped_docs]
    assert piped_titles == [[], ["Oslo"], ["Al Gore", "Rome", ""]]
    html = displacy.render(doc, "ent", options={"kb_url_template": "https://x.example/{}"})
    assert 'href="https://x.example/Rome"' in html
