"""Nested clusterings of cell coordinates."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from cellaccord._impute.hierarchy import CUTS_PER_SIDE, build_hierarchy


def cluster_points(points, cluster_count=None, log_depths=None, thread_count=1):
    log_depths = np.zeros(len(points)) if log_depths is None else log_depths
    options = {"tree_component_count": 8, "start_count": 1, "exact": False, "seed": 0, "thread_count": thread_count}
    return build_hierarchy(points, log_depths, cluster_count, **options)


def simulate_points(sizes):
    types = np.repeat(np.arange(len(sizes)), sizes)
    return np.random.default_rng(0).normal(size=(len(types), 8)) + 12 * np.eye(8)[types], types


def test_cuts_are_nested_and_the_middle_cut_holds_the_types():
    points, types = simulate_points([3000, 2000, 900, 40])
    labels, cluster_count = cluster_points(points)
    assert cluster_count == 4
    assert adjusted_rand_score(types, labels[:, CUTS_PER_SIDE]) == 1
    assert len(np.unique(labels, axis=0)) == labels[:, 0].max() + 1 > 80
    np.testing.assert_array_equal(cluster_points(points, 4, thread_count=3).labels, labels)


@pytest.mark.parametrize("cluster_count", [1, 2, 7, 60])
def test_cluster_count_sets_the_middle_cut(cluster_count):
    labels = cluster_points(simulate_points([100, 100, 100])[0], cluster_count).labels
    assert len(np.unique(labels[:, CUTS_PER_SIDE])) == cluster_count


def test_depth_gradient_does_not_hide_types():
    points, types = simulate_points([500, 500])
    log_depths = np.random.default_rng(1).normal(0, 0.3, 1000)
    points[:, 7] += 100 * log_depths
    labels = cluster_points(points, 2, log_depths).labels
    assert adjusted_rand_score(types, labels[:, CUTS_PER_SIDE]) == 1
