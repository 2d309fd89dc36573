"""Windows that are ranked together, because a NumPy call costs more than the arithmetic for a short text.

No window may affect another's answer, not even by rounding. Sums over a batch's rows therefore never use BLAS, whose
summation order depends on the shape of the matrix.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wikilinker.linking.windows import Window
from wikilinker.models.context_features import hash_mention_windows, tokenize_contexts
from wikilinker.models.embeddings import TokenBags
from wikilinker.text.tokenizer import TokenizedBatch, tokenize_texts
from wikilinker.utils.arrays import FloatArray, HashArray, IntArray, expand_ranges, expand_sizes, find_equal_ranges
from wikilinker.utils.batching import batch_by_size

BATCH_SURFACE_FORMS = 1000


class MentionTokens(NamedTuple):
    """Mention n belongs to the surface form `form_ids[n]`, and has the batch's tokens `starts[n]:ends[n]`."""

    form_ids: IntArray
    starts: IntArray
    ends: IntArray


class WindowBatch:
    """Surface forms and tokens are numbered consecutively across the windows."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self.windows = windows
        self.surface_forms = [form for window in windows for form in window.surface_forms]
        self.form_counts = np.array([len(window.surface_forms) for window in windows])  # By window
        self.window_ids = expand_sizes(self.form_counts)  # By surface form
        self.word_vectors: tuple[FloatArray, FloatArray] | None = None  # The cached result of `embed_contexts`

    @cached_property
    def tokens(self) -> TokenizedBatch:
        return tokenize_texts([window.text for window in self.windows])

    @cached_property
    def _mention_offsets(self) -> IntArray:
        """Three rows: each mention's surface form, start and end."""
        return np.array([(form_id, *span) for form_id, form in enumerate(self.surface_forms) for span in form.spans]).T

    @cached_property
    def context_features(self) -> HashArray:
        """One row of the context model's features per mention."""
        form_ids, starts, ends = self._mention_offsets
        tokens = tokenize_contexts([window.text for window in self.windows])
        return hash_mention_windows(tokens, self.window_ids[form_ids], starts, ends)

    def add_context_features(self, feature_hashes: HashArray) -> None:
        self.context_features = np.c_[self.context_features, feature_hashes]

    @cached_property
    def mention_tokens(self) -> MentionTokens:
        form_ids, start_offsets, end_offsets = self._mention_offsets
        token_ranges = self.tokens.find_token_ranges(self.window_ids[form_ids], start_offsets, end_offsets)
        return MentionTokens(form_ids, *token_ranges)

    def collect_context_tokens(self, radius: int) -> TokenBags:
        """Return one bag per surface form, with up to `radius` tokens on each side of each of its mentions."""
        token_indices, form_ids = self.find_context_tokens(radius)
        return TokenBags(self.tokens.hashes[token_indices], form_ids)

    def find_context_tokens(self, radius: int) -> tuple[IntArray, IntArray]:
        """Return the token indices and the surface form ids of `collect_context_tokens`."""
        form_ids, mention_starts, mention_ends = self.mention_tokens
        window_ids = self.window_ids[form_ids]
        context_starts = np.maximum(mention_starts - radius, self.tokens.offsets[window_ids])
        context_ends = np.minimum(mention_ends + radius, self.tokens.offsets[window_ids + 1])
        token_indices, range_ids = expand_ranges(
            np.concatenate([context_starts, mention_ends]), np.concatenate([mention_starts, context_ends])
        )
        return token_indices, form_ids[range_ids % len(form_ids)]

    def split_rows_by_window(self, form_ids: IntArray) -> list[slice]:
        """Return each window's slice of the rows whose ascending surface form ids are `form_ids`."""
        ends = form_ids.searchsorted(self.form_counts.cumsum()).tolist()
        return [slice(start, end) for start, end in pairwise([0, *ends])]

    def find_window_pairs(self, form_ids: IntArray, other_rows: IntArray) -> tuple[IntArray, IntArray]:
        """Return all pairs of a row and one of `other_rows` in the same window.

        `form_ids` has each row's surface form, and `other_rows` are in order of window.
        """
        window_ids = self.window_ids[form_ids]
        other_indices, rows = find_equal_ranges(window_ids[other_rows], window_ids)
        return rows, other_rows[other_indices]


def batch_windows[T](tagged_windows: Iterable[tuple[T, Window]]) -> Iterator[tuple[tuple[T, ...], WindowBatch]]:
    """Group windows into batches. Each window has a tag, and each batch comes with the tags of its windows."""
    for group in batch_by_size(tagged_windows, BATCH_SURFACE_FORMS, lambda pair: len(pair[1].surface_forms)):
        tags, windows = zip(*group, strict=True)
        yield tags, WindowBatch(windows)
