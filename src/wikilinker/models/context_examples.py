"""Sampling the links that the context model is trained on, with the features of their contexts."""

import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from wikilinker.kb.article_batches import EMPTY_BATCH, ArticleBatch, read_article_batches
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.models.context_features import hash_dependency_features, hash_mention_windows, tokenize_contexts
from wikilinker.text.dependency_features import extract_mention_features
from wikilinker.text.pipelines import load_pipeline
from wikilinker.utils.arrays import Array, IntArray, save_array_blocks

if TYPE_CHECKING:
    from spacy.tokens import Doc

_PARSED_CHARACTERS = 1500  # From the start of an article
_CHARACTERS_PER_TOKEN = 5


class ParserSettings(NamedTuple):
    model_name: str
    token_budget: int  # Per shard


def _parse_links(batch: ArticleBatch, rows: IntArray, model_name: str, text_count: int) -> list[list[str]]:
    """Return the dependency features of the links `rows`. Only the start of the first `text_count` texts is parsed."""
    features: list[list[str]] = [[] for _ in rows]

    def extract_features(text_id: int, doc: Doc) -> None:
        indices = np.flatnonzero((batch.text_ids[rows] == text_id) & (batch.ends[rows] <= len(doc.text)))
        groups = [[(int(batch.starts[row]), int(batch.ends[row]))] for row in rows[indices]]
        for index, link_features in zip(indices, extract_mention_features(doc, groups), strict=True):
            features[index] = sorted(link_features)

    texts = [text[:_PARSED_CHARACTERS] for text in batch.texts[:text_count].to_pylist()]
    load_pipeline(model_name).annotate_texts(texts, ["syntax"], extract_features)
    return features


def sample_link_contexts(
    output_directory: Path,
    shard_directory: Path,
    statistics: LinkStatistics,
    rate: float,
    parser: ParserSettings | None,
) -> None:
    """Write the arrays `features`, `concept_ids` and `anchors` for a share `rate` of the shard's links."""

    def generate_blocks() -> Iterator[dict[str, Array]]:
        remaining_text_count = (
            math.ceil(parser.token_budget * _CHARACTERS_PER_TOKEN / _PARSED_CHARACTERS) if parser else 0
        )
        for batch in chain([EMPTY_BATCH], read_article_batches(shard_directory, KnowledgeBase(statistics))):
            generator = np.random.default_rng(len(batch.starts))
            is_sampled = (generator.random(len(batch.starts)) < rate) | (batch.text_ids < remaining_text_count)
            rows = np.flatnonzero(is_sampled & (batch.concept_ids >= 0))
            tokens = tokenize_contexts(batch.texts)
            ranges = batch.text_ids[rows], batch.starts[rows], batch.ends[rows]
            features = hash_mention_windows(tokens, *ranges)
            if parser:
                dependency_features = _parse_links(batch, rows, parser.model_name, remaining_text_count)
                features = np.c_[features, hash_dependency_features(dependency_features)]
                remaining_text_count = max(remaining_text_count - len(batch.texts), 0)
            starts, ends = tokens.find_token_ranges(*ranges)
            hash_sums = np.r_[np.uint64(0), tokens.hashes.cumsum()]
            yield {
                "features": features,
                "concept_ids": batch.concept_ids[rows],
                "anchors": hash_sums[ends] - hash_sums[starts],
            }

    save_array_blocks(output_directory, generate_blocks())
