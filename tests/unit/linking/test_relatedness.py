import numpy as np
import pytest

from wikilinker.linking.leave_one_out import NO_ARTICLE
from wikilinker.linking.relatedness import compute_relatedness, intersect_inlink_lists


def test_relatedness_matches_milne_witten_formula():
    shared_counts = np.array([5, 0, 10])
    relatedness = compute_relatedness(shared_counts, np.full(3, 10), np.array([20, 20, 10]), article_count=999)
    assert relatedness == pytest.approx([1 - np.log(4) / np.log(100), 0, 1])


def test_shared_inlink_count_is_exact_for_short_lists_and_estimated_for_long_lists():
    generator = np.random.default_rng(0)
    short_lists = [np.sort(generator.choice(200, size, replace=False)) for size in (0, 1, 7, 40, 90)]
    long_lists = [np.sort(generator.choice(10**6, 500_000, replace=False)) for _ in range(2)]
    inlink_lists = short_lists + long_lists
    offsets = np.cumsum([0, *map(len, inlink_lists)])
    left_ids, right_ids = np.indices((7, 7)).reshape(2, -1)
    shared_counts, _ = intersect_inlink_lists(np.concatenate(inlink_lists), offsets, left_ids, right_ids, NO_ARTICLE)
    expected = np.array([[np.isin(first, second).sum() for second in inlink_lists] for first in inlink_lists])
    assert shared_counts.reshape(7, 7)[:5].tolist() == expected[:5].tolist()
    assert shared_counts.reshape(7, 7)[5, 6] == pytest.approx(expected[5, 6], rel=0.2)


@pytest.mark.parametrize("inlink_count", [500, 10_000, 500_000])
def test_overlap_of_one_percent_is_found_at_english_wikipedia_sizes(inlink_count):
    generator = np.random.default_rng(0)
    shared_count = inlink_count // 100
    estimates = []
    for _ in range(20 if inlink_count < 100_000 else 12):
        source_ids = generator.choice(7_000_000, 2 * inlink_count - shared_count, replace=False)
        inlinks = np.r_[np.sort(source_ids[:inlink_count]), np.sort(source_ids[-inlink_count:])]
        offsets = np.arange(3) * inlink_count
        estimates.append(intersect_inlink_lists(inlinks, offsets, np.array([0]), np.array([1]), NO_ARTICLE)[0][0])
    assert min(estimates) > 0
    assert np.mean(estimates) == pytest.approx(shared_count, rel=0.35)
