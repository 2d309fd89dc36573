"""Mention spans, and the surface forms that group them."""

from dataclasses import dataclass, field
from typing import NamedTuple

MAX_NAME_CHARACTERS = 200  # Only this prefix of a mention is searched.


class MentionSpan(NamedTuple):
    start: int
    end: int
    type: str | None = None  # As the caller gave it
    predicted_type: str | None = None
    probability: float = 1  # That the span is a name


@dataclass
class SurfaceForm:
    """All mentions in a window that have the same text and type. They are ranked together."""

    text: str
    type: str | None
    tokens: list[str]
    # The mention that this one is short for, or else this one
    expanded_text: str
    expanded_type: str | None
    predicted_type: str | None = None
    antecedent_index: int | None = None  # Of that mention, among the document's
    is_acronym: bool = False  # Of that mention
    spans: list[tuple[int, int]] = field(default_factory=list)  # Offsets in the window's text
    mention_indices: list[int] = field(default_factory=list)  # Among the document's mentions
    full_names: list[str] = field(default_factory=list)  # Names in the document that this one ends or abbreviates
    longer_names: list[str] = field(default_factory=list)  # Other names in the document that contain this one
