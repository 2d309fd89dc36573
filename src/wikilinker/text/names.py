"""The tokens, stems, initials and abbreviations of names. The alias index stores keys that derive from them."""

import re
from functools import lru_cache
from typing import NamedTuple

from wikilinker.text.normalization import normalize_tokens

STOP_WORDS = frozenset("the a an of and for in on at to de s".split())
LEGAL_FORMS = frozenset(
    "inc incorporated corp corporation co company ltd limited plc llc lp ag sa nv gmbh ab spa".split()
)

_PLURAL_SUFFIX = re.compile(r"(?<=..)(?:(ies)|(?<=[sxz])es|(?<=[cs]h)es|(?<![su])s)$")
_DERIVATIONAL_SUFFIX = re.compile(
    r"(?<=...)(?:ation|ical|ing|ion|ian|ese|ish|ism|ist|ity|ed|er|al|an|ic|ly|ia|[aeiy]){1,2}$"
)
_CONSONANT_TABLE = str.maketrans("ckqzw", "kkksv", "aeiouyh")
_REPEATED_LETTER = re.compile(r"(.)\1+")


class WordForms(NamedTuple):
    singular: str
    stem: str
    consonants: str


def tokenize_name(name: str) -> list[str]:
    """Return the folded tokens of `name`, ignoring full stops and apostrophes: "U.S." is the token "us"."""
    return normalize_tokens(name.replace(".", "").replace("'", "").replace("’", ""))


@lru_cache(1 << 17)
def derive_word_forms(token: str) -> WordForms:
    singular = _PLURAL_SUFFIX.sub(lambda match: "y" if match[1] else "", token)
    consonants = _REPEATED_LETTER.sub(r"\1", singular.translate(_CONSONANT_TABLE))
    return WordForms(singular, _DERIVATIONAL_SUFFIX.sub("", singular), consonants)


def remove_stop_words(tokens: list[str]) -> list[str]:
    """Return `tokens` without stop words and trailing legal forms. At least one token remains."""
    content_tokens = [token for token in tokens if token not in STOP_WORDS] or tokens
    while len(content_tokens) > 1 and derive_word_forms(content_tokens[-1]).singular in LEGAL_FORMS:
        content_tokens = content_tokens[:-1]
    return content_tokens


def get_initials(name: str) -> str:
    return "".join(token[0] for token in tokenize_name(name) if token not in STOP_WORDS or token == "s" == name[0])


def generate_abbreviations(word: str) -> list[str]:
    """Return the prefixes of `word` with 3 to 5 letters, and its first one or two letters with its last."""
    prefixes = [word[:length] for length in range(3, min(6, len(word) - 1))]
    contractions = [word[:length] + word[-1] for length in (1, 2) if len(word) > 4]
    return prefixes + contractions
