"""Word lists that libraries provide for many languages."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path

import numpy as np

from wikilinker.text.names import LEGAL_FORMS
from wikilinker.text.tokenizer import tokenize_texts
from wikilinker.utils.arrays import HashArray

NOUN_CAPITALIZING_LANGUAGES = frozenset("de lb als gsw bar nds ksh frr".split())


def hash_words(words: Iterable[str]) -> HashArray:
    """Return the sorted token hashes of those of `words` that are one token."""
    tokens = tokenize_texts(list(words))
    return np.unique(tokens.hashes[tokens.offsets[:-1][np.diff(tokens.offsets) == 1]])


def is_english(language: str) -> bool:
    return language.partition("-")[0] in ("en", "simple")


def _get_base_language(language: str) -> str:
    return "en" if is_english(language) else language.partition("-")[0]


@cache
def hash_calendar_words(language: str) -> HashArray:
    """Return the sorted hashes of the names of months and weekdays, from the Unicode CLDR."""
    from babel import Locale, UnknownLocaleError

    words: list[str] = []
    with suppress(UnknownLocaleError, ValueError):
        locale = Locale.parse(_get_base_language(language))
        for context in ("format", "stand-alone"):
            words += [*locale.months[context]["wide"].values(), *locale.days[context]["wide"].values()]
        months = locale.months["format"]
        words += [*months["abbreviated"].values(), *(month[:4] for month in months["wide"].values() if len(month) > 8)]
    return hash_words(words)


@cache
def hash_honorifics(language: str) -> HashArray:
    """Return the titles that an encyclopedia uses too rarely to learn them."""
    return hash_words(["Mr", "Mrs", "Ms", "Dr", "Prof"] if is_english(language) else [])


@cache
def hash_legal_forms() -> HashArray:
    return hash_words(LEGAL_FORMS)


def hash_stop_words(language: str) -> HashArray:
    """Return the hashes of spaCy's stop words. Only their module is run, since importing spaCy takes seconds."""
    spacy = find_spec("spacy")
    assert spacy and spacy.origin
    paths = {path.parent.name: path for path in Path(spacy.origin).parent.glob("lang/*/stop_words.py")}
    path = paths.get(_get_base_language(language))
    return hash_words(run_path(str(path))["STOP_WORDS"] if path else [])
