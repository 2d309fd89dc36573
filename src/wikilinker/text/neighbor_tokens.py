"""The tokens next to a mention, by position: an inexpensive proxy for its syntactic role."""

import numpy as np

from wikilinker.text.tokenizer import tokenize_texts
from wikilinker.utils.arrays import HashArray

NEIGHBOR_RADIUS = 24  # Characters on each side of a mention
TOKENS_PER_SIDE = 2


def hash_neighbor_tokens(left_contexts: list[str], right_contexts: list[str]) -> HashArray:
    """Return a (mentions, 4) array of position-specific hashes: two tokens to the left, then two to the right."""
    left = tokenize_texts([text[-NEIGHBOR_RADIUS:].rpartition("\n")[2] for text in left_contexts], include_symbols=True)
    right = tokenize_texts([text[:NEIGHBOR_RADIUS].partition("\n")[0] for text in right_contexts], include_symbols=True)
    hashes = np.zeros((len(left_contexts), 2 * TOKENS_PER_SIDE), np.uint64)
    for distance in range(TOKENS_PER_SIDE):
        has_left = np.diff(left.offsets) > distance
        hashes[has_left, distance] = left.hashes[left.offsets[1:][has_left] - 1 - distance]
        has_right = np.diff(right.offsets) > distance
        hashes[has_right, TOKENS_PER_SIDE + distance] = right.hashes[right.offsets[:-1][has_right] + distance]
    position_salts = np.arange(1, hashes.shape[1] + 1, dtype=np.uint64)
    return hashes + position_salts
