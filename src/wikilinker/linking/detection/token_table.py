"""What the tagger knows about each token of a batch of texts."""

import re
from functools import cached_property

import numpy as np

from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.features.common import salt_hashes
from wikilinker.models.word_statistics import Usage
from wikilinker.text.closed_classes import (
    NOUN_CAPITALIZING_LANGUAGES,
    hash_calendar_words,
    hash_honorifics,
    hash_legal_forms,
)
from wikilinker.text.token_shapes import Separator, Shape, tokenize_with_shapes
from wikilinker.text.tokenizer import hash_ngrams, tokenize_texts
from wikilinker.utils.arrays import Array, BoolArray, FloatArray, HashArray, contains_sorted

MAX_SPAN_TOKENS = 9
COMMON_WORD_SHARE = 0.6  # A word with a higher share of lower-case uses is a common word.
MIN_TITLE_SHARE = 0.018  # Of a word's capitalised uses that precede a person's name
_MIN_NAME_START_SHARE = 0.45  # Of a word's capitalised uses that are inside a sentence
_MIN_PARTICLE_SHARE = 0.1  # Of a word's uses that are in the middle of a linked name
_MIN_PERIOD_SHARE = 0.4  # Of an abbreviation's uses
MAX_ABBREVIATION_LENGTH = 5
_GENITIVE_SUFFIX = re.compile(r"\b([A-ZÄÖÜ][a-zäöüß]{2,30})s\b")


def shift_right(values: Array) -> Array:
    """Return the previous token's value for each token."""
    return np.concatenate([np.zeros_like(values[:1]), values[:-1]])


def shift_left(values: Array) -> Array:
    return np.concatenate([values[1:], np.zeros_like(values[:1])])


