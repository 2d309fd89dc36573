"""Calibrating a surface form's two highest scores to the probabilities of its top candidate and of NIL."""

from dataclasses import dataclass

import numpy as np

from wikilinker.models.rankers import Features, LinearModel, fit_logistic_regression
from wikilinker.models.vector_math import compute_sigmoid
from wikilinker.utils.arrays import BoolArray, FloatArray

MAX_ABSOLUTE_SCORE = 12.0
MIN_EXAMPLES_PER_OUTCOME = 10


def compute_calibration_features(top_scores: FloatArray, second_scores: FloatArray) -> dict[str, FloatArray]:
    """Return the inputs of `Calibration`. A second score is -inf where there is no second candidate."""
    top_scores = top_scores.clip(-MAX_ABSOLUTE_SCORE, MAX_ABSOLUTE_SCORE)
    second_scores = second_scores.clip(-MAX_ABSOLUTE_SCORE, MAX_ABSOLUTE_SCORE)
    return {"best": top_scores, "second": np.logaddexp(second_scores, -3), "margin": np.exp(second_scores - top_scores)}


@dataclass
class Calibration:
    """The field names are stored."""

    best: LinearModel  # The log-odds that the top candidate is correct
    nil: LinearModel  # The log-odds of NIL, given that it is not

    def predict_probabilities(self, features: Features) -> tuple[FloatArray, FloatArray]:
        """Return the probabilities of the top candidate and of NIL."""
        top_probabilities = compute_sigmoid(self.best.score(features))
        return top_probabilities, (1 - top_probabilities) * compute_sigmoid(self.nil.score(features))


def fit_calibration(features: Features, is_correct: BoolArray, is_nil: BoolArray) -> Calibration | None:
    """Fit on one row per surface form. Return None if any of the three outcomes has too few examples."""
    if min(is_correct.sum(), is_nil.sum(), (~is_correct & ~is_nil).sum()) < MIN_EXAMPLES_PER_OUTCOME:
        return None
    incorrect_features = {name: values[~is_correct] for name, values in features.items()}
    nil_model = fit_logistic_regression(incorrect_features, is_nil[~is_correct])
    return Calibration(fit_logistic_regression(features, is_correct), nil_model)
