from wikilinker.sources.yago import list_release_files


def test_directory_with_whole_release_lists_only_facts_and_taxonomy(tmp_path):
    for name in ("facts", "taxonomy", "fact-log", "taxonomy-log", "range-log", "labels"):
        (tmp_path / f"yago-4.6-{name}.zip").touch()
    (tmp_path / "yago-entities.jsonl.zip").touch()
    assert [file.name for file in list_release_files(str(tmp_path))] == ["yago-4.6-facts.zip", "yago-4.6-taxonomy.zip"]
