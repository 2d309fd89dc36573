"""The spaCy component: `nlp.add_pipe("wikilinker")` links `doc.ents`.

spaCy imports this module through its entry point in every program, so the linker's modules are imported lazily.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import minibatch

from wikilinker.entity_types import is_name_label

if TYPE_CHECKING:
    from wikilinker.linking.schema import Document, Link

# The keys are public attributes of `span._`.
_LINK_FIELDS_BY_EXTENSION = {
    "kb_url": "url",
    "page_id": "page_id",
    "wikidata": "wikidata",
    "link_confidence": "confidence",
}


class LinkerComponent:
    """Sets each entity's `kb_id_` to its title, and `span._.kb_url`, `page_id`, `wikidata` and `link_confidence`.

    `kb_id_` is empty for NIL entities, and for entities that are not names, such as dates and amounts.
    """

    def __init__(self, home: str | None, snapshot: str | None, method: dict[str, Any], min_confidence: float) -> None:
        from wikilinker.config import LinkOptions, Method
        from wikilinker.linking.linker import Linker

        self._constructor_arguments = (home, snapshot, method, min_confidence)
        self.linker = Linker.open(home, snapshot, Method.validate_values(**method))
        self._options = LinkOptions.validate_values(min_confidence=min_confidence, top_k=0)
        for extension in _LINK_FIELDS_BY_EXTENSION:
            Span.set_extension(extension, default=None, force=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return LinkerComponent, self._constructor_arguments

    def __call__(self, doc: Doc) -> Doc:
        self._link_batch([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        """Link `docs` in batches. spaCy calls this method by its name."""
        for batch in minibatch(docs, batch_size):
            self._link_batch(batch)
            yield from batch

    def _link_batch(self, docs: list[Doc]) -> None:
        entities_per_doc = [doc.ents for doc in docs]
        names_per_doc = [_select_names(entities) for entities in entities_per_doc]
        documents = list(map(_create_document, docs, names_per_doc, strict=True))
        results = self.linker.link_documents(documents, self._options, docs)
        for doc, entities, names, result in zip(docs, entities_per_doc, names_per_doc, results, strict=True):
            for name, link in zip(names, result.mentions, strict=True):
                _annotate_entity(name, link)
            doc.ents = entities  # Spans are copies, so only this assignment stores `kb_id_` in `doc`.


def _select_names(entities: Iterable[Span]) -> list[Span]:
    return [entity for entity in entities if is_name_label(entity.label_)]


def _create_document(doc: Doc, entities: list[Span]) -> Document:
    from wikilinker.linking.schema import Document

    mentions = [{"start": entity.start_char, "end": entity.end_char, "type": entity.label_} for entity in entities]
    return Document.from_value({"text": doc.text, "mentions": mentions})


def _annotate_entity(entity: Span, link: Link) -> None:
    entity.kb_id_ = link.title or ""
    for extension, link_field in _LINK_FIELDS_BY_EXTENSION.items():
        entity._.set(extension, getattr(link, link_field))


@Language.factory(
    "wikilinker",
    default_config={"home": None, "snapshot": None, "method": {}, "min_confidence": 0.0},
    requires=["doc.ents"],
    assigns=["token.ent_kb_id"],
)
def create_component(
    nlp: Language, name: str, home: str | None, snapshot: str | None, method: dict[str, Any], min_confidence: float
) -> LinkerComponent:
    return LinkerComponent(home, snapshot, method, min_confidence)
