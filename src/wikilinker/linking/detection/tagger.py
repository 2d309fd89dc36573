"""Scoring the candidate spans of a batch of texts, and selecting those that don't overlap."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.detection.span_candidates import (
    Spans,
    create_spans,
    generate_concept_candidates,
    generate_name_candidates,
)
from wikilinker.linking.detection.span_features import (
    DEFAULT_SPAN_SCORER,
    compute_span_features,
    compute_type_features,
    create_default_type_weights,
)
from wikilinker.linking.detection.token_table import MAX_ABBREVIATION_LENGTH, MAX_SPAN_TOKENS, TokenTable
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.linking.surface_forms import MentionSpan
from wikilinker.models.mention_tagger import TaggerModels
from wikilinker.models.vector_math import compute_sigmoid
from wikilinker.models.word_statistics import NAME_TYPE_IDS
from wikilinker.text.token_shapes import Separator, Shape
from wikilinker.utils.arrays import BoolArray, FloatArray, IntArray

MIN_NAME_PROBABILITY = 0.3
_RULE_PROBABILITY = 0.8  # Of names that the wiki's prose has no examples of: hashtags, and letters with a symbol
_MIN_TYPE_MARGIN = 1e-6  # Without any evidence all types tie, and the name gets none.
_SYMBOL_SUFFIX = re.compile(r"(?:\+\+|#)(?!\w)")  # As in "C++"
_PERIOD_INSIDE_SENTENCE = re.compile(r"\.(?:[,;:]|'s)")


@njit(cache=True, nogil=True)
def select_disjoint_spans(starts: IntArray, ends: IntArray, order: IntArray) -> BoolArray:
    """Select each span `starts[n]:ends[n]`, in `order`, unless it overlaps a selected one."""
    is_occupied = np.zeros(ends.max() if len(ends) else 0, np.bool_)
    is_selected = np.zeros(len(starts), np.bool_)
    for row in order:
        if not is_occupied[starts[row] : ends[row]].any():
            is_occupied[starts[row] : ends[row]] = True
            is_selected[row] = True
    return is_selected


class TaggedText(NamedTuple):
    names: list[MentionSpan]
    concepts: list[MentionSpan]  # They may overlap each other and the names.
    ambiguous_words: set[tuple[int, int]]  # Common words whose capital is no evidence, as at the start of a sentence
    uncertain_starts: set[int]  # Of the unknown names whose first word may only be the first of its sentence


class Tagger:
    def __init__(
        self, artifacts: SnapshotArtifacts, models: TaggerModels, statistics: LeaveOneOutStatistics | None = None
    ) -> None:
        self._artifacts = artifacts
        self._models = models
        self._statistics = statistics or LeaveOneOutStatistics(artifacts.kb)

    def select_names(self, table: TokenTable, handles: list[list[tuple[int, int]]]) -> tuple[Spans, FloatArray]:
        """Return the names in order, and their probabilities. `handles` has each text's hashtags and user names."""
        spans = generate_name_candidates(self._artifacts, self._statistics, table)
        features = compute_span_features(self._artifacts, table, spans)
        probabilities = compute_sigmoid((self._models.span_scorer or DEFAULT_SPAN_SCORER).score(features))
        for row in np.flatnonzero((spans.first == spans.last) & (table.shapes[spans.last] == Shape.INITIAL)):
            token = spans.last[row]
            if _SYMBOL_SUFFIX.match(table.texts[table.text_ids[token]], table.tokens.ends[token]):
                probabilities[row] = max(probabilities[row], _RULE_PROBABILITY)
        if any(handles):
            probabilities = _apply_handle_rule(table, spans, probabilities, features["is_wiki_name"], handles)
        order = np.argsort(-probabilities, kind="stable")
        is_selected = select_disjoint_spans(
            spans.first, spans.last + 1, order[probabilities[order] >= MIN_NAME_PROBABILITY]
        )
        return spans.select_rows(is_selected), probabilities[is_selected]

    def predict_type_ids(self, table: TokenTable, spans: Spans) -> IntArray:
        features = compute_type_features(self._artifacts, table, spans)
        weights = self._models.type_weights
        if weights is None:
            weights = create_default_type_weights(features.shape[1])
        scores = (features[:, :, None] * weights).sum(axis=1)  # BLAS would round by the size of the batch.
        return np.where(np.ptp(scores, axis=1) > _MIN_TYPE_MARGIN, NAME_TYPE_IDS.start + scores.argmax(axis=1), 0)

    def predict_snippet_types(self, snippets: Sequence[tuple[str, str, str]]) -> list[str | None]:
        """Return the type of each name in `(left_context, name, right_context)`. A lower-case one has none."""
        table = TokenTable(self._artifacts, list(map("".join, snippets)))
        offsets = np.array([(len(left), len(left) + len(name)) for left, name, _ in snippets]).T
        starts, ends = table.tokens.find_token_ranges(np.arange(len(snippets)), *offsets)
        rows = np.flatnonzero((starts < ends) & np.array([not name.islower() for _, name, _ in snippets]))
        last = np.minimum(ends[rows], starts[rows] + MAX_SPAN_TOKENS) - 1
        type_ids = np.zeros(len(snippets), int)
        type_ids[rows] = self.predict_type_ids(
            table, create_spans(self._artifacts, self._statistics, table, starts[rows], last)
        )
        return [ENTITY_TYPES[type_id] for type_id in type_ids.tolist()]

    def tag_texts(
        self, texts: list[str], handles: list[list[tuple[int, int]]], include_concepts: bool, has_custom_names: bool
    ) -> list[TaggedText]:
        results = [TaggedText([], [], set(), set()) for _ in texts]
        if not len(table := TokenTable(self._artifacts, texts)):
            return results
        names, probabilities = self.select_names(table, handles)
        type_ids = self.predict_type_ids(table, names)
        for (text_id, start, end), type_id, probability in zip(
            _get_offsets(table, names), type_ids.tolist(), probabilities.tolist(), strict=True
        ):
            results[text_id].names.append(MentionSpan(start, end, None, ENTITY_TYPES[type_id], probability))
        if include_concepts:
            concepts = generate_concept_candidates(self._artifacts, self._statistics, table)
            for text_id, start, end in _get_offsets(table, concepts):
                results[text_id].concepts.append(MentionSpan(start, end))
        if has_custom_names:
            is_ambiguous = table.is_common & ~table.is_case_informative & (table.capitalized_uses == 0)
            is_ambiguous &= table.has_capital & ((table.shapes == Shape.CAPITALIZED) | (table.uppercase_share > 0.6))
            is_only_sentence_start = table.is_sentence_start & (table.capitalized_uses == 0)
            is_uncertain = is_only_sentence_start[names.first] & (names.link_counts == 0)
            for text_id, start, _ in _get_offsets(table, names.select_rows(is_uncertain)):
                results[text_id].uncertain_starts.add(start)
            for token in np.flatnonzero(is_ambiguous):
                offsets = int(table.tokens.starts[token]), int(table.tokens.ends[token])
                results[table.text_ids[token]].ambiguous_words.add(offsets)
        return results


