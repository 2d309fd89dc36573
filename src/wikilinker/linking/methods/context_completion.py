"""Ling, Singh and Weld's stand-alone system."""

from dataclasses import replace

import numpy as np

from wikilinker.linking.features import registry
from wikilinker.linking.features.context import compute_context_model_features
from wikilinker.linking.methods.baselines import PriorMethod
from wikilinker.linking.methods.protocol import Decision, normalize_weights
from wikilinker.linking.window_batch import WindowBatch
from wikilinker.text.names import tokenize_name


class CompletionMethod(PriorMethod):
    """Ranks the prior's candidates by the sum of their context probability and their title's Jaccard overlap."""

    def disambiguate_batch(self, batch: WindowBatch) -> Decision:
        ranking = self.rank_by_prior(batch)
        candidates = ranking.candidates
        gaps = compute_context_model_features(self.artifacts, batch, candidates)[registry.CONTEXT_GAP]
        probabilities = candidates.groups.normalize_per_group(np.exp(-gaps))
        overlaps = []
        for form_id, title in zip(
            candidates.form_ids, self.artifacts.kb.get_titles(candidates.concept_ids), strict=True
        ):
            name_tokens = set(batch.surface_forms[form_id].tokens)
            title_tokens = set(tokenize_name(title))
            overlaps.append(len(name_tokens & title_tokens) / max(len(name_tokens | title_tokens), 1))
        scores = probabilities + np.array(overlaps)
        return normalize_weights(batch, replace(ranking, scores=scores).sort_by_score(self.config.candidates))
