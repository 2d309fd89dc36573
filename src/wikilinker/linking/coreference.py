"""Pilz and Paass's mention expansion: resolving a short form to the longer names in its document."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from wikilinker.linking.surface_forms import MAX_NAME_CHARACTERS, MentionSpan, SurfaceForm
from wikilinker.text.names import get_initials, remove_stop_words, tokenize_name

_NEAREST_COUNT = 3
_MAX_SHORT_FORM_TOKENS = 3
_MAX_LONG_NAME_TOKENS = 8
_HEADLINE_OFFSET = -1
_ACRONYM_PREFIX = "."  # Separates the keys of acronyms from those of tokens

_CAPITALIZED_WORD = r"[A-ZÀ-ÞĀ-ŽΑ-ΩА-Я](?:\.|[\w'’-]{1,40})"
_CONNECTORS = r"(?:(?:of|the|for|de|van|von|bin|&) ){0,2}(?:al-)?"
_CAPITALIZED_SEQUENCE = re.compile(rf"\b{_CAPITALIZED_WORD}(?: {_CONNECTORS}{_CAPITALIZED_WORD}){{1,5}}")
_POSSESSIVE = re.compile("['’]s$")


class _LongName(NamedTuple):
    start: int
    text: str
    tokens: list[str]
    span: MentionSpan | None = None  # None for a capitalised sequence that is not a mention
    mention_index: int | None = None


def _contains_sequence(tokens: list[str], sequence: list[str]) -> bool:
    return any(tokens[start : start + len(sequence)] == sequence for start in range(len(tokens)))


class LongNameIndex:
    """A document's multi-word mentions and capitalised sequences, by token and by acronym."""

    def __init__(self, text: str, spans: Sequence[MentionSpan], headline: str) -> None:
        self._names_by_key: dict[str, list[_LongName]] = defaultdict(list)
        for match in _CAPITALIZED_SEQUENCE.finditer(headline):
            self._add_name(_HEADLINE_OFFSET, match[0])
        mentions = {
            (span.start, min(span.end, span.start + MAX_NAME_CHARACTERS)): (span, index)
            for index, span in enumerate(spans)
        }
        sequence_offsets = {match.span() for match in _CAPITALIZED_SEQUENCE.finditer(text)}
        for start, end in sorted(sequence_offsets | mentions.keys()):
            self._add_name(start, text[start:end], *mentions.get((start, end), ()))

    def _add_name(
        self, start: int, text: str, span: MentionSpan | None = None, mention_index: int | None = None
    ) -> None:
        if " " not in text and "-" not in text:
            return
        tokens = remove_stop_words(tokenize_name(_POSSESSIVE.sub("", text)))
        if 1 < len(tokens) <= _MAX_LONG_NAME_TOKENS:
            for key in {*tokens, _ACRONYM_PREFIX + get_initials(text)}:
                names = self._names_by_key[key]
                if not names or names[-1].text != text:
                    names.append(_LongName(start, text, tokens, span, mention_index))

    def _find_nearest(self, key: str, offset: int) -> list[_LongName]:
        """Return the nearest names before `offset`, nearest first, followed by the nearest ones after it."""
        names = self._names_by_key.get(key, [])
        index = bisect_left(names, offset, key=lambda name: name.start)
        return names[max(index - 2 * _NEAREST_COUNT, 0) : index][::-1] + names[index : index + _NEAREST_COUNT]

    def expand_surface_form(self, form: SurfaceForm, offset: int) -> None:
        """Set the longer names and the expansion of `form`, whose first mention is at `offset`."""
        tokens = remove_stop_words(form.tokens)
        token_count = len(tokens)
        if not 0 < token_count <= _MAX_SHORT_FORM_TOKENS:
            return
        is_acronym = token_count == 1 and form.text.isupper()
        acronym_matches = self._find_nearest(_ACRONYM_PREFIX + tokens[0], offset) if is_acronym else []
        containing_names = [
            name
            for name in self._find_nearest(tokens[0], offset)
            if len(name.tokens) > token_count
            and form.text.islower() == name.text.islower()
            and _contains_sequence(name.tokens, tokens)
        ]
        suffix_matches = [name for name in containing_names if name.tokens[-token_count:] == tokens]
        # A capitalised sequence may start with a title, so its last words are a full name too.
        name_suffixes = [" ".join(name.text.split()[-token_count - 1 :]) for name in suffix_matches if not name.span]
        full_names = [name.text for name in acronym_matches + suffix_matches] + name_suffixes
        longer_names = [name.text for name in containing_names if name not in suffix_matches]
        form.full_names = list(dict.fromkeys(full_names))[: _NEAREST_COUNT + 1]
        form.longer_names = list(dict.fromkeys(longer_names))[:_NEAREST_COUNT]

        if not form.text.islower():
            _set_antecedent(form, acronym_matches, suffix_matches + containing_names)


def _set_antecedent(form: SurfaceForm, acronym_matches: list[_LongName], containing_names: list[_LongName]) -> None:
    """Choose the mention that `form` is short for: one that it abbreviates, a person, or else the nearest.

    Recognisers often mistake a bare surname's type, so a person's name is an antecedent whatever the type of `form`.
    """
    antecedents = [
        (name, span.type or span.predicted_type)
        for name in acronym_matches + containing_names
        if (span := name.span) and not (form.type and span.type and form.type != span.type and span.type != "person")
    ]
    if antecedents:
        name, entity_type = min(antecedents, key=lambda pair: pair[0] not in acronym_matches and pair[1] != "person")
        form.expanded_text = name.text
        form.expanded_type = entity_type or form.expanded_type
        form.antecedent_index = name.mention_index
        form.is_acronym = name in acronym_matches
