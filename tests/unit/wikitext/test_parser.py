import json
import re
import subprocess
import sys

import mwparserfromhell
import pytest
from helpers import parse_json_lines
from hypothesis import given, settings
from hypothesis import strategies as st
from wikis import FORMATS, needs_shared

from wikilinker.wikitext.parser import PageParser
from wikilinker.wikitext.site_info import SiteInfo

ENGLISH = SiteInfo(name="enwiki", base="https://en.wikipedia.org/wiki/Main_Page", namespaces={"Wikipedia": 4})
parse_page = PageParser(ENGLISH).parse_page

UNCLOSED_MARKUP = [
    "{{", "[[", "<ref>", "<div ", "{{lang|x|", "[[File:a.png|", "[[File:a|[[b]]", "{|\n", "[http://a ", "'''",
    "<nowiki>", "( ;", "\n=", "{{{", "&",
]  # fmt: skip
# The kernel ends the process after 20 s of CPU time, also inside C code. A linear parse takes under one second.
PARSE_WITH_CPU_LIMIT = """
import json, resource, sys
from wikilinker.wikitext.parser import PageParser
from wikilinker.wikitext.site_info import SiteInfo
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
print(json.dumps(vars(PageParser(SiteInfo(name="enwiki")).parse_page(sys.stdin.read()))))
"""

VALID_WIKITEXT = (
    "{{Infobox|a=[[B]]}}'''X''' is a [[river|big&nbsp;river]]s<ref>[[C]]</ref> in {{lang|fr|[[É]]}}."
    "\n== H ==\n* [[File:a.png|[[D]]]] [[😀|😀 e]]"
)
INSERTIONS = [
    *"[]{}|<>'=&#;:\n \t%\x01\x03", "[[", "]]", "{{", "}}", "<!--", "-->", "<ref>", "</ref>", "&#32;", "&#10;", "&#1;",
    "%01", "%03", "\n==a==\n",
]  # fmt: skip

WORDS = st.sampled_from(["tea", "grows", "Assam", "Zürich", "北京", "1815", "AT&amp;T", "&eacute;t&eacute;"])
PHRASES = st.lists(WORDS, min_size=1, max_size=3).map(" ".join)
TITLES = st.sampled_from(["Oslo", "New York", "Mercury (planet)", "Paris, Texas", "Émile Zola"])
LINKS = st.builds("[[{}]]".format, TITLES) | st.builds("[[{}|{}]]".format, TITLES, PHRASES)
INLINE_WRAPPERS = ["{}", "''{}''", "'''{}'''", "<small>{}</small>", "<!-- {} -->", "{{{{navbox|a={}}}}}"]
INLINE_MARKUP = st.builds(str.format, st.sampled_from(INLINE_WRAPPERS), PHRASES | LINKS)
EXTERNAL_LINKS = st.builds("[https://a.example/b {}]".format, PHRASES)
LINE_CONTENT = st.lists(INLINE_MARKUP | EXTERNAL_LINKS, min_size=1, max_size=5).map(" ".join)
LINES = st.builds(str.format, st.sampled_from(["{}", "* {}", "# {}", "== {} =="]), LINE_CONTENT)


@st.composite
def mutate_wikitext(draw):
    text = VALID_WIKITEXT
    for _ in range(draw(st.integers(1, 8))):
        start = draw(st.integers(0, len(text)))
        deleted_length = draw(st.sampled_from([0, 0, 1, 5]))
        text = text[:start] + draw(st.sampled_from(INSERTIONS)) + text[start + deleted_length :]
    return text


@needs_shared
def test_links_match_mediawiki():
    for case in parse_json_lines((FORMATS / "link-cases.jsonl").read_text()):
        page = parse_page(case["wikitext"])
        links = [
            {"target": target, "anchor": anchor} for target, anchor in zip(page.targets, page.anchors, strict=True)
        ]
        assert re.sub("[ \n]+", " ", page.text) == case["text"]
        assert links[: len(page.starts)] == case["links"]
        assert links[len(page.starts) :] == case.get("aside_links", [])
        assert page.categories == case.get("categories", [])


@settings(max_examples=200)
@given(st.lists(LINES, min_size=1, max_size=4).map("\n".join))
def test_text_and_links_match_mwparserfromhell(wikitext):
    page = parse_page(wikitext)
    reference = mwparserfromhell.parse(wikitext)
    expected_links = [
        (str(link.title), (link.text or link.title).strip_code()) for link in reference.filter_wikilinks()
    ]
    assert page.text.split() == reference.strip_code().split()
    assert sorted(zip(page.targets, page.anchors, strict=True)) == sorted(expected_links)


