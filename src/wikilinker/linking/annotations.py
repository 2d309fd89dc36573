"""The annotations that the two papers use: each surface form's type and adjacent nouns, and its dependency features."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wikilinker.entity_types import normalize_entity_type
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.window_batch import WindowBatch
from wikilinker.linking.windows import Window
from wikilinker.models.context_features import hash_dependency_features
from wikilinker.text.dependency_features import align_spans, extract_mention_features
from wikilinker.utils.arrays import HashArray, select_top_k_per_group

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

NOUNS_PER_SIDE = 2
_NOUN_SEARCH_RADIUS = 30  # Tokens
_RARE_WORD_RADIUS = 6
_MAX_MENTIONS_FOR_NOUNS = 3


@dataclass
class Annotation:
    type: str | None
    nouns: list[str]


def _select_first_nouns(tokens: Iterable[Token]) -> list[str]:
    return [token.text for token in tokens if token.pos_ in ("NOUN", "PROPN") and not token.is_stop][:NOUNS_PER_SIDE]


def _extract_annotations(window: Window, doc: Doc, window_offset: int) -> list[Annotation]:
    annotations = []
    for form in window.surface_forms:
        annotation = Annotation(form.type, [])
        offsets = [(start + window_offset, end + window_offset) for start, end in form.spans[:_MAX_MENTIONS_FOR_NOUNS]]
        for span in align_spans(doc, offsets):
            annotation.type = annotation.type or normalize_entity_type(span.root.ent_type_)
            annotation.nouns += _select_first_nouns(
                list(doc[max(span.start - _NOUN_SEARCH_RADIUS, 0) : span.start])[::-1]
            )
            annotation.nouns += _select_first_nouns(doc[span.end : span.end + _NOUN_SEARCH_RADIUS])
        annotations.append(annotation)
    return annotations


def _extract_dependency_features(window: Window, doc: Doc, window_offset: int) -> list[list[str]]:
    groups = [
        [(start + window_offset, end + window_offset)] for form in window.surface_forms for start, end in form.spans
    ]
    return list(map(sorted, extract_mention_features(doc, groups)))


def _parse_windows[T](
    artifacts: SnapshotArtifacts, batch: WindowBatch, layers: list[str], extract: Callable[[Window, Doc, int], list[T]]
) -> list[T]:
    """Concatenate `extract(window, doc, window_offset)` of each window. The caller's parse is reused if it has one."""

    def parse_window(window: Window) -> list[T]:
        if (document := window.parsed_document) is not None and document.has_annotation("DEP"):
            end = window.offset + len(window.text)
            span = document.char_span(window.offset, end, alignment_mode="expand") or document[:]
            return extract(window, span.as_doc(), window.offset - span.start_char)
        assert artifacts.spacy_pipeline
        return artifacts.spacy_pipeline.annotate_texts([window.text], layers, lambda _, doc: extract(window, doc, 0))[0]

    return [item for window in batch.windows for item in parse_window(window)]


def parse_dependency_features(artifacts: SnapshotArtifacts, batch: WindowBatch) -> HashArray:
    """Return one row of feature hashes per mention."""
    return hash_dependency_features(_parse_windows(artifacts, batch, ["syntax"], _extract_dependency_features))


def annotate_batch(artifacts: SnapshotArtifacts, batch: WindowBatch) -> list[Annotation]:
    """Return one annotation per surface form. Without a spaCy model, the rarest adjacent words replace the nouns."""
    if artifacts.spacy_pipeline:
        return _parse_windows(artifacts, batch, ["syntax", "entities"], _extract_annotations)
    annotations = [Annotation(form.type or form.predicted_type, []) for form in batch.surface_forms]
    tokens = batch.tokens
    token_indices, form_ids = batch.find_context_tokens(_RARE_WORD_RADIUS)
    idf = artifacts.word_embeddings.get_idf(tokens.hashes[token_indices])
    for row in select_top_k_per_group(form_ids, idf, token_indices, 2 * NOUNS_PER_SIDE):
        token, form_id = token_indices[row], form_ids[row]
        text = batch.windows[batch.window_ids[form_id]].text
        annotations[form_id].nouns.append(text[tokens.starts[token] : tokens.ends[token]])
    return annotations
