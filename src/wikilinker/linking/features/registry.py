"""Every feature, with its stored name, its monotonic constraint and its ablation groups.

Trained rankers store the names, so a name must not change. A tree ensemble's columns are in the order of this module.
"""

from dataclasses import dataclass
from enum import Flag, IntEnum, auto

from wikilinker.index.alias_index import MatchType


class Constraint(IntEnum):
    """How a candidate's score may change as the feature increases. The values are scikit-learn's."""

    DECREASING = -1
    NONE = 0
    INCREASING = 1


class Group(Flag):
    """The features that an ablation removes together."""

    NONE = 0
    ANCHOR_CONTEXTS = auto()
    COHERENCE = auto()
    CONTEXT_MODEL = auto()
    INFERRED_REDIRECTS = auto()


@dataclass(frozen=True)
class Feature:
    name: str
    constraint: Constraint
    groups: Group


FEATURES: dict[str, Feature] = {}
GAP_FEATURES: dict[str, str] = {}  # For some features, the feature of their gap to the surface form's best candidate


def _register_feature(
    name: str, constraint: Constraint = Constraint.NONE, groups: Group = Group.NONE, has_gap: bool = False
) -> str:
    assert name not in FEATURES
    FEATURES[name] = Feature(name, constraint, groups)
    if has_gap:
        GAP_FEATURES[name] = _register_feature(f"{name}_behind", Constraint.DECREASING, groups)
    return name


_INCREASING = Constraint.INCREASING
_LINK_COUNT_CONSTRAINTS = dict.fromkeys([MatchType.EXACT, MatchType.FOLDED, MatchType.FULL_NAME], _INCREASING)

# Candidate generation: per match type, the candidate's log link count, its share, and the log of the total
MATCH_LINKS = {
    match_type: _register_feature(
        f"{match_type.name.lower()}_links", _LINK_COUNT_CONSTRAINTS.get(match_type, Constraint.NONE)
    )
    for match_type in MatchType
}
MATCH_SHARE = {
    match_type: _register_feature(f"{match_type.name.lower()}_share", _INCREASING) for match_type in MatchType
}
MATCH_TOTAL = {
    match_type: _register_feature(f"{match_type.name.lower()}_total")
    for match_type in (MatchType.EXACT, MatchType.FOLDED, MatchType.LOOSE, MatchType.FULL_NAME)
}
TITLE_MATCH = _register_feature("title", _INCREASING)  # These four are match strengths.
REDIRECT_MATCH = _register_feature("redirect", _INCREASING)
BASE_TITLE_MATCH = _register_feature("base", _INCREASING)
DISAMBIGUATION_MATCH = _register_feature("listed", _INCREASING)
PIPED_LINKS = _register_feature("piped_links", _INCREASING)
PIPED_SHARE = _register_feature("piped_share", _INCREASING)
RED_LINKS = _register_feature("red_links")
RETRIEVAL_SCORE = _register_feature("promise", _INCREASING, has_gap=True)
INLINKS = _register_feature("inlinks", _INCREASING, has_gap=True)
PRIOR = _register_feature("prior", _INCREASING)

# First pass: the surface form and its window
TOKEN_COUNT = _register_feature("words")
CHARACTER_COUNT = _register_feature("length")
LETTER_CASE = _register_feature("case")
STARTS_WITH_DIGIT = _register_feature("number")
TRAILING_PERIODS = _register_feature("dotted")
FULL_NAME_COUNT = _register_feature("full_names")
LONGER_NAME_COUNT = _register_feature("longer_names")
LINK_PROBABILITY = _register_feature("link_probability")
LOWERCASE_PROBABILITY = _register_feature("common_word")
WINDOW_FORM_COUNT = _register_feature("names")
WINDOW_TOKEN_COUNT = _register_feature("context_words")

# First pass: the concept
HAS_PAGE = _register_feature("has_page", _INCREASING)
IS_ARTICLE = _register_feature("is_article", _INCREASING)
PIPED_LINK_SHARE = _register_feature("piped_use")
LOWERCASE_LINK_SHARE = _register_feature("small_use")
ANCHOR_COUNT = _register_feature("anchors")
CONCEPT_TYPE = _register_feature("concept_type")
TYPE_AGREEMENT = _register_feature("type_fit", _INCREASING)
REDIRECT_PROBABILITY = _register_feature("alias", Constraint.DECREASING, Group.INFERRED_REDIRECTS)
SHARE_WITH_REDIRECTS = _register_feature("merged_share", _INCREASING, Group.INFERRED_REDIRECTS)