@pytest.mark.parametrize(
    ("wikitext", "expected_text", "expected_targets"),
    [
        ("[[Alien: Isolation]] sold.", "Alien: Isolation sold.", ["Alien: Isolation"]),
        ("[[File:Quay.png|thumb|240px|A ferry off [[Bergen]]]]Boats.", "Boats.", ["Bergen"]),
        ("[[Bild:Quay.jpg|mini|Off [[Bergen]] [http://a.example b]]] Boats.", "Boats.", ["Bergen"]),
        ("It is {{convert|12|km|mi}} long.", "It is 12 km long.", []),
        ("{{convert|3|to|5|m}} or {{cvt|6|ft|2|in|m}}", "3 to 5 m or 6 ft 2 in", []),
        ("{{nihongo|'''Mount Aso'''|阿蘇山}} is high.", "Mount Aso is high.", []),
        ("A {{lang|fr|[[Château|château]] fort}}.", "A château fort.", ["Château"]),
        ("{{Infobox ship|name=''Fram|yard=[[Larvik]]}}She sailed.", "She sailed.", ["Larvik"]),
        ("Tea<ref>Ledger<nowiki/> p. 4</ref> grows in [[Assam]].", "Tea grows in Assam.", ["Assam"]),
        ("Tea<ref>{{cite|work=[[Nature]]}}</ref><ref name=a/> grows.", "Tea grows.", ["Nature"]),
        ("Ada ({{IPAc-en|a}}; born 1815) wrote.", "Ada (born 1815) wrote.", []),
        ('{|\n! style="a" | Port !! Land\n|-\n| align=left | [[Bergen|B]] || N\n|}', "Port Land\nB N", ["Bergen"]),
        ("[[Pi|{{unknown}}]] is <math>{{x}}</math>round.", "Pi is round.", ["Pi"]),
        ("''Fram'''s hull, L'''Aube'' and '''Bo'''s.", "Fram's hull, L'Aube and Bos.", []),
        ("{{quote|Hi|[[Twain]]}} {{frac|1|1|2}}", "Hi 1 1/2", ["Twain"]),
        ("<gallery>\nA.jpg|[[Oslo]]\n</gallery>Cold.", "Cold.", ["Oslo"]),
    ],
)
def test_parser_removes_markup_and_keeps_words(wikitext, expected_text, expected_targets):
    page = parse_page(wikitext)
    assert (page.text, page.targets) == (expected_text, expected_targets)


@pytest.mark.parametrize("opening_markup", UNCLOSED_MARKUP)
def test_unclosed_markup_is_parsed_in_linear_time(opening_markup):
    wikitext = opening_markup * 100_000 + "\n\nTea grows in [[Assam]]."
    command = [sys.executable, "-c", PARSE_WITH_CPU_LIMIT]
    result = subprocess.run(command, input=wikitext, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr or "The parser exceeded the CPU limit"
    page = json.loads(result.stdout)
    assert page["text"].endswith("Tea grows in Assam.")
    assert page["anchors"][len(page["starts"]) - 1] == "Assam"


@settings(max_examples=600)
@given(st.lists(mutate_wikitext(), min_size=10, max_size=10))
def test_link_offsets_point_at_anchors_in_malformed_wikitext(wikitexts):
    for page in map(parse_page, wikitexts):
        assert len(page.targets) == len(page.anchors) >= len(page.starts)
        for start, anchor in zip(page.starts, page.anchors, strict=False):
            assert anchor
            assert page.text.startswith(anchor, start)
        assert not set(page.text + "".join(page.anchors)) & set("\x01\x02\x03")


def test_parser_extracts_lead_bold_name_and_infobox():
    page = parse_page("{{Infobox person}}\n'''[[Ada]] Byron''' wrote.\n== Life ==\nMore.")
    assert (page.text[: page.lead_end], page.bold, page.infobox) == ("Ada Byron wrote.", "Ada Byron", "infobox person")


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("Disambig", True),
        ("hndis|X", True),
        ("Airport disambiguation", True),
        ("disambiguation needed", False),
        ("R to disambiguation page", False),
        ("italic disambiguation", False),
        ("surname", False),
    ],
)
def test_parser_detects_disambiguation_templates(template, expected):
    assert parse_page("{{" + template + "}}").is_disambiguation is expected


def test_namespaces_and_link_trail_follow_wiki_language():
    german_parser = PageParser(SiteInfo(name="dewiki", language="de", namespaces={"Datei": 6, "Kategorie": 14}))
    page = german_parser.parse_page("[[Bild:A.png|x]][[Kategorie:B]][[Fu]]ßes [[en:Foot]][[de:Hand]]")
    assert (page.anchors, page.categories) == (["Fußes", "de:Hand"], ["B"])
    assert PageParser(SiteInfo(name="zhwiki", language="zh")).parse_page("[[北京]]abc").anchors == ["北京"]
