"""Ling, Singh and Weld's context features: premodifiers, appositions and dependency paths.

A mention has too few of these to compare, so the content words near it are features too.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span, Token

type Offsets = tuple[int, int]

_CONTENT_TAGS = {"NOUN", "PROPN", "VERB", "ADJ"}
_PREMODIFIER_RELATIONS = {"amod", "compound", "nmod", "flat"}
_IGNORED_RELATIONS = {"npadvmod", "obl:tmod", "punct", "det", "aux", "auxpass", "cc", "mark"}
_SUBJECT_FORMS = {"he": "he", "his": "he", "him": "he", "she": "she", "her": "she", "it": "it", "its": "it"}
_SUBJECT_FORMS |= {"they": "they", "their": "they", "them": "they"}
_MAX_PATH_LENGTH = 3


def _generate_paths(token: Token, mention: Span, previous_index: int, path: str, max_length: int) -> Iterator[str]:
    """Yield the paths from `token` to content words outside `mention`. Inner nodes are prepositions or verbs."""
    edges = [(child, f">{child.dep_}") for child in token.children]
    if token.head.i != token.i:
        edges.append((token.head, f"<{token.dep_}"))
    for neighbor, edge in edges:
        if neighbor.i == previous_index or mention.start <= neighbor.i < mention.end or edge[1:] in _IGNORED_RELATIONS:
            continue
        if neighbor.pos_ in _CONTENT_TAGS or (neighbor.pos_ == "ADP" and not path):
            yield f"{path}{edge} {neighbor.lower_}"
        if max_length > 1 and (neighbor.pos_ in ("ADP", "AUX") or (neighbor.pos_ == "VERB" and not path)):
            node = f" {neighbor.lower_} " if neighbor.pos_ == "ADP" else " "
            yield from _generate_paths(neighbor, mention, token.i, path + edge + node, max_length - 1)


def _extract_span_features(mention: Span) -> set[str]:
    head = mention.root
    features = set(_generate_paths(head, mention, head.i, "", _MAX_PATH_LENGTH))
    premodifiers = [child for child in head.lefts if child.i < mention.start and child.dep_ in _PREMODIFIER_RELATIONS]
    appositions = [child for child in head.children if child.dep_ == "appos" and child.i >= mention.end]
    if head.dep_ == "appos":
        appositions.append(head.head)
    complements = [child for child in head.head.children if child.dep_ == "attr" and head.dep_ == "nsubj"]
    features |= {f"premodifier {token.lower_}" for token in premodifiers}
    features |= {f"apposition {token.lower_}" for token in appositions}
    # "Singer X", "X, a singer" and "X is a singer" are equivalent, and leads almost always use the last form.
    for noun in (*premodifiers, *appositions, *complements):
        features |= {f"is {token.lower_}" for token in (noun, *noun.lefts) if token.pos_ in _CONTENT_TAGS}
    return features


def align_spans(doc: Doc, character_offsets: Iterable[Offsets]) -> list[Span]:
    return [span for start, end in character_offsets if (span := doc.char_span(start, end, alignment_mode="expand"))]


def extract_mention_features(doc: Doc, coreference_groups: Sequence[Sequence[Offsets]]) -> list[set[str]]:
    """Return the features of each group of coreferent mentions, including those of the pronouns that refer to it.

    A pronoun refers to the latest subject, if that is a mention in the same or the previous sentence.
    """
    span_groups = [align_spans(doc, group) for group in coreference_groups]
    group_features = [set[str]().union(*map(_extract_span_features, spans)) for spans in span_groups]
    groups_by_head = {span.root.i: index for index, spans in enumerate(span_groups) for span in spans}
    subject_group = None
    sentence_distance = 0
    for token in doc:
        sentence_distance += bool(token.is_sent_start)
        if token.lower_ in _SUBJECT_FORMS:
            if subject_group is not None and sentence_distance <= 1:
                group_features[subject_group] |= _extract_span_features(doc[token.i : token.i + 1])
                group_features[subject_group].add(f"pronoun {_SUBJECT_FORMS[token.lower_]}")
                sentence_distance = 0
        elif token.dep_.startswith("nsubj"):
            subject_group = groups_by_head.get(token.i)
            sentence_distance = 0
    return group_features
