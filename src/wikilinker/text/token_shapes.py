"""The letter case of each token, and the type of separator before it."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from wikilinker.text.normalization import BASIC_PLANE_SIZE
from wikilinker.text.tokenizer import TokenizedBatch, decode_code_point, tokenize_texts
from wikilinker.utils.arrays import Array, BoolArray, IntArray
from wikilinker.utils.arrow import Texts, encode_texts


class Shape(IntEnum):
    LOWERCASE = 0
    NUMBER = 1
    UNCASED = 2  # In a script without capitals
    MIXED = 3  # As "iPhone". This and the following shapes contain a capital.
    CAPITALIZED = 4
    UPPERCASE = 5
    INITIAL = 6  # One capital


class Separator(IntEnum):
    SPACE = 0
    NONE = 1
    HYPHEN = 2
    APOSTROPHE = 3
    AMPERSAND = 4
    PERIOD = 5
    APOSTROPHE_AND_SPACE = 6  # This and the preceding separators can occur inside a name.
    PERIOD_AND_SPACE = 7
    COMMA = 8
    OTHER = 9
    QUOTE = 10
    SENTENCE_END = 11
    LINE_START = 12


class _Character(IntEnum):
    OTHER = 0
    LOWERCASE = 1
    UPPERCASE = 2
    DIGIT = 3
    SPACE = 4
    NEWLINE = 5
    HYPHEN = 6
    APOSTROPHE = 7
    AMPERSAND = 8
    PERIOD = 9
    COMMA = 10
    TERMINATOR = 11
    QUOTE = 12


_CHARACTERS_BY_CLASS = {
    _Character.DIGIT: "0123456789",
    _Character.SPACE: " \u00a0",
    _Character.NEWLINE: "\n\r\t\f\u2028\u2029",
    _Character.HYPHEN: "-·・",
    _Character.APOSTROPHE: "'’",
    _Character.AMPERSAND: "&",
    _Character.PERIOD: ".",
    _Character.COMMA: ",，、",
    _Character.TERMINATOR: "!?:|。！？…•",
    _Character.QUOTE: '"“”„«»‘',
}


class ShapedTokens(NamedTuple):
    tokens: TokenizedBatch
    shapes: IntArray
    separators: IntArray  # Before each token, and one more after the last token of the batch

    @property
    def has_capital(self) -> BoolArray:
        return self.shapes >= Shape.MIXED


@cache
def _get_character_classes() -> IntArray:
    characters = np.arange(BASIC_PLANE_SIZE, dtype=np.uint32).view("U1")
    classes = np.strings.islower(characters) * _Character.LOWERCASE
    classes += np.strings.isupper(characters) * _Character.UPPERCASE
    for character_class, members in _CHARACTERS_BY_CLASS.items():
        classes[list(map(ord, members))] = character_class
    return classes.astype(np.uint8)


@njit(cache=True, nogil=True)
def _classify_token(classes: IntArray) -> int:
    uppercase_count = 0
    has_lowercase = False
    for character in classes:
        uppercase_count += character == _Character.UPPERCASE
        has_lowercase |= character == _Character.LOWERCASE
    if classes[0] == _Character.UPPERCASE:
        if has_lowercase:
            return Shape.CAPITALIZED
        return Shape.UPPERCASE if len(classes) > 1 else Shape.INITIAL
    if uppercase_count:
        return Shape.MIXED
    if classes[0] == _Character.DIGIT:
        return Shape.NUMBER
    return Shape.LOWERCASE if has_lowercase else Shape.UNCASED


@njit(cache=True, nogil=True)
def _classify_separator(classes: IntArray) -> int:
    present = 0  # One bit per character class
    for character in classes:
        present |= 1 << character
    marks = present & ~(1 << _Character.SPACE.value)
    if present & 1 << _Character.NEWLINE.value:
        return Separator.LINE_START
    if not marks:
        return Separator.NONE if not present else Separator.SPACE if len(classes) < 3 else Separator.OTHER
    if marks == 1 << _Character.AMPERSAND.value:
        return Separator.AMPERSAND
    if len(classes) == 1 and classes[0] == _Character.HYPHEN:
        return Separator.HYPHEN
    if len(classes) <= 2 and classes[0] == _Character.APOSTROPHE and marks == 1 << _Character.APOSTROPHE.value:
        return Separator.APOSTROPHE if len(classes) == 1 else Separator.APOSTROPHE_AND_SPACE
    if len(classes) <= 2 and classes[0] == _Character.PERIOD and classes[-1] in (_Character.PERIOD, _Character.SPACE):
        return Separator.PERIOD if len(classes) == 1 else Separator.PERIOD_AND_SPACE
    if marks & 1 << _Character.QUOTE.value and classes[-1] == _Character.QUOTE:
        return Separator.QUOTE
    if marks & 1 << _Character.COMMA.value:
        return Separator.COMMA
    if marks & (1 << _Character.PERIOD.value | 1 << _Character.TERMINATOR.value):
        return Separator.SENTENCE_END
    return Separator.OTHER


@njit(cache=True, nogil=True)
def _classify_tokens(
    data: Array, byte_offsets: IntArray, class_table: IntArray, starts: IntArray, ends: IntArray, offsets: IntArray
) -> tuple[IntArray, IntArray]:
    shapes = np.empty(len(starts), np.int8)
    separators = np.full(len(starts) + 1, Separator.LINE_START.value, np.int8)
    for text_id in range(len(offsets) - 1):
        classes = np.empty(byte_offsets[text_id + 1] - byte_offsets[text_id], np.uint8)
        byte_index = byte_offsets[text_id]
        position = 0
        while byte_index < byte_offsets[text_id + 1]:
            code_point, byte_count = decode_code_point(data, byte_index)
            classes[position] = class_table[code_point] if code_point < BASIC_PLANE_SIZE else 0
            byte_index += byte_count
            position += 1
        for token in range(offsets[text_id], offsets[text_id + 1]):
            shapes[token] = _classify_token(classes[starts[token] : ends[token]])
            if token > offsets[text_id]:
                separators[token] = _classify_separator(classes[ends[token - 1] : starts[token]])
    return shapes, separators


def tokenize_with_shapes(texts: Texts) -> ShapedTokens:
    tokens = tokenize_texts(texts)
    arguments = *encode_texts(texts), _get_character_classes(), tokens.starts, tokens.ends, tokens.offsets
    return ShapedTokens(tokens, *_classify_tokens(*arguments))
