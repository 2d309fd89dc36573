"""Matching mentions with the user's custom entities and overrides."""

import re
from collections import defaultdict

import numpy as np

from wikilinker.kb.custom_entities import CustomEntity, Override, normalize_custom_name
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.surface_forms import MentionSpan, SurfaceForm
from wikilinker.linking.windows import Window
from wikilinker.text.normalization import normalize_tokens
from wikilinker.text.tokenizer import hash_ngrams, hash_phrases, tokenize_texts
from wikilinker.utils.arrays import FloatArray

_SEPARATORS = re.compile(r"[.,;:!?()\t，。]|\n\s*\n")
_MAX_NAME_TOKENS = 12  # Of a name that is detected in raw text
_MAX_DESCRIPTION_CHARACTERS = 2000
_TOKEN_OVERLAP_WEIGHT = 4
_VECTOR_SIMILARITY_WEIGHT = 6
_TYPE_MISMATCH_PENALTY = 0.5
_NIL_SCORE = -3


def _is_same_spelling(phrase: str, name: str) -> bool:
    """Return whether `phrase`, which has the tokens of `name`, is that name.

    "Who" is not "WHO", and "Acme. Cloud" is not "Acme Cloud".
    """
    if len(normalize_tokens(name)) == 1:
        return name.islower() or (phrase.isupper() if name.isupper() else not phrase.islower())
    return set(_SEPARATORS.findall(phrase)) <= set(_SEPARATORS.findall(name))


class CustomMatcher:
    def __init__(self, artifacts: SnapshotArtifacts) -> None:
        self._artifacts = artifacts
        self.entities = artifacts.custom_data.entities
        self._entities_by_key: dict[str, list[CustomEntity]] = defaultdict(list)
        self._overrides_by_key: dict[str, list[Override]] = defaultdict(list)
        self._names_by_key: dict[str, list[str]] = defaultdict(list)
        for entity in self.entities:
            for key in set(map(normalize_custom_name, entity.names)):
                self._entities_by_key[key].append(entity)
        # The override with the highest number of context words takes precedence.
        overrides = [override for override in artifacts.custom_data.overrides if not override.is_deleted]
        for override in sorted(overrides, key=lambda override: -len(normalize_tokens(override.context))):
            self._overrides_by_key[normalize_custom_name(override.mention)].append(override)
        names = [name for entity in self.entities for name in entity.names]
        names += [override.mention for override in overrides if override.title]
        for name in names:
            self._names_by_key[normalize_custom_name(name)].append(name)
        self._phrase_hashes = np.unique(hash_phrases(names))

    @property
    def has_overrides(self) -> bool:
        return bool(self._overrides_by_key)

    @property
    def has_names(self) -> bool:
        return bool(self._names_by_key)

    def find_spans(self, text: str) -> list[MentionSpan]:
        """Return the occurrences of custom entities' names and of overridden mentions."""
        if not len(self._phrase_hashes):
            return []
        tokens = tokenize_texts([text])
        ngram_hashes = hash_ngrams(tokens.hashes, _MAX_NAME_TOKENS)
        first_tokens, extra_token_counts = np.nonzero(np.isin(ngram_hashes, self._phrase_hashes) & (ngram_hashes != 0))
        starts = tokens.starts[first_tokens].tolist()
        ends = tokens.ends[first_tokens + extra_token_counts].tolist()
        spans = []
        for start, end in zip(starts, ends, strict=True):
            suffix = text[end : end + 2]
            end += len(suffix) - len(suffix.lstrip("+#"))  # As in "C++"
            phrase = text[start:end]
            if any(
                _is_same_spelling(phrase, name) for name in self._names_by_key.get(normalize_custom_name(phrase), [])
            ):
                spans.append(MentionSpan(start, end))
        return spans

    def find_override(self, form: SurfaceForm, document_tokens: set[str]) -> Override | None:
        for override in self._overrides_by_key.get(normalize_custom_name(form.text), []):
            if document_tokens.issuperset(normalize_tokens(override.context)):
                return override
        return None

    def find_entities(self, form: SurfaceForm) -> list[CustomEntity]:
        if not self.entities:
            return []
        entities = self._entities_by_key.get(normalize_custom_name(form.text))
        return entities or self._entities_by_key.get(normalize_custom_name(form.expanded_text), [])

    def score_custom_entities(
        self, window: Window, form: SurfaceForm, entities: list[CustomEntity], concept_id: int | None, confidence: float
    ) -> FloatArray:
        """Return the probabilities of `entities`, followed by that of the wiki's answer `concept_id`.

        Each is scored by the rare tokens that its description shares with the window, and by their vectors. The wiki's
        answer also counts with its `confidence`.
        """
        artifacts = self._artifacts
        embeddings = artifacts.word_embeddings
        name_hashes = tokenize_texts([form.text]).hashes
        context_hashes = np.setdiff1d(tokenize_texts([f"{window.headline} {window.text}"]).hashes, name_hashes)
        descriptions = [f"{entity.title} {entity.description[:_MAX_DESCRIPTION_CHARACTERS]}" for entity in entities]
        if concept_id is None:
            descriptions.append("")
        else:
            descriptions.append(f"{artifacts.kb.get_title(concept_id)} {artifacts.searcher.get_summary(concept_id)}")
        tokens = tokenize_texts(descriptions)

        keep_mask = ~np.isin(tokens.hashes, name_hashes)
        vectors = embeddings.embed_bags(tokens.hashes[keep_mask], tokens.text_ids[keep_mask], len(descriptions))
        if concept_id is not None:
            vectors[-1] = embeddings.get_vectors(np.array([concept_id]))[0]
        similarities = vectors @ embeddings.embed_bags(context_hashes, np.zeros(len(context_hashes), int), 1)[0]

        distinct_hashes, text_ids = np.unique(np.stack([tokens.hashes, tokens.text_ids.astype(np.uint64)]), axis=1)
        relative_idf = embeddings.get_idf(distinct_hashes) / embeddings.max_idf
        token_weights = relative_idf**2 * np.isin(distinct_hashes, context_hashes)
        overlaps = np.bincount(text_ids.astype(int), token_weights, len(descriptions))

        scores = _TOKEN_OVERLAP_WEIGHT * np.sqrt(overlaps) + _VECTOR_SIMILARITY_WEIGHT * similarities
        has_other_type = np.array([bool(form.type and entity.type and entity.type != form.type) for entity in entities])
        scores[:-1] -= _TYPE_MISMATCH_PENALTY * has_other_type
        scores[-1] = _NIL_SCORE if concept_id is None else scores[-1] + 2 * confidence - 1
        odds = np.exp(scores - scores.max())
        return odds / odds.sum()
