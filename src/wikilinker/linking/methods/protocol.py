"""The interface of a disambiguation method, and the conversion of its scores to probabilities."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from wikilinker.config import Method
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.linking.candidate_table import Ranking
from wikilinker.linking.leave_one_out import LeaveOneOutStatistics
from wikilinker.linking.redirect_inference import estimate_redirect_probability
from wikilinker.linking.window_batch import WindowBatch
from wikilinker.models.calibration import Calibration
from wikilinker.models.ranker_set import RankerSet
from wikilinker.models.vector_math import compute_sigmoid
from wikilinker.utils.arrays import BoolArray, FloatArray


@dataclass
class Decision:
    ranking: Ranking  # Sorted by score
    probabilities: FloatArray  # By row
    nil_probabilities: FloatArray  # By surface form, including those without candidates
    is_nil: BoolArray  # By surface form


class DisambiguationMethod(Protocol):
    def disambiguate_batch(self, batch: WindowBatch) -> Decision: ...


@dataclass
class MethodInputs:
    """The constructor arguments that all methods share."""

    artifacts: SnapshotArtifacts
    statistics: LeaveOneOutStatistics
    rankers: RankerSet
    config: Method


def normalize_weights(batch: WindowBatch, ranking: Ranking) -> Decision:
    """Return the decision for sorted scores that are non-negative weights. Only a form without candidates is NIL."""
    groups = ranking.candidates.groups
    top_probabilities = groups.normalize_per_group(ranking.scores)[groups.offsets]
    return _create_decision(batch, ranking, ranking.scores, top_probabilities, np.zeros(len(groups.offsets)), 1)


def calibrate_log_odds(
    artifacts: SnapshotArtifacts, batch: WindowBatch, ranking: Ranking, calibration: Calibration | None
) -> Decision:
    """Return the decision for sorted scores from a ranker. The more probable of the top candidate and NIL wins."""
    groups = ranking.candidates.groups
    relative_odds = np.exp(-groups.compute_gap_to_best(ranking.scores))
    if calibration:
        features = groups.compute_calibration_features(ranking.scores, ranking.candidates.features)
        top_probabilities, nil_probabilities = calibration.predict_probabilities(features)
    else:
        linkable_probabilities = compute_sigmoid(ranking.scores[groups.offsets])
        top_probabilities = linkable_probabilities * groups.normalize_per_group(relative_odds)[groups.offsets]
        nil_probabilities = 1 - linkable_probabilities
    discounts = 1 - estimate_redirect_probability(artifacts, ranking.candidates.concept_ids[groups.offsets])
    return _create_decision(batch, ranking, relative_odds, top_probabilities, nil_probabilities, discounts)


def _create_decision(
    batch: WindowBatch,
    ranking: Ranking,
    weights: FloatArray,
    top_probabilities: FloatArray,
    nil_probabilities: FloatArray,
    top_discounts: FloatArray | float,
) -> Decision:
    """Distribute the remaining probability over the other candidates, in proportion to `weights`.

    `weights` is by row, and the other arrays are by surface form with candidates. `top_discounts` scales the top
    candidate's reported probability, but does not affect the choice between it and NIL.
    """
    form_ids = ranking.candidates.form_ids
    groups = ranking.candidates.groups
    forms_with_candidates = form_ids[groups.offsets]
    top_by_form = np.zeros(len(batch.surface_forms))
    nil_by_form = np.ones(len(batch.surface_forms))
    top_by_form[forms_with_candidates] = top_probabilities
    nil_by_form[forms_with_candidates] = nil_probabilities
    is_nil = nil_by_form > top_by_form
    is_runner_up = groups.ranks > 0
    remainders = 1 - (top_by_form + nil_by_form)
    runner_up_probabilities = groups.normalize_per_group(np.where(is_runner_up, weights, 0)) * remainders[form_ids]
    top_by_form[forms_with_candidates] *= top_discounts
    probabilities = np.minimum(np.where(is_runner_up, runner_up_probabilities, 1), top_by_form[form_ids])
    return Decision(ranking, probabilities.clip(0, 1), nil_by_form, is_nil)
