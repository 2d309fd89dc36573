"""Training examples from held-out articles, adapted to the texts that users link.

Wikipedia links a name once, in full, among many other links. News repeats it in short forms, and posts have little
context and irregular spelling. Unlinked repeats are therefore labelled too, and passages are sampled and rewritten.
"""

import random
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.features.context import has_apposition
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.text.sentences import find_sentence_starts
from wikilinker.text.tokenizer import hash_phrases
from wikilinker.training.augmentation import NIL, NameAugmenter
from wikilinker.utils.arrays import BoolArray
from wikilinker.wikitext.titles import capitalize_title

UNLINKED_SAMPLES_PER_LINK = 0.3  # Of names, and again of words
RARE_LINK_PROBABILITY = 0.005
PASSAGE_CHARACTER_RANGE = (400, 3500)
SENTENCE_CHARACTER_RANGE = range(30, 400)
MAX_POST_MENTIONS = 3
MAX_METONYM_SENTENCES = 12
_MAX_METONYMS_WITH_UNLINKED_NAMES = 3
LOWERCASE_POST_PROBABILITY = 0.12
TYPED_EXAMPLE_PROBABILITY = 0.3
CORRECT_TYPE_PROBABILITY = 0.85

_LOWERCASE_WORD = re.compile(r"(?<= )[a-z]{4,20}(?=[ ,.])")
_CAPITALIZED_SEQUENCE = re.compile(r"(?<![\w'’-])[A-ZÀ-Þ][\w-]+(?: [A-ZÀ-Þ][\w-]+)*")


class TrainingMention(NamedTuple):
    start: int
    end: int
    concept_id: int
    type: str | None = None


@dataclass
class TrainingExample:
    text: str
    mentions: list[TrainingMention]


