import json

import pytest

from wikilinker.errors import WikilinkerError
from wikilinker.kb.custom_entities import CustomEntity, read_entities, read_overrides


@pytest.mark.parametrize(
    "content",
    [
        '\ufeffID;Title;Aliases;;\r\n\r\n7;"Acme, Inc.";Acme|ACM;;\r\n;;;;\r\n',
        'Our companies\n\n id , title , aliases\n7, "Acme, Inc.", Acme | ACM \n',
        "sep=\t\rid\ttitle\taliases\tnotes\r7\tAcme, Inc.\tAcme|ACM\tnew",
        json.dumps({"Title": "Acme, Inc.", "id": 7, "aliases": ["Acme", "ACM"], "url": None}) + "\r\n\r\n",
    ],
)
def test_read_entities_accepts_spreadsheet_dialects_and_json_lines(tmp_path, content):
    (tmp_path / "entities.txt").write_bytes(content.encode())
    names = ["Acme, Inc.", "Acme", "ACM"]
    expected = CustomEntity(title="Acme, Inc.", id="7", names=names, description="", type=None, url=None)
    assert read_entities(tmp_path / "entities.txt") == [expected]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "header row"),
        (b"mention\nParis\n", "header row"),
        (b"mention,title\nParis,Paris, Texas\n", "line 2: it has more cells"),
        (b'mention,title\na,b\n"Paris,Paris\n', "line 3"),
        (b"mention,title\nParis,Paris\nPARIS,Rome\n", "line 3: line 2 gives"),
        (b"mention,title,contexts\nParis,Rome,x\n", "If it is 'context'"),
        (b"mention,title\nZ\xfcrich,Rome\n", "not UTF-8"),
        (b'{"mention": "Paris"}\n', "line 1: the field 'title' is missing"),
    ],
)
def test_read_overrides_rejects_invalid_table(tmp_path, content, message):
    (tmp_path / "overrides.csv").write_bytes(content)
    with pytest.raises(WikilinkerError, match=message):
        read_overrides(tmp_path / "overrides.csv")
