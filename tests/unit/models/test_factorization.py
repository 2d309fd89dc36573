import numpy as np

from wikilinker.models.factorization import TrainingLinks, fit_factorization


def fit_two_classes():
    """Concepts 0 to 9 have the features c and 10 + c % 2. Those of one class share the context feature c % 2."""
    targets = np.random.default_rng(0).integers(8, size=4000)  # Concepts 8 and 9 have no links.
    context_rows = np.c_[targets % 2, np.full(len(targets), -1)].astype(np.int32)
    concept_rows = np.c_[np.arange(10), 10 + np.arange(10) % 2].astype(np.int32).ravel()
    links = TrainingLinks(context_rows, targets, concept_rows, np.arange(0, 21, 2))
    return fit_factorization(links, [targets // 2], (2, 12), epoch_count=2)


def test_concept_without_links_gets_scores_of_its_class():
    context_vectors, concept_vectors, _ = fit_two_classes()
    scores = context_vectors @ (concept_vectors[[8, 9]] + concept_vectors[[10, 11]]).T
    assert scores[0, 0] > scores[0, 1] + 1
    assert scores[1, 1] > scores[1, 0] + 1


def test_training_is_reproducible():
    for first, second in zip(fit_two_classes(), fit_two_classes(), strict=True):
        assert np.array_equal(first, second)
