"""Cross-fitted discriminants."""

import numpy as np
import pytest

from cellaccord._stability.discriminant import Discriminant, FoldMoments, compute_distance, list_cluster_members


def measure_distance(first, second):
    return compute_distance(FoldMoments.from_points(first), FoldMoments.from_points(second))


@pytest.mark.parametrize(("distribution", "expected"), [("normal", 2.65), ("uniform", 12**0.5)])
def test_distance_between_the_halves_of_one_distribution(distribution, expected):
    points = np.random.default_rng(0).normal(size=(20_000, 5))
    points[:, 0] = getattr(np.random.default_rng(1), distribution)(size=len(points))
    is_upper = points[:, 0] > np.median(points[:, 0])
    assert measure_distance(points[is_upper], points[~is_upper]) == pytest.approx(expected, abs=0.06)


def test_distance_is_not_inflated_by_many_dimensions():
    """An axis that is fitted and evaluated on the same 40 points in 50 dimensions gives a distance above 2."""
    points = np.random.default_rng(0).normal(size=(20, 40, 50))
    assert np.mean([measure_distance(sample[:20], sample[20:]) for sample in points]) < 0.4


def test_moments_give_the_mean_and_variance_of_the_projected_points():
    first, second = np.random.default_rng(0).normal(size=(2, 53, 4)) + np.array([0, 2])[:, None, None]
    discriminant = Discriminant.fit(FoldMoments.from_points(first), moments := FoldMoments.from_points(second))
    positions = discriminant.project_points(second)
    assert discriminant.project_moments(moments) == pytest.approx((positions.mean(), 53 * positions.var()))


def test_degenerate_clusters():
    zeros = np.zeros((10, 3))
    assert measure_distance(zeros, zeros) == measure_distance(zeros, zeros[:2] + 1) == 0
    assert 100 < measure_distance(zeros, zeros + 1) < np.inf


def test_members_exclude_unlabeled_cells():
    assert [each.tolist() for each in list_cluster_members(np.array([1, -1, 0, 1]))] == [[2], [0, 3]]
