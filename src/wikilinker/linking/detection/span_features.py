"""The tagger's features, and its fixed weights for a snapshot without a trained model. Models store the names."""

import numpy as np

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.detection.span_candidates import Spans
from wikilinker.linking.detection.token_table import TokenTable
from wikilinker.linking.features.common import salt_hashes
from wikilinker.models.rankers import LinearModel
from wikilinker.models.word_statistics import NAME_TYPE_IDS, Usage
from wikilinker.text.token_shapes import Separator, Shape
from wikilinker.utils.arrays import Array, BoolArray, FloatArray, IntArray, expand_ranges

DEFAULT_SPAN_SCORER = LinearModel(
    {
        "has_name_like_edges": 5.0,
        "continues_left": -4.0,
        "continues_right": -4.0,
        "is_wiki_name": 2.5,
        "is_capitalized_wiki_phrase": 3.0,
        "is_inside_wiki_name": -3.0,
        "is_common_word": -5.0,
        "has_unknown_connector": -4.0,
        "is_uncapitalized_name": 1.5,
        "token_count": 0.1,
    },
    -3.0,
)
INCREASING_FEATURES = {
    "default_score",
    "has_name_like_edges",
    "is_wiki_name",
    "links",
    "first_capitalized_uses",
    "last_uses_as_name_end",
    "last_is_legal_form",
}
DECREASING_FEATURES = {
    "continues_left",
    "continues_right",
    "has_unknown_connector",
    "is_common_word",
    "first_is_title",
    "next_is_legal_form",
    "first_lowercase_uses",
}
_MIN_NAME_LINK_PROBABILITY = 0.02
_MIN_UNCAPITALIZED_LINK_PROBABILITY = 0.12
_GENERAL_CONCEPT = ENTITY_TYPES.index("other")
_EDGE_COLUMNS = (
    Usage.FREQUENCY,
    Usage.CAPITALIZED,
    Usage.UPPERCASE,
    Usage.BEFORE_PERSON,
    Usage.WHOLE_NAME,
    Usage.NAME_START,
    Usage.NAME_MIDDLE,
    Usage.NAME_END,
)


def _sum_over_spans(token_values: Array, spans: Spans) -> IntArray:
    sums = np.concatenate([[0], np.cumsum(token_values, dtype=np.int64)])
    return sums[spans.last + 1] - sums[spans.first]


def _get_neighbors(table: TokenTable, spans: Spans) -> tuple[IntArray, IntArray, BoolArray, BoolArray]:
    """Return the tokens before and after each span, and whether each is on the span's line."""
    has_previous = table.separators[spans.first] != Separator.LINE_START
    has_next = table.separators[spans.last + 1] != Separator.LINE_START
    return spans.first - has_previous, spans.last + has_next, has_previous, has_next


def _compute_token_features(table: TokenTable, spans: Spans) -> dict[str, Array]:
    previous, following, has_previous, has_next = _get_neighbors(table, spans)
    features: dict[str, Array] = {}
    for position, tokens, exists in (
        ("previous", previous, has_previous),
        ("first", spans.first, None),
        ("last", spans.last, None),
        ("next", following, has_next),
    ):
        usage = table.usage[tokens]
        values = {Usage(column).name.lower(): usage[:, column] for column in _EDGE_COLUMNS} | {
            "shape": table.shapes[tokens],
            "length": table.lengths[tokens],
            "lowercase": table.lowercase_shares[tokens],
            "person": usage[:, Usage.TYPE_INSIDE],
            "is_calendar_word": table.is_calendar_word[tokens],
            "is_title": table.is_title[tokens],
            "is_legal_form": table.is_legal_form[tokens],
            "uses_alone": table.uses_alone[tokens],
            "uses_as_name_end": table.uses_as_name_end[tokens],
        }
        if exists is None:
            values |= {
                "capitalized_uses": table.capitalized_uses[tokens],
                "lowercase_uses": table.lowercase_uses[tokens],
                "link_probability": table.link_probabilities[tokens],
            }
        else:
            values["beside_name"] = usage[:, Usage.BEFORE_NAME if position == "previous" else Usage.AFTER_NAME]
            values = {name: np.where(exists, array, -1) for name, array in values.items()}
        features |= {f"{position}_{name}": array for name, array in values.items()}
    return features


