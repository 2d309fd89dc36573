"""A linear classifier of entity types, for the concepts that neither YAGO nor a rule types.

It is trained on the labels from YAGO and the rules, each with and without the features of the concept's page, so that
it also classifies concepts that have no page.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wikilinker.documents.concept_documents import read_document_shard, read_documents
from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.entity_typing.rules import apply_type_rules, is_general_concept
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.text.tokenizer import hash_phrases, tokenize_texts
from wikilinker.utils.arrays import (
    FloatArray,
    HashArray,
    IntArray,
    expand_offsets,
    load_array,
    save_array_blocks,
    save_arrays,
)
from wikilinker.utils.arrow import flatten_lists
from wikilinker.utils.delta_arrays import create_shard_block
from wikilinker.utils.filesystem import read_json, write_json
from wikilinker.wikitext.titles import QUALIFIER_PATTERN

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

HASH_BUCKET_COUNT = 1 << 17
SAMPLE_SIZE = 30_000
MIN_TRAINING_ROWS = 100
MIN_PROBABILITY = 0.5  # A concept whose best type is less probable gets no type.

_COLUMNS = ["title", "text", "infobox", "categories", "neighbor_tokens"]
_SCORES_FILE = "scores.json"
_UNSEEN_TYPE_BIAS = -30
_INFERENCE_BATCH_SIZE = 16_384


class _FeatureGroup(NamedTuple):
    hashes: HashArray
    rows: IntArray


def _build_hashed_matrix(groups: list[_FeatureGroup], row_count: int, first_group_id: int) -> csr_matrix:
    """Return a (row_count, HASH_BUCKET_COUNT) matrix in which each row's features of one group have unit norm."""
    from scipy.sparse import csr_matrix

    columns = [
        ((group.hashes >> np.uint64(20)) + group.hashes + np.uint64(7919 * group_id)) % HASH_BUCKET_COUNT
        for group_id, group in enumerate(groups, first_group_id)
    ]
    values = [np.bincount(group.rows, minlength=row_count)[group.rows] ** -0.5 for group in groups]
    coordinates = np.concatenate([group.rows for group in groups]), np.concatenate(columns).astype(np.int64)
    return csr_matrix((np.concatenate(values).astype(np.float32), coordinates), (row_count, HASH_BUCKET_COUNT))


def _create_token_features(texts: pa.Array) -> _FeatureGroup:
    tokens = tokenize_texts(texts.fill_null(""))
    return _FeatureGroup(tokens.hashes, tokens.text_ids)


def _extract_features(documents: pa.RecordBatch, kb: KnowledgeBase) -> tuple[csr_matrix, csr_matrix]:
    """Return the features of each document's title and inlinks, and those of its page."""
    rows = np.arange(len(documents))
    concept_ids = documents["concept"].to_numpy()
    titles = documents["title"]
    base_titles = pc.replace_substring_regex(titles, QUALIFIER_PATTERN, "")
    letter_shapes = pc.replace_substring_regex(pc.replace_substring_regex(base_titles, r"\p{Ll}+", "x"), r"\p{Lu}", "y")
    first_words = pc.replace_substring_regex(base_titles, " .*", "")
    last_words = pc.replace_substring_regex(base_titles, ".* ", "")
    suffixes = pc.utf8_slice_codeunits(base_titles, -3)
    shapes = pc.replace_substring_regex(pc.replace_substring(letter_shapes, ".", "z"), r"\d", "0")
    has_comma = pc.cast(pc.match_substring(titles, ", "), pa.string())
    qualifiers = pc.replace_substring_regex(titles, r"^[^(,]*", "")
    lowercase_quintiles = 5 * kb.lowercase_link_counts[concept_ids] // (kb.link_counts[concept_ids] + 0.1)
    neighbor_tokens, neighbor_offsets = flatten_lists(documents["neighbor_tokens"])
    # The order of the groups determines their hash buckets, so stored weights depend on it.
    name_groups = [
        *(_FeatureGroup(hash_phrases(texts), rows) for texts in (first_words, last_words, suffixes, shapes, has_comma)),
        _FeatureGroup(lowercase_quintiles.astype(np.uint64), rows),
        _FeatureGroup(neighbor_tokens.to_numpy(), expand_offsets(neighbor_offsets)),
        _create_token_features(base_titles),
        _create_token_features(qualifiers),
    ]
    text_prefixes = pc.utf8_slice_codeunits(documents["text"], 0, 200)
    page_groups = [
        _create_token_features(texts) for texts in (documents["infobox"], documents["categories"], text_prefixes)
    ]
    return _build_hashed_matrix(name_groups, len(rows), 0), _build_hashed_matrix(
        page_groups, len(rows), len(name_groups)
    )


