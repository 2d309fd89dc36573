"""Deriving the names of a held-out article from its links and its capitals.

Editors leave most repeats and well-known names unlinked, so an unlinked capitalised word is labelled only where the
wiki's statistics are unambiguous. The others are excluded from training.
"""

from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.detection.span_candidates import generate_name_candidates, starts_with_title
from wikilinker.linking.detection.token_table import TokenTable
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.models.word_statistics import Usage
from wikilinker.text.token_shapes import Separator, Shape

_PERSON = ENTITY_TYPES.index("person")
_ORGANIZATION = ENTITY_TYPES.index("organization")
_GENERAL_CONCEPT = ENTITY_TYPES.index("other")
_MAX_LOWERCASE_SHARE_OF_NAME = 0.25
_MIN_LOWERCASE_SHARE_OF_NON_NAME = 0.93
_MAX_TITLE_TOKENS = 3
_MAX_SHORT_FORM_FREQUENCY = 8  # A logarithm. "Otters" is short for one team, but "University" is not.
_MIN_LINK_PROBABILITY_OF_NAME = 0.03
_MIN_UNCASED_LINK_PROBABILITY = 0.1


class Label(Enum):
    PLAIN = auto()
    NAME = auto()
    UNKNOWN = auto()


class LabelledSpan(NamedTuple):
    start: int
    end: int
    label: Label
    type_id: int = 0
    is_link: bool = False


