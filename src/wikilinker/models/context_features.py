"""The hashed features of a mention's context, and of a concept. Models store these hashes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numba import njit

from wikilinker.entity_typing.concept_types import TypeReader
from wikilinker.kb.knowledge_base import hash_names
from wikilinker.models.embeddings import TokenBags
from wikilinker.text.tokenizer import TokenizedBatch, hash_phrases, tokenize_texts
from wikilinker.utils.arrays import HashArray, IntArray, expand_offsets, expand_sizes
from wikilinker.utils.arrow import Texts, flatten_lists

POSITION_RADIUS = 3  # Tokens on each side that are features by their position
BAG_RADIUS = 12
POSITION_COLUMN_COUNT = 2 * POSITION_RADIUS
WINDOW_COLUMN_COUNT = POSITION_COLUMN_COUNT + 2 * BAG_RADIUS
MAX_DEPENDENCY_FEATURES = 10  # Per mention
NO_FEATURE = 0
_MAX_CATEGORIES = 8
_MAX_CLASSES = 4
_TEXT_BOUNDARY = np.uint64(0x9E3779B97F4A7C15)
_SALT_STEP = np.uint64(0x632BE59BD9B4E019)


def tokenize_contexts(texts: Texts) -> TokenizedBatch:
    """Tokenise with punctuation. All digits are equal, so that "2-1" and "3-0" are the same tokens."""
    return tokenize_texts(texts, include_symbols=True, mask_digits=True)


@njit(cache=True, nogil=True)
def _hash_windows(
    token_hashes: HashArray, text_starts: IntArray, text_ends: IntArray, starts: IntArray, ends: IntArray
) -> HashArray:
    features = np.zeros((len(starts), WINDOW_COLUMN_COUNT), np.uint64)
    for row in range(len(starts)):
        for distance in range(BAG_RADIUS):
            for side, token in enumerate((starts[row] - 1 - distance, ends[row] + distance)):
                column = 2 * distance + side
                is_inside = text_starts[row] <= token < text_ends[row]
                if is_inside:
                    features[row, POSITION_COLUMN_COUNT + column] = token_hashes[token]
                if distance < POSITION_RADIUS and (is_inside or distance == 0):
                    token_hash = token_hashes[token] if is_inside else _TEXT_BOUNDARY
                    features[row, column] = token_hash + np.uint64(column + 1) * _SALT_STEP
    return features


def hash_mention_windows(tokens: TokenizedBatch, text_ids: IntArray, starts: IntArray, ends: IntArray) -> HashArray:
    """Return one row per character range: its neighbours by position, then as a bag. Absent ones are `NO_FEATURE`."""
    token_starts, token_ends = tokens.find_token_ranges(text_ids, starts, ends)
    return _hash_windows(
        tokens.hashes, tokens.offsets[text_ids], tokens.offsets[text_ids + 1], token_starts, token_ends
    )


def hash_dependency_features(features_by_mention: Sequence[Sequence[str]]) -> HashArray:
    hashes = np.zeros((len(features_by_mention), MAX_DEPENDENCY_FEATURES), np.uint64)
    for row, features in enumerate(features_by_mention):
        hashes[row, : len(features)] = hash_names(features[:MAX_DEPENDENCY_FEATURES])
    return hashes


def hash_concept_features(documents: pa.RecordBatch, types: TypeReader, classes: dict[int, list[str]]) -> TokenBags:
    """Return each document's title, title words, last word, type, YAGO classes and categories, in order of row."""
    concept_ids = documents["concept"].to_numpy()
    rows = np.arange(len(concept_ids))
    words = tokenize_texts(documents["title"], mask_digits=True)
    base_words = tokenize_texts(pc.replace_substring_regex(documents["title"], r"( \(|, ).*", ""), mask_digits=True)
    has_words = np.diff(base_words.offsets) > 0
    category_lists = pc.list_slice(pc.split_pattern(documents["categories"], "\n"), 0, _MAX_CATEGORIES)
    categories, category_offsets = flatten_lists(category_lists)
    class_lists = [classes.get(concept_id, [])[:_MAX_CLASSES] for concept_id in concept_ids.tolist()]
    families = [
        (hash_phrases(documents["title"]), rows),
        (words.hashes, words.text_ids),
        (base_words.hashes[base_words.offsets[1:][has_words] - 1], rows[has_words]),
        (types.type_ids[concept_ids].astype(np.uint64) * _TEXT_BOUNDARY, rows),
        (hash_phrases([name for names in class_lists for name in names]), expand_sizes(list(map(len, class_lists)))),
        (hash_phrases(categories), expand_offsets(category_offsets)),
    ]
    salts = np.arange(1, len(families) + 1, dtype=np.uint64) * _SALT_STEP
    hashes = np.concatenate([family_hashes + salt for (family_hashes, _), salt in zip(families, salts, strict=True)])
    feature_rows = np.concatenate([family_rows for _, family_rows in families])
    order = np.argsort(feature_rows, kind="stable")
    return TokenBags(hashes[order], feature_rows[order])
