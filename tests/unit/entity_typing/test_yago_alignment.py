import pyarrow.parquet as pq
from wikis import FORMATS, needs_shared

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.entity_typing.yago_alignment import write_entities
from wikilinker.sources.yago import convert_yago_file, list_release_files
from wikilinker.utils.database import connect_database


@needs_shared
def test_yago_4_5_facts_are_read_with_sibling_taxonomy(tmp_path):
    files = list_release_files(str(FORMATS / "yago/yago-4.5-test-facts.ttl"))
    triple_paths = [tmp_path / file.name for file in files]
    for triple_path, file in zip(triple_paths, files, strict=True):
        convert_yago_file(triple_path, file.get_local_path(tmp_path))
    with connect_database() as database:
        write_entities(database, tmp_path / "entities.parquet", triple_paths, "en")
    entities = pq.read_table(tmp_path / "entities.parquet").to_pylist()
    assert {entity["title"]: (ENTITY_TYPES[entity["type"]], entity["classes"]) for entity in entities} == {
        "Elvis": (None, ["yago:Singer"]),  # The test taxonomy has no superclass of Singer.
        "Singer": ("other", ["rdfs:Class"]),
    }
