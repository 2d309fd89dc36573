import pytest
from wikis import FORMATS, SHARED, needs_shared

from wikilinker.corpora.labels import GoldMention, LabelledDocument
from wikilinker.corpora.reader import read_corpus
from wikilinker.errors import WikilinkerError


def list_labels(documents):
    return sorted(
        (document.text[mention.start : mention.end], mention.title or "")
        for document in documents
        for mention in document.mentions
    )


@needs_shared
@pytest.mark.parametrize(
    ("published_file", "benchmark_name"),
    [
        ("msnbc.tar.xz", "msnbc"),
        ("ace2004.tar.xz", "ace2004"),
        ("iitb.tar.xz", "iitb"),
        ("Reuters-128.ttl.xz", "reuters-128"),
        ("zelda-tweeki.jsonl.xz", "tweeki"),
    ],
)
def test_published_corpus_matches_converted_copy(published_file, benchmark_name):
    expected = list_labels(read_corpus(SHARED / "benchmarks" / f"{benchmark_name}.jsonl.gz"))
    assert list_labels(read_corpus(SHARED / "corpus-formats" / published_file)) == expected


@needs_shared
def test_zelda_columns_and_json_have_same_titles():
    """Spans are not compared, because the column format joins some adjacent mentions."""

    def read_titles(extension):
        documents = read_corpus(SHARED / f"corpus-formats/zelda-tweeki.{extension}.xz")
        return [(document.text, {mention.title for mention in document.mentions}) for document in documents]

    assert read_titles("conll") == read_titles("jsonl")


@needs_shared
def test_read_nif_with_language_tags():
    documents = read_corpus(FORMATS / "nif/oke-task1-example.ttl")
    assert len(documents) == 3
    assert ("Florence May Harding", "Florence May Harding") in list_labels(documents)


def test_read_aida_columns(tmp_path):
    lines = [
        "-DOCSTART- (947testa SPORT)",
        "Big\tB\tBig Ede\tCaf\\u00e9",
        "Ede\tI\tBig Ede\tCaf\\u00e9",
        "#",
        "",
        "Zed\tB\tZed\t--NME--",
        "Rome\tB\tRome\tRoma\thttp://en.wikipedia.org/wiki/A.S._Roma\t1",
    ]
    (tmp_path / "aida.tsv").write_bytes("\r\n".join(lines).encode())
    mentions = [GoldMention(0, 7, "Café"), GoldMention(10, 13, None), GoldMention(14, 18, "A.S. Roma")]
    assert read_corpus(tmp_path / "aida.tsv") == [LabelledDocument("947testa SPORT", "Big Ede #\nZed Rome", mentions)]


def create_tac_query_files(offset_elements):
    queries = (
        f'<query id="Q1"><name>Linz</name><docid>D1</docid>{offset_elements}</query>'
        '<query id="Q2"><name>Zed</name><docid>D1</docid></query>'
    )
    return {"queries.xml": f"<kbpentlink>{queries}</kbpentlink>", "links.tab": "Q1\tE1\tGPE\nQ2\tNIL7\tPER\n"}


@pytest.mark.parametrize(
    "label_files",
    [
        create_tac_query_files("<beg>5</beg><end>8</end>"),
        create_tac_query_files("<beg>5</beg><end>9</end>"),
        create_tac_query_files(""),
        {"gold.tab": "r\t1\tLinz\tD1:5-8\tE1\tGPE\tNAM\t1\nr\t2\tZed\tD1:11-13\tNIL7\tPER\tNAM\t1\n"},
    ],
    ids=["inclusive-end", "exclusive-end", "no-offsets", "table"],
)
def test_read_tac_kbp(tmp_path, label_files):
    corpus_directory = tmp_path / "tac"
    corpus_directory.mkdir()
    for name, content in (label_files | {"D1.sgm": "<DOC>Linz, Zed</DOC>"}).items():
        (corpus_directory / name).write_text(content)
    (tmp_path / "titles.tsv").write_text("E1\tLinz, Austria\n")
    expected = [GoldMention(5, 9, "Linz, Austria", None, "GPE"), GoldMention(11, 14, None, "NIL7", "PER")]
    assert read_corpus(corpus_directory, tmp_path / "titles.tsv")[0].mentions == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("hello", "no labelled mentions"),
        ('{"text": "a", "mentions": [{"start": 0, "end": 1}]}', "line 1 lacks the field 'title'"),
        ('{"text": "a", "mentions": [{"start": 0, "end": 5, "title": null}]}', "outside the text"),
    ],
)
def test_invalid_corpus_error_names_cause(tmp_path, content, message):
    (tmp_path / "corpus.jsonl").write_text(content)
    with pytest.raises(WikilinkerError, match=message):
        read_corpus(tmp_path / "corpus.jsonl")