class ExampleGenerator:
    """Generates examples from one held-out article. `statistics` excludes that article."""

    def __init__(self, artifacts: SnapshotArtifacts, article: dict[str, Any]) -> None:
        self.title: str = article["title"]
        self._text: str = article["text"]
        self._artifacts = artifacts
        self._generator = random.Random(int(artifacts.kb.page_ids[article["concept"]]))
        self.statistics = LeaveOneOutStatistics.for_article(artifacts.kb, article)
        self._augmenter = NameAugmenter(artifacts, self.statistics, self._generator)
        self._links = [
            TrainingMention(link["start"], end, link["concept"])
            for link in article["links"]
            if link["start"] is not None
            and (end := link["start"] + len(link["anchor"])) <= len(self._text)
            and link["concept"] != article["concept"]
            and any(map(str.isalpha, link["anchor"]))
        ]

    def generate_examples(self, passage_count: int, post_count: int, augment: bool = True) -> Iterator[TrainingExample]:
        """Yield up to `passage_count` passages and `post_count` sentences. Without `augment`, only links count."""
        mentions = self._label_all_mentions() if augment else self._links
        if not mentions:
            return
        mention_starts = [mention.start for mention in mentions]
        sentences = [
            (start, end)
            for start, end in pairwise([*find_sentence_starts(self._text), len(self._text)])
            if end - start in SENTENCE_CHARACTER_RANGE
            and bisect(mention_starts, start - 1) < bisect(mention_starts, end - 1)
        ]
        passages: list[tuple[int, int]] = []
        for _ in range(passage_count):
            sentence_start, _ = self._generator.choice(sentences or [(0, 0)])
            start = self._text.rfind("\n", 0, sentence_start) + 1
            end = start + self._generator.randint(*PASSAGE_CHARACTER_RANGE)
            if all(end < other_start or other_end < start for other_start, other_end in passages):
                passages.append((start, end))
                yield self._create_example(start, end, mentions, augment, is_post=False)
        for start, end in self._generator.sample(sentences, min(post_count, len(sentences))):
            yield self._create_example(start, end, mentions, augment, is_post=True)
        if augment:  # Few articles name a team by its place, so each such sentence is an example.
            metonym_sentences = [
                (start, end)
                for start, end in sentences
                if any(start <= link.start < end for link in self._metonym_links)
            ]
            for start, end in self._generator.sample(
                metonym_sentences, min(MAX_METONYM_SENTENCES, len(metonym_sentences))
            ):
                yield self._create_example(start, end, mentions, augment, is_post=True)

    @cached_property
    def _metonym_links(self) -> list[TrainingMention]:
        return [
            link
            for link in self._links
            if self._augmenter.find_metonym(self._text[link.start : link.end], link.concept_id)
        ]

    def _label_all_mentions(self) -> list[TrainingMention]:
        is_labelled = np.zeros(len(self._text), bool)
        for link in self._links:
            is_labelled[link.start : link.end] = True
        repeats = self._label_repeats(is_labelled)
        for repeat in repeats:
            is_labelled[repeat.start : repeat.end] = True
        return sorted(self._links + repeats + self._label_unlinked_mentions(is_labelled))

    def _label_repeats(self, is_labelled: BoolArray) -> list[TrainingMention]:
        """Label the unlinked names that unambiguously repeat a link's anchor or one of its short forms."""
        ids_by_anchor: dict[str, set[int]] = defaultdict(set)
        ids_by_short_form: dict[str, set[int]] = defaultdict(set)
        for start, end, concept_id, _ in self._links:
            anchor = self._text[start:end]
            ids_by_anchor[anchor].add(concept_id)
            for short_form in self._augmenter.generate_short_forms(anchor, concept_id):
                ids_by_short_form[short_form].add(concept_id)
        ids_by_name = ids_by_short_form | ids_by_anchor
        title_words = set(self.title.replace(",", "").split())  # These may refer to the article's subject.
        repeats = []
        for match in _CAPITALIZED_SEQUENCE.finditer(self._text):
            name = match[0]
            if (
                name in title_words
                or len(ids_by_name.get(name, ())) != 1
                or is_labelled[match.start() : match.end()].any()
            ):
                continue
            (concept_id,) = ids_by_name[name]
            is_non_person_short_form = (
                name in ids_by_short_form and self._augmenter.get_entity_type(concept_id) != "person"
            )
            if not (is_non_person_short_form and self._augmenter.has_independent_meaning(name)):
                repeats.append(TrainingMention(*match.span(), concept_id))
        return repeats

    def _label_unlinked_mentions(self, is_labelled: BoolArray) -> list[TrainingMention]:
        """Label a sample of popular names and common words, which editors leave unlinked in their primary sense."""
        sequences = list(_CAPITALIZED_SEQUENCE.finditer(self._text))
        possible_short_forms = {word for match in sequences if " " in match[0] for word in match[0].split()}
        names = [
            match
            for match in sequences
            if not (
                is_labelled[slice(*match.span())].any() or match[0] in self.title or match[0] in possible_short_forms
            )
        ]
        if len(self._metonym_links) > _MAX_METONYMS_WITH_UNLINKED_NAMES:  # An unlinked place may be a team too.
            names = []
        words = [match for match in _LOWERCASE_WORD.finditer(self._text) if not is_labelled[slice(*match.span())].any()]
        return self._label_primary_senses(names, are_names=True) + self._label_primary_senses(words, are_names=False)

    def _label_primary_senses(self, matches: list[re.Match[str]], are_names: bool) -> list[TrainingMention]:
        """Label a sample of `matches` with the concepts of those titles. A rarely linked one is often labelled NIL."""
        kb = self._artifacts.kb
        sample = self._generator.sample(matches, min(len(matches), int(UNLINKED_SAMPLES_PER_LINK * len(self._links))))
        texts = [match[0] for match in sample]
        concept_ids = kb.lookup_titles(
            [capitalize_title(text) if kb.site_info.first_letter else text for text in texts]
        )
        link_probabilities, lowercase_probabilities = self._artifacts.link_probability.get_probabilities(
            hash_phrases(texts)
        )
        inlink_counts = self.statistics.count_inlinks(concept_ids.clip(0)) * (concept_ids >= 0)
        if are_names:
            is_eligible = (inlink_counts >= 15) & (lowercase_probabilities <= 0.2)
        else:
            is_eligible = (inlink_counts >= 2) & (link_probabilities > 0.001)
        mentions = []
        for row in np.flatnonzero(is_eligible):
            nil_probability = 0.7 * RARE_LINK_PROBABILITY / (RARE_LINK_PROBABILITY + link_probabilities[row])
            concept_id = NIL if self._generator.random() < nil_probability else int(concept_ids[row])
            mentions.append(TrainingMention(*sample[row].span(), concept_id))
        return mentions

    def _sample_mention_type(self, concept_id: int) -> str | None:
        """Return the type that an imperfect recogniser might assign."""
        if self._generator.random() < CORRECT_TYPE_PROBABILITY:
            entity_type = self._augmenter.get_entity_type(concept_id)
            return None if entity_type == "other" else entity_type
        return self._generator.choice(ENTITY_TYPES[:4])

    def _create_example(
        self, start: int, end: int, all_mentions: list[TrainingMention], augment: bool, is_post: bool
    ) -> TrainingExample:
        source_mentions = [mention for mention in all_mentions if start <= mention.start and mention.end <= end]
        use_lowercase = augment and is_post and self._generator.random() < LOWERCASE_POST_PROBABILITY
        include_types = augment and self._generator.random() < TYPED_EXAMPLE_PROBABILITY
        if is_post and len(source_mentions) > MAX_POST_MENTIONS:
            source_mentions = sorted(self._generator.sample(source_mentions, MAX_POST_MENTIONS))
        exists = self.statistics.contains_concepts(np.array([mention.concept_id for mention in source_mentions], int))
        variants: dict[str, tuple[str, str | None]] = {}  # An anchor has one spelling and type per example.
        text = ""
        mentions = []
        position = start
        for mention, concept_exists in zip(source_mentions, exists, strict=True):
            anchor = self._text[mention.start : mention.end]
            if anchor not in variants:
                entity_type = self._sample_mention_type(mention.concept_id)
                name = self._augmenter.rewrite_anchor(anchor, mention.concept_id) if augment else anchor
                variants[anchor] = name, entity_type if include_types else None
            name, entity_type = variants[anchor]
            text += self._text[position : mention.start]
            concept_id = mention.concept_id if concept_exists else NIL
            is_described = augment and is_post and has_apposition(self._text, mention.end)
            if is_described and (namesake := self._augmenter.sample_namesake(anchor, mention.concept_id)):
                name, concept_id = namesake, NIL
            mentions.append(TrainingMention(len(text), len(text) + len(name), concept_id, entity_type))
            text += name
            position = mention.end
        text += self._text[position:end]
        return TrainingExample(text.lower() if use_lowercase and len(text.lower()) == len(text) else text, mentions)
