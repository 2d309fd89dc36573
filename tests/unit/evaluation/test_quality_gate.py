from wikilinker.evaluation.quality_gate import _check_accuracy, _check_count


def test_slow_decline_of_count_is_rejected():
    check = _check_count("articles", None, 100_000, 0)
    results = []
    for count in (97_000, 94_000, 91_000, 88_000):
        check = _check_count("articles", check.candidate, count, check.decline)
        results.append(check.passed)
    assert results == [True, True, True, False]
    assert str(check) == "articles fell from 100,000 to 88,000 over several snapshots"


def test_slow_decline_of_accuracy_is_rejected():
    check = _check_accuracy("accuracy", None, 0.9, 0, 10_000)
    results = []
    for accuracy in (0.88, 0.86, 0.84):
        check = _check_accuracy("accuracy", check.candidate, accuracy, check.decline, 10_000)
        results.append(check.passed)
    assert results == [True, True, False]
