import pytest

from wikilinker.text.token_shapes import Separator, Shape, tokenize_with_shapes


def test_shapes_follow_letter_case():
    shapes = tokenize_with_shapes(["oslo Oslo OSLO O iPhone 42 北 Москва"]).shapes.tolist()
    expected = "LOWERCASE CAPITALIZED UPPERCASE INITIAL MIXED NUMBER UNCASED CAPITALIZED"
    assert shapes == [Shape[name] for name in expected.split()]


@pytest.mark.parametrize(
    ("characters", "expected"),
    [
        (" ", Separator.SPACE),
        ("-", Separator.HYPHEN),
        (" - ", Separator.OTHER),
        ("’", Separator.APOSTROPHE),
        (" & ", Separator.AMPERSAND),
        (". ", Separator.PERIOD_AND_SPACE),
        (", ", Separator.COMMA),
        ("! ", Separator.SENTENCE_END),
        (' "', Separator.QUOTE),
        ("⚽ ", Separator.OTHER),
        ("\t", Separator.LINE_START),
    ],
)
def test_separator_between_two_tokens(characters, expected):
    separators = tokenize_with_shapes([f"a{characters}b", "c"]).separators.tolist()
    assert separators == [Separator.LINE_START, expected, Separator.LINE_START, Separator.LINE_START]
