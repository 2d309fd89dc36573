"""Detection with the fixed weights of a tiny wiki, in several languages, and with a trained tagger."""

import shutil

import pytest
from helpers import build_home, find_spans, format_json_lines, open_snapshot, read_manifest, refresh_home
from wikis import HEADER, create_pages, write_dump

from wikilinker import Linker, flows
from wikilinker.models.mention_tagger import MentionTagger


def detect_names(linker, text):
    return [(link.text, link.title) for link in linker.link(text).mentions]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("They met Zed Quux in Oslo on Monday.", [("Zed Quux", None), ("Oslo", "Oslo")]),
        ("However, Mr. Quux left in June.", [("Quux", None)]),
        ("Al Gore Was With Them In Rome", [("Al Gore", "Al Gore"), ("Rome", "Rome")]),
        ("We saw Rome. it was warm", [("Rome", "Rome")]),
        ("Oslo 2 Rome 1", [("Oslo", "Oslo"), ("Rome", "Rome")]),
        ("See https://x.example/?to=Rome#Oslo or ask rome@x.example", []),
        ("<style>a{font:Rome}</style><li>Oslo</li><li>AT&amp;T</li>", [("Oslo", "Oslo"), ("AT&amp;T", "AT&T")]),
        ("We saw Dal-\nlas and Al\u200bGore.", [("Dal-\nlas", "Dallas"), ("Al\u200bGore", "Al Gore")]),
        ("RT @AlGore: #NewYork @ZedQuux", [("AlGore", "Al Gore"), ("NewYork", "New York")]),
        ("Oslo⚽\ufe0f Rome🔥", [("Oslo", "Oslo"), ("Rome", "Rome")]),
    ],
)
def test_names_are_found_in_noisy_text(linker, text, expected):
    assert detect_names(linker, text) == expected


def test_given_span_is_cleaned_and_keeps_its_offsets(linker):
    text = "<p>AT&amp;T at https://x.example/Rome</p>"
    links = linker.link(text, find_spans(text, "AT&amp;T", "Rome")).mentions
    assert [(link.text, link.title) for link in links] == [("AT&amp;T", "AT&T"), ("Rome", "Rome")]


def test_confidence_includes_probability_of_being_a_name(linker):
    text = "We left Oslo."
    assert linker.link(text).mentions[0].confidence < linker.link(text, find_spans(text, "Oslo")).mentions[0].confidence


def test_surname_of_unknown_person_joins_cluster_whatever_its_type(linker):
    mentions = [{"start": 0, "end": 8, "type": "PERSON"}, {"start": 15, "end": 19, "type": "GPE"}]
    full_name, surname = linker.link("Zed Rome sang. Rome left.", mentions).mentions
    assert (surname.title, surname.type, surname.nil_cluster) == (None, "person", full_name.nil_cluster)


def test_spacy_model_adds_proposals_with_its_own_labels(shared_home, tmp_path):
    import spacy

    nlp = spacy.blank("en")
    patterns = [{"label": "persName", "pattern": "zed quux"}, {"label": "TME", "pattern": "noon"}]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.to_disk(tmp_path / "model")
    text = "We met zed quux in Oslo at noon."
    links = Linker.open(shared_home, spacy_model=str(tmp_path / "model")).link(text).mentions
    assert [(link.text, link.type) for link in links] == [("zed quux", "person"), ("Oslo", "location")]
    assert detect_names(Linker.open(shared_home), text) == [("Oslo", "Oslo")]


def test_custom_entity_does_not_match_common_word_at_sentence_start(home, tmp_path):
    (tmp_path / "entities.csv").write_text("title\nNext\n")
    refresh_home(home, entities=str(tmp_path / "entities.csv"))
    assert detect_names(Linker.open(home), "Next week we leave.") == []
    assert detect_names(Linker.open(home), "We shop at Next today.") == [("Next", "Next")]


@pytest.mark.parametrize(
    ("language", "title", "text", "name"),
    [
        ("it", "Italia", "Ha visto l'Italia. L’Italia è bella.", "Italia"),
        ("de", "Angela Merkel", "Er war in Angela Merkels Büro.", "Angela Merkels"),
        ("ru", "Москва", "Он уехал из Москвы вчера.", "Москвы"),
        ("el", "Καμτσάτκα", "Είναι το ηφαίστειο της Καμτσάτκας.", "Καμτσάτκας"),
        ("zh", "北京", "他昨天去了北京看朋友。", "北京"),
    ],
)
def test_other_language_links_elided_and_inflected_name(tmp_path, language, title, text, name):
    header = HEADER.replace('xml:lang="en"', f'xml:lang="{language}"')
    pages = create_pages({title: f"'''{title}'''.", "A": f"[[{title}]].", "B": f"[[{title}]]."})
    build_home(tmp_path / "home", dumps=[write_dump(tmp_path / "dump.xml", pages, header)])
    links = Linker.open(tmp_path / "home").link(text).mentions
    assert {(link.text, link.title) for link in links if link.title} == {(name, title)}


def test_build_trains_tagger_from_links(trained_home):
    models = MentionTagger.from_directories(open_snapshot(trained_home).directories).read_models()
    assert models.span_scorer
    assert read_manifest(trained_home)["stages"]["tagger"]["held_out_span_f1"] > 0.9
    assert [text for text, _ in detect_names(Linker.open(trained_home), "The hull of Corix was known.")] == ["Corix"]


def test_tagger_learns_names_from_user_corpus(shared_home, tmp_path):
    home = shutil.copytree(shared_home, tmp_path / "home")
    text = "They sold Widget Oslo to us."
    document = {"text": text, "mentions": [{"start": 17, "end": 21, "title": "Oslo"}]}
    (tmp_path / "corpus.jsonl").write_text(format_json_lines([document] * 1000))
    assert detect_names(Linker.open(home), text) != [("Oslo", "Oslo")]
    flows.train(str(home), [str(tmp_path / "corpus.jsonl")], force=True)
    assert detect_names(Linker.open(home), text) == [("Oslo", "Oslo")]
