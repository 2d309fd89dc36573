from dataclasses import asdict

import numpy as np
import orjson
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from wikilinker.models.rankers import TreeEnsemble, deserialize_ranker, fit_ranking_svm


def test_deserialized_trees_match_scikit_learn():
    rows = np.random.default_rng(0).normal(size=(500, 3)).astype(np.float32)
    model = HistGradientBoostingClassifier(max_iter=20).fit(rows, rows[:, 0] * rows[:, 1] > 0)
    serialized = orjson.dumps(asdict(TreeEnsemble.from_sklearn(model, "abc")), option=orjson.OPT_SERIALIZE_NUMPY)
    trees = deserialize_ranker(orjson.loads(serialized))
    assert trees.score(dict(zip("abc", rows.T, strict=True))) == pytest.approx(model.decision_function(rows))


def test_ranking_svm_learns_order_and_nil_threshold():
    values = np.random.default_rng(0).random(900)
    group_ids = np.repeat(np.arange(300), 3)
    group_maxima = values.reshape(-1, 3).max(axis=1)
    is_correct = (values == group_maxima[group_ids]) & (values > 0.7)
    low_score, high_score = fit_ranking_svm({"x": values}, group_ids, is_correct).score({"x": np.array([0.5, 0.9])})
    assert low_score < 0 < high_score