class TokenTable:
    """Arrays with one entry per token. `separators` and `is_joined` have one more, for the end of the batch."""

    def __init__(self, artifacts: SnapshotArtifacts, texts: list[str]) -> None:
        shaped = tokenize_with_shapes(texts)
        self.texts = texts
        self.tokens, self.shapes, self.separators = shaped
        self.text_ids = self.tokens.text_ids
        self.lengths = self.tokens.ends - self.tokens.starts
        self.has_capital = shaped.has_capital
        hashes = self.tokens.hashes
        self.usage = artifacts.link_probability.words.get_usage(hashes)
        self.ngram_hashes = hash_ngrams(hashes, MAX_SPAN_TOKENS)
        self.link_probabilities, lowercase_shares = artifacts.link_probability.get_probabilities(
            self.ngram_hashes[:, 0]
        )
        has_usage = self.usage[:, Usage.FREQUENCY] > 0
        self.lowercase_shares = np.where(has_usage, self.usage[:, Usage.LOWERCASE], lowercase_shares)
        self.is_common = self.lowercase_shares > COMMON_WORD_SHARE
        # Such a word, as "In" or "However", is capitalised almost only at the start of a sentence.
        self.is_function_word = self.is_common & (self.usage[:, Usage.CAPITALIZED] < _MIN_NAME_START_SHARE)
        language = artifacts.kb.site_info.language
        self.capitalizes_nouns = language in NOUN_CAPITALIZING_LANGUAGES
        self.is_calendar_word = contains_sorted(hash_calendar_words(language), hashes)
        self.is_legal_form = contains_sorted(hash_legal_forms(), hashes) & self.has_capital
        self.is_honorific = contains_sorted(hash_honorifics(language), hashes) & (self.shapes == Shape.CAPITALIZED)
        self.is_title = self._find_titles() | self.is_honorific
        self.is_particle = self._find_particles()
        self.has_capital |= self.is_particle
        self.is_common &= ~self.is_particle
        self.is_function_word &= ~self.is_particle
        self.is_short_function_word = self.is_function_word & (self.lengths <= 3)
        self._find_sentences()
        self._count_document_usage()
        self.is_name_like = self._find_name_like_tokens()

    def __len__(self) -> int:
        return len(self.shapes)

    @cached_property
    def nominative_ngram_hashes(self) -> HashArray:
        """The n-gram hashes of the texts without the genitive "s" of their capitalised words."""
        texts = [_GENITIVE_SUFFIX.sub(r"\1", text) for text in self.texts]
        return hash_ngrams(tokenize_texts(texts).hashes, MAX_SPAN_TOKENS)

    def _find_titles(self) -> BoolArray:
        """A team's name also precedes its players' names, but it is linked far more often than that."""
        linked_shares = self.usage[:, Usage.NAME_END] + self.usage[:, Usage.WHOLE_NAME]
        min_shares = np.maximum(0.15 * linked_shares / (1.01 - self.lowercase_shares), MIN_TITLE_SHARE)
        return (self.usage[:, Usage.BEFORE_PERSON] > min_shares) & (self.lengths > 1)

    def _find_particles(self) -> BoolArray:
        """Return whether each token is a lower-case part of a person's name, as in "al-Amin" and "Hans van Dam"."""
        is_prefix = (self.separators[1:] == Separator.HYPHEN) & shift_left(self.has_capital)
        is_particle = (self.usage[:, Usage.NAME_MIDDLE] > _MIN_PARTICLE_SHARE) & (self.usage[:, Usage.TYPE_INSIDE] > 0)
        is_particle &= (self.shapes == Shape.LOWERCASE) & (self.lengths > 1) & (self.lengths <= 3)
        is_part = self.has_capital | is_particle
        has_spaces = (self.separators[:-1] == Separator.SPACE) & (self.separators[1:] == Separator.SPACE)
        return is_particle & (is_prefix | (has_spaces & shift_right(is_part) & shift_left(is_part)))

    def _find_sentences(self) -> None:
        has_period = self.usage[:, Usage.BEFORE_PERIOD] > _MIN_PERIOD_SHARE
        is_short = (self.lengths <= 2) & (self.shapes != Shape.UPPERCASE)
        self.keeps_period = self.has_capital & has_period & (self.lengths <= MAX_ABBREVIATION_LENGTH)
        self.is_abbreviation = self.keeps_period | self.is_honorific | (self.has_capital & is_short)
        follows_period = self.separators == Separator.PERIOD_AND_SPACE
        self.is_joined = self.separators <= Separator.APOSTROPHE_AND_SPACE  # Whether one name can span the separator
        self.is_joined[1:] |= (
            follows_period[1:] & self.is_abbreviation & ~shift_left(self.is_function_word & (self.lengths > 1))
        )
        # A legal form ends a company's name. What follows is a ticker symbol, or the next sentence.
        ends_company = self.is_legal_form & shift_right(self.has_capital) & ~shift_left(self.is_legal_form)
        ends_company &= self.separators[:-1] != Separator.LINE_START
        self.is_ticker = shift_right(ends_company) & (self.shapes == Shape.UPPERCASE) & self.is_joined[:-1]
        self.is_ticker &= shift_right(self.shapes == Shape.CAPITALIZED)
        self.is_joined[1:] &= ~(ends_company & (follows_period[1:] | shift_left(self.shapes >= Shape.UPPERCASE)))
        self.is_sentence_start = ((self.separators >= Separator.QUOTE) | (follows_period & ~self.is_joined))[:-1]
        sentence_ids = np.cumsum(self.is_sentence_start) - 1

        def compute_sentence_share(is_counted: BoolArray, is_included: BoolArray) -> FloatArray:
            totals = np.bincount(sentence_ids, is_included)
            return (np.bincount(sentence_ids, is_counted & is_included) / (totals + 0.5))[sentence_ids]

        is_word = self.shapes != Shape.NUMBER
        is_long_word = is_word & ~self.is_sentence_start & (self.lengths > 3)
        self.sentence_lengths = np.bincount(sentence_ids)[sentence_ids]
        self.capitalized_share = compute_sentence_share(self.has_capital, is_long_word)
        self.capitalized_common_share = compute_sentence_share(
            self.has_capital, self.is_common & ~self.is_sentence_start
        )
        self.uppercase_share = compute_sentence_share(self.shapes >= Shape.UPPERCASE, is_word)
        self.number_share = compute_sentence_share(~is_word, np.ones(len(self), bool))
        self.is_lowercase_text = np.bincount(self.text_ids, self.has_capital)[self.text_ids] == 0
        is_headline = (self.capitalized_share > 0.8) & (self.capitalized_common_share > 0.45)
        self.is_case_informative = ~self.is_sentence_start & ~is_headline & ~self.is_lowercase_text

    def _count_document_usage(self) -> None:
        """Count each word's other uses in its text."""
        _, word_ids = np.unique(salt_hashes(self.tokens.hashes, self.text_ids), return_inverse=True)

        def count_other_uses(is_counted: BoolArray) -> FloatArray:
            return np.bincount(word_ids, is_counted)[word_ids] - is_counted

        is_capitalized = self.has_capital & self.is_case_informative
        continues_name = is_capitalized & self.is_joined[:-1] & shift_right(self.has_capital & ~self.is_common)
        is_continued = self.is_joined[1:] & shift_left(self.has_capital)
        self.capitalized_uses = count_other_uses(is_capitalized)
        self.lowercase_uses = count_other_uses(self.shapes == Shape.LOWERCASE)
        self.uses_as_name_end = count_other_uses(continues_name & ~is_continued)
        self.uses_alone = count_other_uses(is_capitalized & ~continues_name & ~is_continued)

    def _find_name_like_tokens(self) -> BoolArray:
        """Return whether each token is capitalised for no other reason than being part of a name."""
        is_uncommon = ~self.is_common & (self.lowercase_uses <= self.capitalized_uses)
        is_continued = self.is_joined[1:] & shift_left(self.has_capital & self.is_case_informative)
        is_uncommon |= is_continued & ~self.is_function_word
        is_word = (self.lengths > 1) | ~self.is_common | (self.separators[1:] != Separator.SPACE)
        is_capitalized = (
            self.has_capital & is_word & (self.is_case_informative | is_uncommon | (self.uses_as_name_end > 0))
        )
        return (
            is_capitalized
            & ~self.is_calendar_word
            & ~self.is_title
            & ~(self.is_short_function_word & (self.shapes == Shape.CAPITALIZED))
        )
