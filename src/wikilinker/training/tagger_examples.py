"""Rewriting a held-out article as the texts that users link: news, headlines, tables, posts and lower-case chat."""

import random
import re
from bisect import bisect_left
from itertools import pairwise
from typing import Any, NamedTuple

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.text.closed_classes import is_english
from wikilinker.text.sentences import find_sentence_starts
from wikilinker.training.augmentation import LEGAL_FORM_SUFFIXES
from wikilinker.training.name_labels import Label, LabelledSpan, NameLabeller

MAX_ARTICLE_CHARACTERS = 5000
PASSAGE_SENTENCES = 12
POST_COUNT = 9
UNKNOWN_NAME_PROBABILITY = 0.15  # Of misspelling a name, so that the wiki has no statistics for it
LEGAL_FORM_PROBABILITY = 0.2
IRREGULAR_CASE_PROBABILITY = 0.06  # Of each name in a post
EMPHASIS_PROBABILITY = 0.012  # Of capitalising each other word in a post
INTERJECTION_PROBABILITY = 0.15  # Of an invented word at the start or the end of a post
_SENTENCE_CHARACTER_RANGE = range(25, 400)
_HEADLINE_CHARACTER_RANGE = 30, 90
_ORGANIZATION = ENTITY_TYPES.index("organization")
_PERSON = ENTITY_TYPES.index("person")
_WORD = re.compile(r"(?<![\w'’])[^\W\d_]+")
_HEADLINE_OMISSIONS = re.compile(r"\b(?:[Tt]he|[Aa]n?|is|was|were|are|has|had|been) ")


class Segment(NamedTuple):
    text: str
    label: Label = Label.PLAIN
    type_id: int = 0
    is_link: bool = False


type Sentence = list[Segment]


class TaggerExample(NamedTuple):
    text: str
    spans: list[LabelledSpan]


def _join_segments(segments: list[Segment]) -> TaggerExample:
    spans = []
    length = 0
    for text, label, type_id, is_link in segments:
        if label != Label.PLAIN:
            spans.append(LabelledSpan(length, length + len(text), label, type_id, is_link))
        length += len(text)
    return TaggerExample("".join(segment.text for segment in segments), spans)


def _split_into_sentences(text: str, spans: list[LabelledSpan]) -> list[Sentence]:
    span_starts = [span.start for span in spans]
    boundaries = [
        offset
        for offset in find_sentence_starts(text)
        if not (index := bisect_left(span_starts, offset)) or spans[index - 1].end <= offset
    ]
    sentences = []
    for start, end in pairwise(boundaries):
        segments = []
        position = start
        for span in spans[bisect_left(span_starts, start) : bisect_left(span_starts, end)]:
            segments += [Segment(text[position : span.start]), Segment(text[span.start : span.end], *span[2:])]
            position = span.end
        if end - start in _SENTENCE_CHARACTER_RANGE:
            sentences.append([*segments, Segment(text[position:end])])
    return sentences


