import pytest
from helpers import parse_json_lines
from wikis import FORMATS, needs_shared

from wikilinker.wikitext.site_info import INTERWIKI_PREFIX, SiteInfo
from wikilinker.wikitext.titles import parse_article_title, parse_redirect_target, parse_title

ENGLISH = SiteInfo(name="enwiki", base="https://en.wikipedia.org/wiki/Main_Page", namespaces={"Wikipedia": 4})


@needs_shared
def test_redirects_match_mediawiki():
    for case in parse_json_lines((FORMATS / "redirect-cases.jsonl").read_text()):
        target = parse_redirect_target(case["wikitext"], ENGLISH)
        if case["target"] is None:
            assert target is None
        else:
            namespace = INTERWIKI_PREFIX if case["interwiki"] else case["namespace"]
            assert parse_title(target, ENGLISH) == (namespace, case["target"].rpartition(":")[2])


@pytest.mark.parametrize(
    ("target", "expected_title"), [("ß", "ß"), ("ﬁn", "ﬁn"), ("ა", "ა"), ("e\u0301", "É"), ("a" * 256, None)]
)
def test_parse_article_title_normalizes_like_mediawiki(target, expected_title):
    assert parse_article_title(target, ENGLISH) == expected_title


def test_titles_and_urls_follow_private_wiki_conventions():
    intranet = SiteInfo(name="intranet", base="https://wiki.example/index.php?title=Home", first_letter=False)
    assert parse_article_title("it: policies", intranet) == "it: policies"
    assert intranet.get_url("R&D plan") == "https://wiki.example/index.php?title=R%26D_plan"