def _apply_handle_rule(
    table: TokenTable,
    spans: Spans,
    probabilities: FloatArray,
    is_wiki_name: BoolArray,
    handles: list[list[tuple[int, int]]],
) -> FloatArray:
    """A hashtag or user name is a mention exactly if all of it is one of the wiki's names."""
    rows = [(text_id, start, end) for text_id, text_handles in enumerate(handles) for start, end in text_handles]
    starts, ends = table.tokens.find_token_ranges(*np.array(rows).T)
    # Both are ascending, so this is the last handle that starts in or before each span.
    indices = starts.searchsorted(spans.last, "right") - 1
    overlaps_handle = (indices >= 0) & (ends[indices] > spans.first)
    is_whole_handle = (starts[indices] == spans.first) & (ends[indices] == spans.last + 1)
    return np.where(
        overlaps_handle, np.maximum(probabilities, _RULE_PROBABILITY) * (is_whole_handle & is_wiki_name), probabilities
    )


def _get_offsets(table: TokenTable, spans: Spans) -> list[tuple[int, int, int]]:
    """Return each span's text id, start and end. The end includes an abbreviation's period, and "++" or "#"."""
    text_ids = table.text_ids[spans.first].tolist()
    ends = table.tokens.ends[spans.last].tolist()
    is_dotted = (spans.last > spans.first) & (table.separators[spans.last] == Separator.PERIOD)
    is_dotted &= table.lengths[spans.last] == 1
    keeps_period = is_dotted | (table.keeps_period[spans.last] & (table.lengths[spans.last] > 1))
    is_short = table.lengths[spans.last] <= MAX_ABBREVIATION_LENGTH
    for row in np.flatnonzero(table.separators[spans.last + 1] != Separator.SPACE).tolist():
        text, end = table.texts[text_ids[row]], ends[row]
        if text.startswith(".", end):
            ends[row] += bool(keeps_period[row] or (is_short[row] and _PERIOD_INSIDE_SENTENCE.match(text, end)))
        elif suffix := _SYMBOL_SUFFIX.match(text, end):
            ends[row] = suffix.end()
    return list(zip(text_ids, table.tokens.starts[spans.first].tolist(), ends, strict=True))
