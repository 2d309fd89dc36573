"""Fixed weights for a wiki with too few links to train on. Without any match, a mention is NIL."""

from wikilinker.index.alias_index import MatchType
from wikilinker.linking.features import registry
from wikilinker.models.ranker_set import RankerName
from wikilinker.models.rankers import LinearModel, Ranker


def create_default_rankers() -> dict[RankerName, Ranker]:
    first_pass_weights = {
        registry.MATCH_SHARE[MatchType.FOLDED]: 3.0,
        registry.TITLE_MATCH: 0.3,
        registry.REDIRECT_MATCH: 0.3,
        registry.HAS_PAGE: 1.2,
        registry.BASE_TITLE_MATCH: 0.3,
        registry.MATCH_SHARE[MatchType.LOOSE]: 3.0,
        registry.MATCH_SHARE[MatchType.STEM]: 1.0,
        registry.MATCH_SHARE[MatchType.FULL_NAME]: 6.0,
        registry.MATCH_SHARE[MatchType.LAST]: 1.5,
        registry.MATCH_SHARE[MatchType.ACRONYM]: 1.5,
        registry.TYPE_AGREEMENT: 1.0,
        registry.INLINKS: 0.1,
    }
    second_pass_weights = {
        registry.FIRST_PASS_SCORE: 1.0,
        registry.GAP_FEATURES[registry.BM25]: -1.5,
        registry.GAP_FEATURES[registry.MEAN_RELATEDNESS]: -2.0,
        registry.QUALIFIER_IN_WINDOW: 0.3,
    }
    paper_weights = {
        registry.SEARCH_SCORE_SHARE: 2.0,
        registry.RELATIVE_SEARCH_SCORE: 1.0,
        registry.PRIOR: 2.0,
        registry.CROSS_COHERENCE: 2.0,
    }
    return {
        RankerName.FIRST_PASS: LinearModel(first_pass_weights, -2.5),
        RankerName.SECOND_PASS: LinearModel(second_pass_weights, 0.0),
        RankerName.PAPER: LinearModel(paper_weights, -2.0),
        RankerName.PAPER_WITHOUT_TOPICS: LinearModel(paper_weights, -2.0),
    }