# First pass: the concept and the context
DOCUMENT_SIMILARITY = _register_feature("document_fit", _INCREASING, Group.ANCHOR_CONTEXTS, has_gap=True)
LOCAL_SIMILARITY = _register_feature("near_fit", _INCREASING, Group.ANCHOR_CONTEXTS, has_gap=True)
CONTEXT_GAP = _register_feature("context_gap", Constraint.DECREASING, Group.CONTEXT_MODEL)
POSITION_GAP = _register_feature("position_gap", Constraint.DECREASING, Group.CONTEXT_MODEL)
WINDOW_GAP = _register_feature("window_gap", Constraint.DECREASING, Group.CONTEXT_MODEL)
POSTERIOR_GAP = _register_feature("posterior_gap", Constraint.DECREASING, Group.CONTEXT_MODEL)
PERSON_MISFIT = _register_feature("person_misfit", Constraint.DECREASING, Group.CONTEXT_MODEL)
METONYMY_MARGIN = _register_feature("metonymy", _INCREASING, Group.CONTEXT_MODEL)
WINDOW_METONYMY_MARGIN = _register_feature("window_metonymy", _INCREASING, Group.CONTEXT_MODEL)

# Second pass: the title. Its extra tokens are those that the surface form lacks.
EXTRA_TOKENS_DOCUMENT_SIMILARITY = _register_feature("rest_document_fit", _INCREASING)
EXTRA_TOKENS_LOCAL_SIMILARITY = _register_feature("rest_near_fit", _INCREASING)
SIMILAR_TITLES = _register_feature("peer_titles", _INCREASING, Group.COHERENCE)
TITLE_IN_NAME = _register_feature("title_in_name", _INCREASING)
NAME_IN_TITLE = _register_feature("name_in_title", _INCREASING)
EXTRA_TOKENS_IN_WINDOW = _register_feature("rest_in_window", _INCREASING)
QUALIFIER_IN_WINDOW = _register_feature("qualifier_in_window", _INCREASING)
EXTRA_TOKENS_NEARBY = _register_feature("rest_nearby", _INCREASING)
QUALIFIER_STYLE = _register_feature("qualifier")
TITLE_STARTS_WITH_YEAR = _register_feature("dated_title", _INCREASING)

# Second pass: the context concepts, which are the probable candidates of the window's other surface forms.
# A local mean gives more weight to the surface forms that are near in the text.
FIRST_PASS_PROBABILITY = _register_feature("belief", _INCREASING)
CONTEXT_COVERAGE = _register_feature("others_known")
CONTEXT_POPULARITY = _register_feature("others_fame")
CONTEXT_WEIGHT = _register_feature("witnesses")
PROBABILITY_FOR_OTHER_FORM = _register_feature("elsewhere", _INCREASING, Group.COHERENCE)
LOCAL_TYPE_AGREEMENT = _register_feature("peer_type", Constraint.NONE, Group.COHERENCE)
RELATIVE_BM25 = _register_feature("text_match_share", _INCREASING, Group.ANCHOR_CONTEXTS)
BM25 = _register_feature("text_match", _INCREASING, Group.ANCHOR_CONTEXTS, has_gap=True)
FIRST_PASS_SCORE = _register_feature("first_pass", _INCREASING, has_gap=True)
MEAN_RELATEDNESS = _register_feature("related", _INCREASING, Group.COHERENCE, has_gap=True)
LOCAL_RELATEDNESS = _register_feature("related_near", _INCREASING, Group.COHERENCE, has_gap=True)
MAX_RELATEDNESS = _register_feature("related_most", _INCREASING, Group.COHERENCE, has_gap=True)
MEAN_INLINK_PMI = _register_feature("affinity", _INCREASING, Group.COHERENCE, has_gap=True)
LOCAL_INLINK_PMI = _register_feature("affinity_near", _INCREASING, Group.COHERENCE, has_gap=True)
DIRECT_LINKS = _register_feature("direct", _INCREASING, Group.COHERENCE, has_gap=True)
MEAN_VECTOR_COHERENCE = _register_feature(
    "vector_coherence", _INCREASING, Group.COHERENCE | Group.ANCHOR_CONTEXTS, has_gap=True
)
LOCAL_VECTOR_COHERENCE = _register_feature(
    "vector_coherence_near", _INCREASING, Group.COHERENCE | Group.ANCHOR_CONTEXTS, has_gap=True
)
LOCAL_CONTEXT_COHERENCE = _register_feature(
    "context_coherence_near", _INCREASING, Group.COHERENCE | Group.CONTEXT_MODEL, has_gap=True
)
TOPIC_COHERENCE = _register_feature("topic_coherence", _INCREASING, Group.COHERENCE, has_gap=True)

# Pilz and Paass's Ranking SVM, which also uses PRIOR
LOG_SEARCH_SCORE = _register_feature("search_log")
SEARCH_SCORE_SHARE = MATCH_SHARE[MatchType.SEARCH]  # Both are a share of Lucene scores, under one stored name.
RELATIVE_SEARCH_SCORE = _register_feature("search_rank")
CROSS_COHERENCE = _register_feature("cross_coherence")
TOPIC_DISTANCE = _register_feature("topic_distance")

# The top candidate's features that the calibration reads besides the scores
CALIBRATION_FEATURES = (MATCH_TOTAL[MatchType.FOLDED], PRIOR, INLINKS, IS_ARTICLE, TOKEN_COUNT, PERSON_MISFIT)
