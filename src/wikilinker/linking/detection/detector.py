"""Combining the tagger's names with custom entities, a spaCy model's proposals and general concepts."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import batched, chain
from typing import NamedTuple

import numpy as np

from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.custom_matching import CustomMatcher
from wikilinker.linking.detection.spacy_proposals import propose_names
from wikilinker.linking.detection.tagger import TaggedText, Tagger, select_disjoint_spans
from wikilinker.linking.surface_forms import MAX_NAME_CHARACTERS, MentionSpan
from wikilinker.text.cleaning import CleanText
from wikilinker.utils.batching import batch_by_size

CHUNK_CHARACTERS = 20_000  # The tagger's evidence from the rest of a document ends at a chunk's boundaries.
_BATCH_CHARACTERS = 60_000
_BATCH_SNIPPETS = 2000
_SNIPPET_RADIUS = 16  # Characters on each side of a given mention
_CHUNK_ENDS = [re.compile(rf"(?s).*{ending}") for ending in (r"\n", r"[a-z]{4}[.!?]\s", r"[a-z] (?=[a-z])", r"\s")]


class _Chunk(NamedTuple):
    text_id: int
    offset: int
    text: str
    handles: list[tuple[int, int]]


def _split_into_chunks(text_id: int, clean: CleanText) -> Iterator[_Chunk]:
    start = 0
    while start < len(clean.text):
        end = start + CHUNK_CHARACTERS
        if end < len(clean.text):
            matches = (pattern.match(clean.text, start + CHUNK_CHARACTERS // 2, end) for pattern in _CHUNK_ENDS)
            end = next((match.end() for match in matches if match), end)
        handles = clean.handles[bisect_left(clean.handles, (start,)) : bisect_left(clean.handles, (end,))]
        yield _Chunk(text_id, start, clean.text[start:end], [(first - start, last - start) for first, last in handles])
        start = end


def _select_longest_spans(spans: list[MentionSpan]) -> list[MentionSpan]:
    """Return disjoint spans in order. Of two with the same length, the earlier in `spans` is preferred."""
    if not spans:
        return []
    starts, ends = np.array([span[:2] for span in spans]).T.copy()
    is_selected = select_disjoint_spans(starts, ends, np.argsort(starts - ends, kind="stable"))
    return sorted((spans[row] for row in np.flatnonzero(is_selected)), key=lambda span: span.start)


def _remove_extended_names(text: str, tagged: TaggedText, custom_names: list[MentionSpan]) -> list[MentionSpan]:
    """Return the tagger's names, except those that only add a sentence's first word to a custom name."""
    custom_offsets = {span[:2] for span in custom_names}
    return [
        span
        for span in tagged.names
        if span.start not in tagged.uncertain_starts or (text.find(" ", span.start) + 1, span.end) not in custom_offsets
    ]


class MentionDetector:
    def __init__(self, artifacts: SnapshotArtifacts, custom_matcher: CustomMatcher) -> None:
        self._artifacts = artifacts
        self._custom_matcher = custom_matcher

    def find_mentions(self, texts: Sequence[CleanText], include_concepts: bool) -> list[list[MentionSpan]]:
        """Return each text's mentions, ascending and disjoint."""
        mentions: list[list[MentionSpan]] = [[] for _ in texts]
        all_chunks = (chunk for text_id, text in enumerate(texts) for chunk in _split_into_chunks(text_id, text))
        for chunks in batch_by_size(all_chunks, _BATCH_CHARACTERS, lambda chunk: len(chunk.text)):
            chunk_texts = [chunk.text for chunk in chunks]
            tagged_texts = Tagger(self._artifacts, self._artifacts.tagger_models).tag_texts(
                chunk_texts, [chunk.handles for chunk in chunks], include_concepts, self._custom_matcher.has_names
            )
            pipeline = self._artifacts.requested_spacy_pipeline
            proposals = propose_names(pipeline, chunk_texts) if pipeline else [[]] * len(chunks)
            for chunk, tagged, proposed_names in zip(chunks, tagged_texts, proposals, strict=True):
                spans = tagged.names
                custom_names = self._find_custom_names(chunk.text, tagged)
                if custom_names:
                    spans = _remove_extended_names(chunk.text, tagged, custom_names)
                if custom_names or proposed_names or tagged.concepts:
                    spans = _select_longest_spans([*custom_names, *proposed_names, *spans, *tagged.concepts])
                if offset := chunk.offset:
                    spans = [span._replace(start=span.start + offset, end=span.end + offset) for span in spans]
                mentions[chunk.text_id] += spans
        return mentions

    def add_predicted_types(self, documents: list[tuple[str, list[MentionSpan]]]) -> list[list[MentionSpan]]:
        """Return the given spans of each text with their predicted types."""
        snippets = (
            (
                text[max(start - _SNIPPET_RADIUS, 0) : start],
                text[start:end][:MAX_NAME_CHARACTERS],
                text[end : end + _SNIPPET_RADIUS],
            )
            for text, spans in documents
            for start, end, *_ in spans
        )
        tagger = Tagger(self._artifacts, self._artifacts.tagger_models)
        entity_types = chain.from_iterable(
            map(tagger.predict_snippet_types, batched(snippets, _BATCH_SNIPPETS, strict=False))
        )
        return [[MentionSpan(*span[:3], next(entity_types)) for span in spans] for _, spans in documents]

    def _find_custom_names(self, text: str, tagged: TaggedText) -> list[MentionSpan]:
        """Return the custom names in `text`. A common word counts only if its capital or the tagger marks a name."""
        spans = self._custom_matcher.find_spans(text)
        return [span for span in spans if (span.start, span.end) not in tagged.ambiguous_words]
