"""The prior baseline."""

from wikilinker.linking.candidate_generation import generate_candidates
from wikilinker.linking.candidate_table import Ranking
from wikilinker.linking.features import registry
from wikilinker.linking.methods.protocol import Decision, MethodInputs, normalize_weights
from wikilinker.linking.window_batch import WindowBatch


class PriorMethod(MethodInputs):
    """Ranks the concepts that a surface form names, ignoring case and punctuation, by p(c|m)."""

    def rank_by_prior(self, batch: WindowBatch) -> Ranking:
        limit = self.config.candidates
        candidates = generate_candidates(
            self.artifacts, self.statistics, batch.surface_forms, limit, use_all_match_types=False
        )
        priors = candidates.features[registry.PRIOR]
        return Ranking(candidates, priors, {"prior": priors}).sort_by_score(limit)

    def disambiguate_batch(self, batch: WindowBatch) -> Decision:
        return normalize_weights(batch, self.rank_by_prior(batch))