class NameLabeller:
    def __init__(
        self, artifacts: SnapshotArtifacts, statistics: LeaveOneOutStatistics, text: str, article: dict[str, Any]
    ) -> None:
        self._artifacts = artifacts
        self._statistics = statistics
        self._article = article
        self._table = table = TokenTable(artifacts, [text])
        self._hashes = table.tokens.hashes.tolist()
        self._has_capital = table.has_capital.tolist()
        self._is_joined = table.is_joined.tolist()
        self._is_title = table.is_title.tolist()
        self._is_common = table.is_common.tolist()
        self._is_labelled = [False] * len(table)
        self._types_by_name: dict[tuple[int, ...], int] = {}  # Of the linked names and their short forms
        self._spans: list[LabelledSpan] = []  # With token indices

    def label_text(self) -> list[LabelledSpan]:
        """Return the names and the unknown spans, in order. The remaining text has no names."""
        table = self._table
        if not len(table):
            return []
        self._label_links()
        self._label_unlinked_tokens()
        starts, ends = table.tokens.starts.tolist(), table.tokens.ends.tolist()
        spans = sorted(self._spans, key=lambda span: span.start)
        return [
            span._replace(start=starts[span.start], end=ends[span.end - 1])
            for span in spans
            if span.label != Label.PLAIN
        ]

    def _add_span(self, span: LabelledSpan) -> None:
        self._is_labelled[span.start : span.end] = [True] * (span.end - span.start)
        self._spans.append(span)

    def _label_links(self) -> None:
        table = self._table
        text_length = len(table.texts[0])
        rows = [
            (0, link["start"], end, link["concept"])
            for link in self._article["links"]
            if link["start"] is not None and (end := link["start"] + len(link["anchor"])) <= text_length
        ]
        text_ids, link_starts, link_ends, concept_ids = np.array(rows, int).reshape(-1, 4).T
        starts, ends = table.tokens.find_token_ranges(text_ids, link_starts, link_ends)
        for start, end, concept_id in zip(starts.tolist(), ends.tolist(), concept_ids.tolist(), strict=True):
            if start < end and not any(self._is_labelled[start:end]):
                self._label_link(start, end, concept_id)

    def _label_link(self, start: int, end: int, concept_id: int) -> None:
        table, kb = self._table, self._artifacts.kb
        type_id = int(self._artifacts.types.type_ids[concept_id]) if concept_id >= 0 else 0
        if table.shapes[start] == Shape.UNCASED:
            self._add_span(
                LabelledSpan(start, end, Label.PLAIN if type_id == _GENERAL_CONCEPT else Label.NAME, type_id, True)
            )
            return
        if (
            end - start > 1
            and table.separators[end - 1] == Separator.APOSTROPHE
            and type_id == _PERSON
            and not self._has_capital[end - 1]
        ):
            end -= 1
        while (
            self._is_title[start]
            and starts_with_title(self._artifacts, table, *np.array([[start], [end - 1], [concept_id]]))[0]
            and end - start > 1
        ):
            self._add_span(LabelledSpan(start, start + 1, Label.PLAIN))
            start += 1
        if table.is_sentence_start[start] and table.is_function_word[start] and end - start > 1:
            self._add_span(LabelledSpan(start, end, Label.UNKNOWN))
            return
        has_name_edges = self._has_capital[start] and (self._has_capital[end - 1] or table.lengths[end - 1] == 1)
        if not has_name_edges or not all(self._is_joined[start + 1 : end]):
            return  # Its capitalised words are labelled like unlinked ones.
        is_general = concept_id >= 0 and kb.lowercase_link_counts[concept_id] > 0.4 * kb.link_counts[concept_id]
        is_general |= table.capitalizes_nouns and type_id == _GENERAL_CONCEPT
        if self._is_non_name(start, end) or (
            is_general and (table.is_sentence_start[start] or table.capitalizes_nouns)
        ):
            self._add_span(LabelledSpan(start, end, Label.PLAIN))
        elif is_general and table.shapes[start] != Shape.UPPERCASE:
            self._add_span(LabelledSpan(start, end, Label.UNKNOWN))
        else:
            self._add_span(LabelledSpan(start, end, Label.NAME, type_id, True))
            self._types_by_name[tuple(self._hashes[start:end])] = type_id
            if type_id == _PERSON or (
                type_id == _ORGANIZATION and table.usage[end - 1, Usage.FREQUENCY] < _MAX_SHORT_FORM_FREQUENCY
            ):
                self._types_by_name[(self._hashes[end - 1],)] = type_id

    def _is_non_name(self, start: int, end: int) -> bool:
        """Return whether the tokens are a date, a single letter, or a title such as "Prime Minister"."""
        table = self._table
        if table.is_calendar_word[start] and (end - start == 1 or table.shapes[start + 1] == Shape.NUMBER):
            return True
        is_title = self._is_title[end - 1] and all(
            self._is_title[index] or self._is_common[index] for index in range(start, end)
        )
        return bool(is_title or (end - start == 1 and table.lengths[start] == 1))

    def _label_unlinked_tokens(self) -> None:
        table = self._table
        candidates = generate_name_candidates(self._artifacts, self._statistics, table)
        wiki_names = candidates.select_rows(candidates.link_counts > 0)
        link_probabilities, lowercase_shares = self._artifacts.link_probability.get_probabilities(wiki_names.hashes)
        is_uncased = table.shapes[wiki_names.first] == Shape.UNCASED
        is_name = (
            (lowercase_shares < _MAX_LOWERCASE_SHARE_OF_NAME)
            & table.has_capital[wiki_names.first]
            & table.has_capital[wiki_names.last]
        )
        is_name &= (link_probabilities > _MIN_LINK_PROBABILITY_OF_NAME) & (wiki_names.last > wiki_names.first)
        is_name |= is_uncased & (link_probabilities > _MIN_UNCASED_LINK_PROBABILITY)
        ends_by_start = dict(
            zip(wiki_names.first[is_name].tolist(), (wiki_names.last[is_name] + 1).tolist(), strict=True)
        )
        for start in np.flatnonzero(table.has_capital | (table.shapes == Shape.UNCASED)).tolist():
            if self._is_labelled[start]:
                continue
            run_end = start + 1
            while self._is_joined[run_end] and self._has_capital[run_end] and not self._is_labelled[run_end]:
                run_end += 1
            end = ends_by_start.get(start, 0)
            if end and not any(self._is_labelled[start:end]) and not self._is_non_name(start, end):
                is_complete = self._has_capital[start] and (end >= run_end or self._is_title[end])
                self._add_span(
                    LabelledSpan(
                        start,
                        max(end, run_end) if not is_complete else end,
                        Label.NAME if is_complete else Label.UNKNOWN,
                    )
                )
            elif self._has_capital[start]:
                self._add_span(self._label_run(start, run_end))

    def _label_run(self, start: int, end: int) -> LabelledSpan:
        """Label the run of unlinked capitalised tokens `start:end`, or its first tokens."""
        table = self._table
        starts_sentence = table.is_sentence_start[start] or table.separators[start] == Separator.PERIOD_AND_SPACE
        is_function_word = table.is_function_word[start]
        type_id = self._types_by_name.get(tuple(self._hashes[start:end]))
        if type_id is not None and not (starts_sentence and is_function_word):
            return LabelledSpan(start, end, Label.NAME, type_id)
        if starts_sentence and self._is_common[start] and (end - start == 1 or is_function_word):
            return LabelledSpan(start, start + 1, Label.PLAIN)
        if title_end := self._find_title_end(start, end):
            return LabelledSpan(start, title_end, Label.PLAIN)
        if end - start > 1 and self._is_title[end - 1] and not self._is_common[start] and self._is_joined[end]:
            end = next(index for index in range(start + 1, end) if self._is_title[index])  # As in "Acme CEO"
        return LabelledSpan(start, end, self._classify_run(start, end, starts_sentence))

    def _find_title_end(self, start: int, end: int) -> int | None:
        """Return the end of a title or a date at the start of a run. In "General Motors", "General" is no title."""
        for title_end in range(min(end, start + _MAX_TITLE_TOKENS), start, -1):
            precedes_name = title_end == end or not (self._is_common[title_end] or self._table.lengths[start] == 1)
            if precedes_name and self._is_non_name(start, title_end):
                return title_end
        return None

    def _classify_run(self, start: int, end: int, starts_sentence: bool) -> Label:
        table = self._table
        is_single = end - start == 1
        if table.capitalizes_nouns:
            is_noun = is_single and table.link_probabilities[start] < _MIN_LINK_PROBABILITY_OF_NAME
            return Label.PLAIN if is_noun else Label.UNKNOWN
        if is_single and table.lowercase_shares[start] > _MAX_LOWERCASE_SHARE_OF_NAME:
            is_word = table.lowercase_shares[start] > _MIN_LOWERCASE_SHARE_OF_NON_NAME
            return Label.PLAIN if is_word and table.shapes[start] != Shape.UPPERCASE else Label.UNKNOWN
        continues_left = self._is_joined[start] and table.is_name_like[start - 1]
        continues_right = self._is_joined[end] and table.is_name_like[end]
        has_uncertain_start = (
            starts_sentence and not table.capitalized_uses[start] and (is_single or self._is_common[start])
        )
        if continues_left or continues_right or has_uncertain_start or any(self._is_title[start + 1 : end]):
            return Label.UNKNOWN
        return Label.NAME
