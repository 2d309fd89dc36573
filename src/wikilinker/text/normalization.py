"""Case and accent folding. Token hashes in snapshots depend on it, so its results must not change."""

import re
import unicodedata
from functools import cache

import numpy as np

from wikilinker.utils.arrays import BoolArray, IntArray

# The classes that the folding table has for characters that are not letters of a longer token
SPACE = 0
COMBINING_MARK = 1
SYMBOL = 2
IDEOGRAPH = 3

BASIC_PLANE_SIZE = 0x10000
FIRST_ASTRAL_IDEOGRAPH = 0x20000  # Astral characters below it are symbols.

_ASTRAL_CHARACTER = re.compile("[\U00010000-\U0010ffff]")
_BASE_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "ς": "σ"}  # These have no decomposition.


def _fold_character(character: str) -> int:
    category = unicodedata.category(character)
    if "\u0300" <= character <= "\u036f" or category == "Cf":
        return COMBINING_MARK
    if category[0] not in "LNM":
        return SPACE if category[0] in "ZC" else SYMBOL
    if "\u3040" <= character <= "\u9fff" or "\u0e00" <= character <= "\u0e7f":  # Scripts written without spaces
        return IDEOGRAPH
    lowercase = character.lower()[0]
    decomposed = unicodedata.normalize("NFD", lowercase)[0] if lowercase < "\u2000" else lowercase
    return ord(_BASE_LETTERS.get(lowercase, decomposed))


@cache
def get_character_tables() -> tuple[IntArray, BoolArray]:
    """Return, for each code point of the basic plane, its folded code point or class, and whether it is lower case."""
    characters = list(map(chr, range(BASIC_PLANE_SIZE)))
    return np.array(list(map(_fold_character, characters)), np.uint32), np.array(list(map(str.islower, characters)))


@cache
def _get_translation_table() -> list[str]:
    replacements = {SPACE: " ", SYMBOL: " ", COMBINING_MARK: ""}
    folded_codes = get_character_tables()[0].tolist()
    return [
        f" {chr(code_point)} " if folded_code == IDEOGRAPH else replacements.get(folded_code, chr(folded_code))
        for code_point, folded_code in enumerate(folded_codes)
    ]


def _replace_astral_character(match: re.Match[str]) -> str:
    return f" {match[0]} " if ord(match[0]) >= FIRST_ASTRAL_IDEOGRAPH else " "


def normalize_tokens(text: str) -> list[str]:
    """Return the folded tokens of a short text as strings. They are the tokens that `tokenize_texts` hashes."""
    if not text.isascii():
        text = _ASTRAL_CHARACTER.sub(_replace_astral_character, text)
    return text.translate(_get_translation_table()).split()
