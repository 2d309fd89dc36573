import duckdb

from wikilinker.utils.hashing import hash_name


def test_hash_name_matches_duckdb():
    assert duckdb.execute("SELECT md5_number_lower(?)", ["Zürich 😀"]).fetchall() == [(hash_name("Zürich 😀"),)]
