"""The default method: a first pass ranks each surface form's candidates, and a second adds their coherence."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from wikilinker.linking.candidate_generation import generate_candidates
from wikilinker.linking.candidate_table import CandidateTable, Ranking
from wikilinker.linking.features import registry
from wikilinker.linking.features.coherence import compute_coherence_features
from wikilinker.linking.features.common import add_features
from wikilinker.linking.features.lexical import compute_bm25_features, compute_title_features
from wikilinker.linking.features.local import add_local_features
from wikilinker.linking.methods.protocol import Decision, MethodInputs, calibrate_log_odds, normalize_weights
from wikilinker.linking.window_batch import WindowBatch
from wikilinker.models.ranker_set import RankerName
from wikilinker.utils.arrays import FloatArray, IntArray

MAX_SHORTLIST_SIZE = 8  # Per surface form
MAX_SHORTLIST_GAP = 6.0  # In log-odds below the first pass's top candidate


class Shortlist(NamedTuple):
    """The rows of the first pass's ranking that the second pass scores, and those rows with its features."""

    first_pass: Ranking
    rows: IntArray
    candidates: CandidateTable


class TwoPassMethod(MethodInputs):
    def generate_candidates(self, batch: WindowBatch) -> CandidateTable:
        """Return the candidates with the features of the first pass."""
        candidates = generate_candidates(
            self.artifacts,
            self.statistics,
            batch.surface_forms,
            self.config.candidates,
            self.rankers.uses_all_match_types,
        )
        add_local_features(self.artifacts, self.statistics, batch, candidates)
        return candidates

    def _score_candidates(self, name: RankerName, candidates: CandidateTable) -> FloatArray:
        """A ranker of format 1 also reads features that are no longer computed. They are 0."""
        return self.rankers.models[name].score(defaultdict(lambda: np.zeros(len(candidates)), candidates.features))

    def select_shortlist(self, batch: WindowBatch, candidates: CandidateTable) -> Shortlist:
        scores = self._score_candidates(RankerName.FIRST_PASS, candidates)
        first_pass = Ranking(candidates, scores).sort_by_score(self.config.candidates)
        groups = first_pass.candidates.groups
        is_close = groups.compute_gap_to_best(first_pass.scores) < MAX_SHORTLIST_GAP
        rows = np.flatnonzero((groups.ranks < MAX_SHORTLIST_SIZE) & is_close)
        shortlist = first_pass.candidates.select_rows(rows)
        scores = first_pass.scores[rows]
        add_features(shortlist, compute_title_features(self.artifacts, batch, shortlist, scores))
        add_features(shortlist, compute_bm25_features(self.artifacts, batch, shortlist))
        add_features(shortlist, compute_coherence_features(self.artifacts, self.statistics, batch, shortlist, scores))
        return Shortlist(first_pass, rows, shortlist)

    def rank_candidates(self, batch: WindowBatch, candidates: CandidateTable) -> Ranking:
        """Run both passes. The result has reasons, and only the features of the calibration."""
        first_pass, rows, shortlist = self.select_shortlist(batch, candidates)
        candidates = first_pass.candidates
        second_pass_scores = np.full(len(candidates), np.inf)
        second_pass_scores[rows] = self._score_candidates(RankerName.SECOND_PASS, shortlist)
        # The other candidates keep their first-pass scores, but rank below the shortlist.
        scores = np.minimum(first_pass.scores, candidates.groups.reduce_per_group(np.minimum, second_pass_scores) - 1)
        scores[rows] = second_pass_scores[rows]

        relatedness = np.zeros(len(candidates))
        relatedness[rows] = shortlist.features[registry.MEAN_RELATEDNESS]
        relative_bm25 = np.zeros(len(candidates))
        relative_bm25[rows] = shortlist.features[registry.RELATIVE_BM25]
        reasons = {
            "prior": candidates.features[registry.PRIOR],
            "coherence": relatedness,
            "context": (relative_bm25 + candidates.features[registry.DOCUMENT_SIMILARITY].clip(0, 1)) / 2,
            "type": candidates.features[registry.TYPE_AGREEMENT],
        }
        features = {name: candidates.features[name] for name in registry.CALIBRATION_FEATURES}
        ranking = Ranking(CandidateTable(candidates.form_ids, candidates.concept_ids, features), scores, reasons)
        return ranking.sort_by_score(self.config.candidates)

    def disambiguate_batch(self, batch: WindowBatch) -> Decision:
        ranking = self.rank_candidates(batch, self.generate_candidates(batch))
        return calibrate_log_odds(self.artifacts, batch, ranking, self.rankers.calibrations.get(RankerName.SECOND_PASS))


class RetrievalOrderMethod(TwoPassMethod):
    """The default method's candidates in the order of their retrieval, without a ranker."""

    def disambiguate_batch(self, batch: WindowBatch) -> Decision:
        candidates = self.generate_candidates(batch)
        reasons = {"prior": candidates.features[registry.PRIOR]}
        ranking = Ranking(candidates, candidates.features[registry.RETRIEVAL_SCORE], reasons)
        return normalize_weights(batch, ranking.sort_by_score(self.config.candidates))
