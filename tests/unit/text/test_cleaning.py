import pytest
from hypothesis import given
from hypothesis import strategies as st

from wikilinker.text.cleaning import clean_text

FRAGMENTS = [
    "Oslo", "a", " ", "\n", "\r\n", "-\n", "<b>", "</p>", "<style>", "</style>", "<", "&amp;", "&", "#", "@", "NewYork",
    "http://x.example/a", "a@b.example", "\u200b", "\u00ad", "ﬁ", "e\u0301", "😀", "\ufe0f", "/", ".",
]  # fmt: skip
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("See https://x.example/a?b=Rome#Oslo or www.x.example now", "See | or | now"),
        ("Mail rome.oslo@x.example or x.example/visit-rome", "Mail | or |"),
        ("Amazon.com and/or C# at 3/4", "Amazon.com and/or C# at 3/4"),
        ("<p>In <b>Rome</b></p><script>Oslo</script><!-- Oslo -->", "\nIn Rome\n\n\n"),
        ("<STYLE>a{font:Georgia}", "\n"),
        ("a < b and c > d", "a < b and c > d"),
        ("AT&amp;T, O&#39;Brien, Los&nbsp;Angeles, R&D;", "AT&T, O'Brien, Los Angeles, R&D;"),
        ("Paciﬁc, Zorve\u0301, Den\u00admark", "Pacific, Zorvé, Denmark"),
        ("to Den-\nmark and Austria-\r\nHungary", "to Denmark and Austria-Hungary"),
        ("Al\u200bGore in Ro\u200bme", "Al Gore in Rome"),
        ("A letter came from Zed\nQuux, our dentist.", "A letter came from Zed Quux, our dentist."),
        ("Gore meets with Curie\nMarie Curie said so.", "Gore meets with Curie\nMarie Curie said so."),
        ("Oslo\nRome\nParis", "Oslo\nRome\nParis"),
        ("RT @AlGore: #NewYork #new_york #McDonald", "| @Al Gore: #New York #new york #McDonald"),
    ],
)
def test_artifacts_are_removed(source, expected):
    assert clean_text(source).text == expected


def test_span_excludes_removed_text_at_its_edges():
    source = "<b>AT&amp;T</b> won"
    assert source[slice(*clean_text(source).to_source_span(0, 4))] == "AT&amp;T"


def test_address_that_contains_given_span_remains():
    source = "https://x.example/Rome"
    clean = clean_text(source, [(18, 22)])
    assert clean.text[slice(*clean.from_source_span(18, 22))] == "Rome"


@given(texts)
def test_each_character_maps_to_a_nonempty_ascending_source_range(source):
    clean = clean_text(source)
    spans = [clean.to_source_span(index, index + 1) for index, character in enumerate(clean.text) if character != " "]
    assert all(0 <= start < end <= len(source) for start, end in spans)
    assert spans == sorted(spans)


@given(texts, texts)
def test_word_between_artifacts_maps_back_exactly(prefix, suffix):
    source = f"{prefix} Larvik {suffix}"
    span = len(prefix) + 1, len(prefix) + 7
    clean = clean_text(source, [span])
    assert clean.text[slice(*clean.from_source_span(*span))] == "Larvik"
    assert clean.to_source_span(*clean.from_source_span(*span)) == span


@pytest.mark.timeout(60)
@pytest.mark.parametrize("unit", ["<", "<a ", "<style ", "a.", "a/", "@", "a@", "&", "#a", "\n", "a-", "www.", "<!--"])
def test_repeated_trigger_does_not_take_quadratic_time(unit):
    """Quadratic time would exceed the timeout many times over."""
    assert clean_text(unit * 40_000 + "/ Oslo").text