def _compare_with_wiki_names(table: TokenTable, spans: Spans, is_wiki_name: BoolArray) -> dict[str, Array]:
    """Return how each span relates to the overlapping names of the wiki that have several tokens."""
    names = spans.select_rows(is_wiki_name & (spans.last > spans.first))
    inner_tokens, name_ids = expand_ranges(names.first + 1, names.last + 1)
    crossing_counts = np.zeros(len(table) + 1)  # By separator: the links of the most linked name that spans it
    np.maximum.at(crossing_counts, inner_tokens, np.log1p(names.link_counts)[name_ids])
    left_counts, right_counts = crossing_counts[spans.first], crossing_counts[spans.last + 1]
    longest_from = np.zeros(len(table))  # By token: the length of the longest shorter name that starts or ends there
    longest_to = np.zeros(len(table))
    np.maximum.at(longest_from, names.first, names.last - names.first + 1)
    np.maximum.at(longest_to, names.last, names.last - names.first + 1)
    token_counts = spans.last - spans.first + 1
    return {
        "left_crossing_links": left_counts,
        "right_crossing_links": right_counts,
        "is_inside_wiki_name": (left_counts > 0) | (right_counts > 0),
        "wiki_prefix_share": longest_from[spans.first] / token_counts,
        "wiki_suffix_share": longest_to[spans.last] / token_counts,
    }


def compute_span_features(artifacts: SnapshotArtifacts, table: TokenTable, spans: Spans) -> dict[str, Array]:
    kb = artifacts.kb
    first, last = spans.first, spans.last
    previous, following, _, _ = _get_neighbors(table, spans)
    token_counts = last - first + 1
    is_single = token_counts == 1
    has_links = spans.link_counts > 0
    has_concept = spans.concept_ids >= 0
    link_probabilities, lowercase_shares = artifacts.link_probability.get_probabilities(spans.hashes)
    type_ids = np.where(has_concept, artifacts.types.type_ids[spans.concept_ids].astype(int), -1)
    lowercase_link_shares = kb.lowercase_link_counts[spans.concept_ids] / (kb.link_counts[spans.concept_ids] + 0.5)
    has_capitalized_edges = table.has_capital[first] & (table.has_capital[last] | (table.lengths[last] == 1))
    is_proper = has_links & (link_probabilities >= _MIN_NAME_LINK_PROBABILITY) & (lowercase_shares < 0.5)
    is_proper &= ~(table.is_calendar_word[first] & (token_counts < 3)) & ~(is_single & table.is_title[first])
    is_uncapitalized_name = is_proper & ~table.has_capital[first] & (lowercase_shares < 0.1) & has_concept
    is_uncapitalized_name &= (link_probabilities >= _MIN_UNCAPITALIZED_LINK_PROBABILITY) & (
        type_ids != _GENERAL_CONCEPT
    )
    is_uncapitalized_name &= (table.shapes[first] == Shape.UNCASED) | (spans.link_counts > 1) & (
        lowercase_link_shares < 0.1
    )
    is_wiki_name = (is_proper & has_capitalized_edges) | is_uncapitalized_name
    is_inner_lowercase = (
        (table.shapes == Shape.LOWERCASE) & ~table.is_particle & (table.separators[:-1] == Separator.SPACE)
    )
    connector_counts = _sum_over_spans(is_inner_lowercase, spans)
    is_noun = table.capitalizes_nouns & is_single & (link_probabilities < _MIN_NAME_LINK_PROBABILITY)
    connector_shares = (1000 * table.usage[:, Usage.NAME_MIDDLE] * is_inner_lowercase).astype(int)
    _, phrase_ids, repeat_counts = np.unique(
        salt_hashes(spans.hashes, table.text_ids[first]), return_inverse=True, return_counts=True
    )
    features = {
        "token_count": token_counts,
        "left_separator": table.separators[first],
        "right_separator": table.separators[last + 1],
        "first_inner_separator": np.where(is_single, -1, table.separators[first + 1]),
        "last_inner_separator": np.where(is_single, -1, table.separators[last]),
        "connector_count": connector_counts,
        "connector_in_names": _sum_over_spans(connector_shares, spans) / connector_counts.clip(1),
        "common_word_count": _sum_over_spans(table.is_common, spans),
        "title_count": _sum_over_spans(table.is_title, spans),
        "name_like_share": _sum_over_spans(table.is_name_like, spans) / token_counts,
        "uppercase_share": _sum_over_spans(table.shapes == Shape.UPPERCASE, spans) / token_counts,
        "repeat_count": repeat_counts[phrase_ids],
        "links": np.log1p(spans.link_counts),
        "link_probability": np.where(has_links, link_probabilities, -1),
        "lowercase": np.where(has_links, lowercase_shares, -1),
        "concept_type": type_ids,
        "concept_lowercase_links": np.where(has_concept, lowercase_link_shares, -1),
        "is_sentence_start": table.is_sentence_start[first],
        "is_case_informative": table.is_case_informative[last],
        "is_lowercase_text": table.is_lowercase_text[first],
        "sentence_length": table.sentence_lengths[first],
        "sentence_capitalized": table.capitalized_share[first],
        "sentence_capitalized_common": table.capitalized_common_share[first],
        "sentence_uppercase": table.uppercase_share[first],
        "sentence_numbers": table.number_share[first],
        "has_name_like_edges": table.is_name_like[first] & table.is_name_like[last] & ~is_noun,
        "continues_left": table.is_joined[first] & table.is_name_like[previous],
        "continues_right": table.is_joined[last + 1] & table.is_name_like[following],
        "is_wiki_name": is_wiki_name,
        "is_capitalized_wiki_phrase": is_wiki_name & has_capitalized_edges & ~is_single,
        "is_uncapitalized_name": is_uncapitalized_name,
        "is_common_word": is_single
        & table.is_common[first]
        & (table.uses_as_name_end[first] == 0)
        & ~(
            has_links
            & table.has_capital[first]
            & table.is_case_informative[first]
            & (link_probabilities >= _MIN_NAME_LINK_PROBABILITY)
        ),
        "has_unknown_connector": (connector_counts > 0) & ~is_wiki_name & ~table.is_legal_form[last],
    }
    features |= _compute_token_features(table, spans) | _compare_with_wiki_names(table, spans, is_wiki_name)
    return features | {"default_score": DEFAULT_SPAN_SCORER.score(features)}


