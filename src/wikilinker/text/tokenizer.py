"""Tokenisation into 64-bit hashes of folded tokens. Snapshots store these hashes, so they must not change."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numba import njit

from wikilinker.text.normalization import (
    BASIC_PLANE_SIZE,
    COMBINING_MARK,
    FIRST_ASTRAL_IDEOGRAPH,
    IDEOGRAPH,
    SYMBOL,
    get_character_tables,
)
from wikilinker.utils.arrays import Array, BoolArray, HashArray, IntArray, expand_offsets
from wikilinker.utils.arrow import Texts, encode_texts

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class TokenizedBatch(NamedTuple):
    """The tokens of several texts. Text n has the tokens `offsets[n]:offsets[n + 1]`.

    `starts` and `ends` count code points from the start of the token's text.
    """

    hashes: HashArray
    starts: IntArray
    ends: IntArray
    is_lowercase: BoolArray  # Of the token's first character
    offsets: IntArray

    @property
    def text_ids(self) -> IntArray:
        return expand_offsets(self.offsets)

    def find_token_ranges(self, text_ids: IntArray, starts: IntArray, ends: IntArray) -> tuple[IntArray, IntArray]:
        """Return the range of the tokens that overlap each character range `starts[n]:ends[n]` of a text."""
        # With the text id in the high bits, offsets ascend across the whole batch.
        bases = text_ids.astype(np.int64) << 32
        token_bases = self.text_ids << 32
        first_tokens = (token_bases + self.ends).searchsorted(bases + starts, "right")
        return first_tokens, (token_bases + self.starts).searchsorted(bases + ends)


def tokenize_texts(texts: Texts, include_symbols: bool = False, mask_digits: bool = False) -> TokenizedBatch:
    """Split `texts` into words. With `include_symbols`, each punctuation mark is a token too."""
    folding_table, lowercase_table = get_character_tables()
    if mask_digits:
        folding_table = _get_digit_masking_table()
    return TokenizedBatch(*_tokenize_bytes(*encode_texts(texts), folding_table, lowercase_table, include_symbols))


@cache
def _get_digit_masking_table() -> IntArray:
    folding_table = get_character_tables()[0].copy()
    folding_table[ord("0") : ord("9") + 1] = ord("0")
    return folding_table


@njit(cache=True, nogil=True, inline="always")
def _extend_hash(sequence_hash: np.uint64, element: np.uint64) -> np.uint64:
    mixed = (sequence_hash + element) * _HASH_MULTIPLIER
    return mixed ^ (mixed >> np.uint64(29))


@njit(cache=True, nogil=True, inline="always")
def decode_code_point(data: Array, index: int) -> tuple[np.int64, int]:
    """Return the UTF-8 code point that starts at `data[index]`, and its byte count."""
    code_point = np.int64(data[index])
    byte_count = 1 if code_point < 0x80 else 2 if code_point < 0xE0 else 3 if code_point < 0xF0 else 4
    if byte_count > 1:
        code_point &= 0xFF >> (byte_count + 1)
        for continuation in range(1, byte_count):
            code_point = code_point << 6 | data[index + continuation] & 0x3F
    return code_point, byte_count


@njit(cache=True, nogil=True)
def _tokenize_bytes(
    data: Array, byte_offsets: IntArray, folding_table: IntArray, lowercase_table: BoolArray, include_symbols: bool
) -> tuple:
    """Return the fields of a `TokenizedBatch` for the UTF-8 texts `data[byte_offsets[n]:byte_offsets[n + 1]]`."""
    capacity = byte_offsets[-1] - byte_offsets[0]  # Memory pages that are never written are never allocated.
    hashes = np.empty(capacity, np.uint64)
    starts = np.empty(capacity, np.int32)
    ends = np.empty(capacity, np.int32)
    is_lowercase = np.empty(capacity, np.bool_)
    token_offsets = np.zeros(len(byte_offsets), np.int64)
    token_count = 0
    for text_id in range(len(byte_offsets) - 1):
        byte_index = byte_offsets[text_id]
        position = 0
        is_in_token = False
        while byte_index < byte_offsets[text_id + 1]:
            code_point, byte_count = decode_code_point(data, byte_index)
            byte_index += byte_count
            position += 1
            if code_point < BASIC_PLANE_SIZE:
                folded = np.int64(folding_table[code_point])
            else:
                folded = np.int64(IDEOGRAPH if code_point >= FIRST_ASTRAL_IDEOGRAPH else SYMBOL)
            if folded == COMBINING_MARK:
                if is_in_token and 0x300 <= code_point <= 0x36F:
                    ends[token_count - 1] = position
                continue
            is_single_token = folded == IDEOGRAPH or (include_symbols and folded == SYMBOL)
            if folded <= SYMBOL and not is_single_token:
                is_in_token = False
                continue
            if is_single_token or not is_in_token:
                hashes[token_count] = 0
                starts[token_count] = position - 1
                is_lowercase[token_count] = code_point < BASIC_PLANE_SIZE and lowercase_table[code_point]
                token_count += 1
            element = np.uint64(code_point if is_single_token else folded)
            hashes[token_count - 1] = _extend_hash(hashes[token_count - 1], element)
            ends[token_count - 1] = position
            is_in_token = not is_single_token
        token_offsets[text_id + 1] = token_count
    return hashes[:token_count], starts[:token_count], ends[:token_count], is_lowercase[:token_count], token_offsets


@njit(cache=True, nogil=True)
def _combine_token_hashes(token_hashes: HashArray, offsets: IntArray) -> HashArray:
    phrase_hashes = np.zeros(len(offsets) - 1, np.uint64)
    for text_id in range(len(phrase_hashes)):
        for token_hash in token_hashes[offsets[text_id] : offsets[text_id + 1]]:
            phrase_hashes[text_id] = _extend_hash(phrase_hashes[text_id], token_hash)
    return phrase_hashes


def hash_phrases(texts: Texts) -> HashArray:
    """Return one hash of each text's tokens, or 0 if it has none. "St. Louis" and "st louis" have the same hash."""
    tokens = tokenize_texts(texts)
    return _combine_token_hashes(tokens.hashes, tokens.offsets)


@njit(cache=True, nogil=True)
def hash_ngrams(token_hashes: HashArray, max_length: int) -> HashArray:
    """Return a (tokens, max_length) array whose entry (i, n) is the phrase hash of tokens i to i + n, or else 0."""
    ngram_hashes = np.zeros((len(token_hashes), max_length), np.uint64)
    for first_token in range(len(token_hashes)):
        phrase_hash = np.uint64(0)
        for offset in range(min(max_length, len(token_hashes) - first_token)):
            phrase_hash = _extend_hash(phrase_hash, token_hashes[first_token + offset])
            ngram_hashes[first_token, offset] = phrase_hash
    return ngram_hashes
