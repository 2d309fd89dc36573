import pytest
from helpers import build_home, export_rows_by_title, read_manifest, refresh_home
from wikis import BERGEN, PAGES, Page, write_dump

MARKER = "<text>MISSING</text>"


def write_dump_without_text(path, pages, element):
    path.write_text(write_dump(path, pages).read_text().replace(MARKER, element))
    return path


def test_revision_without_text_is_counted(tmp_path):
    pages = [*PAGES, Page(60, "Lost", "MISSING"), Page(61, "Draft:Lost", "MISSING")]
    build_home(tmp_path / "home", dumps=[write_dump_without_text(tmp_path / "dump.xml", pages, '<text bytes="77"/>')])
    assert read_manifest(tmp_path / "home")["dropped"]["hidden text"] == 1


@pytest.mark.parametrize("element", ['<text bytes="77"/>', '<text bytes="77" deleted="deleted"/>'])
def test_daily_revision_without_text_keeps_article(home, tmp_path, element):
    expected = export_rows_by_title(home, "articles")["Oslo"]
    path = tmp_path / "testwiki-20261202-pages-meta-hist-incr.xml"
    refresh_home(home, dumps=[write_dump_without_text(path, [Page(9, "Oslo", "MISSING", 101), BERGEN], element)])
    articles = export_rows_by_title(home, "articles")
    assert articles["Oslo"] == expected
    assert "Bergen" in articles
