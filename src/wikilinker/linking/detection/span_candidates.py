"""The spans that the tagger scores: the wiki's names, and the parts of each run of capitalised words."""

from typing import NamedTuple

import numpy as np
from numba import njit

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.kb.statistics import BASE_TITLE_FLAG, REDIRECT_FLAG, TITLE_FLAG
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.detection.token_table import MAX_SPAN_TOKENS, TokenTable
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.models.word_statistics import Usage
from wikilinker.text.closed_classes import hash_words
from wikilinker.text.names import STOP_WORDS
from wikilinker.text.token_shapes import Separator, Shape
from wikilinker.text.tokenizer import tokenize_texts
from wikilinker.utils.arrays import BoolArray, FloatArray, HashArray, IntArray, find_equal_ranges, lookup_sorted
from wikilinker.wikitext.titles import remove_qualifier

_MAX_CONNECTOR_LENGTH = 3  # Of a lower-case word inside an unknown name, such as "of" or "van"
_MAX_CONSECUTIVE_CONNECTORS = 2
_MAX_NAMES_PER_PHRASE = 3
_MAX_CONCEPTS_PER_NAME = 2
_TITLE_PSEUDOCOUNT = 2
_MIN_SHARE_WITHOUT_ARTICLE = 0.3
_MIN_LOWERCASE_LINK_PROBABILITY = 0.01
_MIN_LOWERCASE_SHARE_OF_TITLE = 0.1
_MIN_SHARE_OF_CERTAIN_TITLE = 0.1
_MAX_LOWERCASE_SHARE = 0.7  # Of a name that is found in lower case


class Spans(NamedTuple):
    """Span n has the tokens `first[n]` to `last[n]`, inclusive."""

    first: IntArray
    last: IntArray
    hashes: HashArray
    link_counts: FloatArray  # 0 for a phrase that is not one of the wiki's names
    concept_ids: IntArray  # The most frequent target, or -1

    def select_rows(self, selector: BoolArray | IntArray) -> Spans:
        return Spans(*(column[selector] for column in self))


@njit(cache=True, nogil=True)
def _enumerate_spans(
    is_joined: BoolArray, is_edge: BoolArray, is_connector: BoolArray, needs_lookup: BoolArray
) -> tuple[IntArray, IntArray, BoolArray]:
    """Return the first and last token of each span, and whether it is a candidate even if the wiki lacks it."""
    spans = np.empty((len(is_edge) * MAX_SPAN_TOKENS, 3), np.int64)
    span_count = 0
    for first in range(len(is_edge)):
        is_run = is_edge[first]
        connector_count = 0
        for last in range(first, min(first + MAX_SPAN_TOKENS, len(is_edge))):
            if last > first and not is_joined[last]:
                break
            connector_count = 0 if is_edge[last] else connector_count + 1
            is_run &= is_edge[last] or (is_connector[last] and connector_count <= _MAX_CONSECUTIVE_CONNECTORS)
            if needs_lookup[first] or (needs_lookup[last] and last - first < 3):
                spans[span_count] = first, last, np.int64(is_run and is_edge[last])
                span_count += 1
    return spans[:span_count, 0].copy(), spans[:span_count, 1].copy(), spans[:span_count, 2] > 0


def _lookup_phrases(
    artifacts: SnapshotArtifacts, statistics: LeaveOneOutStatistics, hashes: HashArray
) -> tuple[FloatArray, IntArray]:
    """Return each phrase's link count and most frequent concept."""
    kb = artifacts.kb
    distinct_hashes, inverse = np.unique(hashes, return_inverse=True)  # Sorted queries are faster, too.
    name_hashes, phrase_ids = artifacts.alias_index.find_names(distinct_hashes, _MAX_NAMES_PER_PHRASE)
    rows, name_ids = find_equal_ranges(kb.name_hashes, name_hashes, _MAX_CONCEPTS_PER_NAME)
    phrase_ids = phrase_ids[name_ids]
    concept_ids = kb.name_concept_ids[rows]
    is_concept = statistics.contains_concepts(concept_ids)
    is_title = (
        (kb.name_flags[rows] & (TITLE_FLAG | REDIRECT_FLAG | BASE_TITLE_FLAG) > 0)
        & is_concept
        & (kb.page_ids[concept_ids] > 0)
    )
    weights = statistics.count_name_links(rows) + _TITLE_PSEUDOCOUNT * is_title
    order = np.argsort(weights, kind="stable")
    order = order[(is_concept & (weights > 0))[order]]
    top_concept_ids = np.full(len(distinct_hashes), -1)
    top_concept_ids[phrase_ids[order]] = concept_ids[order]
    return np.bincount(phrase_ids, weights, len(distinct_hashes))[inverse], top_concept_ids[inverse]


def create_spans(
    artifacts: SnapshotArtifacts, statistics: LeaveOneOutStatistics, table: TokenTable, first: IntArray, last: IntArray
) -> Spans:
    hashes = table.ngram_hashes[first, last - first]
    link_counts, concept_ids = _lookup_phrases(artifacts, statistics, hashes)
    if table.capitalizes_nouns:  # There, only the wiki's name shows where a genitive ends and the next noun starts.
        rows = np.flatnonzero(link_counts == 0)
        nominative_hashes = table.nominative_ngram_hashes[first[rows], (last - first)[rows]]
        link_counts[rows], concept_ids[rows] = _lookup_phrases(artifacts, statistics, nominative_hashes)
    return Spans(first, last, hashes, link_counts, concept_ids)


