"""Rewriting anchors as the variants that news and posts use: short forms, legal forms, abbreviations and typos."""

import random
import re
from functools import lru_cache

import numpy as np

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.kb.knowledge_base import hash_names
from wikilinker.kb.statistics import RED_LINK
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.text.names import generate_abbreviations, get_initials
from wikilinker.text.tokenizer import hash_phrases
from wikilinker.utils.arrays import find_equal_ranges
from wikilinker.wikitext.titles import remove_qualifier

NIL = RED_LINK
LEGAL_FORM_SUFFIXES = (" Inc", " Inc.", " Corp", " Corp.", " Co", " Ltd", " Group", " Corporation", " plc")
_MIN_INLINKS_FOR_SHORT_FORM = 8
_MIN_INLINKS_FOR_ABBREVIATION = 30
_MAX_INLINKS_OF_SHORT_FORM = 20
METONYM_PROBABILITY = 0.6
NAMESAKE_PROBABILITY = 0.6
_FAMOUS_PEOPLE_COUNT = 1000
_MAX_LOCATION_RANK = 2
_MIN_INLINKS_FOR_METONYM = 4


@lru_cache(maxsize=1)
def _list_famous_names(artifacts: SnapshotArtifacts) -> list[str]:
    person_ids = np.flatnonzero(artifacts.types.type_ids == ENTITY_TYPES.index("person"))
    inlink_counts = artifacts.kb.count_inlinks(person_ids)
    order = np.argsort(-inlink_counts, kind="stable")[:_FAMOUS_PEOPLE_COUNT]
    famous_ids = person_ids[order[inlink_counts[order] >= _MIN_INLINKS_FOR_SHORT_FORM]]
    return [name for name in map(remove_qualifier, artifacts.kb.get_titles(famous_ids)) if name.count(" ") == 1]


class NameAugmenter:
    def __init__(
        self, artifacts: SnapshotArtifacts, statistics: LeaveOneOutStatistics, generator: random.Random
    ) -> None:
        self._artifacts = artifacts
        self._statistics = statistics
        self._generator = generator

    def get_entity_type(self, concept_id: int) -> str | None:
        return None if concept_id == NIL else ENTITY_TYPES[self._artifacts.types.type_ids[concept_id]]

    def _count_inlinks(self, concept_id: int) -> int:
        return 0 if concept_id == NIL else int(self._statistics.count_inlinks(np.array([concept_id]))[0])

    def generate_short_forms(self, anchor: str, concept_id: int) -> list[str]:
        """Return a person's surname, or an acronym, and for an organisation also its first and last word."""
        words = anchor.split()
        if not 1 < len(words) < 7 or not (words[0][0].isupper() and words[-1][0].isupper()) or "," in anchor:
            return []
        entity_type = self.get_entity_type(concept_id)
        if entity_type == "person":
            return [words[-1]] if len(words) < 4 and len(words[-1]) > 3 else []
        initials = get_initials(anchor)
        acronyms = [initials.upper()] if len(initials) > 2 else []
        return [words[0], words[-1], *acronyms] if entity_type == "organization" and words[0] != "The" else acronyms

    def has_independent_meaning(self, word: str) -> bool:
        """Return whether `word` is a common word or the name of a popular concept, as a team's city is."""
        _, lowercase_probabilities = self._artifacts.link_probability.get_probabilities(hash_phrases([word]))
        if lowercase_probabilities[0] > 0.5 and not word.isupper():
            return True
        concept_id = self._artifacts.kb.find_concept(word)
        return concept_id is not None and self._count_inlinks(concept_id) > _MAX_INLINKS_OF_SHORT_FORM

    def find_metonym(self, anchor: str, concept_id: int) -> str | None:
        """Return the place in an organisation's name, if some article links the organisation by that place alone."""
        words = anchor.split()
        if self.get_entity_type(concept_id) != "organization" or not 0 < len(words) < 6:
            return None
        if self._count_inlinks(concept_id) < _MIN_INLINKS_FOR_METONYM:
            return None
        kb = self._artifacts.kb
        parts = [" ".join(part) for part in (words[:2], words[:1], words[-1:])]
        rows, part_indices = find_equal_ranges(kb.name_hashes, hash_names(parts))
        for index in part_indices[kb.name_concept_ids[rows] == concept_id]:
            namesake_ids = kb.name_concept_ids[rows[part_indices == index][:_MAX_LOCATION_RANK]]
            if "location" in map(self.get_entity_type, namesake_ids.tolist()):
                return parts[index]
        return None

    def sample_namesake(self, anchor: str, concept_id: int) -> str | None:
        """Sometimes return a famous person's name for an obscure person, who then has no concept."""
        is_obscure_person = self.get_entity_type(concept_id) == "person" and self._count_inlinks(concept_id) <= 1
        if not is_obscure_person or " " not in anchor or self._generator.random() > NAMESAKE_PROBABILITY:
            return None
        names = _list_famous_names(self._artifacts)
        return self._generator.choice(names) if names else None

    def _can_abbreviate(self, anchor: str, concept_id: int) -> bool:
        is_popular = self._count_inlinks(concept_id) >= _MIN_INLINKS_FOR_ABBREVIATION
        return (
            is_popular and anchor.isalpha() and len(anchor) > 5 and anchor == self._artifacts.kb.get_title(concept_id)
        )

    def rewrite_anchor(self, anchor: str, concept_id: int) -> str:
        """Return a random variant of `anchor`, or `anchor` itself. One uniform sample selects among the variants."""
        sample = self._generator.random()
        choose = self._generator.choice
        if self._generator.random() < METONYM_PROBABILITY and (metonym := self.find_metonym(anchor, concept_id)):
            return metonym
        entity_type = self.get_entity_type(concept_id)
        is_popular = self._count_inlinks(concept_id) >= _MIN_INLINKS_FOR_SHORT_FORM
        if sample < 0.3 and is_popular and (short_forms := self.generate_short_forms(anchor, concept_id)):
            short_form = choose(short_forms)
            return anchor if self.has_independent_meaning(short_form) else short_form
        if sample < 0.4 and entity_type == "organization" and " " not in anchor[12:]:
            return anchor + choose(LEGAL_FORM_SUFFIXES)
        if sample < 0.06 and entity_type == "location" and self._can_abbreviate(anchor, concept_id):
            return choose(generate_abbreviations(anchor)) + "."
        if 0.4 < sample < 0.43 and entity_type in ("person", "organization", "other") and not anchor.endswith("s"):
            return anchor + "s"
        if 0.43 < sample < 0.45 and len(anchor) > 7 and (vowels := list(re.finditer("[aeiou]", anchor))):
            vowel = choose(vowels)
            return anchor[: vowel.start()] + choose(["a", "e", "i", "o", ""]) + anchor[vowel.end() :]
        if 0.45 < sample < 0.55:
            return remove_qualifier(anchor) or anchor
        return anchor.upper() if 0.55 < sample < 0.57 else anchor
