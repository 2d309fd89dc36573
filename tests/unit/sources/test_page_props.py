import pyarrow.parquet as pq
import pytest
from wikis import FORMATS, needs_shared

from wikilinker.sources.page_props import convert_page_props


@needs_shared
@pytest.mark.parametrize(
    ("name", "expected_ids"), [("rmwiki-20240301", [5296, 72, 662541]), ("loginwiki-20240501", [])]
)
def test_convert_page_props_reads_real_dump(tmp_path, name, expected_ids):
    convert_page_props(tmp_path / "props.parquet", FORMATS / f"sql/{name}-page_props.sql.gz")
    assert pq.read_table(tmp_path / "props.parquet")["wikidata"].to_pylist() == expected_ids