def _find_spans(
    artifacts: SnapshotArtifacts,
    statistics: LeaveOneOutStatistics,
    table: TokenTable,
    is_edge: BoolArray,
    needs_lookup: BoolArray,
) -> tuple[Spans, BoolArray]:
    is_connector = (table.lengths <= _MAX_CONNECTOR_LENGTH) | (table.separators[:-1] == Separator.HYPHEN)
    first, last, is_run = _enumerate_spans(table.is_joined, is_edge, is_connector, needs_lookup)
    return create_spans(artifacts, statistics, table, first, last), is_run


def starts_with_title(
    artifacts: SnapshotArtifacts, table: TokenTable, first: IntArray, last: IntArray, concept_ids: IntArray
) -> BoolArray:
    """Return whether each span is a title and a surname, as "President Obama" is, but not "Pope Francis"."""
    is_person = (concept_ids >= 0) & (artifacts.types.type_ids[concept_ids] == ENTITY_TYPES.index("person"))
    has_title = is_person & (last > first) & table.is_title[first]
    if len(rows := np.flatnonzero(has_title)):
        titles = tokenize_texts(list(map(remove_qualifier, artifacts.kb.get_titles(concept_ids[rows]))))
        padded_hashes = np.r_[titles.hashes, np.uint64(0)]  # A title may have no token.
        has_title[rows] = padded_hashes[titles.offsets[1:] - 1] == table.tokens.hashes[last[rows]]
        has_title[rows] &= padded_hashes[titles.offsets[:-1]] != table.tokens.hashes[first[rows]]
    return has_title | (table.is_honorific[first] & (concept_ids < 0))


def _starts_with_article(table: TokenTable, spans: Spans) -> BoolArray:
    """An article belongs to a name only if it is capitalised inside a sentence, or the name rarely lacks it."""
    may_be_article = table.is_short_function_word & ~(table.has_capital & table.is_case_informative)
    keys = spans.first * MAX_SPAN_TOKENS + spans.last - spans.first  # They ascend.
    remainder_links = lookup_sorted(keys, spans.link_counts, keys + MAX_SPAN_TOKENS - 1)
    is_remainder_a_name = remainder_links > _MIN_SHARE_WITHOUT_ARTICLE * spans.link_counts
    return may_be_article[spans.first] & (spans.last > spans.first + 1) & is_remainder_a_name


def _is_non_name(table: TokenTable, spans: Spans) -> BoolArray:
    """Return whether each span is a date, a ticker symbol or only a legal form."""
    first, last = spans.first, spans.last
    is_date_part = (table.is_calendar_word & (table.uses_as_name_end == 0)) | (table.shapes == Shape.NUMBER)
    is_date = is_date_part[first] & is_date_part[last] & (last - first < 3)
    is_legal_form = table.is_legal_form[first] & table.is_legal_form[last] & (table.shapes[first] == Shape.CAPITALIZED)
    return is_date | is_legal_form | table.is_ticker[first]


def _is_title(table: TokenTable, spans: Spans, lowercase_shares: FloatArray) -> BoolArray:
    """Return whether each span is a title, as "Prime Minister" is. "Burger King" is never in lower case."""
    ends_with_title = table.is_title[spans.last] & (table.uses_as_name_end[spans.last] == 0)
    is_certain_title = table.usage[spans.last, Usage.BEFORE_PERSON] > _MIN_SHARE_OF_CERTAIN_TITLE
    is_lowercase_phrase = lowercase_shares > _MIN_LOWERCASE_SHARE_OF_TITLE
    return ends_with_title & np.where(spans.last > spans.first, is_lowercase_phrase, is_certain_title)


def generate_name_candidates(
    artifacts: SnapshotArtifacts, statistics: LeaveOneOutStatistics, table: TokenTable
) -> Spans:
    is_word = table.shapes != Shape.NUMBER
    is_edge = table.has_capital | (table.is_lowercase_text & (table.shapes == Shape.LOWERCASE) & ~table.is_common)
    needs_lookup = table.has_capital | (is_word & (~table.is_common | table.is_lowercase_text))
    spans, is_run = _find_spans(artifacts, statistics, table, is_edge, needs_lookup)
    ends_with_letter = (table.lengths[spans.last] == 1) & (table.separators[spans.last] == Separator.SPACE)
    is_run &= ~(ends_with_letter & (spans.last > spans.first))  # It is more often a pronoun or an initial.
    is_candidate = is_run | (spans.link_counts > 0)
    spans = spans.select_rows(is_candidate)

    link_probabilities, lowercase_shares = artifacts.link_probability.get_probabilities(spans.hashes)
    is_plausible = (link_probabilities > _MIN_LOWERCASE_LINK_PROBABILITY) & (lowercase_shares < _MAX_LOWERCASE_SHARE)
    is_plausible |= is_run[is_candidate] | table.has_capital[spans.first]
    has_title = starts_with_title(artifacts, table, spans.first, spans.last, spans.concept_ids)
    has_title |= _is_title(table, spans, lowercase_shares)
    return spans.select_rows(
        is_plausible & ~(has_title | _starts_with_article(table, spans) | _is_non_name(table, spans))
    )


def generate_concept_candidates(
    artifacts: SnapshotArtifacts, statistics: LeaveOneOutStatistics, table: TokenTable
) -> Spans:
    """Return every phrase that the wiki links often enough, in any letter case."""
    spans, _ = _find_spans(artifacts, statistics, table, np.zeros(len(table), bool), table.shapes != Shape.NUMBER)
    is_content_word = ~np.isin(table.tokens.hashes, hash_words(STOP_WORDS))
    is_content_word &= (table.lengths > 1) | (table.shapes == Shape.UNCASED)
    spans = spans.select_rows((spans.concept_ids >= 0) & is_content_word[spans.first] & is_content_word[spans.last])
    link_probabilities, _ = artifacts.link_probability.get_probabilities(spans.hashes)
    return spans.select_rows(link_probabilities >= _MIN_LOWERCASE_LINK_PROBABILITY)
