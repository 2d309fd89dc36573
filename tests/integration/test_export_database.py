import duckdb
import pytest
from helpers import EXPORTED_TABLES, export_table, open_snapshot

from wikilinker import WikilinkerError
from wikilinker.export import write_database


def test_database_has_exported_tables_and_link_graph(shared_home, tmp_path):
    path = tmp_path / "it's.duckdb"
    for _ in range(2):  # The second export replaces the first.
        write_database(path, open_snapshot(shared_home))
    with duckdb.connect(path, read_only=True) as database:
        for table in EXPORTED_TABLES:
            assert database.sql(f"FROM {table}").to_arrow_table().to_pylist() == export_table(shared_home, table)
        assert database.sql("SELECT target FROM links WHERE source = 'Sun'").fetchall() == [("Mercury (planet)",)]
        inlink_counts = dict(database.sql("SELECT target, count(*) FROM links GROUP BY target").fetchall())
        assert inlink_counts == dict(database.sql("SELECT title, inlinks FROM concepts WHERE inlinks > 0").fetchall())
    assert list(tmp_path.iterdir()) == [path]


def test_database_needs_duckdb_suffix(shared_home, tmp_path):
    with pytest.raises(WikilinkerError, match=r"\.duckdb"):
        write_database(tmp_path / "tables.db", open_snapshot(shared_home))
