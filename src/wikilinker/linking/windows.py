"""Splitting a document's mentions into windows whose surface forms are disambiguated collectively."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from wikilinker.linking.coreference import LongNameIndex
from wikilinker.linking.surface_forms import MAX_NAME_CHARACTERS, MentionSpan, SurfaceForm
from wikilinker.text.names import tokenize_name

if TYPE_CHECKING:
    from spacy.tokens import Doc

MAX_SURFACE_FORMS = 64  # Per window. Coherence is quadratic in them, and Lucene limits the clauses of a query.
MAX_WINDOW_CHARACTERS = 6000  # From a window's first mention to its last
CONTEXT_MARGIN = 2000  # Characters before the first mention and after the last


@dataclass
class Window:
    text: str
    offset: int  # Of `text` in the document
    headline: str
    surface_forms: list[SurfaceForm]
    parsed_document: Doc | None = None  # The caller's parse of the whole document


def split_into_windows(
    text: str,
    spans: Sequence[MentionSpan],
    headline: str = "",
    expansion: bool = True,
    parsed_document: Doc | None = None,
) -> Iterator[Window]:
    """Yield windows in document order. Each of `spans` is in exactly one."""
    long_names = LongNameIndex(text, spans, headline) if expansion and spans else None
    forms: dict[tuple[str, str | None], SurfaceForm] = {}
    window_start = 0
    window_end = 0

    def create_window() -> Window:
        offset = max(window_start - CONTEXT_MARGIN, 0)
        for form in forms.values():
            form.spans = [(start - offset, end - offset) for start, end in form.spans]
        return Window(
            text[offset : window_end + CONTEXT_MARGIN], offset, headline, list(forms.values()), parsed_document
        )

    for mention_index in sorted(range(len(spans)), key=lambda index: spans[index][:2]):
        start, end, entity_type, predicted_type, _ = spans[mention_index]
        end = min(end, start + MAX_NAME_CHARACTERS)
        name = " ".join(text[start:end].split())
        key = name, entity_type
        is_full = len(forms) == MAX_SURFACE_FORMS and key not in forms
        if forms and (is_full or end - window_start > MAX_WINDOW_CHARACTERS):
            yield create_window()
            forms = {}
        if not forms:
            window_start = start
        window_end = max(window_end, end)
        if key not in forms:
            forms[key] = SurfaceForm(
                name, entity_type, tokenize_name(name), name, entity_type or predicted_type, predicted_type
            )
            if long_names:
                long_names.expand_surface_form(forms[key], start)
        forms[key].spans.append((start, end))
        forms[key].mention_indices.append(mention_index)
    if forms:
        yield create_window()
