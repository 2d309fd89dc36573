import pytest

from wikilinker.index.alias_index import MatchType, generate_full_keys
from wikilinker.text.names import tokenize_name


@pytest.mark.parametrize(
    "names",
    [
        ("U.S. Steel Corp", "US Steel"),
        ("High Court of Peru", "Peru High Court"),
        ("O’Neills", "O'Neill"),
        ("ferries", "Ferry"),
    ],
)
def test_name_variants_share_loose_key(names):
    first_key, second_key = (generate_full_keys(tokenize_name(name))[MatchType.LOOSE] for name in names)
    assert first_key == second_key
