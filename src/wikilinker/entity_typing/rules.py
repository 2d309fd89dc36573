"""Entity types by rules over English infoboxes and categories."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wikilinker.entity_types import ENTITY_TYPES
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.utils.arrays import BoolArray, IntArray

_MIN_LOWERCASE_SHARE = 0.6  # Of the links to a general concept

# For each type: a pattern of words in an infobox's name, and a pattern of categories. The first match applies.
_RULES = {
    "person": (
        "person|biography|officeholder|politician|president|player|coach|writer|actor|scientist|royalty|monarch|"
        "philosopher|athlete|sportsperson|senator|congressman|governor|character|cricketer|wrestler|boxer|saint",
        r"\d+s? (?:BC )?(?:births|deaths)|Living people",
    ),
    "event": (
        "conflict|election|event|hurricane|storm|cyclone|season|tournament|games|race|earthquake|attack|festival",
        r"(?:Battles|Wars|Sieges|Conflicts) (?:involving|of|in) .*",
    ),
    "work": (
        "film|album|song|single|book|novel|television|episode|video game|vg|cvg|artwork|painting|play|musical$|comic",
        r"(?:\d{4}|.*-language) (?:.* )?(?:films|albums|songs|singles|novels|books|video games|plays|operas)",
    ),
    "organization": (
        "company|organi[sz]ation|university|school|college|party|club|team|band|musical artist|unit|agency|airline|"
        "label|newspaper|magazine|league|legislature|network|franchise",
        r".*(?:[Cc]ompanies|[Oo]rgani[sz]ations|[Uu]niversities|[Pp]olitical parties|[Mm]usical groups|clubs)\b.*",
    ),
    "location": (
        "settlement|country|city|town|place|state|county|province|river|mountain|island|lake|building|station|road|"
        "airport|stadium|venue|park|nrhp|bridge|castle|church|site|region",
        r"(?:Cities|Towns|Villages|Countries|Counties|Provinces|Regions|Rivers|Mountains|Islands|Lakes|Capitals|"
        r"States|Populated places|Municipalities|Buildings and structures) (?:and \w+ )?(?:of|in|on) .*",
    ),
    "product": (
        "software|automobile|aircraft|ship|weapon|os|device|programming language|locomotive|computer|website",
        r".*(?:[Ss]oftware|[Pp]rogramming languages|[Oo]perating systems| vehicles| aircraft)",
    ),
    "other": ("taxobox|speciesbox|disease|language|element|chem|ethnic|genre", r"Days|Years|.* (?:peoples|languages)"),
}
_INFOBOX_PATTERNS = {name: re.compile(rf"\b(?:{words})\b") for name, (words, _) in _RULES.items()}
_CATEGORY_PATTERNS = {name: re.compile(rf"^(?:{categories})$", re.M) for name, (_, categories) in _RULES.items()}


def is_general_concept(kb: KnowledgeBase, concept_ids: IntArray | slice) -> BoolArray:
    """Return whether each concept is usually linked with a lower-case anchor."""
    return kb.lowercase_link_counts[concept_ids] > _MIN_LOWERCASE_SHARE * kb.link_counts[concept_ids]


def _match_type(patterns: dict[str, re.Pattern[str]], text: str) -> str | None:
    return next((name for name, pattern in patterns.items() if pattern.search(text)), None)


def apply_type_rules(documents: pa.RecordBatch, kb: KnowledgeBase) -> IntArray:
    """Return each document's type id, or 0 if no rule matches. The infobox takes precedence, except for persons."""
    concept_ids = documents["concept"].to_numpy()
    is_number = pc.utf8_is_digit(documents["title"]).to_numpy(zero_copy_only=False)
    is_general = is_general_concept(kb, concept_ids) | is_number
    type_ids = np.where(is_general, ENTITY_TYPES.index("other"), 0).astype(np.uint8)
    for row in np.flatnonzero((kb.page_ids[concept_ids] > 0) & ~is_general):
        entity_type = _match_type(_CATEGORY_PATTERNS, documents["categories"][row].as_py())
        if entity_type != "person":
            entity_type = _match_type(_INFOBOX_PATTERNS, documents["infobox"][row].as_py()) or entity_type
        type_ids[row] = ENTITY_TYPES.index(entity_type)
    return type_ids
