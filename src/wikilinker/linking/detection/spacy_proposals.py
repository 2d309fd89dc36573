"""The names that an optional spaCy model proposes."""

import re
from typing import TYPE_CHECKING

from wikilinker.entity_types import is_name_label, normalize_entity_type
from wikilinker.linking.surface_forms import MentionSpan
from wikilinker.text.pipelines import Pipeline

if TYPE_CHECKING:
    from spacy.tokens import Doc

_NAME = re.compile(r"(?:[Tt]he )?\W*(?P<name>\w.*?)(?:'s)?\W*", re.S)


def _list_names(_: int, doc: Doc) -> list[MentionSpan]:
    names = []
    for entity in doc.ents:
        if is_name_label(entity.label_) and "\n" not in entity.text and (match := _NAME.fullmatch(entity.text)):
            start, end = (entity.start_char + offset for offset in match.span("name"))
            names.append(MentionSpan(start, end, None, normalize_entity_type(entity.label_)))
    return names


def propose_names(pipeline: Pipeline, texts: list[str]) -> list[list[MentionSpan]]:
    return pipeline.annotate_texts(texts, ["entities"], _list_names)
