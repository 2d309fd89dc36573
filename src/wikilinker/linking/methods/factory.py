"""Selecting the class that implements a `Method` setting."""

from wikilinker.config import Method
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.linking.methods.baselines import PriorMethod
from wikilinker.linking.methods.collective_search import CollectiveSearchMethod
from wikilinker.linking.methods.context_completion import CompletionMethod
from wikilinker.linking.methods.protocol import DisambiguationMethod
from wikilinker.linking.methods.two_pass import RetrievalOrderMethod, TwoPassMethod
from wikilinker.models.ranker_set import RankerSet


def create_method(artifacts: SnapshotArtifacts, rankers: RankerSet, config: Method) -> DisambiguationMethod:
    inputs = artifacts, LeaveOneOutStatistics(artifacts.kb), rankers, config
    match config:
        case Method(ranker="prior"):
            return PriorMethod(*inputs)
        case Method(ranker="completion"):
            return CompletionMethod(*inputs)
        case Method(search="paper"):
            return CollectiveSearchMethod(*inputs)
        case Method(ranker="none"):
            return RetrievalOrderMethod(*inputs)
    return TwoPassMethod(*inputs)
