"""The `Linker`: from documents to results."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from wikilinker.config import LinkOptions, Method
from wikilinker.entity_types import normalize_entity_type
from wikilinker.errors import DocumentError, WikilinkerError
from wikilinker.linking import answers
from wikilinker.linking.annotations import parse_dependency_features
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.custom_matching import CustomMatcher
from wikilinker.linking.detection.detector import MentionDetector
from wikilinker.linking.methods.factory import create_method
from wikilinker.linking.occurrences import adopt_antecedent_answer, find_other_senses
from wikilinker.linking.schema import Document, Link, Mention, Result
from wikilinker.linking.surface_forms import MentionSpan, SurfaceForm
from wikilinker.linking.window_batch import WindowBatch, batch_windows
from wikilinker.linking.windows import Window, split_into_windows
from wikilinker.models.ranker_set import RankerSet
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.manifest import Manifest
from wikilinker.snapshots.snapshot import Snapshot
from wikilinker.text.cleaning import CleanText, clean_text
from wikilinker.text.normalization import normalize_tokens

if TYPE_CHECKING:
    from spacy.tokens import Doc

MIN_UNLIKELY_NAME_CONFIDENCE = 0.25  # Of a detected span that is more probably not a name


@dataclass
class _DocumentState:
    """One document while it is being linked."""

    document: Document
    clean: CleanText
    spans: list[MentionSpan]  # In the clean text
    parsed: Doc | None
    links: dict[int, Link] = field(default_factory=dict)  # By index in `spans`
    wiki_answers: dict[int, answers.WikiAnswer] = field(default_factory=dict)  # Likewise

    @cached_property
    def tokens(self) -> set[str]:
        return set(normalize_tokens(f"{self.document.headline or ''} {self.clean.text}"))

    def add_link(
        self, mention_index: int, form: SurfaceForm, link: Link, nil_probability: float, options: LinkOptions
    ) -> None:
        """Copy `link` to one mention. If `options` filter it out, a given mention becomes NIL."""
        span = self.spans[mention_index]
        given_mentions = self.document.mentions
        confidence = link.confidence if link.overridden else round(link.confidence * span.probability, 4)
        if span.probability < 0.5 and confidence < MIN_UNLIKELY_NAME_CONFIDENCE and not link.overridden:
            return
        candidates = link.candidates[: options.top_k]
        if confidence < options.min_confidence or (options.types and link.type not in options.types):
            if given_mentions is None:
                return
            if link.title:
                link = answers.create_nil_link(form, min(nil_probability, 1 - link.confidence), candidates)
                confidence = link.confidence
        if given_mentions is None:
            start, end = self.clean.to_source_span(span.start, span.end)
        else:
            start, end = given_mentions[mention_index].start, given_mentions[mention_index].end
        text = self.document.text[start:end]
        own_fields: dict[str, Any] = {
            "start": start,
            "end": end,
            "text": text,
            "confidence": confidence,
            "candidates": candidates,
        }
        self.links[mention_index] = Link(**vars(link) | own_fields)


class Linker:
    """Links texts with one snapshot. It is thread-safe, and a document's result depends only on that document."""

    def __init__(
        self,
        artifacts: SnapshotArtifacts,
        snapshot_id: str,
        method: Method | None = None,
        rankers: RankerSet | None = None,
    ) -> None:
        self.artifacts = artifacts
        self.snapshot = snapshot_id
        self.method = method or Method()
        self._disambiguation = create_method(artifacts, rankers or artifacts.rankers, self.method)
        if self.method.syntax and not artifacts.has_dependency_features:
            raise WikilinkerError(
                f"--syntax needs dependency features, and snapshot {snapshot_id} has none. Build it with "
                "--context-tokens, such as 500000."
            )
        self._custom_matcher = CustomMatcher(artifacts)
        self._detector = MentionDetector(artifacts, self._custom_matcher)
        self._locked_snapshot: Snapshot | None = None

    @classmethod
    def open(
        cls,
        home: str | os.PathLike[str] | None = None,
        snapshot: str | None = None,
        method: Method | None = None,
        spacy_model: str | None = None,
    ) -> Linker:
        """Open the current snapshot of `home`, or the one with the id `snapshot`. It is not pruned while it is open."""
        locked_snapshot = Snapshot(Home.from_path(home), snapshot)
        locked_snapshot.check_file_sizes()
        spacy_model = spacy_model or locked_snapshot.manifest.config.spacy_model
        linker = cls(SnapshotArtifacts(locked_snapshot.directories, spacy_model), locked_snapshot.id, method)
        linker._locked_snapshot = locked_snapshot
        return linker

    @property
    def manifest(self) -> Manifest:
        assert self._locked_snapshot, "Only a linker from `open` has a manifest."
        return self._locked_snapshot.manifest

    def link(
        self,
        text: str,
        mentions: Sequence[Mention | Mapping[str, Any] | tuple[int, int]] | None = None,
        *,
        headline: str | None = None,
        parsed: Doc | None = None,
        find: str = "names",
        **options: Any,
    ) -> Result:
        """Link the `mentions` of `text`. Without them, detect "names", or with `find="concepts"` general concepts too.

        The options are `top_k`, `types`, `min_confidence` and `explain`. `parsed` is an existing spaCy Doc of the text.
        An invalid text or span raises a DocumentError.
        """
        mention_values = mentions and [
            dict(zip(Mention.model_fields, mention, strict=False)) if isinstance(mention, tuple | list) else mention
            for mention in mentions
        ]
        document = Document.from_value({"text": text, "mentions": mention_values, "headline": headline})
        return self.link_documents([document], LinkOptions.validate_values(mentions=find, **options), [parsed])[0]

    def link_many(
        self, documents: Iterable[Document | Mapping[str, Any] | str], *, find: str = "names", **options: Any
    ) -> list[Result]:
        """Link texts, or documents with `id`, `text`, `headline` and `mentions`. The options are those of `link`."""
        link_options = LinkOptions.validate_values(mentions=find, **options)
        validated_documents = []
        for index, document in enumerate(documents):
            try:
                validated_documents.append(Document.from_value(document))
            except DocumentError as error:
                raise DocumentError(f"Document {index}: {error}") from None
        return self.link_documents(validated_documents, link_options)

    def link_documents(
        self, documents: Sequence[Document], options: LinkOptions, parses: Sequence[Doc | None] | None = None
    ) -> list[Result]:
        """Link validated documents. `parses` has each document's spaCy Doc, or None."""
        states = self._create_states(documents, options, parses or [None] * len(documents))
        tagged_windows = (
            (state, window)
            for state in states
            for window in split_into_windows(
                state.clean.text,
                state.spans,
                clean_text(state.document.headline or "").text,
                self.method.expansion,
                state.parsed,
            )
        )
        for window_states, batch in batch_windows(tagged_windows):
            self._link_batch(window_states, batch, options)
        return [
            Result(state.document.id, self.snapshot, [state.links[index] for index in sorted(state.links)])
            for state in states
        ]

    def concept(self, title: str) -> dict[str, Any] | None:
        """Look up a concept by its title or a redirect, or a custom entity by its title or id."""
        kb = self.artifacts.kb
        if (concept_id := kb.find_concept(title)) is not None:
            inlink_count = int(kb.count_inlinks(np.array([concept_id]))[0])
            summary = self.artifacts.searcher.get_summary(concept_id)
            return answers.describe_concept(self.artifacts, concept_id) | {"inlinks": inlink_count, "summary": summary}
        for entity in self._custom_matcher.entities:
            if title in (entity.title, entity.id):
                return answers.describe_custom_entity(entity) | {"inlinks": 0, "summary": entity.description}
        return None

    def _link_batch(self, window_states: Sequence[_DocumentState], batch: WindowBatch, options: LinkOptions) -> None:
        if self.method.syntax:
            batch.add_context_features(parse_dependency_features(self.artifacts, batch))
        decision = self._disambiguation.disambiguate_batch(batch)
        wiki_answers = list(answers.extract_wiki_answers(self.artifacts, decision, options))
        window_ids = batch.window_ids.tolist()
        states = [window_states[window_id] for window_id in window_ids]
        other_senses = {}
        if self.method.search == "wide" and self.method.ranker == "trained":
            self._adopt_antecedent_answers(states, batch, wiki_answers)
            other_senses = find_other_senses(self.artifacts, batch, decision, wiki_answers, options)
        mention_rows = count()
        for state, window_id, form, answer in zip(states, window_ids, batch.surface_forms, wiki_answers, strict=True):
            window = batch.windows[window_id]
            form_link = self._create_link(state, window, form, answer, options.explain)
            for mention_index, mention_row in zip(form.mention_indices, mention_rows, strict=False):
                own_answer = other_senses.get(mention_row)
                link = self._create_link(state, window, form, own_answer, options.explain) if own_answer else form_link
                state.add_link(mention_index, form, link, (own_answer or answer).nil_probability, options)

    def _adopt_antecedent_answers(
        self, states: list[_DocumentState], batch: WindowBatch, wiki_answers: list[answers.WikiAnswer]
    ) -> None:
        """Replace the answers of short forms in place. A full name in a later window has no answer yet."""
        forms = batch.surface_forms
        # In each window longer names come first, since a name may be both a short form and an antecedent.
        for form_id in np.lexsort((np.array([-len(form.tokens) for form in forms]), batch.window_ids)).tolist():
            form, document_answers = forms[form_id], states[form_id].wiki_answers
            if form.antecedent_index is not None and (antecedent := document_answers.get(form.antecedent_index)):
                wiki_answers[form_id] = adopt_antecedent_answer(self.artifacts, form, wiki_answers[form_id], antecedent)
            document_answers.update(dict.fromkeys(form.mention_indices, wiki_answers[form_id]))

    def _create_states(
        self, documents: Sequence[Document], options: LinkOptions, parses: Sequence[Doc | None]
    ) -> list[_DocumentState]:
        """Clean each document's text, and locate its given mentions there, or else detect them."""
        states = []
        for document, parsed in zip(documents, parses, strict=True):
            mentions = document.mentions or []
            clean = clean_text(document.text, [(mention.start, mention.end) for mention in mentions])
            spans = [
                MentionSpan(*clean.from_source_span(mention.start, mention.end), normalize_entity_type(mention.type))
                for mention in mentions
            ]
            # The offsets of the caller's parse are valid only if no replacement has moved them.
            states.append(
                _DocumentState(document, clean, spans, parsed if len(clean.text) == len(document.text) else None)
            )
        raw_states = [state for state in states if state.document.mentions is None]
        detected_spans = self._detector.find_mentions(
            [state.clean for state in raw_states], options.mentions == "concepts"
        )
        for state, spans in zip(raw_states, detected_spans, strict=True):
            state.spans = spans
        given_states = [state for state in states if state.document.mentions]
        typed_spans = self._detector.add_predicted_types([(state.clean.text, state.spans) for state in given_states])
        for state, spans in zip(given_states, typed_spans, strict=True):
            state.spans = spans
        return states

    def _create_link(
        self, state: _DocumentState, window: Window, form: SurfaceForm, answer: answers.WikiAnswer, explain: bool
    ) -> Link:
        """Return the link for the wiki's `answer`, unless an override or a custom entity replaces it."""
        matcher = self._custom_matcher
        if matcher.has_overrides and (override := matcher.find_override(form, state.tokens)):
            return answers.create_overridden_link(self.artifacts, form, override, answer.candidates)
        if answer.concept_id is None:
            link = answers.create_nil_link(form, answer.confidence, answer.candidates)
        else:
            target = answers.describe_concept(self.artifacts, answer.concept_id)
            link = answers.create_link(form, target, answer.confidence, answer.candidates)
        if entities := matcher.find_entities(form):
            probabilities = matcher.score_custom_entities(window, form, entities, answer.concept_id, answer.confidence)
            return answers.merge_custom_entities(form, link, entities, probabilities, explain)
        return link