def _infer_types(documents: pa.RecordBatch, kb: KnowledgeBase, weights: FloatArray) -> IntArray:
    """Return each document's type id. `weights` has one column per type, and its last row is the bias."""
    name_features, page_features = _extract_features(documents, kb)
    scores = name_features @ weights[:-1] + page_features @ weights[:-1] + weights[-1]
    best_probabilities = 1 / np.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1)
    predicted_ids = np.where(best_probabilities >= MIN_PROBABILITY, scores.argmax(axis=1), 0)
    rule_type_ids = apply_type_rules(documents, kb)
    return np.where(rule_type_ids > 0, rule_type_ids, predicted_ids).astype(np.uint8)


def _fit_weights(feature_blocks: list[csr_matrix], label_blocks: list[IntArray]) -> FloatArray:
    """Return the weights for `_infer_types`. They are zero, and predict no type, if there are too few labels."""
    from scipy.sparse import vstack
    from sklearn.linear_model import LogisticRegression

    weights = np.zeros((HASH_BUCKET_COUNT + 1, len(ENTITY_TYPES)), np.float32)
    labels = np.concatenate([np.zeros(0, np.uint8), *label_blocks])
    if len(labels) < MIN_TRAINING_ROWS or len(np.unique(labels)) <= 2:
        return weights
    features = vstack(feature_blocks, "csr")
    used_buckets = np.unique(features.indices)
    class_weights = {
        type_id: (len(labels) / len(ENTITY_TYPES) / count) ** 0.5
        for type_id, count in enumerate(np.bincount(labels))
        if count
    }
    model = LogisticRegression(alpha=1 / 3, max_iter=300, tol=2e-3, class_weight=class_weights)
    model.fit(features[:, used_buckets], labels)
    weights[np.ix_(used_buckets, model.classes_)] = model.coef_.T
    weights[-1] = _UNSEEN_TYPE_BIAS
    weights[-1, model.classes_] = model.intercept_
    return weights


def train_type_classifier(
    output_directory: Path, shard_paths: list[Path], statistics: LinkStatistics, yago_type_ids: IntArray
) -> None:
    """Train the classifier, and measure it on a held-out fifth of the sampled concepts that have a YAGO type."""
    kb = KnowledgeBase(statistics)
    generator = np.random.default_rng(0)
    yago_sample = generator.permutation(np.flatnonzero(yago_type_ids))[: SAMPLE_SIZE // 2]
    test_ids = yago_sample[: len(yago_sample) // 5]
    general_sample = generator.permutation(np.flatnonzero(is_general_concept(kb, slice(None))))[: SAMPLE_SIZE // 6]
    sample = np.concatenate([kb.shuffled_articles[:SAMPLE_SIZE], yago_sample, general_sample])
    feature_blocks = []
    label_blocks = []
    for documents in read_documents(shard_paths, np.setdiff1d(sample, test_ids), _COLUMNS):
        yago_labels = yago_type_ids[documents["concept"].to_numpy()]
        labels = np.where(yago_labels > 0, yago_labels, apply_type_rules(documents, kb))
        has_label = labels > 0
        name_features, page_features = _extract_features(documents, kb)
        feature_blocks += [(name_features + page_features)[has_label], name_features[has_label]]
        label_blocks += [labels[has_label], labels[has_label]]
    weights = _fit_weights(feature_blocks, label_blocks)
    save_arrays(output_directory, {"weights": weights})

    is_correct = [
        _infer_types(documents, kb, weights) == yago_type_ids[documents["concept"].to_numpy()]
        for documents in read_documents(shard_paths, test_ids, _COLUMNS)
    ]
    accuracy = float(np.concatenate(is_correct).mean()) if is_correct else None
    write_json(
        output_directory / _SCORES_FILE, {"held_out_yago_types": len(test_ids), "inferred_type_accuracy": accuracy}
    )


def read_classifier_scores(model_directory: Path) -> dict[str, Any]:
    return read_json(model_directory / _SCORES_FILE)


def infer_shard_types(
    output_directory: Path, shard_path: Path, statistics: LinkStatistics, model_directory: Path
) -> None:
    """Write the array `type_ids` for one shard of documents."""
    kb = KnowledgeBase(statistics)
    weights = load_array(model_directory, "weights")
    blocks = (
        create_shard_block(documents["concept"].to_numpy(), type_ids=_infer_types(documents, kb, weights))
        for documents in read_document_shard(shard_path, _COLUMNS, _INFERENCE_BATCH_SIZE)
    )
    save_array_blocks(output_directory, blocks)