class TaggerExampleGenerator:
    def __init__(self, artifacts: SnapshotArtifacts, article: dict[str, Any]) -> None:
        self.statistics = LeaveOneOutStatistics.for_article(artifacts.kb, article)
        self._generator = random.Random(article["page_id"])
        self._is_english = is_english(artifacts.kb.site_info.language)
        text = article["text"][:MAX_ARTICLE_CHARACTERS] + "\n"
        spans = NameLabeller(artifacts, self.statistics, text, article).label_text()
        self._sentences = _split_into_sentences(text, spans)
        self._long_words = [word for word in _WORD.findall(text) if len(word) > 5] or ["Sons"]
        self._spellings: dict[str, str] = {}

    def create_original_example(self) -> TaggerExample:
        return _join_segments([segment for sentence in self._sentences for segment in sentence])

    def generate_examples(self) -> list[TaggerExample]:
        if not self._sentences:
            return []
        generator = self._generator
        sentences = [list(map(self._rewrite_name, sentence)) for sentence in self._sentences]
        start = generator.randrange(max(len(sentences) - PASSAGE_SENTENCES, 1))
        passage = sentences[start : start + PASSAGE_SENTENCES]
        headline = [*self._create_headline(generator.choice(passage)), Segment("\n")]
        examples = [headline + [segment for sentence in passage for segment in sentence]]
        styles = [self._create_post, self._create_post, self._create_headline, self._create_headline, self._create_chat]
        for sentence in generator.sample(sentences, min(POST_COUNT, len(sentences))):
            examples.append(generator.choice(styles)(sentence))
        if generator.random() < 0.3:
            examples.append(self._create_table([segment for sentence in sentences for segment in sentence]))
        return list(map(_join_segments, examples))

    def _misspell_word(self, match: re.Match[str]) -> str:
        """Return the word's spelling in this article. A changed one has two of its letters repeated."""
        word = match[0]
        if word not in self._spellings:
            is_changed = len(word) > 3 and self._generator.random() < UNKNOWN_NAME_PROBABILITY
            self._spellings[word] = word + word[1:3] if is_changed and word.istitle() else word
        return self._spellings[word]

    def _rewrite_name(self, segment: Segment) -> Segment:
        if segment.label != Label.NAME:
            return segment
        words = segment.text.split(" ")
        # Only a person's name has no common words, such as "University", after its first word.
        changed_count = len(words) if segment.type_id == _PERSON else 1
        text = " ".join([_WORD.sub(self._misspell_word, " ".join(words[:changed_count])), *words[changed_count:]])
        if self._is_english and segment.type_id == _ORGANIZATION and self._generator.random() < LEGAL_FORM_PROBABILITY:
            if self._generator.random() < 0.2:  # As in "Acme Tools and Supply Co"
                text += " and " + self._generator.choice(self._long_words).capitalize()
            text += self._generator.choice([*LEGAL_FORM_SUFFIXES, " and Co", " Co Inc", " Co Ltd"]).removesuffix(".")
        elif segment.type_id == _PERSON and len(words) == 2 and self._generator.random() < 0.15:
            text = text.rpartition(" ")[2]
        return segment._replace(text=text)

    def _create_headline(self, sentence: Sentence) -> Sentence:
        """Return the sentence's first words, or those from its first name on, in title case or in capitals."""
        generator = self._generator
        remaining_length = generator.randint(*_HEADLINE_CHARACTER_RANGE)
        segments = []
        for segment in sentence[1:] if len(sentence) > 1 and generator.random() < 0.5 else sentence:
            if segment.label == Label.PLAIN:
                text = _HEADLINE_OMISSIONS.sub("", segment.text) if self._is_english else segment.text
                if len(text) > remaining_length:
                    segments.append(Segment(text[: max(remaining_length, 0)].rpartition(" ")[0].rstrip(",")))
                    break
                segment = Segment(text.rstrip(".\n ") if segment.text.endswith((". ", "\n")) else text)
            segments.append(segment)
            remaining_length -= len(segment.text)
        style = generator.random()
        if style < 0.3:
            return [segment._replace(text=segment.text.upper()) for segment in segments]
        if style > 0.9:
            return segments
        min_length = 1 if style < 0.65 else 4

        def capitalize_word(match: re.Match[str]) -> str:
            return match[0][0].upper() + match[0][1:] if len(match[0]) >= min_length else match[0]

        return [segment._replace(text=_WORD.sub(capitalize_word, segment.text)) for segment in segments]

    def _create_post(self, sentence: Sentence) -> Sentence:
        """Return the sentence with some names in lower case, and some words capitalised for emphasis."""
        generator = self._generator

        def emphasize_word(match: re.Match[str]) -> str:
            if generator.random() < EMPHASIS_PROBABILITY:
                return generator.choice([str.upper, str.capitalize])(match[0])
            return match[0]

        def rewrite_segment(segment: Segment) -> Segment:
            if segment.label == Label.PLAIN:
                return Segment(_WORD.sub(emphasize_word, segment.text))
            if generator.random() < IRREGULAR_CASE_PROBABILITY:
                return segment._replace(text=generator.choice([str.lower, str.lower, str.upper])(segment.text))
            return segment

        post = list(map(rewrite_segment, sentence[1:] if len(sentence) > 1 and generator.random() < 0.25 else sentence))
        if generator.random() < INTERJECTION_PROBABILITY:
            syllable = generator.choice("bdhlmnwy") + generator.choice("aeiou") + generator.choice("hlmw")
            word = generator.choice([str.capitalize, str.upper])(syllable * generator.randint(1, 2))
            post.insert(generator.choice([0, len(post)]), Segment(word + generator.choice([" ", "! ", ", "])))
        return post

    def _create_chat(self, sentence: Sentence) -> Sentence:
        return [segment._replace(text=segment.text.lower()) for segment in sentence]

    def _create_table(self, segments: list[Segment]) -> Sentence:
        """Return rows of names and numbers, as in sports results."""
        generator = self._generator
        names = [segment for segment in segments if segment.label == Label.NAME and segment.is_link]
        if generator.random() < 0.3:
            names = [name._replace(text=name.text.upper()) for name in names]
        layout = generator.choice(
            ["{} # {} #", "#. {} ({}) #.#", "{} # # # #\n{} # # # #", "{} v {}", "{} & {}", "{} - {} #-#"]
        )
        rows: Sentence = []
        for first_name, second_name in list(zip(names[::2], names[1::2], strict=False))[:5]:
            parts = re.sub("#", lambda _: str(generator.randrange(30)), layout + "\n").split("{}")
            rows += [Segment(parts[0]), first_name, Segment(parts[1]), second_name, Segment(parts[2])]
        return rows