def compute_type_features(artifacts: SnapshotArtifacts, table: TokenTable, spans: Spans) -> FloatArray:
    """Return a (spans, features) matrix. Its first blocks have one column per name type."""
    previous, following, has_previous, has_next = _get_neighbors(table, spans)

    def get_block(column: Usage, tokens: IntArray) -> FloatArray:
        return table.usage[tokens, column : column + len(NAME_TYPE_IDS)]

    concept_type_ids = artifacts.types.type_ids[spans.concept_ids] * (spans.concept_ids >= 0)
    token_counts = spans.last - spans.first + 1
    columns = [
        concept_type_ids[:, None] == np.array(NAME_TYPE_IDS),
        get_block(Usage.TYPE_INSIDE, spans.first),
        get_block(Usage.TYPE_INSIDE, spans.last),
        get_block(Usage.TYPE_BEFORE, previous) * has_previous[:, None],
        get_block(Usage.TYPE_AFTER, following) * has_next[:, None],
        token_counts[:, None] == np.arange(1, 4),
        _sum_over_spans(table.is_common, spans) / token_counts,
        table.lowercase_shares[spans.last],
        table.usage[spans.last, Usage.FREQUENCY] == 0,
        (table.shapes[spans.first] == Shape.UPPERCASE) & table.is_case_informative[spans.first],
        table.is_title[previous] & table.is_joined[spans.first],
        table.separators[spans.first] == Separator.QUOTE,
        (token_counts > 1) & (table.uses_alone[spans.last] > 0),
        np.ones(len(token_counts)),
    ]
    return np.column_stack(columns).astype(np.float32)


def create_default_type_weights(feature_count: int) -> FloatArray:
    """Sum the evidence of the wiki's concept, of the first and last word, and of the neighbours."""
    blocks = np.kron(np.array([[5], [0.5], [1], [0.5], [0.5]]), np.eye(len(NAME_TYPE_IDS)))
    return np.r_[blocks, np.zeros((feature_count - len(blocks), len(NAME_TYPE_IDS)))]
