"""The coarse entity types."""

# A concept's type is stored as its index in this tuple. "other" is a general concept, such as "bank".
ENTITY_TYPES = (None, "person", "location", "organization", "event", "work", "product", "other")
TYPE_NAMES = tuple(name for name in ENTITY_TYPES if name)

_SYNONYMS = {
    "person": "per people prs persname ps",
    "location": "loc place gpe fac facility gpe_loc placename geogname lc",
    "organization": "org organisation company gpe_org orgname og",
    "event": "evt evn",
    "work": "work_of_art creativework law wrk",
    "product": "prod obj",
}
# The labels of spaCy's models for dates, times and amounts
_NON_NAME_LABELS = frozenset(
    "date time percent money quantity ordinal cardinal datetime numeric_value period tme msr dt ti qt".split()
)
_TYPES_BY_LABEL = {label: name for name in TYPE_NAMES for label in (name, *_SYNONYMS.get(name, "").split())}


def is_name_label(label: str) -> bool:
    return label.lower() not in _NON_NAME_LABELS


def normalize_entity_type(label: str | None) -> str | None:
    """Return the entity type for a user's or a recogniser's `label`, or None if the label is unknown."""
    return _TYPES_BY_LABEL.get((label or "").strip().lower())
