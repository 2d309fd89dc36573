import numpy as np
import pytest

from wikilinker.config import Method
from wikilinker.linking.candidate_table import CandidateTable
from wikilinker.linking.methods.collective_search import compute_cross_coherence
from wikilinker.linking.methods.factory import create_method


def test_cross_coherence_matches_equation_4():
    candidates = CandidateTable(form_ids=np.array([0, 0, 1]), concept_ids=np.array([7, 8, 9]))
    similarities = np.array([[1, 0.9, 0.6], [0.9, 1, 0.2], [0.6, 0.2, 1]])
    assert compute_cross_coherence(candidates, similarities, form_count=2) == pytest.approx([0.3, 0.1, 0.2])


def test_best_fit_prefers_coherent_concept_to_higher_prior(artifacts):
    method = create_method(artifacts, artifacts.rankers, Method.paper(best_fit="ngd"))
    assert artifacts.kb.get_title(method.find_best_fits(["Paris", "Dallas"])[0]) == "Paris, Texas"
