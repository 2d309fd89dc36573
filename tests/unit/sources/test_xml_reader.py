import bz2

import pytest
from wikis import FORMATS, HEADER, PAGES, needs_shared, write_dump

from wikilinker.errors import WikilinkerError
from wikilinker.sources.xml_reader import read_pages, read_site_info, split_dump

FILE_NAMES = ["dump.xml", "dump.xml.gz", "dump.xml.bz2"]


def read_all_ranges(path, range_bytes=1 << 30):
    return [page for byte_range in split_dump(path, range_bytes) for page in read_pages(path, byte_range)]


def format_page(page_id, text_elements_by_revision):
    revisions = "".join(
        f"<revision><id>{revision}</id><contributor><id>99</id></contributor>{text_element}</revision>"
        for revision, text_element in text_elements_by_revision.items()
    )
    return f"<page><title>P{page_id}</title><ns>0</ns><id>{page_id}</id>{revisions}</page>"


@pytest.mark.parametrize("file_name", FILE_NAMES)
@pytest.mark.parametrize("range_bytes", [1, 700, 1 << 30])
def test_each_page_is_read_once_for_any_range_size(tmp_path, file_name, range_bytes):
    pages = read_all_ranges(write_dump(tmp_path / file_name, PAGES), range_bytes)
    expected = [(page.id, page.title, page.text) for page in PAGES]
    assert [(page.page_id, page.title, page.text) for page in pages] == expected


def test_split_dump_splits_only_at_streams_that_start_with_page(tmp_path):
    assert len(split_dump(write_dump(tmp_path / "aligned.bz2", PAGES), 700)) > 2
    xml = write_dump(tmp_path / "dump.xml", PAGES).read_bytes()
    streams = [bz2.compress(xml[start : start + 997]) for start in range(0, len(xml), 997)]
    (tmp_path / "unaligned.bz2").write_bytes(b"".join(streams))
    assert len(read_all_ranges(tmp_path / "unaligned.bz2", 700)) == len(PAGES)


def test_page_has_text_of_newest_visible_revision(tmp_path):
    pages = [
        format_page(1, {7: "<text>new</text>", 5: "<text>old</text>"}),
        format_page(2, {8: '<text bytes="0"/>'}),
        format_page(3, {9: '<text deleted="deleted"/>'}),
        format_page(4, {10: "<text>shown</text>", 11: '<text deleted="deleted"/>'}),
    ]
    (tmp_path / "dump.xml").write_text(f"{HEADER}{''.join(pages)}</mediawiki>")
    actual = [(page.page_id, page.revision, page.text) for page in read_all_ranges(tmp_path / "dump.xml")]
    assert actual == [(1, 7, "new"), (2, 8, ""), (3, 9, None), (4, 11, "shown")]


@pytest.mark.parametrize("file_name", FILE_NAMES)
@pytest.mark.parametrize("remaining_share", [0.3, 0.8, 0.97])
def test_truncated_dump_raises_error(tmp_path, file_name, remaining_share):
    path = write_dump(tmp_path / file_name, PAGES)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * remaining_share)])
    with pytest.raises(WikilinkerError, match="truncated"):
        read_all_ranges(path, 700)


def test_flipped_bit_raises_error(tmp_path):
    path = write_dump(tmp_path / "dump.bz2", PAGES)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)
    with pytest.raises(WikilinkerError, match="corrupt"):
        read_all_ranges(path)


@needs_shared
def test_real_multistream_dump_matches_its_index():
    pages = read_all_ranges(FORMATS / "multistream/elwikivoyage-multistream.xml.bz2", 1000)
    index = bz2.decompress((FORMATS / "multistream/elwikivoyage-multistream-index.txt.bz2").read_bytes()).decode()
    assert [page.page_id for page in pages] == [int(line.split(":")[1]) for line in index.splitlines()]


@needs_shared
def test_real_daily_dump_has_content_models():
    pages = read_all_ranges(FORMATS / "daily/wikidatawiki-20140220-incr.xml.bz2")
    assert "wikibase-item" in {page.model for page in pages}


@needs_shared
def test_siteinfo_file_adds_namespace_aliases(tmp_path):
    site_info = read_site_info(write_dump(tmp_path / "dump.xml", PAGES), FORMATS / "siteinfo/ruwiki.json")
    assert site_info.prefixes["изображение"] == 6
